//! Models behind HTTP. `wire` has the providers' formats, and `remote` sends one request in any of them.

pub mod batch;
mod dialect;
pub mod errors;
mod http;
mod listing;
mod output_tool;
mod remote;
mod stream;
mod strict;
mod table;
mod thinking;
mod wire;

pub(super) use http::Endpoint;
pub use output_tool::OutputTool;
pub use remote::{Remote, is_flex};
pub use table::{Provider, check_name, compat_url, endpoint, endpoint_at, key_variables, model_from_keys, paying_key};
pub use wire::{Decoder, attached, messages_decoder, ollama_context, output_tokens};
