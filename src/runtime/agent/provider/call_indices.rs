//! Numbers the tool calls of a Chat Completions server that leaves `index` out.
//!
//! Without it, rig takes a call's empty opening for a whole `{}`, and drops the arguments that follow.

use futures::TryStreamExt;
use rig_core::driver::{Exchange, Opening, Transport};
use rig_core::providers::openai::wire::Chat;
use rig_core::wire::{Encoded, WireFrame};
use rig_reqwest::ReqwestClient;
use serde_json::Value;

#[derive(Clone)]
pub(super) struct WithCallIndices(pub ReqwestClient);

impl Transport<Chat> for WithCallIndices {
    fn send(&self, payload: Encoded, exchange: Exchange) -> Opening<WireFrame> {
        let opening = Transport::<Chat>::send(&self.0, payload, exchange);
        let mut calls = Calls::default();
        Opening::new(async move { Ok(opening.await?.map_frames(|frames| frames.map_ok(move |it| calls.number(it)))) })
    }
}

/// The ids of one reply's calls so far, and the call that the last fragment was of.
#[derive(Default)]
struct Calls {
    ids: Vec<Option<String>>,
    current: usize,
}

impl Calls {
    fn number(&mut self, frame: WireFrame) -> WireFrame {
        let text = frame.as_str();
        let Some(mut chunk) = text.contains("tool_calls").then(|| serde_json::from_str::<Value>(&text).ok()).flatten()
        else {
            return frame;
        };
        let fragments = chunk.pointer_mut("/choices/0/delta/tool_calls").and_then(Value::as_array_mut);
        let mut unnumbered =
            fragments.into_iter().flatten().filter(|it| it.is_object() && it["index"].is_null()).peekable();
        if unnumbered.peek().is_none() {
            return frame;
        }
        unnumbered.for_each(|fragment| fragment["index"] = self.index_of(fragment).into());
        WireFrame::Text(chunk.to_string())
    }

    /// A new id starts a call, and so does a name that comes with no id.
    fn index_of(&mut self, fragment: &Value) -> usize {
        let stated = |value: &Value| value.as_str().filter(|text| !text.is_empty()).map(str::to_owned);
        let id = stated(&fragment["id"]);
        if let Some(known) = self.ids.iter().position(|other| id.is_some() && *other == id) {
            self.current = known;
        } else if id.is_some() || stated(&fragment["function"]["name"]).is_some() {
            self.current = self.ids.len();
            self.ids.push(id);
        }
        self.current
    }
}
