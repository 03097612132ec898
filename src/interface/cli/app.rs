//! `ultra app`

use std::io;
use std::net::IpAddr;
use std::path::{self, Path, PathBuf};

use anyhow::Result;
use clap::{Args, Subcommand};

use super::check::Format;
use super::executor::block_on;
use super::instances;
use crate::app::decide::Decision;
use crate::app::instances::Order;
use crate::app::starters::{self, Example};
use crate::app::{self, App, answers, generate, serve};
use crate::interface::view::{diagnostics, terminal};
use crate::project::{BackendName, Folders, Settings};
use crate::service::Exit;
use crate::system::files;
use crate::text::Checked;
use crate::text::words::count;

#[derive(Subcommand)]
pub(super) enum Command {
    /// Start an app from a template
    New {
        /// A new or empty folder
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        /// What to start from
        #[arg(long, value_enum, default_value_t)]
        template: Example,
    },
    /// Find the mistakes in an app's graph, diagrams, tables and workflows
    Check {
        /// The app's folder or .trig file; or a .bpmn or .dmn file, to check by itself
        #[arg(value_name = "DIR|FILE", default_value = ".")]
        path: PathBuf,
        /// How to print the diagnostics
        #[arg(long, value_enum, default_value_t)]
        format: Format,
        /// Exit with status 1 on warnings too
        #[arg(long)]
        deny_warnings: bool,
    },
    /// Generate an app's routes, pages and compose file
    Gen {
        #[command(flatten)]
        place: Place,
        /// Write nothing, and exit with status 1 if the output is stale
        #[arg(long)]
        check: bool,
    },
    /// Serve an app
    Run(Run),
    /// List an app's instances, with the causes of their failures
    Instances(instances::List),
    /// Take a failed instance on from where it stopped. Its runs are resumed
    Retry(instances::Chosen),
    /// End an instance, and stop its runs
    Cancel(instances::Chosen),
    /// Evaluate a decision table, with its inputs as a JSON object on standard input
    Decide {
        /// A DMN file
        file: PathBuf,
        /// The decision's id, or its name
        decision: String,
    },
    /// Only the host of the same build calls this, so it may change.
    #[command(hide = true)]
    Answer,
}

#[derive(Args)]
pub(super) struct Place {
    /// The app's folder, or its .trig file
    #[arg(value_name = "DIR", default_value = ".")]
    path: PathBuf,
}

#[derive(Args)]
pub(super) struct Run {
    #[command(flatten)]
    place: Place,
    /// The model of each workflow step and completion that names none
    #[arg(long, value_name = "PROVIDER/MODEL")]
    model: Option<String>,
    /// The Chat Completions server of `compat/` models, such as http://localhost:8080/v1
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    #[command(flatten)]
    options: serve::Options,
}

impl Command {
    pub fn execute(self) -> Result<Exit> {
        match self {
            Self::New { folder, template } => new(&folder, template),
            Self::Check { path, format, deny_warnings } => {
                let checked = app::check_alone(&path)?.map_or_else(|| load(&path).map(|it| it.0), |it| Ok(vec![it]))?;
                format.print(&checked, "file", deny_warnings)
            }
            Self::Gen { place, check } => {
                sound(&place.path)?.map_or(Ok(Exit::InvalidSpec), |app| generate(&app, check))
            }
            Self::Run(run) => run.execute(),
            Self::Instances(list) => list.execute(),
            Self::Retry(chosen) => chosen.execute(Order::Retry),
            Self::Cancel(chosen) => chosen.execute(Order::Cancel),
            Self::Decide { file, decision } => decide(&file, &decision),
            Self::Answer => answers::serve(io::stdin().lock(), io::stdout().lock()).map(|()| Exit::Success),
        }
    }
}

impl Run {
    fn execute(self) -> Result<Exit> {
        let Some(app) = sound(&self.place.path)? else { return Ok(Exit::InvalidSpec) };
        let is_loopback =
            self.options.host.parse().map_or(self.options.host == "localhost", |it: IpAddr| it.is_loopback());
        if let Some(user) = self.options.user.as_ref().filter(|_| !is_loopback) {
            terminal::warn(&format!("anyone who can reach this address acts as `{user}`"));
        }
        // Workflows run in the app's folder, so a model's path can't stay relative.
        let model = self.model.map(|model| {
            match model.strip_prefix("local/").filter(|it| Path::new(it).exists()).map(path::absolute) {
                Some(Ok(path)) => format!("local/{}", path.display()),
                _ => model,
            }
        });
        let settings = settings()?;
        settings.warnings.iter().for_each(|warning| terminal::warn(warning));
        let is_on_pi = settings.backend == BackendName::Pi;
        if is_on_pi {
            terminal::warn("an app's workflows run on the built-in agent, and not on Pi");
        }
        let settings = Settings {
            backend: if is_on_pi { BackendName::BuiltIn } else { settings.backend },
            base_url: self.base_url.clone().or(settings.base_url),
            model: model.clone().or(settings.model),
            ..settings
        };
        serve::check_models(app.models(&settings.for_checker()), &settings)?;
        let options = model
            .map(|model| format!("--model={model}"))
            .into_iter()
            .chain(is_on_pi.then(|| "--backend=built-in".to_owned()));
        let runs = serve::Runs { options: options.collect(), base_url: self.base_url };
        let ended_well = block_on(serve::serve(&app, self.options, runs, &Folders::here()?, terminal::tell))?;
        Ok(if ended_well { Exit::Success } else { Exit::Refused })
    }
}

/// An app's workflows get the user's settings, and no project's.
fn settings() -> Result<Settings> {
    Settings::load(&Folders { trusts_project: false, ..Folders::here()? }, None)
}

fn load(path: &Path) -> Result<(Vec<Checked>, Option<App>)> {
    app::load(path, &settings()?.for_checker())
}

/// Prints the diagnostics to standard error, and gives `None` if there are errors among them.
fn sound(path: &Path) -> Result<Option<App>> {
    load(path).map(|(checked, app)| {
        diagnostics::tell(&checked, "file");
        app
    })
}

fn new(folder: &Path, example: Example) -> Result<Exit> {
    starters::write(example, folder)?;
    sound(folder)?.map_or(Ok(()), |app| app.generate()?.write(folder))?;
    let identity = if matches!(example, Example::Triage) { " --user ada --role lead,manager,operator" } else { "" };
    terminal::print(&format!("{}\n", terminal::one_line(&folder.display().to_string())))?;
    terminal::tell(&format!("Try `ultra app run {}{identity}`.", folder.display()));
    Ok(Exit::Success)
}

fn generate(app: &App, only_checks: bool) -> Result<Exit> {
    let (generated, folder) = (app.generate()?, app.folder.join(generate::FOLDER));
    let stale = generated.stale(&app.folder);
    if only_checks && !stale.is_empty() {
        for path in &stale {
            terminal::tell(&format!("stale: {}", path.display()));
        }
        terminal::error("the output isn't that of this graph; run `ultra app gen`");
        return Ok(Exit::InvalidSpec);
    } else if !only_checks {
        generated.write(&app.folder)?;
    }
    let (all, folder) = (count(generated.0.len(), "file"), folder.display());
    terminal::tell(&match stale.len() {
        0 => format!("{all} in {folder} are up to date."),
        changed => format!("Wrote or removed {} in {folder}.", count(changed, "file")),
    });
    Ok(Exit::Success)
}

fn decide(file: &Path, id: &str) -> Result<Exit> {
    let (checked, decision) = Decision::read(file, id)?;
    diagnostics::tell(&[checked], "file");
    let Some(decision) = decision else { return Ok(Exit::InvalidSpec) };
    match decision.evaluate(&files::read_source(Path::new("-"))?, terminal::warn)? {
        Ok(result) => terminal::print(&format!("{result}\n")).map(|_| Exit::Success),
        Err(error) => {
            terminal::error(&error.to_string());
            Ok(Exit::InvalidSpec)
        }
    }
}
