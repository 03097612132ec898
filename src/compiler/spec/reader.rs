//! A serde deserializer over JSON with spans, which reports each mistake and reads on.

use std::cell::RefCell;
use std::fmt;

use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{self, Deserialize, DeserializeSeed, Deserializer, IntoDeserializer, SeqAccess, Visitor};
use serde::forward_to_deserialize_any;

use super::{Field, Workflow};
use crate::text::json::{Json, Member, Node};
use crate::text::words::{self, Suggestion, ticked};
use crate::text::{Code, Report, Span, Spanned};

/// What other formats call a field, and the field.
const SYNONYMS: [(&str, &str); 11] = [
    ("type", "kind"),
    ("name", "id"),
    ("items", "over"),
    ("forEach", "over"),
    ("if", "when"),
    ("steps", "phases"),
    ("stages", "phases"),
    ("instructions", "prompt"),
    ("task", "prompt"),
    ("output", "schema"),
    ("outputSchema", "schema"),
];

pub fn read(root: &Node, report: &mut Report) -> Workflow {
    let report = RefCell::new(report);
    let reader = Reader { slot: Slot::Present(root), key: "", outer_fields: &[], report: &report };
    Field::deserialize(reader).ok().and_then(Field::into_value).unwrap_or_default()
}

#[derive(Clone, Copy)]
struct Reader<'a, 'r> {
    slot: Slot<'a>,
    /// The key under which the value stands, for messages.
    key: &'a str,
    /// The fields of the object around this one.
    outer_fields: &'static [&'static str],
    report: &'a RefCell<&'r mut Report>,
}

#[derive(Clone, Copy)]
enum Slot<'a> {
    Present(&'a Node),
    /// The object at this span lacks the key.
    Absent(Span),
    /// An unknown key, already reported, may have been meant as this one.
    Misspelt(Span),
}

impl<'a> Reader<'a, '_> {
    fn at(self, key: &'a str, node: &'a Node) -> Self {
        Self { slot: Slot::Present(node), key, ..self }
    }

    fn node(self) -> Result<&'a Node, Mistake> {
        match self.slot {
            Slot::Present(node) => Ok(node),
            Slot::Absent(_) | Slot::Misspelt(_) => Err(Mistake::Missing),
        }
    }

    fn span(self) -> Span {
        match self.slot {
            Slot::Present(node) => node.span,
            Slot::Absent(span) | Slot::Misspelt(span) => span,
        }
    }

    /// Reports a key that isn't among `fields`, and lets it stand in for the one that it was meant to be.
    fn unknown_key(self, member: &'a Member, fields: &[&'static str], slots: &mut [Slot<'a>], object: &str) {
        let key = Spanned::new(member.key.as_str(), member.key.span);
        let mut report = self.report.borrow_mut();
        let message = format!("unknown field {} in {object}", ticked(key.value));
        let diagnostic = report.add(Code::UnknownField, key.span, message);
        let vacant = |name: &str| fields.iter().position(|&it| it == name).filter(|&at| slots[at].is_absent());
        let synonym = SYNONYMS.iter().find(|it| it.0 == key.value).map(|it| Suggestion { name: it.1, certain: false });
        let mut guesses = words::closest_keyword(key.value, fields.iter().copied()).into_iter().chain(synonym);
        match guesses.find_map(|meant| Some((meant, vacant(meant.name)?))) {
            _ if self.key == "step" && self.outer_fields.contains(&key.value) => {
                diagnostic.help("it belongs in the phase, beside `step`");
            }
            Some((mut meant, at)) => {
                // Several `steps` take more than another key.
                meant.certain &= meant.name != "step" || member.node.elements().is_empty();
                diagnostic.suggest(key.span.inner(), meant);
                slots[at] = if meant.certain { Slot::Present(&member.node) } else { Slot::Misspelt(key.span) };
            }
            None => drop(diagnostic.help(format!("{object} has {}", words::list(fields.iter().copied(), "and")))),
        }
    }

    fn report(self, mistake: Mistake) {
        let mut report = self.report.borrow_mut();
        let subject = if self.key.is_empty() { "workflow".to_owned() } else { ticked(self.key) };
        match (self.slot, mistake) {
            (Slot::Misspelt(_), _) => {}
            (Slot::Absent(span), _) => {
                report.add(Code::MissingField, span.head(), format!("{subject} is missing"));
            }
            (Slot::Present(node), Mistake::Variant(found, known)) => {
                let message = format!("{subject} can't be {}", ticked(&found));
                let name = Spanned::new(found.as_str(), node.span.inner());
                report.add_unknown(Code::InvalidValue, name, message, || known.iter().copied());
            }
            (Slot::Present(node), mistake) => {
                let (found, span) = match &node.value {
                    Json::Array(_) => ("an array".to_owned(), node.span.head()),
                    Json::Object(_) => ("an object".to_owned(), node.span.head()),
                    _ => (ticked(&node.to_value().to_string()), node.span),
                };
                report.add(Code::InvalidValue, span, format!("invalid {subject}: {mistake}, found {found}"));
            }
        }
    }
}

impl Slot<'_> {
    fn is_absent(self) -> bool {
        matches!(self, Self::Absent(_))
    }
}

impl<'de> Deserializer<'de> for Reader<'de, '_> {
    type Error = Mistake;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mistake> {
        match &self.node()?.value {
            Json::Null => visitor.visit_unit(),
            Json::Bool(flag) => visitor.visit_bool(*flag),
            Json::Number(number) => match (number.as_u64(), number.as_i64()) {
                (Some(natural), _) => visitor.visit_u64(natural),
                (None, Some(negative)) => visitor.visit_i64(negative),
                (None, None) => visitor.visit_f64(number.as_f64().unwrap_or_default()),
            },
            Json::String(text) => visitor.visit_borrowed_str(text),
            Json::Array(nodes) => visitor.visit_seq(SeqDeserializer::new(nodes.iter().map(|it| self.at(self.key, it)))),
            Json::Object(members) => {
                let entries = members.iter().map(|it| (it.key.as_str(), self.at(&it.key, &it.node)));
                visitor.visit_map(MapDeserializer::new(entries))
            }
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mistake> {
        match self.slot {
            Slot::Absent(_) | Slot::Present(Node { value: Json::Null, .. }) => visitor.visit_none(),
            _ => visitor.visit_some(self),
        }
    }

    /// Hands over every field, the absent ones too, so that each can report itself.
    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Mistake> {
        let node = self.node()?;
        let Json::Object(members) = &node.value else { return Err(de::Error::custom("expected an object")) };
        let step = node.child("step").filter(|_| fields.contains(&"step"));
        let slot_of = |field: &&str| match (node.member(field), step.and_then(|step| step.member(field))) {
            (Some(member), _) => Slot::Present(&member.node),
            (None, Some(misplaced)) => Slot::Misspelt(misplaced.key.span),
            (None, None) => Slot::Absent(node.span),
        };
        let mut slots: Vec<Slot> = fields.iter().map(slot_of).collect();
        let mut unknown: Vec<&Member> = members.iter().filter(|it| !fields.contains(&it.key.as_str())).collect();
        if let Some(step) = fields.iter().position(|&field| field == "step").filter(|&at| slots[at].is_absent())
            && let Some(prompt) = node.member("prompt")
        {
            let mut report = self.report.borrow_mut();
            let diagnostic = report.add(Code::UnknownField, prompt.key.span, "`prompt` belongs in the phase's `step`");
            diagnostic.help("put \"step\": {…} around it, and around the step's other fields");
            slots[step] = Slot::Misspelt(prompt.key.span);
            unknown.clear();
        }
        for member in unknown {
            self.unknown_key(member, fields, &mut slots, &format!("the {}", name.to_lowercase()));
        }
        let entries =
            fields.iter().zip(slots).map(|(&key, slot)| (key, Self { slot, key, outer_fields: fields, ..self }));
        visitor.visit_map(MapDeserializer::new(entries))
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Mistake> {
        match &self.node()?.value {
            Json::String(text) => visitor.visit_enum(text.as_str().into_deserializer()),
            _ => Err(de::Error::custom(format!("expected {}", words::list(variants.iter().copied(), "or")))),
        }
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(self, _: &str, _: usize, visitor: V) -> Result<V::Value, Mistake> {
        let span = self.span();
        visitor.visit_seq(FieldParts { offsets: [span.start, span.end].into_iter(), reader: self })
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit unit_struct newtype_struct seq
        tuple map identifier ignored_any
    }
}

impl<'de> IntoDeserializer<'de, Mistake> for Reader<'de, '_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

/// What a [`Field`] reads: its span, then its value unless that is wrong.
struct FieldParts<'a, 'r> {
    offsets: std::array::IntoIter<usize, 2>,
    reader: Reader<'a, 'r>,
}

impl<'de> SeqAccess<'de> for FieldParts<'de, '_> {
    type Error = Mistake;

    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>, Mistake> {
        match self.offsets.next() {
            Some(offset) => seed.deserialize(offset.into_deserializer()).map(Some),
            None => Ok(seed.deserialize(self.reader).map_err(|mistake| self.reader.report(mistake)).ok()),
        }
    }
}

#[derive(Debug, thiserror::Error)]
enum Mistake {
    #[error("expected a value")]
    Missing,
    #[error("unknown value")]
    Variant(String, &'static [&'static str]),
    #[error("{0}")]
    Other(String),
}

impl de::Error for Mistake {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self::Other(message.to_string())
    }

    /// Puts serde's words for Rust types into JSON's.
    fn invalid_type(_: de::Unexpected, expected: &dyn de::Expected) -> Self {
        Self::Other(match expected.to_string().as_str() {
            "a sequence" => "expected an array".to_owned(),
            "a map" => "expected an object".to_owned(),
            "a nonzero usize" => "expected a whole number of 1 or more".to_owned(),
            other => format!("expected {other}"),
        })
    }

    fn invalid_value(found: de::Unexpected, expected: &dyn de::Expected) -> Self {
        Self::invalid_type(found, expected)
    }

    fn unknown_variant(found: &str, known: &'static [&'static str]) -> Self {
        Self::Variant(found.to_owned(), known)
    }
}
