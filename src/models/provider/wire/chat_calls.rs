//! Puts the calls of a Chat Completions stream together. Servers differ from OpenAI's in how they send them.

use serde::de::IgnoredAny;
use serde_json::Value;

#[derive(Default)]
pub(super) struct Calls {
    pub all: Vec<OpenCall>,
    /// The call that the last fragment was of.
    current: usize,
}

#[derive(Default)]
pub(super) struct OpenCall {
    /// As the server gave them.
    index: Option<u64>,
    pub id: Option<String>,
    pub name: String,
    pub arguments: String,
    /// Where Gemini has its signature.
    pub extra_content: Option<Value>,
    /// Its name has come again after whole arguments. That was the opening of another call, if more arguments follow.
    is_reopened: bool,
}

impl Calls {
    /// Gives what the fragment adds to its call's arguments.
    pub fn add(&mut self, fragment: &Value) -> String {
        let stated = |value: &Value| value.as_str().filter(|text| !["", "null"].contains(text)).map(str::to_owned);
        let (index, id) = (fragment["index"].as_u64(), stated(&fragment["id"]));
        let name = stated(&fragment["function"]["name"]);
        let arguments = match &fragment["function"]["arguments"] {
            Value::Null => String::new(),
            Value::String(text) => text.clone(),
            object => object.to_string(),
        };
        let known = self.call_of(index, id.as_deref());
        let continued =
            known.filter(|&at| !self.all[at].ends_before(index, id.as_deref(), name.as_deref(), &arguments));
        self.current = continued.unwrap_or(self.all.len());
        if continued.is_none() {
            let earlier = known.map(|at| &self.all[at]);
            let id = id.clone().or_else(|| earlier?.id.clone());
            let name = name.clone().or_else(|| Some(earlier?.name.clone())).unwrap_or_default();
            self.all.push(OpenCall { index, id, name, ..OpenCall::default() });
        }
        let call = &mut self.all[self.current];
        call.is_reopened |= name.is_some() && call.is_whole();
        call.id = call.id.take().or(id);
        if let Some(name) = name.filter(|_| call.name.is_empty()) {
            call.name = name;
        }
        call.extra_content = call.extra_content.take().or(fragment.get("extra_content").cloned());
        // Some servers open each call with `{}`. If nothing follows, no arguments mean the same.
        let arguments = if call.arguments.is_empty() && arguments.trim() == "{}" { String::new() } else { arguments };
        call.arguments += &arguments;
        arguments
    }

    /// The call that a fragment would be of.
    fn call_of(&self, index: Option<u64>, id: Option<&str>) -> Option<usize> {
        match (index, id) {
            (Some(_), _) => self.all.iter().rposition(|call| call.index == index),
            (None, Some(_)) => self.all.iter().rposition(|call| call.id.as_deref() == id),
            (None, None) => (self.current < self.all.len()).then_some(self.current),
        }
    }
}

impl OpenCall {
    /// Whether a fragment that seems to be of this call starts another one.
    fn ends_before(&self, index: Option<u64>, id: Option<&str>, name: Option<&str>, arguments: &str) -> bool {
        let has_arguments = !arguments.trim().is_empty();
        let Some(name) = name.filter(|_| !self.name.is_empty()) else { return self.is_reopened && has_arguments };
        let is_other = name != self.name || id.is_some() && id != self.id.as_deref();
        let is_unnumbered = index.is_none() && id.is_none();
        (is_other || is_unnumbered) && self.may_be_whole() || has_arguments && self.is_whole()
    }

    pub fn is_whole(&self) -> bool {
        self.arguments.trim_end().ends_with('}') && is_json(&self.arguments)
    }

    pub fn may_be_whole(&self) -> bool {
        self.arguments.trim().is_empty() || is_json(&self.arguments)
    }
}

fn is_json(text: &str) -> bool {
    serde_json::from_str::<IgnoredAny>(text).is_ok()
}
