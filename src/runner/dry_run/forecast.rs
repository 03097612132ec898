//! From what a dry run has counted to tokens, cost and time, each as a low, a likely and a high figure.

use indexmap::IndexSet;

use super::precedent::Precedent;
use super::size::Counter;
use super::tally::Tally;
use crate::engine::Usage;
use crate::engine::forecast::{Amounts, Expected, Forecast, PhaseForecast};
use crate::models::catalog;
use crate::models::provider::{self, batch};
use crate::plan::{Effect, Part, Phase, Route, Selector, Source, ThinkingLevel};
use crate::project::{Job, RunOptions, Settings};
use crate::text::words::count;

/// Low, likely and high.
type Range = [f64; 3];

/// With no earlier run to go by.
const INPUT: Range = [0.7, 1.0, 1.3];
const RESULT_LENGTH: Range = [1.0, 2.0, 10.0];
const THINKING_TOKENS: Range = [0.0, 300.0, 3000.0];
const TURNS: Range = [2.0, 8.0, 30.0];
const FANNING: Range = [0.0, 1.0, 4.0];
const CALL_TOKENS: f64 = 40.0;
const TOOL_OUTPUT_TOKENS: f64 = 1500.0;

struct Estimate<'a> {
    phase: &'a Phase,
    route: &'a Route,
    tally: &'a Tally,
    counter: Counter,
    assumptions: &'a mut IndexSet<String>,
}

pub(super) fn of(job: &Job, options: &RunOptions, settings: &Settings, tallies: &[Tally]) -> Forecast {
    let (mut phases, mut assumptions, mut spreads) = (Vec::new(), IndexSet::new(), Vec::new());
    for ((phase, route), tally) in job.plan.phases.iter().zip(&options.resolved_routes()).zip(tallies) {
        let counter = Counter::new(job, options, phase, &route.model);
        let mut estimate = Estimate { phase, route, tally, counter, assumptions: &mut assumptions };
        let steps = estimate.steps(tallies, &spreads);
        if tally.unverified > 0 {
            estimate
                .assume(&format!("has its {} pass the new verify command", count(tally.unverified, "reused result")));
        }
        spreads.push(if steps[1] > 0.0 { steps.map(|it| it / steps[1]) } else { [1.0; 3] });
        let expected = estimate.expected(steps, options, settings);
        let reasons = tally.reasons.values().cloned().collect();
        phases.push(PhaseForecast { phase: phase.id.clone(), model: route.model.clone(), expected, reasons });
    }
    let total = Expected::sum(phases.iter().map(|phase| &phase.expected));
    assumptions.extend((total.likely.steps > 0).then(|| "No step is dropped.".to_owned()));
    Forecast { total, phases, assumptions: assumptions.into_iter().collect() }
}

impl Estimate<'_> {
    /// `spreads` has each earlier phase's steps, over their likely number.
    fn steps(&mut self, tallies: &[Tally], spreads: &[Range]) -> Range {
        let (all, guessed) = (self.tally.size.prompts as f64, self.tally.guessed as f64);
        let deciding = self.phase.over_selector().into_iter().chain(&self.phase.when);
        let source =
            deciding.filter_map(|it| Some((it, it.phase()?.0))).find(|(_, id)| tallies[*id].has_made_up_results());
        let Some((selector, id)) = source.filter(|(it, _)| !matches!(it.source, Source::Failures(_))) else {
            return [all; 3];
        };
        if guessed == 0.0 {
            // What none of n results had, up to three in n may have.
            let share = tallies[id].precedent.as_ref().map_or(1.0, |it| (3.0 / it.results.len() as f64).min(1.0));
            let most = if self.phase.over.is_some() { (tallies[id].size.prompts as f64 * share).ceil() } else { 1.0 };
            self.assume("gets no further work, as with the results so far; its high figure is for some");
            return [all, all, all + most];
        }
        let own = match &tallies[id].precedent {
            _ if keeps_count(selector) && self.phase.when.is_none() => [1.0; 3],
            Some(precedent) if !precedent.results.is_empty() => {
                let seen = guessed * precedent.results.len() as f64 / tallies[id].size.prompts as f64;
                self.assume("has as many items for each earlier result as in the earlier run");
                around(1.0, 2.0 / seen.sqrt())
            }
            _ => {
                self.assume("has the items that made-up results give it, which is only a guess");
                let most = (tallies[id].size.prompts as f64 / guessed).max(1.0);
                if matches!(selector.source, Source::Flatten(..)) { FANNING } else { [0.0, 1.0, most] }
            }
        };
        std::array::from_fn(|case| (all - guessed + guessed * own[case] * spreads[id][case]).round())
    }

    fn expected(&mut self, steps: Range, options: &RunOptions, settings: &Settings) -> Expected {
        let (tally, price) = (self.tally, catalog::price(&self.route.model, &settings.prices));
        if steps[2] == 0.0 {
            let none = Amounts { steps: 0, input_tokens: 0, cache_read_tokens: 0, output_tokens: 0, cost: Some(0.0) };
            return Expected { likely: none, low: none, high: none, reused: tally.reused.len(), seconds: Some(0.0) };
        }
        let is_batched = batch::takes(options, self.phase, self.route);
        let is_flex = provider::is_flex(self.route, settings);
        if is_batched || is_flex {
            self.assume(if is_batched {
                "goes in batches, at half the price"
            } else {
                "is on the flex tier, at half the price"
            });
        }
        if price.is_none() {
            self.assumptions
                .insert(format!("`{}` has no known price; the setting `prices` gives it one.", self.route.model));
        }
        let each = if let Some(precedent) = &tally.precedent { self.measured(precedent) } else { self.assumed() };
        let (cached, written) = self.cached_shares(price.is_some_and(|it| it.cache_read.is_some()));
        let [low, likely, high] = std::array::from_fn(|case| {
            let ((input, output), steps) = (each[case], steps[case]);
            // In a batch, the cache is hit only by luck.
            let cached = if case == 2 && is_batched { 0.0 } else { cached };
            // The first step writes what the others read, unless an earlier run just has.
            let is_warm = case < 2 && tally.precedent.as_ref().is_some_and(|it| it.is_cached);
            let cold = if is_warm { 0.0 } else { steps.min(1.0) };
            let (read, write) =
                (cached * (steps - cold), written * steps + if steps > 1.0 { cached * cold } else { 0.0 });
            let [all, output, read, write] =
                [input * steps, output * steps, input * read, input * write].map(|it| it as u64);
            let cost = price.map(|it| it.for_input(input as u64).of(Usage::of(all, output, read, write)));
            let cost = cost.map(|cost| if is_batched || is_flex { cost / 2.0 } else { cost });
            Amounts { steps: steps as usize, input_tokens: all, cache_read_tokens: read, output_tokens: output, cost }
        });
        let pool = options
            .concurrency
            .map_or(settings.concurrency, Into::into)
            .min(self.phase.concurrency.unwrap_or(usize::MAX));
        let seconds = tally.precedent.as_ref().and_then(|it| it.seconds).filter(|_| !is_batched);
        if seconds.is_some() {
            self.assumptions.insert("Phases run one after another, and no rate limit holds them back.".to_owned());
        }
        Expected {
            likely,
            low,
            high,
            reused: tally.reused.len(),
            seconds: seconds.map(|it| it * (steps[1] / pool as f64).ceil()),
        }
    }

    /// The input and the output tokens of one step.
    fn measured(&mut self, precedent: &Precedent) -> [(f64, f64); 3] {
        let Precedent { run, usage, changes, .. } = precedent;
        let differs = changes.first().map(|what| format!(", though its {what} has changed")).unwrap_or_default();
        self.assume(&format!("uses tokens as {} of run {run} did{differs}", count(usage.len(), "step")));
        let least_error = if changes.is_empty() { 0.05 } else { 0.3 };
        let (output, error) = mean_and_error(usage.iter().map(|it| it.output_tokens as f64));
        // The length of each prompt is known, but not what tools add.
        let input_error = if self.phase.effect == Effect::Pure {
            0.0
        } else {
            mean_and_error(usage.iter().map(|it| it.input_tokens as f64)).1
        };
        let input = around(self.first_request() * precedent.input_ratio, input_error.max(least_error));
        let output = around(output, error.max(least_error));
        std::array::from_fn(|case| (input[case], output[case]))
    }

    fn assumed(&mut self) -> [(f64, f64); 3] {
        let (first, bytes_a_token) = (self.first_request(), self.counter.bytes_a_token);
        let can_think =
            catalog::find(&self.route.model).map_or(self.route.thinking_level.is_some(), |it| it.thinking.is_some());
        let thinking =
            if can_think && self.route.thinking_level != Some(ThinkingLevel::Off) { THINKING_TOKENS } else { [0.0; 3] };
        let turns = if self.phase.effect == Effect::Pure { [1.0; 3] } else { TURNS };
        let result = self.tally.result_bytes as f64 / self.tally.size.prompts.max(1) as f64 / bytes_a_token;
        let each: [(f64, f64); 3] = std::array::from_fn(|case| {
            let history = TOOL_OUTPUT_TOKENS * turns[case] * (turns[case] - 1.0) / 2.0;
            (
                first * INPUT[case] * turns[case] + history,
                result * RESULT_LENGTH[case] + (CALL_TOKENS + thinking[case]) * turns[case],
            )
        });
        let turns =
            if turns[2] > 1.0 { format!(", in {} to {} turns with tools", turns[0], turns[2]) } else { String::new() };
        self.assume(&format!(
            "reads {bytes_a_token} bytes a token, and writes {:.0} to {:.0} tokens a step{turns}",
            each[0].1, each[2].1
        ));
        self.assumptions
            .insert("A run with `--sample 20`, and then `--dry-run --reuse last`, would measure that.".to_owned());
        each
    }

    /// The parts of a step's input that are read from the cache, and that are written to it.
    fn cached_shares(&mut self, has_cache: bool) -> (f64, f64) {
        let precedent = self.tally.precedent.as_ref().filter(|it| it.changes.is_empty() && it.usage.len() > 1);
        let least = match self.route.provider() {
            "anthropic" => 512.0,
            "google" => 4096.0,
            _ => 1024.0,
        };
        let shared = self.counter.tokens(self.tally.shared);
        let shares = if let Some(Precedent { usage, .. }) = precedent {
            // The earlier half may have found the cache cold.
            let later: Usage = usage[usage.len() / 2..].iter().copied().sum();
            let share = |tokens: u64| tokens as f64 / later.input_tokens.max(1) as f64;
            (share(later.cache_read_tokens), share(later.cache_write_tokens))
        } else if has_cache && self.phase.effect != Effect::Pure {
            (0.75, 0.25)
        } else if has_cache && shared >= least && self.phase.over.is_some() {
            (shared / self.first_request().max(shared), 0.0)
        } else {
            (0.0, 0.0)
        };
        if shares.0 > 0.0 {
            self.assume(&format!("reads {:.0}% of its input from the provider's cache", shares.0 * 100.0));
        }
        shares
    }

    /// In tokens. With no prompt to count, it is the template's text.
    fn first_request(&self) -> f64 {
        let text = |part: &Part| if let Part::Text(text) = part { text.len() } else { 0 };
        match self.tally.size.prompts {
            0 => self.counter.tokens(self.phase.step.prompt.0.iter().map(text).sum()),
            _ => self.counter.mean_tokens(self.tally.size),
        }
    }

    fn assume(&mut self, what: &str) {
        self.assumptions.insert(format!("`{}` {what}.", self.phase.id));
    }
}

/// Whether it gives one item for each result.
fn keeps_count(selector: &Selector) -> bool {
    selector.filters.is_empty() && matches!(selector.source, Source::Results(_) | Source::Project(..))
}

fn around(likely: f64, error: f64) -> Range {
    [likely * (1.0 - error).max(0.0), likely, likely * (1.0 + error)]
}

/// The error is relative, and two standard errors wide. One value says little.
fn mean_and_error(values: impl ExactSizeIterator<Item = f64> + Clone) -> (f64, f64) {
    let number = values.len() as f64;
    let mean = values.clone().sum::<f64>() / number;
    let variance = values.map(|value| (value - mean).powi(2)).sum::<f64>() / (number - 1.0);
    (mean, if number > 1.0 { 2.0 * (variance / number).sqrt() / mean.max(1.0) } else { 0.5 })
}
