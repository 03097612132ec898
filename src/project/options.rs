//! The options of a run. Each is declared here once, for the command line, the front ends and the journal.
//!
//! A journal keeps them as JSON: a new field needs a default, and no field may change.

use std::collections::BTreeMap;
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use indexmap::IndexSet;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::json;

use super::config::Config;
use super::prices::Prices;
use super::settings::Caps;
use super::settings_file::BackendName;
use crate::engine::{Key, Sample};
use crate::plan::{Flag, PhaseId, Route, is_name};

#[derive(Clone, Debug, Default, clap::Args, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RunOptions {
    /// The model of each step that names none
    #[arg(long, value_name = "PROVIDER/MODEL", help_heading = "Models")]
    #[serde(rename = "sessionModel")]
    pub model: Option<String>,
    /// Give a step that would be dropped one more attempt, on this model or this coding agent
    #[arg(long, value_name = "PROVIDER/MODEL", help_heading = "Models")]
    pub fallback_model: Option<String>,
    /// The Chat Completions server of `compat/` models, such as http://localhost:8080/v1
    #[arg(long, value_name = "URL", help_heading = "Models")]
    pub base_url: Option<String>,
    /// The most agents that run at once [default: 8]
    #[arg(long, value_name = "N", help_heading = "Speed and cost")]
    pub concurrency: Option<NonZeroUsize>,
    /// Run the phases one after another
    #[arg(long, help_heading = "Speed and cost")]
    pub sequential: bool,
    /// Send the steps without tools through the provider's batch API: half the price, and up to a day for each round
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", help_heading = "Speed and cost")]
    pub batch: Option<bool>,
    /// Have the kernel stop writes outside a scratch folder and, in a writing phase, the working folder
    #[arg(long, help_heading = "Changing a repository")]
    pub sandbox: bool,
    /// Accept a result of this phase only if this command succeeds. It gets the result on standard input, and the item in ULTRA_ITEM. It may be given several times
    #[arg(long, value_name = "PHASE=COMMAND", value_parser = verify, help_heading = "Changing a repository")]
    pub verify: Vec<(String, String)>,
    /// Count a verify command that runs for longer as failed [default: 10m]
    #[arg(long, value_name = "TIME", value_parser = timeout, help_heading = "Changing a repository")]
    pub verify_timeout: Option<Duration>,
    /// Give each writing step a worktree of its own, and land its changes only with its result
    #[arg(long, help_heading = "Changing a repository")]
    pub isolate: bool,
    /// Link this ignored file or folder into each worktree, however large it is. It may be given several times
    #[arg(long, value_name = "PATH", help_heading = "Changing a repository")]
    pub share: Vec<PathBuf>,
    /// Isolate, and make a commit for each landed step on the new branch ultra/RUN
    #[arg(long, help_heading = "Changing a repository")]
    pub commit: bool,
    /// Take no checkpoint, so that there is no diff and no undo
    #[arg(long, help_heading = "Changing a repository")]
    pub no_checkpoint: bool,
    /// Stop the run at this many tokens, input and output together
    #[arg(long, value_name = "N", help_heading = "Limits")]
    pub max_tokens: Option<NonZeroU64>,
    /// Stop the run when it has cost this many US dollars
    #[arg(long, value_name = "USD", value_parser = dollars, help_heading = "Limits")]
    pub max_cost: Option<f64>,
    /// Drop a step that runs for longer, such as 90s, 10m or 2h
    #[arg(long, value_name = "TIME", value_parser = timeout, help_heading = "Limits")]
    pub step_timeout: Option<Duration>,
    /// Wait for this long at most if a coding agent's allowance is used up, and else abort [default: 30m]
    #[arg(long, value_name = "TIME", value_parser = duration, help_heading = "Limits")]
    pub allowance_wait: Option<Duration>,
    /// Keep only the first N items of each fan-out
    #[arg(long, value_name = "N", help_heading = "Trying it first")]
    pub limit: Option<NonZeroUsize>,
    /// Take N random items of each fan-out over an argument, the same ones each time
    #[arg(long, value_name = "N", help_heading = "Trying it first")]
    pub sample: Option<NonZeroUsize>,
    /// Draw another sample [default: 0]
    #[arg(long, value_name = "S", help_heading = "Trying it first")]
    pub seed: Option<u64>,
    /// Show the model only these columns of a table. The others stay with their row, for the output
    #[arg(long, value_name = "NAME=A,B", value_parser = columns, help_heading = "Inputs")]
    pub columns: Vec<(String, Vec<String>)>,
    /// Take this run's result for each step that would be asked the same, or with `all` that of any run of this project
    #[arg(long, value_name = "RUN|all", help_heading = "Speed and cost")]
    pub reuse: Option<String>,
    /// Reuse this phase's results even if the files that its steps saw may have changed. It may be given several times
    #[arg(long, value_name = "PHASE", value_delimiter = ',', help_heading = "Speed and cost")]
    pub trust: Vec<String>,
    /// Exit with status 4 if this selector gives anything but false, null, "" or []. It may be given several times
    #[arg(long, value_name = "SELECTOR", help_heading = "A gate for a review or CI")]
    #[serde(deserialize_with = "one_or_several")]
    pub fail_if: Vec<String>,
    /// Exit with status 4 if this selector gives false, null, "" or []. It may be given several times
    #[arg(long, value_name = "SELECTOR", help_heading = "A gate for a review or CI")]
    pub fail_unless: Vec<String>,
    /// Don't exit with status 3 for this phase's dropped steps. It may be given several times
    #[arg(long, value_name = "PHASE", value_delimiter = ',', help_heading = "A gate for a review or CI")]
    pub allow_dropped: Vec<String>,
    /// An extension flag that every Pi child inherits. It may be given several times
    #[arg(long = "pi-flag", value_name = "NAME[=VALUE]", value_parser = pi_flag, help_heading = "Pi")]
    #[serde(serialize_with = "to_object", deserialize_with = "from_object")]
    pub pi_flags: Vec<(String, Flag)>,
    #[command(flatten)]
    #[serde(flatten)]
    pub config: Config,

    // Nobody types the rest. They are worked out when the run is prepared.
    /// Whether replies are reported as they come in.
    #[arg(skip)]
    pub drafts: bool,
    /// The files that the run was made from, which its output must never replace.
    #[arg(skip)]
    pub input_files: Vec<PathBuf>,
    /// One for each phase, with tiers resolved. An empty model stands for the session's.
    #[arg(skip)]
    pub routes: Vec<Route>,
    /// One for each phase: the fallback model of its tier, or else of the settings.
    #[arg(skip)]
    pub phase_fallbacks: Vec<Option<String>>,
    /// They hold until the run has come to its end.
    #[arg(skip)]
    pub redos: Vec<Redo>,
    #[arg(skip)]
    pub outside_change: Option<OutsideChange>,
    /// The one that was used, wherever it came from. It serves if nothing names one any more.
    #[arg(skip)]
    pub last_base_url: Option<String>,
    /// What tells apart the models of one name, by that name. One that isn't here is unknown.
    #[arg(skip)]
    pub endpoints: BTreeMap<String, String>,
    /// Those of the settings, which each invocation reads anew.
    #[arg(skip)]
    #[serde(rename = "caps")]
    pub caps_of_settings: Caps,
    #[arg(skip)]
    pub prices: Prices,
}

const ALLOWANCE_WAIT: Duration = Duration::from_secs(1800);
const VERIFY_TIMEOUT: Duration = Duration::from_secs(600);

/// What a phase's results must pass, and the time that each command has.
#[derive(Clone, Debug)]
pub struct Verification {
    pub commands: Vec<String>,
    pub limit: Duration,
}

/// An order to run a phase's steps again, or one of them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Redo {
    pub phase: PhaseId,
    /// Its index and its key.
    pub step: Option<(usize, Key)>,
    /// The id of the first attempt that came after the order.
    pub since: usize,
    pub hint: Option<String>,
    pub model: Option<String>,
}

/// Between two invocations, something has changed files that the run wrote.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OutsideChange {
    /// One of them.
    pub path: String,
    /// A hash of what they all are now.
    pub state: String,
    /// The id of the first attempt that came after the change.
    pub since: usize,
}

impl RunOptions {
    /// Each option that was given here replaces that of `base`, but Pi's flags add up.
    pub fn over(&self, base: &Self) -> Result<Self> {
        let (unset, mut merged) = (json!(Self::default()), serde_json::to_value(base)?);
        for (name, value) in serde_json::to_value(self)?.as_object().into_iter().flatten() {
            if *value != unset[name] {
                merged[name] = value.clone();
            }
        }
        let pi_flags = [&base.pi_flags[..], &self.pi_flags].concat();
        Ok(Self { pi_flags, drafts: self.drafts, ..serde_json::from_value(merged)? })
    }

    pub fn backend(&self) -> BackendName {
        self.config.backend.clone().unwrap_or_default()
    }

    /// The lower of each option and its setting.
    pub fn caps(&self) -> Caps {
        self.caps_of_settings.lowered_to(Caps { tokens: self.max_tokens.map(NonZeroU64::get), cost: self.max_cost })
    }

    #[cfg(feature = "temporal")]
    pub fn has_caps(&self) -> bool {
        self.caps() != Caps::default()
    }

    pub fn allowance_wait(&self) -> Duration {
        self.allowance_wait.unwrap_or(ALLOWANCE_WAIT)
    }

    pub fn sample(&self) -> Option<Sample> {
        self.sample.map(|size| Sample { size: size.get(), seed: self.seed.unwrap_or(0) })
    }

    /// `None` if the model gets the whole of this argument.
    pub fn columns_of(&self, argument: &str) -> Option<&[String]> {
        self.columns.iter().find(|(name, _)| name == argument).map(|(_, columns)| &columns[..])
    }

    /// The option that leaves items out.
    pub fn thinning(&self) -> &'static str {
        if self.sample.is_some() { "--sample" } else { "--limit" }
    }

    pub fn is_batch(&self) -> bool {
        self.batch == Some(true)
    }

    pub fn isolates(&self) -> bool {
        self.isolate || self.commit
    }

    pub fn verification(&self, phase: &str) -> Verification {
        let commands = self.verify.iter().filter(|(name, _)| name == phase).map(|(_, command)| command.clone());
        Verification { commands: commands.collect(), limit: self.verify_timeout.unwrap_or(VERIFY_TIMEOUT) }
    }

    pub fn has_gate(&self) -> bool {
        !self.fail_if.is_empty() || !self.fail_unless.is_empty()
    }

    /// One for each phase, with the session model filled in.
    pub fn resolved_routes(&self) -> Vec<Route> {
        let resolve = |route: &Route| match &self.model {
            Some(model) if route.model.is_empty() => route.with_model(model),
            _ => route.clone(),
        };
        self.routes.iter().map(resolve).collect()
    }

    /// Where a step gets one more attempt if it fails on `route`.
    pub fn fallback(&self, phase: PhaseId, route: &Route) -> Option<Route> {
        let model = self.fallback_model.as_ref().or(self.phase_fallbacks.get(phase.0).and_then(Option::as_ref))?;
        (*model != route.model).then(|| route.with_model(model))
    }

    /// Each route that an attempt of each phase may take. A phase's own is the last of its routes.
    pub fn all_routes(&self) -> IndexSet<(PhaseId, Route)> {
        let mut all = IndexSet::new();
        for (index, own) in self.resolved_routes().into_iter().enumerate() {
            let phase = PhaseId(index);
            let redos = self.redos.iter().filter(|redo| redo.phase == phase);
            let redone = redos.filter_map(|redo| Some(own.with_model(redo.model.as_ref()?)));
            let others = redone.chain(self.fallback(phase, &own)).filter(|route| *route != own);
            all.extend(others.map(|route| (phase, route)));
            all.insert((phase, own));
        }
        all
    }
}

pub fn duration(text: &str) -> Result<Duration, &'static str> {
    // humantime reads `M` as months, and whoever types it may mean minutes.
    let parsed =
        humantime::parse_duration(text).ok().filter(|_| text.contains(char::is_alphabetic) && !text.contains('M'));
    parsed.ok_or("expected a number and `s`, `m`, `h` or `d`, such as 10m")
}

fn timeout(text: &str) -> Result<Duration, &'static str> {
    Some(duration(text)?).filter(|time| !time.is_zero()).ok_or("expected a time above zero")
}

fn dollars(text: &str) -> Result<f64, &'static str> {
    let amount = text.strip_prefix('$').unwrap_or(text).parse().ok();
    amount.filter(|it: &f64| it.is_finite() && *it > 0.0).ok_or("expected an amount above zero, such as 2.50")
}

fn verify(text: &str) -> Result<(String, String), &'static str> {
    let parts =
        text.split_once('=').filter(|(phase, command)| !phase.trim().contains(' ') && !command.trim().is_empty());
    parts
        .map(|(phase, command)| (phase.trim().to_owned(), command.to_owned()))
        .ok_or("expected a phase, `=` and a command, such as 'fix=pytest -q'")
}

/// The list is one line of CSV, so that a name with a comma can be quoted.
fn columns(text: &str) -> Result<(String, Vec<String>), &'static str> {
    let split = || {
        let (name, list) = text.split_once('=').filter(|(name, _)| is_name(name))?;
        let list =
            csv::ReaderBuilder::new().has_headers(false).from_reader(list.as_bytes()).into_records().next()?.ok()?;
        let columns: IndexSet<String> = list.iter().map(|column| column.trim().to_owned()).collect();
        Some((name.to_owned(), columns.into_iter().collect()))
    };
    split().ok_or("expected an argument's name, `=` and columns, as in rows=subject,body")
}

fn pi_flag(text: &str) -> Result<(String, Flag), &'static str> {
    let (name, value) = text.split_once('=').map_or((text, Flag::Switch(true)), |it| (it.0, Flag::Text(it.1.into())));
    let is_bare = name.starts_with(|letter: char| letter != '-');
    is_bare.then(|| (name.to_owned(), value)).ok_or("expected a flag's name, without dashes")
}

fn to_object<S: Serializer>(flags: &[(String, Flag)], out: S) -> Result<S::Ok, S::Error> {
    flags.iter().cloned().collect::<BTreeMap<_, _>>().serialize(out)
}

fn from_object<'de, D: Deserializer<'de>>(stored: D) -> Result<Vec<(String, Flag)>, D::Error> {
    BTreeMap::deserialize(stored).map(Vec::from_iter)
}

/// Version 1 has one selector, or null.
fn one_or_several<'de, D: Deserializer<'de>>(stored: D) -> Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Stored {
        One(Option<String>),
        Several(Vec<String>),
    }
    Ok(match Stored::deserialize(stored)? {
        Stored::One(selector) => Vec::from_iter(selector),
        Stored::Several(selectors) => selectors,
    })
}
