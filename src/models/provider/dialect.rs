//! The ways in which providers differ.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Anthropic,
    OpenAi,
    Google,
    OpenRouter,
    Ollama,
    Compat,
}
