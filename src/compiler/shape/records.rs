//! The closed records that Ultra makes itself: groups and failures.

use serde_json::{Value, json};

use super::{Kinds, Leaf, Shape, Shapes};
use crate::plan::ThinkingLevel;

const FAILURE_CODES: [&str; 7] =
    ["auth", "transport", "schema", "missing-output", "aborted", "session", "dynamic_extension_builder_failure"];

impl Shapes {
    pub fn group(&self, key: Shape, record: Shape) -> Shape {
        self.record([("key", self.only(key, Kinds::STRING)), ("items", self.array_of(record))], [])
    }

    /// `item` is the shape of the failed phase's items.
    pub fn failure(&self, item: Shape) -> Shape {
        let [string, number] = [Kinds::STRING, Kinds::NUMBER].map(|kinds| self.of_kinds(kinds));
        let one_of = |values: [Value; 7]| self.leaf(Leaf::of_values(&values, None));
        let required = [
            ("agentId", string),
            ("index", number),
            ("code", one_of(FAILURE_CODES.map(Value::from))),
            ("message", string),
            ("retryable", self.of_kinds(Kinds::BOOLEAN)),
            ("attempts", number),
        ];
        let optional = [
            ("item", item),
            ("model", string),
            ("thinkingLevel", one_of(ThinkingLevel::ALL.map(|level| json!(level)))),
            ("usage", self.of_kinds(Kinds::OBJECT)),
            ("transcriptTail", string),
        ];
        self.record(required, optional)
    }

    fn record<const R: usize, const O: usize>(
        &self,
        required: [(&str, Shape); R],
        optional: [(&str, Shape); O],
    ) -> Shape {
        self.leaf(Leaf {
            kinds: Kinds::OBJECT,
            required: required.iter().map(|&(name, _)| name.to_owned()).collect(),
            properties: required.into_iter().chain(optional).map(|(name, shape)| (name.to_owned(), shape)).collect(),
            additional: Some(Shape::NEVER),
            ..Leaf::default()
        })
    }
}
