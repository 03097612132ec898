//! `structured_output`, as one provider is told of it.

use std::sync::Arc;

use serde_json::{Value, json};

use super::dialect::Dialect;
use super::strict;
use super::table::PROVIDERS;

const DESCRIPTION: &str = "Submit your result, which ends your work. The arguments are the result object itself.";

/// Anthropic and OpenAI refuse these at the top of a tool's schema, strict or not.
const REFUSED_AT_THE_TOP: [&str; 5] = ["anyOf", "oneOf", "allOf", "enum", "not"];

pub struct OutputTool {
    description: String,
    plain: Arc<Value>,
    strict: Option<Value>,
    /// The strict schema as it was before its optional fields became required and nullable.
    with_optionals: Option<Value>,
}

impl OutputTool {
    /// For Pi, which makes the optional fields of a strict schema required and nullable, on every provider.
    pub fn through_pi(provider: &str, schema: Arc<Value>) -> Self {
        let dialect = PROVIDERS.iter().find(|it| it.name == provider).map_or(Dialect::Compat, |it| it.dialect);
        let tool = Self::new(dialect, schema);
        let closed = tool.with_optionals.or(tool.strict);
        Self { strict: closed.clone(), with_optionals: closed, ..tool }
    }

    pub(super) fn new(dialect: Dialect, schema: Arc<Value>) -> Self {
        let closed = match dialect {
            Dialect::Anthropic => strict::lower(&schema, &strict::ANTHROPIC),
            Dialect::OpenAi => strict::lower(&schema, &strict::OPENAI),
            Dialect::Google => strict::lower(&schema, &strict::GOOGLE),
            Dialect::OpenRouter | Dialect::Compat => strict::lower(&schema, &strict::ANY_CHAT_SERVER),
            Dialect::Ollama => None,
        };
        let with_optionals = closed.clone().filter(|_| dialect == Dialect::OpenAi);
        let strict = with_optionals.clone().map(strict::require_all).or(closed);

        let picky = matches!(dialect, Dialect::Anthropic | Dialect::OpenAi | Dialect::OpenRouter);
        // Ollama reads only a few keywords, and drops the rest.
        if dialect == Dialect::Ollama || picky && REFUSED_AT_THE_TOP.iter().any(|keyword| schema.get(keyword).is_some())
        {
            let description = format!("{DESCRIPTION} It must match this JSON Schema: {schema}");
            let plain = if picky { Arc::new(json!({"type": "object"})) } else { schema };
            return Self { description, plain, strict, with_optionals };
        }
        Self { description: DESCRIPTION.to_owned(), plain: schema, strict, with_optionals }
    }

    pub fn can_be_strict(&self) -> bool {
        self.strict.is_some()
    }

    /// The tool's description and parameters.
    pub fn declaration(&self, strict: bool) -> (&str, &Value) {
        (&self.description, self.strict.as_ref().filter(|_| strict).unwrap_or(&self.plain))
    }

    /// Takes out the nulls that stand for optional fields left out.
    pub fn without_added_nulls(&self, arguments: String) -> String {
        let Some(schema) = &self.with_optionals else { return arguments };
        // What parsing would change stays as it is, to be rejected.
        let is_exact = crate::text::json::parse_exactly(&arguments).is_ok();
        let (true, Ok(mut result)) = (is_exact, serde_json::from_str(&arguments)) else { return arguments };
        strict::strip_added_nulls(&mut result, schema);
        result.to_string()
    }
}
