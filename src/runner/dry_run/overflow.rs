//! The steps of one phase whose prompts seem too long for their model.

use super::size::{Counter, Size};
use crate::models;
use crate::plan::{Phase, Route};
use crate::project::{Job, RunOptions};
use crate::text::words;

pub(super) struct Overflow {
    model: String,
    context: u64,
    counter: Counter,
    agents: Vec<String>,
    most_tokens: u64,
}

impl Overflow {
    /// `None` if the model's context is unknown.
    pub fn new(job: &Job, options: &RunOptions, phase: &Phase, route: &Route) -> Option<Self> {
        let (context, counter) = (models::context_tokens(route)?, Counter::new(job, options, phase, &route.model));
        Some(Self { model: route.model.clone(), context, counter, agents: Vec::new(), most_tokens: 0 })
    }

    pub fn observe(&mut self, prompt: Size, agent: impl FnOnce() -> String) {
        let tokens = self.counter.mean_tokens(prompt) as u64;
        if tokens > self.context {
            self.agents.push(agent());
            self.most_tokens = self.most_tokens.max(tokens);
        }
    }

    pub fn warning(&self) -> Option<String> {
        let Self { model, context, agents, most_tokens, .. } = self;
        (!agents.is_empty()).then(|| {
            format!(
                "`{model}` reads at most {context} tokens, so it may drop {}, with up to about {most_tokens}; shorten the \
                 input, split documents with `--chunk`, or use another model",
                words::list(agents.iter().map(String::as_str), "and"),
            )
        })
    }
}
