//! A job with its options and settings, and the rules that hold wherever it runs.

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::arguments::{self, Arguments};
use super::events::{Event, Start, Warnings};
use super::gate::{self, Gate};
use super::models::{self, Choice};
use super::output::check_output;
use super::request::{Output, RunRequest};
use super::{columns, rows};
use crate::engine::{self, Sample};
use crate::journal::{Attempt, Overview, RunFolder};
use crate::models::catalog;
use crate::models::provider::{self, batch};
use crate::plan::{Effect, Plan, Route, Selector, Source};
use crate::project::inputs::attachments::{Attachments, labels};
use crate::project::{BackendName, Caps, Folders, Job, RunOptions, Settings, may_be_stored};
use crate::runner::{Reuse, StoredOutcomes};
use crate::system::{git, keys};
use crate::tools::mcp;
use crate::workspace::checkpoint::has_branch;
use crate::workspace::shell;

/// As for the warning `early-item`.
const LONG_BYTES: usize = 2000;

pub struct Launch {
    pub job: Job,
    pub options: RunOptions,
    pub folders: Folders,
    pub settings: Settings,
    pub warnings: Warnings,
    /// Those of a new run, until it has its folder.
    pub attachments: Attachments,
}

impl Launch {
    /// Works out the options that nobody types. A resumed run keeps its routes, unless it gets new settings or another back end.
    pub fn resolve(&mut self, request: &RunRequest, has_new_backend: bool) -> Result<()> {
        let RunRequest { options: given, standing, .. } = request;
        let Self { job, options, folders, settings, .. } = self;
        options.caps_of_settings = settings.caps();
        if let Some(name) = given.reuse.as_ref().filter(|name| *name != Reuse::ALL) {
            options.reuse = Some(RunFolder::find(folders, name)?.id);
        }
        if given.config.settings.is_some() || has_new_backend {
            for (phase, route) in job.plan.phases.iter().zip(&mut options.routes) {
                if phase.step.route(&settings.tiers).is_some() {
                    *route = models::route(phase, settings)?;
                }
            }
            options.phase_fallbacks = models::fallbacks(&job.plan, options, settings)?;
        }
        qualify_models(options, request, settings)?;
        let routes: Vec<Route> = options.all_routes().into_iter().map(|(_, route)| route).collect();
        let mut models = routes.iter().map(|route| &route.model).chain(&options.model);
        ensure!(
            given.base_url == standing.base_url || models.any(|model| model.starts_with("compat/")),
            "`--base-url` is for `compat/` models, and this run has none; add `--model compat/NAME`"
        );
        gate::check_phases(&job.plan, "--trust", &options.trust)?;
        ensure!(
            given.pi_flags == standing.pi_flags || options.backend() == BackendName::Pi,
            "`--pi-flag` needs `--backend pi`"
        );
        settings.base_url = options.base_url.clone().or(settings.base_url.take()).or(options.last_base_url.take());
        options.base_url.take_if(|url| !may_be_stored(url));
        options.last_base_url = settings.base_url.clone().filter(|url| may_be_stored(url));
        let endpoint = |route: &Route| Some((route.model.clone(), provider::endpoint(route, settings)?));
        options.endpoints = routes.iter().filter_map(endpoint).collect();
        ensure!(
            given.allowance_wait == standing.allowance_wait || routes.iter().any(|route| route.agent().is_some()),
            "`--allowance-wait` is for coding agents, and this run has none"
        );
        mcp::guard_secrets_for(&job.plan, settings);
        check_changing_files(job, options)?;
        ensure!(options.seed.is_none() || options.sample.is_some(), "`--seed` needs `--sample N`");
        ensure!(
            options.sample.is_none() || job.plan.phases.iter().any(Sample::applies_to),
            "`--sample` is for a fan-out over an argument, and this workflow has none; `--limit` cuts any fan-out short"
        );
        if options.is_batch() {
            check_batch(&job.plan, options)?;
        }
        self.warn_of_unused_choice(request);
        Ok(())
    }

    fn warn_of_unused_choice(&mut self, RunRequest { options: given, standing, .. }: &RunRequest) {
        let options = &self.options;
        let mut routes = options.all_routes().into_iter().map(|(_, route)| route);
        let (option, is_used) = match &given.config.backend {
            _ if given.model != standing.model => {
                let is_for_redo = options.redos.iter().any(|redo| redo.model.is_some());
                ("--model", is_for_redo || routes.any(|route| Some(route.model) == options.model))
            }
            Some(BackendName::Agent(agent)) if given.config.backend != standing.config.backend => {
                ("--backend", routes.any(|route| route.agent() == Some(agent)))
            }
            _ => return,
        };
        if is_used {
            return;
        }
        self.warnings.add(format!(
            "`{option}` is for steps that name no model, and each here does, by itself or in its tier; `--settings` can \
             change the tiers"
        ));
    }

    /// Checks the arguments and the gate against each other. A gate that the run had already isn't doubted again.
    pub fn gate(&mut self, given: &RunOptions) -> Result<Gate> {
        let Self { job, options, warnings, .. } = self;
        job.args.check(&job.plan)?;
        if let Some(name) = arguments::missing(&job.plan, &job.args).next().filter(|_| given.has_gate()) {
            bail!(
                "the argument `{name}` has no value, so the gate would judge nothing; pass it, or `--arg {name}=` if it is empty"
            );
        }
        Gate::new(job, options, given.has_gate(), warnings)
    }

    /// What only a new run is refused for.
    pub fn check_new(&self, arguments: &Arguments, gate: &Gate) -> Result<()> {
        let Self { job, options, .. } = self;
        if let Some(name) = arguments.empty_file(&job.plan, &job.args)
            && options.has_gate()
            && options.fail_unless.is_empty()
        {
            bail!(
                "the argument `{name}` is empty, so the gate would pass on nothing; `--fail-unless` says what it needs"
            );
        }
        ensure!(options.trust.is_empty() || options.reuse.is_some(), "`--trust` needs `--reuse RUN`");
        columns::check(job, options)?;
        self.check_images()?;
        engine::check_filters(&job.plan, &job.args, gate.selectors()).map_err(|why| anyhow!(why))
    }

    /// Options that come too late for what the run has done.
    pub fn check_resumed(&self, given: &RunOptions, earlier: &Overview) -> Result<()> {
        ensure!(
            !given.config.no_project_config
                || earlier.options.config.no_project_config
                || self.job.context_files.0.is_empty(),
            "the run has its context files already, so `--no-project-config` comes too late; start it again with `--reuse`"
        );
        let is_writer = |attempt: &Attempt| self.job.plan[attempt.agent.phase].effect == Effect::Writing;
        ensure!(
            !given.commit || earlier.options.isolates() || !earlier.attempts.iter().any(is_writer),
            "steps have worked without `--isolate` already, so `--commit` comes too late; `--isolate` works for the rest"
        );
        Ok(())
    }

    pub fn check_output(&self, output: Option<&Output>) -> Result<()> {
        let Some(Output { path, phase, needs_rows }) = output else { return Ok(()) };
        if *needs_rows {
            rows::fan_out(&self.job.plan, phase.as_deref())?;
        }
        check_output(path, &self.options.input_files)
    }

    /// A model that is sent no image would answer from its label alone.
    fn check_images(&self) -> Result<()> {
        let Self { job, options, attachments, .. } = self;
        let has_images = |selector: &Selector| match &selector.source {
            Source::Arg(name) => labels(&job.args.get(name).to_json()).next().is_some(),
            _ => false,
        };
        for (id, route) in options.all_routes().iter().filter(|_| !attachments.is_empty()) {
            let phase = &job.plan[*id];
            let is_blind =
                route.provider() == catalog::LOCAL || catalog::find(&route.model).is_some_and(|it| it.is_text_only);
            ensure!(
                !is_blind || !phase.over_selector().into_iter().chain(phase.step.prompt.tokens()).any(has_images),
                "`{}` gets images or scanned pages, and `{}` reads only text; choose another model, or leave those files out",
                phase.id,
                route.model
            );
        }
        Ok(())
    }

    /// What the checker can't see: how long an argument is, and that there is a limit.
    pub fn warn_of_costs(&mut self) {
        let Self { job, options, warnings, .. } = self;
        for phase in job.plan.phases.iter().filter(|phase| phase.over.is_some()) {
            for token in phase.step.prompt.tokens().skip_while(|token| token.source != Source::Item) {
                if let Source::Arg(name) = &token.source
                    && job.args.get(name).to_json().len() >= LONG_BYTES
                {
                    let id = &phase.id;
                    warnings.add(format!(
                        "in `{id}`, the long argument `{name}` comes after `{{item}}`, where no provider can cache it"
                    ));
                }
            }
        }
        if options.is_batch() && options.caps() != Caps::default() {
            warnings.add(
                "under a limit, a small batch goes first to show what a reply costs, and larger ones follow it"
                    .to_owned(),
            );
        }
    }

    /// The models of earlier invocations count too.
    pub fn check_prices(&mut self, earlier: Option<&StoredOutcomes>) -> Result<()> {
        let mut routes: Vec<Route> = self.options.all_routes().into_iter().map(|(_, route)| route).collect();
        if let Some(stored) = earlier {
            let used = stored.overview.spending().into_iter();
            routes.extend(used.map(|spent| Route { model: spent.model, thinking_level: None }));
        }
        catalog::update_prices(&mut self.options.prices, &routes, &self.settings.prices);
        match routes.iter().find(|route| !self.options.prices.0.contains_key(&route.model)) {
            Some(Route { model, .. }) if self.options.caps().cost.is_some() => bail!(
                "a limit on cost needs the price of `{model}`, which is unknown; put \"prices\": {{\"{model}\": {{\"input\": \
                 USD, \"output\": USD}}}} in the settings, for a million tokens each, or limit tokens instead"
            ),
            _ => Ok(()),
        }
    }

    pub fn announce(&self, choice: Option<Choice>, queue: Option<&str>, bills: &[String]) {
        (self.warnings.reporter)(Event::Starting(&Start {
            job: &self.job,
            options: &self.options,
            choice,
            queue,
            bills,
        }));
    }
}

/// Those that this request names. A run that is resumed on another back end takes its session model along.
fn qualify_models(options: &mut RunOptions, request: &RunRequest, settings: &Settings) -> Result<()> {
    let RunRequest { options: given, standing, .. } = request;
    if let Some(model) = &given.fallback_model {
        options.fallback_model = Some(models::qualified(model, &settings.backend, settings)?);
    }
    for model in
        options.redos.iter_mut().filter_map(|redo| redo.model.as_mut()).filter(|it| Some(&**it) == given.model.as_ref())
    {
        *model = models::qualified(model, &settings.backend, settings)?;
    }
    let Some(model) = options.model.clone() else { return Ok(()) };
    let agent = Route::agent_of(&model).map(str::to_owned);
    options.model = Some(match &given.config.backend {
        _ if [given, standing].iter().any(|it| it.model.as_ref() == Some(&model)) => {
            models::session_model(&model, settings)?
        }
        Some(BackendName::Agent(new)) if given.model.is_none() && agent.as_ref() != Some(new) => {
            models::session_model(new, settings)?
        }
        Some(BackendName::BuiltIn | BackendName::Pi) if given.model.is_none() && agent.is_some() => {
            bail!("the run's model is `{model}`, so that back end needs `--model PROVIDER/MODEL` too")
        }
        _ => model,
    });
    Ok(())
}

fn check_batch(plan: &Plan, options: &RunOptions) -> Result<()> {
    ensure!(options.backend() != BackendName::Pi, "`--batch` needs `--backend built-in`");
    let mut batched =
        plan.phases.iter().zip(options.resolved_routes()).filter(|(phase, _)| phase.effect == Effect::Pure).peekable();
    ensure!(
        batched.peek().is_some(),
        "`--batch` is for steps without tools, and every phase of this workflow has tools"
    );
    match batched.find(|(_, route)| !batch::PROVIDERS.contains(&route.provider())) {
        Some((phase, route)) => bail!(
            "`--batch` needs the batch API of `anthropic/` or `openai/`, and phase `{}` runs on `{}`; \
             on `google/` and `openrouter/`, the setting \"serviceTier\": \"flex\" halves the price too",
            phase.id,
            route.model
        ),
        None => Ok(()),
    }
}

fn check_changing_files(job: &Job, options: &RunOptions) -> Result<()> {
    let (phases, commands): (Vec<_>, Vec<_>) = options.verify.iter().cloned().unzip();
    gate::check_phases(&job.plan, "--verify", &phases)?;
    ensure!(
        !commands.iter().any(|it| keys::is_in(it)),
        "a verify command holds one of your keys, which a model would get"
    );
    for command in &commands {
        shell::check_syntax(command).with_context(|| format!("the verify command `{command}` can't be started"))?;
    }
    ensure!(options.verify_timeout.is_none() || !commands.is_empty(), "`--verify-timeout` needs `--verify`");
    ensure!(
        !(options.isolates() && options.no_checkpoint),
        "`--isolate` needs the checkpoint, so leave out `--no-checkpoint`"
    );
    ensure!(!options.commit || git::repository_of(&job.working).is_some(), "`--commit` needs a git repository");
    ensure!(
        !options.commit || !has_branch(&job.working, "ultra"),
        "`--commit` makes a branch `ultra/RUN`, which git can't have beside your branch `ultra`; rename that one"
    );
    ensure!(
        !options.sandbox || options.backend() != BackendName::Pi,
        "`--sandbox` can't confine Pi's tools; use `--backend built-in`"
    );
    ensure!(options.share.is_empty() || options.isolates(), "`--share` needs `--isolate`");
    for path in &options.share {
        let whole = job.working.join(path);
        let is_inside = whole.exists()
            && whole.starts_with(&job.working)
            && !path.components().any(|part| part.as_os_str() == "..");
        ensure!(is_inside, "`--share` takes a file or folder in the working folder, and {} is none", path.display());
        ensure!(
            git::tracks(&whole) != Some(true),
            "`--share` is for what git ignores, and it tracks {}",
            path.display()
        );
    }
    Ok(())
}
