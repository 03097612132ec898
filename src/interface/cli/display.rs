//! What `run` and `resume` show: while the run is prepared, while it goes on, and when it has ended.

use std::io::{self, IsTerminal};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;

use anyhow::{Context, Result};

use super::output::{Format, Output};
use crate::engine::{Aggregate, News};
use crate::interface::view::events::Events;
use crate::interface::view::progress::{self, Progress};
use crate::interface::view::terminal::{self, Delivery};
use crate::interface::view::{diagnostics, dry_run, outcome};
use crate::interface::watch::Hotkey;
use crate::journal::RunFolder;
use crate::models::OnPreparation;
use crate::plan::Plan;
use crate::project::{Job, RunOptions};
use crate::runner::RunEvent;
use crate::service::{Ending, Event, Exit, Refusal, Verdict};
use crate::system::{lock, signals};

/// Of each phase of a dry run. More would scroll the first ones away.
const MAX_PROMPTS_ON_A_TERMINAL: usize = 20;

pub(super) struct RunDisplay {
    output: Output,
    on_preparation: OnPreparation,
    started: OnceLock<Started>,
    prompts: Mutex<Prompts>,
}

#[derive(Default)]
struct Prompts {
    /// How many more paragraphs this phase may take, if there is a limit. The last says that some are left out.
    room: Option<usize>,
    were_cut: bool,
}

struct Started {
    plan: Arc<Plan>,
    options: RunOptions,
    /// A dry run has none.
    folder: Option<RunFolder>,
    time: Instant,
    events: Option<Events>,
    progress: Option<Arc<Progress>>,
    hotkey: Mutex<Option<Hotkey>>,
}

impl RunDisplay {
    pub fn new(output: Output) -> Self {
        Self { output, on_preparation: progress::preparation(), started: OnceLock::new(), prompts: Mutex::default() }
    }

    pub fn show(&self, event: Event) {
        match event {
            Event::Checked(checked) => diagnostics::tell(std::slice::from_ref(checked), "workflow"),
            Event::Starting(start) => {
                for line in [&progress::announcement(start)].into_iter().chain(start.bills) {
                    terminal::tell(line);
                }
            }
            Event::Preparation(progress) => (self.on_preparation)(progress),
            Event::Started { id, folder, job, options } => {
                self.started.get_or_init(|| Started::new(id, folder, job, options, self.output.format));
            }
            Event::Run(event) => self.notify(event),
            Event::Prompt(prompt) => self.show_prompt(prompt),
            Event::Unreached { phase, prompt, is_after_failure } => {
                self.print_for_people(|| dry_run::unreached(phase, prompt, is_after_failure));
            }
        }
    }

    fn show_prompt(&self, prompt: &str) {
        let Prompts { room, were_cut } = &mut *lock(&self.prompts);
        match room {
            Some(0) => {}
            Some(room @ 1) => {
                (*room, *were_cut) = (0, true);
                self.print_for_people(|| dry_run::paragraph(dry_run::CUT));
            }
            _ => {
                *room = room.map(|it| it - 1);
                self.print_for_people(|| dry_run::paragraph(prompt));
            }
        }
    }

    fn notify(&self, event: &RunEvent) {
        let started = self.started.get();
        if let Some(events) = started.and_then(|it| it.events.as_ref()) {
            events.json.notify(event);
        }
        match (started, event) {
            (Some(Started { progress: Some(progress), .. }), _) => progress.notify(event),
            (_, RunEvent::Warning(message)) => terminal::warn(message),
            (Some(Started { plan, options, .. }), &RunEvent::News(News::Items { phase, count, left_out, .. })) => {
                lock(&self.prompts).room = io::stdout().is_terminal().then_some(MAX_PROMPTS_ON_A_TERMINAL + 1);
                self.print_for_people(|| dry_run::phase(&plan[phase].id, count, &options.resolved_routes()[phase.0]));
                if left_out > 0 {
                    terminal::tell(&format!("`{}`: {left_out} left out by {}", plan[phase].id, options.thinning()));
                }
            }
            _ => {}
        }
    }

    /// A failure to write shows when the result is printed.
    fn print_for_people(&self, text: impl FnOnce() -> String) {
        if self.output.format == Format::Human {
            let _ = terminal::print(&text());
        }
    }

    pub async fn conclude(self: Arc<Self>, ending: Result<Ending, Refusal>) -> Result<Exit> {
        if let Some(Started { progress: Some(progress), hotkey, .. }) = self.started.get() {
            drop(lock(hotkey).take());
            progress.finish();
        }
        match ending {
            Err(refusal) => Ok(diagnostics::tell_refusal(&refusal)),
            Ok(Ending::Interrupted) => Ok(Exit::Aborted),
            Ok(Ending::Detached(id)) => terminal::print(&format!("{id}\n")).map(|_| Exit::Success),
            Ok(Ending::Left { id, is_aborted }) => {
                let state =
                    if is_aborted { "is aborted, and ends when its workers have heard of that" } else { "goes on" };
                terminal::tell(&format!("The run {state}. To see it: ultra watch {id}"));
                Ok(Exit::Aborted)
            }
            Ok(Ending::Ended(aggregate, verdict)) => self.present(aggregate, verdict).await,
        }
    }

    async fn present(self: Arc<Self>, aggregate: Box<Aggregate>, verdict: Verdict) -> Result<Exit> {
        let started = self.started.get().expect("a run that has ended has started");
        // A forecast's stand-ins would look like real results.
        let is_made_up = started.folder.is_none() && started.options.reuse.is_some();
        let is_left_out = self.output.path.is_some() || is_made_up || lock(&self.prompts).were_cut;
        let has_report = self.output.format != Format::Human || !is_left_out;
        let summary = if let Some(folder) = &started.folder {
            outcome::render(
                &aggregate,
                &started.options,
                folder.link().is_some(),
                started.time.elapsed(),
                &self.output.words(),
            )
        } else {
            self.print_for_people(|| if has_report { dry_run::heading("Result") } else { String::new() });
            dry_run::summary(&aggregate)
        };
        let print = move || {
            let started = self.started.get().expect("it has started");
            let written = self.output.write(started.folder.as_ref());
            (
                written,
                if has_report {
                    self.output.format.print(&aggregate, started.events.as_ref())
                } else {
                    Ok(Delivery::Whole)
                },
            )
        };
        // A reader may stall for ever, and Ctrl-C must still work.
        let (written, printed) = tokio::select! {
            printed = tokio::task::spawn_blocking(print) => printed?,
            _ = signals::interruption()? => return Ok(Exit::Aborted),
        };
        if printed.as_ref().is_ok_and(|delivery| *delivery == Delivery::ReaderLeft) {
            terminal::warn("standard output was closed before the whole result was printed");
        }
        terminal::tell_styled(&summary);
        if let Some(reason) = &verdict.reason {
            terminal::tell(reason);
        }
        if let Some(line) = written? {
            terminal::tell(&line);
        }
        printed.context("the run ended, but its result wasn't printed").map(|_| verdict.exit)
    }
}

impl Started {
    /// From here until the run ends, only `progress` may print to a terminal.
    fn new(id: &str, folder: Option<&RunFolder>, job: &Job, options: &RunOptions, format: Format) -> Self {
        let (mut progress, mut hotkey) = (None, None);
        if let Some(folder) = folder {
            // A log would scroll the board away.
            let may_be_live = format != Format::Events && !tracing::enabled!(tracing::Level::DEBUG);
            let progress = progress.insert(Arc::new(Progress::new(job.plan.clone(), options, may_be_live)));
            hotkey = progress.is_live().then(|| Hotkey::listen(folder.clone(), progress.clone())).flatten();
            terminal::tell(&format!("Run {id}{}", if hotkey.is_some() { "; press w to watch and steer" } else { "" }));
            progress.start();
        }
        let events = (format == Format::Events).then(|| Events::start(id, job, options));
        Self {
            plan: job.plan.clone(),
            options: options.clone(),
            folder: folder.cloned(),
            time: Instant::now(),
            events,
            progress,
            hotkey: hotkey.into(),
        }
    }
}
