//! The options that `run` and `resume` share. One that is given replaces the stored one.

use std::num::{NonZeroU64, NonZeroUsize};
use std::time::Duration;

use anyhow::Result;
use clap::{Args, ValueEnum};
use url::Url;

use super::config::Config;
use crate::engine::{Aggregate, envelope};
use crate::interface::view::events::Events;
use crate::interface::view::report;
use crate::interface::view::terminal::{self, Delivery};
use crate::plan::Flag;
use crate::runtime::Folders;
use crate::runtime::store::{RunFolder, RunOptions};

#[derive(Args)]
pub(super) struct Flags {
    /// How to print the result [default: human]
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// With `--format events`, also print what agents write, as they write it
    #[arg(long)]
    pub drafts: bool,
    /// Run the phases one after another
    #[arg(long)]
    sequential: bool,
    #[command(flatten)]
    pub standing: Standing,
    /// Keep only the first N items of each fan-out
    #[arg(long, value_name = "N", help_heading = "Limits")]
    limit: Option<NonZeroUsize>,
    /// Take this run's result for each step that would be asked the same
    #[arg(long, value_name = "RUN", help_heading = "Reuse")]
    reuse: Option<String>,
    /// Reuse this phase's steps even if they write, or called bash. It may be given several times
    #[arg(long, value_name = "PHASE", value_delimiter = ',', help_heading = "Reuse")]
    trust: Vec<String>,
    /// Exit with status 4 if this selector would run a `when`
    #[arg(long, value_name = "SELECTOR", help_heading = "Gate")]
    pub fail_if: Option<String>,
    /// Don't exit with status 3 for this phase's dropped steps. It may be given several times
    #[arg(long, value_name = "PHASE", value_delimiter = ',', help_heading = "Gate")]
    allow_dropped: Vec<String>,
}

/// Those that say nothing of one workflow, so that a server can take them for all its runs.
#[derive(Args)]
pub(super) struct Standing {
    /// The model of each step that names none
    #[arg(long, value_name = "PROVIDER/MODEL")]
    pub model: Option<String>,
    /// The Chat Completions server of `compat/` models, such as http://localhost:8080/v1
    #[arg(long, value_name = "URL")]
    pub base_url: Option<String>,
    /// The most agents that run at once [default: 8]
    #[arg(long, value_name = "N")]
    concurrency: Option<NonZeroUsize>,
    /// Have the kernel stop writes outside a scratch folder and, in a writing phase, the working folder
    #[arg(long)]
    sandbox: bool,
    /// Start no request once the run has used this many tokens, input and output together
    #[arg(long, value_name = "N", help_heading = "Limits")]
    max_tokens: Option<NonZeroU64>,
    /// Start no request once the run has cost this many US dollars
    #[arg(long, value_name = "USD", value_parser = dollars, help_heading = "Limits")]
    max_cost: Option<f64>,
    /// Drop a step that runs for longer, such as 90s, 10m or 2h
    #[arg(long, value_name = "TIME", value_parser = timeout, help_heading = "Limits")]
    step_timeout: Option<Duration>,
    /// An extension flag that every Pi child inherits. It may be given several times
    #[arg(long, value_name = "NAME[=VALUE]", value_parser = pi_flag, help_heading = "Pi")]
    pub pi_flag: Vec<(String, Flag)>,
    #[command(flatten)]
    pub config: Config,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub(super) enum Format {
    /// The report, for people
    #[default]
    Human,
    /// The full aggregate
    Json,
    /// At most 50 KB of JSON, for a model's context
    Envelope,
    /// JSON Lines as things happen, for front ends
    Events,
    /// The report, for a page or a job's summary
    Markdown,
}

impl Format {
    pub fn print(self, aggregate: &Aggregate, events: Option<&Events>) -> Result<Delivery> {
        match self {
            Self::Human => terminal::print(&report::of_run(aggregate)),
            Self::Json => terminal::print_json(aggregate),
            Self::Envelope => terminal::print(&format!("{}\n", envelope::of(aggregate))),
            Self::Events => events.map_or(Ok(Delivery::Whole), |events| events.finish(aggregate)),
            Self::Markdown => terminal::print(&report::page(aggregate)),
        }
    }

    pub fn of(options: &RunOptions) -> Self {
        options.format.as_ref().and_then(|name| Self::from_str(name, false).ok()).unwrap_or_default()
    }
}

impl Flags {
    pub fn over(&self, stored: RunOptions, folders: &Folders) -> Result<RunOptions> {
        let reuse = self.reuse.as_ref().map(|name| RunFolder::find(folders, name)).transpose()?;
        let standing = &self.standing;
        let config = standing.config.or_stored(&stored);
        Ok(RunOptions {
            session_model: standing.model.clone().unwrap_or(stored.session_model),
            base_url: standing.base_url.clone().map_or(stored.base_url, |url| may_be_stored(&url).then_some(url)),
            format: self.format.and_then(|it| Some(it.to_possible_value()?.get_name().to_owned())).or(stored.format),
            concurrency: standing.concurrency.map(NonZeroUsize::get).or(stored.concurrency),
            sequential: self.sequential || stored.sequential,
            limit: self.limit.map(NonZeroUsize::get).or(stored.limit),
            max_tokens: standing.max_tokens.map(NonZeroU64::get).or(stored.max_tokens),
            max_cost: standing.max_cost.or(stored.max_cost),
            step_timeout: standing.step_timeout.or(stored.step_timeout),
            reuse: reuse.map(|run| run.id).or(stored.reuse),
            trust: if self.trust.is_empty() { stored.trust } else { self.trust.clone() },
            fail_if: self.fail_if.clone().or(stored.fail_if),
            allow_dropped: if self.allow_dropped.is_empty() {
                stored.allow_dropped
            } else {
                self.allow_dropped.clone()
            },
            sandbox: standing.sandbox || stored.sandbox,
            settings: config.settings.filter(|path| path.is_file()),
            no_project_config: config.no_project_config,
            drafts: self.drafts || stored.drafts,
            pi_trust: config.pi_trust,
            pi_flags: stored.pi_flags.into_iter().chain(standing.pi_flag.iter().cloned()).collect(),
            ..stored
        })
    }
}

/// A key may stand in a URL's user, password or query.
pub(super) fn may_be_stored(url: &str) -> bool {
    Url::parse(url).is_ok_and(|url| url.username().is_empty() && url.password().is_none() && url.query().is_none())
}

pub(super) fn duration(text: &str) -> Result<Duration, &'static str> {
    let seconds = |(unit, seconds): (char, f64)| Some(text.strip_suffix(unit)?.parse::<f64>().ok()? * seconds);
    let seconds = [('s', 1.0), ('m', 60.0), ('h', 3600.0), ('d', 86_400.0)].into_iter().find_map(seconds);
    seconds
        .and_then(|it| Duration::try_from_secs_f64(it).ok())
        .ok_or("expected a number and `s`, `m`, `h` or `d`, such as 10m")
}

fn timeout(text: &str) -> Result<Duration, &'static str> {
    Some(duration(text)?).filter(|time| !time.is_zero()).ok_or("expected a time above zero")
}

fn dollars(text: &str) -> Result<f64, &'static str> {
    let amount = text.strip_prefix('$').unwrap_or(text).parse().ok();
    amount.filter(|it: &f64| it.is_finite() && *it > 0.0).ok_or("expected an amount above zero, such as 2.50")
}

fn pi_flag(text: &str) -> Result<(String, Flag), &'static str> {
    let (name, value) = text.split_once('=').map_or((text, Flag::Switch(true)), |it| (it.0, Flag::Text(it.1.into())));
    let is_bare = name.starts_with(|letter: char| letter != '-');
    is_bare.then(|| (name.to_owned(), value)).ok_or("expected a flag's name, without dashes")
}
