//! What all formats' replies are read through.

use serde_json::Value;

use crate::models::model::{Draft, Reply, Stop};

/// Puts one reply together.
pub trait Decoder: Send {
    /// Takes the next event. Gives whether that is the last one.
    fn read(&mut self, event: Value, draft: &mut dyn FnMut(Draft, &str)) -> bool;

    /// The stream has said that it is whole, outside its events.
    fn end(&mut self) {}

    fn finish(self: Box<Self>) -> Result<Reply, Unfinished>;
}

/// A reply that is worth asking for again.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Unfinished {
    #[error("cut its reply off, before any finish reason")]
    Cut,
    #[error("ended its reply with an error")]
    Failed,
}

pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(super) fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}

pub(super) fn elements(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Takes a field out. Unlike indexing, it is safe on anything that a server may send.
pub(super) fn take(value: &mut Value, pointer: &str) -> Value {
    value.pointer_mut(pointer).map(Value::take).unwrap_or_default()
}

pub(super) fn take_elements(value: &mut Value, pointer: &str) -> Vec<Value> {
    if let Value::Array(elements) = take(value, pointer) { elements } else { Vec::new() }
}

pub(super) fn append(object: &mut Value, key: &str, more: &str) {
    match object.as_object_mut().map(|fields| fields.entry(key).or_insert(Value::Null)) {
        Some(Value::String(text)) => *text += more,
        Some(other) => *other = more.into(),
        None => {}
    }
}

/// A call with no arguments may come with no text for them.
pub(super) fn arguments(written: String) -> String {
    if written.trim().is_empty() { "{}".to_owned() } else { written }
}

/// Providers refuse a history whose calls aren't objects. The call's answer says what was wrong.
pub(super) fn as_object(arguments: &str) -> Value {
    serde_json::from_str(arguments).ok().filter(Value::is_object).unwrap_or_else(|| serde_json::json!({}))
}

pub(super) fn halted(reason: &str) -> Stop {
    Stop::Halted(format!("the model stopped: {}", reason.to_lowercase()))
}

pub(super) fn refused(words: &str) -> Stop {
    Stop::Halted(format!("the model refused: {words}").trim_end_matches([':', ' ']).to_owned())
}
