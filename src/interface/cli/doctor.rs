//! `ultra doctor`. It makes no request, and shows no key.

use std::fs;
use std::path::Path;

use anyhow::{Result, anyhow};
use clap::{Args, ValueEnum};
use console::style;
use indicatif::DecimalBytes;
use serde::Serialize;

use super::executor::block_on;
use crate::agents::external::registry;
use crate::agents::pi;
use crate::app;
use crate::interface::view::terminal::{self, one_line};
use crate::journal::RunFolder;
#[cfg(feature = "local")]
use crate::models::local::check as check_embedded;
use crate::models::{Provider, catalog, provider};
use crate::plan::Route;
use crate::project::{BackendName, Config, Folders, Settings};
use crate::service::Exit;
use crate::service::models::configured_model;
use crate::system::{files, git, keys};
use crate::text::words::count;
use crate::workspace::Sandbox;

#[derive(Args)]
pub(super) struct Doctor {
    /// How to print the findings
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    config: Config,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum Format {
    /// A list
    #[default]
    Human,
    /// One array, of objects with `group`, `name`, `state`, `detail` and `neededFor`
    Json,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Finding {
    group: &'static str,
    name: String,
    state: State,
    detail: String,
    needed_for: String,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
enum State {
    Found,
    Missing,
    /// It stops or changes a run that names nothing else.
    Broken,
}

impl Finding {
    fn new(group: &'static str, name: &str, detail: Result<String>, needed_for: &str) -> Self {
        let state = if detail.is_ok() { State::Found } else { State::Missing };
        let detail = keys::redact(detail.unwrap_or_else(|error| format!("{error:#}")));
        Self { group, name: name.to_owned(), state, detail, needed_for: needed_for.to_owned() }
    }

    fn essential(self) -> Self {
        Self { state: if self.state == State::Missing { State::Broken } else { self.state }, ..self }
    }
}

impl Doctor {
    pub fn execute(self) -> Result<Exit> {
        let here = Folders::here()?;
        // Settings that can't be read are one finding among the others.
        let (folders, settings, fault) = match self.config.load(here.clone()) {
            Ok((folders, settings)) => (folders, settings, None),
            Err(error) => (here, Settings::default(), Some(error)),
        };
        let (pi, python) = block_on(async { Ok(tokio::join!(pi::version(), app::python_version())) })?;
        let mut findings = providers(&settings);
        findings.extend(models(&folders, &settings));
        findings.extend(back_ends(&settings, pi));
        findings.extend(programs(python));
        findings.extend(self.settings_files(&folders));
        let faults = settings.warnings.into_iter().map(anyhow::Error::msg).chain(fault);
        findings.extend(faults.map(|fault| Finding::new("Settings", "problem", Err(fault), "").essential()));
        findings.extend(disk(&folders));
        match self.format {
            Format::Json => terminal::print_json(&findings)?,
            Format::Human => terminal::print(&listed(&findings))?,
        };
        Ok(Exit::Success)
    }

    fn settings_files(&self, folders: &Folders) -> Vec<Finding> {
        let usual = Settings::layers(folders).into_iter().filter(|it| it.pointer.is_empty() || it.path.is_file());
        let finding = |(name, path): (&str, &Path)| Finding {
            state: if path.exists() { State::Found } else { State::Missing },
            ..Finding::new("Settings", name, Ok(path.display().to_string()), "changing a default, such as the model")
        };
        let chosen = self.config.settings.as_deref().map(|path| finding(("--settings", path)));
        usual.map(|layer| finding((layer.name, &layer.path))).chain(chosen).collect()
    }
}

fn providers(settings: &Settings) -> Vec<Finding> {
    let finding = |it: &Provider| {
        Finding::new("Keys and servers", it.name, it.access(settings), &format!("`{}/` models", it.name))
    };
    Provider::all().iter().map(finding).collect()
}

fn models(folders: &Folders, settings: &Settings) -> Vec<Finding> {
    let session = configured_model(settings).and_then(|named| {
        let route = Route { model: named.or_else(provider::model_from_keys).unwrap_or_default(), thinking_level: None };
        match &settings.backend {
            BackendName::Pi if settings.model.is_none() => Ok("Pi's default".to_owned()),
            _ if route.model.is_empty() => {
                check_embedded("").map(|()| format!("{}, which does no review and has no tools", catalog::LOCAL))
            }
            _ if let Some(agent) = route.agent() => registry::program(agent, settings).map(|_| route.model),
            BackendName::Pi => Ok(route.model),
            _ if route.provider() == catalog::LOCAL => check_embedded(route.name()).map(|()| route.model),
            _ => Provider::check(&route, settings).map(|()| route.model),
        }
    });
    let cached = fs::read_dir(folders.models()).into_iter().flatten().flatten().map(|entry| entry.path());
    let cached = cached.filter(|path| path.extension().is_some_and(|it| it == "gguf"));
    let name = |path: &Path| Some(path.file_stem()?.to_str()?.rsplit_once('-')?.0.to_owned());
    let embedded = match cached.filter_map(|path| name(&path)).collect::<Vec<_>>() {
        _ if let Err(error) = check_embedded("") => Err(error),
        none if none.is_empty() => Err(anyhow!("none yet; the first run downloads one")),
        names => Ok(names.join(", ")),
    };
    vec![
        Finding::new("Models", "default", session, "each step that names no model").essential(),
        Finding::new("Models", "embedded", embedded, "runs with no key, and data that must stay here"),
    ]
}

#[cfg(not(feature = "local"))]
fn check_embedded(_: &str) -> Result<()> {
    Err(anyhow!("this build has no embedded model; build Ultra with its `local` feature"))
}

fn back_ends(settings: &Settings, pi: Result<String>) -> Vec<Finding> {
    let agent = |name| {
        let program = registry::about(name, settings).and_then(|_| registry::program(name, settings));
        (name, program.map(|path| path.display().to_string()))
    };
    let all = registry::names(settings).into_iter().map(agent).chain([("pi", pi)]);
    let mut findings: Vec<Finding> =
        all.map(|(name, state)| Finding::new("Back ends", name, state, &format!("`--backend {name}`"))).collect();
    let cluster = match cfg!(feature = "temporal") {
        true => Ok("built in".to_owned()),
        false => Err(anyhow!("this build lacks the feature `temporal`")),
    };
    findings.push(Finding::new("Back ends", "temporal", cluster, "`--temporal` and `ultra worker`"));
    findings
}

fn programs(python: Result<String>) -> [Finding; 3] {
    [
        ("git", git::version(), "`review`, and steps that change files"),
        ("sandbox", Sandbox::check().map(|()| "Landlock".to_owned()), "`--sandbox`"),
        ("python", python, "`ultra app run`"),
    ]
    .map(|(name, state, needed_for)| Finding::new("This machine", name, state, needed_for))
}

fn disk(folders: &Folders) -> [Finding; 2] {
    let used = |folder: &Path| format!("{} in {}", DecimalBytes(files::size_under(folder)), folder.display());
    let runs = RunFolder::all(folders).map(|runs| match runs.len() {
        0 => format!("none in {}", folders.runs.display()),
        some => {
            format!("{}, {}; `ultra runs --all --prune 30d` removes old ones", count(some, "run"), used(&folders.runs))
        }
    });
    [
        Finding::new("Disk", "runs", runs, "every run").essential(),
        Finding::new("Disk", "cache", Ok(used(&folders.cache)), ""),
    ]
}

fn listed(findings: &[Finding]) -> String {
    let line = |it: &Finding| {
        let mark = match it.state {
            State::Found => style("✓").green(),
            State::Missing => style("-").yellow(),
            State::Broken => style("✗").red(),
        };
        let need = (it.state != State::Found && !it.needed_for.is_empty())
            .then(|| format!("\n{:15}needed for {}", "", it.needed_for));
        format!(
            "  {mark} {:<10} {}{}\n",
            one_line(&it.name),
            one_line(&it.detail),
            style(need.unwrap_or_default()).dim()
        )
    };
    let group =
        |all: &[Finding]| format!("{}\n{}", style(all[0].group).bold(), all.iter().map(line).collect::<String>());
    findings.chunk_by(|one, other| one.group == other.group).map(group).collect::<Vec<_>>().join("\n")
}
