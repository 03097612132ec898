//! The providers' formats. Each writes a request's body, and puts a reply together from its events.

mod anthropic;
mod chat;
mod chat_calls;
mod gemini;
mod ollama;
mod request;
mod response;
mod responses;

use serde_json::Value;

pub(super) use anthropic::BINDING_BETA;
pub use chat::output_tokens;
pub use ollama::context as ollama_context;
pub use request::attached;
pub(super) use request::{Declaration, Request};
pub use response::Decoder;
pub(super) use response::Unfinished;

use super::dialect::Dialect;

pub(super) fn body(request: &Request) -> Value {
    match request.dialect {
        Dialect::Anthropic => anthropic::body(request),
        Dialect::OpenAi => responses::body(request),
        Dialect::Google => gemini::body(request),
        Dialect::OpenRouter | Dialect::Compat => chat::body(request),
        Dialect::Ollama => ollama::body(request),
    }
}

/// For a program that passes on the events of Anthropic's stream.
pub fn messages_decoder() -> Box<dyn Decoder> {
    decoder(Dialect::Anthropic)
}

pub(super) fn decoder(dialect: Dialect) -> Box<dyn Decoder> {
    match dialect {
        Dialect::Anthropic => Box::<anthropic::Message>::default(),
        Dialect::OpenAi => Box::<responses::Response>::default(),
        Dialect::Google => Box::<gemini::Candidate>::default(),
        Dialect::OpenRouter | Dialect::Compat => Box::new(chat::Completion::new(dialect)),
        Dialect::Ollama => Box::<ollama::Message>::default(),
    }
}
