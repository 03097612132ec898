//! What is shown before a run: its first line, and the progress of a model's download.

use std::sync::{Arc, Mutex};

use indexmap::IndexSet;
use indicatif::{DecimalBytes, ProgressBar, ProgressStyle};

use crate::interface::view::terminal;
use crate::models::{OnPreparation, Preparation};
use crate::project::BackendName;
use crate::service::Start;
use crate::service::models::Choice;
use crate::system::lock;
use crate::text::words;

const BAR: &str = "{bar:30.cyan/dim} {decimal_bytes} of {decimal_total_bytes}, {eta} left";

pub fn preparation() -> OnPreparation {
    let bar = Mutex::new(ProgressBar::hidden());
    Arc::new(move |event| {
        let mut bar = lock(&bar);
        match event {
            Preparation::Started { what, total_bytes: None } => terminal::tell(&what),
            Preparation::Started { what, total_bytes: Some(bytes) } => {
                terminal::tell(&format!("{what} ({})", DecimalBytes(bytes)));
                *bar = ProgressBar::new(bytes).with_style(ProgressStyle::with_template(BAR).expect("it is valid"));
            }
            Preparation::Advanced { bytes } => bar.set_position(bytes),
            Preparation::Ended => bar.finish_and_clear(),
        }
    })
}

/// What is about to run, on which models, and where.
pub fn announcement(&Start { job, options, choice, queue, .. }: &Start) -> String {
    let models: IndexSet<String> = options.resolved_routes().into_iter().map(|route| route.model).collect();
    let others: IndexSet<String> = options
        .all_routes()
        .into_iter()
        .map(|(_, route)| route.model)
        .filter(|model| !models.contains(model))
        .collect();
    let others = match words::series(&Vec::from_iter(others), "and") {
        none if none.is_empty() => none,
        others if options.redos.iter().any(|redo| redo.model.is_some()) => format!(", with {others} for some steps"),
        others => format!(", with {others} to fall back on"),
    };
    let why = match choice {
        Some(Choice::Chosen) | None => "",
        Some(Choice::Key) => ", the default for your key",
        Some(Choice::PiDefault) => ", Pi's default",
        Some(Choice::Embedded) => ", the embedded model, since no provider's key is set",
    };
    let place = match (queue, choice) {
        (Some(queue), _) => format!(", with the workers of `{queue}`"),
        (None, None) => format!(", in {}", job.working.display()),
        (None, Some(_)) => String::new(),
    };
    format!(
        "{} {} {}on {}{why}{others}{place}",
        if choice.is_some() { "Running" } else { "Resuming" },
        job.plan.name,
        if options.backend() == BackendName::Pi { "in Pi, " } else { "" },
        words::series(&Vec::from_iter(models), "and")
    )
}
