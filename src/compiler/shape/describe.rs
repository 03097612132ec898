//! Shapes in TypeScript's notation, for hovers and pictures.

use serde_json::json;

use super::{Kinds, Shape, Shapes};
use crate::text::words::clip;

const MAX_STRINGS: usize = 8;

impl Shapes {
    /// Such as `{ id: string, line?: number }[]`.
    pub fn describe(&self, shape: Shape) -> String {
        self.alternatives(shape, 4, 16).join(" | ")
    }

    /// Such as `{ id, file, line, … }[]`.
    pub fn describe_briefly(&self, shape: Shape) -> String {
        self.alternatives(shape, 2, 3).join(" | ")
    }

    fn alternatives(&self, shape: Shape, depth: usize, max_fields: usize) -> Vec<String> {
        let kinds = self.kinds(shape);
        if kinds == Kinds::NONE {
            return vec!["never".to_owned()];
        }
        if kinds == Kinds::ALL && self.field_names(shape).is_empty() {
            return vec!["unknown".to_owned()];
        }
        let describe = |(kind, name): (Kinds, &str)| match (kind, self.strings(shape)) {
            (Kinds::OBJECT, _) if depth > 0 => vec![self.object(shape, depth - 1, max_fields)],
            (Kinds::ARRAY, _) if depth > 0 => {
                match &self.alternatives(self.element(shape), depth - 1, max_fields)[..] {
                    [only] => vec![format!("{only}[]")],
                    several => vec![format!("({})[]", several.join(" | "))],
                }
            }
            (Kinds::STRING, Some(strings)) if strings.len() <= MAX_STRINGS => {
                strings.iter().map(|string| json!(clip(string, 40)).to_string()).collect()
            }
            _ => vec![name.to_owned()],
        };
        kinds.each().flat_map(describe).collect()
    }

    fn object(&self, shape: Shape, depth: usize, max_fields: usize) -> String {
        let names = self.field_names(shape);
        let describe = |name: &String| {
            let member = self.member(shape, name);
            let name = format!("{}{}", clip(name, 40), if member.required { "" } else { "?" });
            match depth {
                0 => name,
                _ => format!("{name}: {}", self.alternatives(member.shape, depth - 1, max_fields).join(" | ")),
            }
        };
        let mut fields: Vec<String> = names.iter().take(max_fields).map(describe).collect();
        fields.extend((names.len() > max_fields).then(|| "…".to_owned()));
        if fields.is_empty() { "object".to_owned() } else { format!("{{ {} }}", fields.join(", ")) }
    }
}
