//! How long a step's first request is. No provider's current tokenizer is public, so tokens are counted from bytes.

use crate::agents::instructions;
use crate::plan::Phase;
use crate::project::inputs::attachments::labels;
use crate::project::{Job, RunOptions};
use crate::tools;

/// The declaration of `structured_output` around its schema, and the marks between messages.
const FRAME_BYTES: usize = 300;
/// A guess, since a dry run starts no server to ask.
const SERVED_TOOL_BYTES: usize = 800;
const ANTHROPIC_TOOL_PREAMBLE: f64 = 350.0;

/// Of one prompt, or of several together.
#[derive(Clone, Copy, Default)]
pub(super) struct Size {
    pub prompts: usize,
    bytes: usize,
    image_tokens: usize,
}

/// Counts tokens for one phase on one model.
#[derive(Clone, Copy)]
pub(super) struct Counter {
    pub bytes_a_token: f64,
    /// What each request has beside its prompt.
    fixed_tokens: f64,
}

impl Size {
    pub fn of(prompt: &str) -> Self {
        Self { prompts: 1, bytes: prompt.len(), image_tokens: labels(prompt).map(|label| label.tokens).sum() }
    }

    pub fn add(&mut self, other: Self) {
        self.prompts += other.prompts;
        self.bytes += other.bytes;
        self.image_tokens += other.image_tokens;
    }
}

impl Counter {
    pub fn new(job: &Job, options: &RunOptions, phase: &Phase, model: &str) -> Self {
        let of_tool = |name: &String| {
            tools::named(name).map_or(SERVED_TOOL_BYTES, |it| it.description.len() + it.parameters.to_string().len())
        };
        let bytes = FRAME_BYTES
            + instructions::ROLE.len()
            + instructions::rules(phase, &job.working, options).len()
            + job.context_files.for_system_prompt().len()
            + job.plan.schema_of(phase).map_or(0, |schema| schema.to_string().len())
            + phase.step.tools.iter().map(of_tool).sum::<usize>();
        let (bytes_a_token, preamble) =
            if model.contains("claude") { (2.5, ANTHROPIC_TOOL_PREAMBLE) } else { (3.6, 0.0) };
        Self { bytes_a_token, fixed_tokens: bytes as f64 / bytes_a_token + preamble }
    }

    /// Of a request that has this much of a prompt.
    pub fn tokens(self, bytes: usize) -> f64 {
        self.fixed_tokens + bytes as f64 / self.bytes_a_token
    }

    pub fn mean_tokens(self, size: Size) -> f64 {
        let prompts = size.prompts.max(1);
        self.tokens(size.bytes / prompts) + size.image_tokens as f64 / prompts as f64
    }
}
