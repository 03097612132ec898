//! Completion inside strings: the parts of a token, and the values of `model`, `tools` and the like.
//!
//! A half-typed token is finished with a stand-in and compiled, so what is offered is what the checker accepts.

use gen_lsp_types::{CompletionItem, CompletionItemKind as Kind, TextEdit};

use super::document::Document;
use crate::compiler::shape::{Kinds, Shape};
use crate::compiler::spec::{self, Lookup};
use crate::compiler::template::{self, Head};
use crate::compiler::{self, Model};
use crate::plan::{PhaseId, ThinkingLevel, is_name, is_phase_id, tools};
use crate::text::json::{Json, Node};
use crate::text::words::json_escaped;
use crate::text::{Span, Spanned};

const STAND_IN: &str = "_";

struct Offer {
    label: String,
    kind: Kind,
    detail: Option<String>,
}

/// A cursor inside a string.
struct Cursor<'a> {
    document: &'a Document,
    offset: usize,
    /// The string's span, with its quotes.
    string: Span,
    /// The phase that the string is part of.
    phase: Option<PhaseId>,
}

pub(super) fn at(document: &Document, offset: usize) -> Vec<CompletionItem> {
    let Some((path, string)) = string_at(&document.model.root, offset) else { return Vec::new() };
    let path: Vec<&str> = path.iter().map(String::as_str).collect();
    let (phase, key) = match &path[..] {
        ["phases", index, key @ ..] => (index.parse().ok().map(PhaseId), key),
        key => (None, key),
    };
    let cursor = Cursor { document, offset, string, phase: phase.filter(|it| it.0 < document.model.facts.len()) };
    let (model, context) = (&document.model, &document.context);
    let offers = match (phase, key) {
        (Some(_), ["step", "prompt" | "summary"]) => return cursor.in_token(true).unwrap_or_default(),
        (Some(_), ["when" | "over"]) | (None, ["return" | "report"]) => {
            return cursor.in_token(false).unwrap_or_default();
        }
        (Some(_), ["kind"]) => plain(Kind::EnumMember, ["single", "fanout"]),
        (Some(_), ["step", "thinkingLevel"]) => plain(Kind::EnumMember, ThinkingLevel::ALL),
        (Some(_), ["step", "schema"]) => {
            plain(Kind::Struct, model.spec.schemas.get().into_iter().flat_map(|it| it.keys()))
        }
        (Some(_), ["step", "tools", _]) => {
            let added = context.fanout_allowlist.iter().map(String::as_str).filter(|it| !tools::BUILT_IN.contains(it));
            plain(Kind::Function, tools::BUILT_IN.into_iter().chain(added))
        }
        (Some(_), ["step", "model"]) => (context.tiers.iter())
            .map(|(name, tier)| Offer { label: name.clone(), kind: Kind::Constant, detail: tier.instructions.clone() })
            .collect(),
        _ => Vec::new(),
    };
    cursor.items(offers, cursor.word_from(string.start + 1), json_escaped)
}

/// The path to the string that the cursor is in, and its span.
fn string_at(root: &Node, offset: usize) -> Option<(Vec<String>, Span)> {
    let (mut node, mut path) = (root, Vec::new());
    while !matches!(node.value, Json::String(_)) {
        let member = node.member_at(offset).map(|member| (member.key.value.clone(), &member.node));
        let (segment, child) = member.or_else(|| node.element_at(offset).map(|(index, it)| (index.to_string(), it)))?;
        path.push(segment);
        node = child;
    }
    (offset > node.span.start).then_some((path, node.span))
}

impl Cursor<'_> {
    fn in_token(&self, in_step: bool) -> Option<Vec<CompletionItem>> {
        let text = &self.document.text;
        let start = self.string.start + open_token(&text[self.string.start..self.offset])?;
        let typed = &text[start..self.offset];
        let (before, quote) = match typed.rsplit_once("\\\"").filter(|(before, _)| before.trim_end().ends_with("==")) {
            Some((before, _)) => (before, "\\\""),
            None => (typed.trim_end_matches(is_in_name), ""),
        };
        let word = self.word_from(start + before.len() + quote.len());
        let before: String = serde_json::from_str(&format!("\"{before}\"")).ok()?;
        if before.trim_end().ends_with("==") {
            // A value that has its closing quote is replaced whole, whatever letters it has.
            let rest = text[self.offset..self.string.end].split('}').next().filter(|_| !quote.is_empty());
            let closing = rest.and_then(|rest| rest.find("\\\""));
            let (word, is_closed) =
                (Span::new(word.start, closing.map_or(word.end, |at| self.offset + at)), closing.is_some());
            let spell = |value: &str| {
                let (open, close) = (if quote.is_empty() { "\"" } else { "" }, if is_closed { "" } else { "\"" });
                json_escaped(&format!("{open}{}{close}", json_escaped(value)))
            };
            return Some(self.items(self.values(&before)?, word, spell));
        }
        Some(self.items(self.names(&before, in_step)?, word, str::to_owned))
    }

    /// What may follow `before`, which ends where a name starts.
    fn names(&self, before: &str, in_step: bool) -> Option<Vec<Offer>> {
        let model = &self.document.model;
        let finished = |end: &str| template::parse(&format!("{before}{end}}}"));
        Some(if before.trim_end() == "{" {
            self.sources(in_step)
        } else if finished("where x").is_some() {
            plain(Kind::Keyword, ["where", "groupBy"])
        } else if let Some(token) = finished(STAND_IN) {
            match token.head {
                Head::Arg(_) if token.filters.is_empty() => plain(Kind::Variable, arguments(model)),
                _ => self.compiled(&format!("{before}{STAND_IN}}}"), fields)?,
            }
        } else {
            finished("failures").map(|_| plain(Kind::Keyword, ["results", "failures"]))?
        })
    }

    fn sources(&self, in_step: bool) -> Vec<Offer> {
        let model = &self.document.model;
        let describe = |shape: Shape| Some(model.shapes.describe_briefly(shape));
        let fan_out = self.phase.map(|id| model.phase(id)).filter(|phase| in_step && phase.is(spec::Kind::Fanout));
        let item =
            fan_out.map(|it| Offer { label: "item".into(), kind: Kind::Variable, detail: describe(it.facts.item) });
        let earlier = model.phases().take(self.phase.map_or(usize::MAX, |id| id.0)).filter(|it| is_phase_id(it.name()));
        let phases =
            earlier.map(|it| Offer { label: it.name().into(), kind: Kind::Module, detail: describe(it.facts.result) });
        item.into_iter().chain(phases).chain(plain(Kind::Keyword, ["args"])).collect()
    }

    /// The strings that the field before `==` can be.
    fn values(&self, before: &str) -> Option<Vec<Offer>> {
        let token = format!("{before}\"\"}}");
        let field = template::parse(&token)?.filters.pop()?.field;
        self.compiled(&token, |model, record| {
            let strings = model.shapes.strings(model.shapes.member(record, &field).shape);
            plain(Kind::EnumMember, strings.unwrap_or_default().iter())
        })
    }

    /// Compiles the file with only `token` in this string, and asks about the records that its last field is of.
    fn compiled(&self, token: &str, ask: impl FnOnce(&Model, Shape) -> Vec<Offer>) -> Option<Vec<Offer>> {
        let mut text = self.document.text.clone();
        text.replace_range(self.string.range(), &format!("\"{}\"", json_escaped(token)));
        let model = compiler::salvage(&text, &self.document.context);
        let found = model.uses().find(|found| found.token.span.start == self.string.start + 1)?;
        Some(ask(&model, *found.records.last()?))
    }

    /// From `start` to the end of the word that the cursor is in.
    fn word_from(&self, start: usize) -> Span {
        let rest = &self.document.text[self.offset..];
        Span::new(start, self.offset + rest.len() - rest.trim_start_matches(is_in_name).len())
    }

    fn items(&self, offers: Vec<Offer>, word: Span, spell: impl Fn(&str) -> String) -> Vec<CompletionItem> {
        let range = self.document.range(word);
        let item = |(index, Offer { label, kind, detail })| CompletionItem {
            text_edit: Some(TextEdit { range, new_text: spell(&label) }.into()),
            sort_text: Some(format!("{index:05}")),
            label,
            kind: Some(kind),
            detail,
            ..CompletionItem::default()
        };
        offers.into_iter().enumerate().map(item).collect()
    }
}

/// Where the unclosed token of a string's raw text starts. A brace in a compared value opens and closes nothing.
fn open_token(raw: &str) -> Option<usize> {
    let (mut start, mut in_value) = (None, false);
    for (at, mark) in raw.match_indices(['{', '}', '"']) {
        match mark {
            "\"" if in_value => in_value = raw[..at].ends_with(r"\\\"),
            "\"" => in_value = start.is_some() && raw[..at].trim_end_matches(['\\', ' ']).ends_with("=="),
            _ if in_value => {}
            brace => start = (brace == "{").then_some(at),
        }
    }
    start
}

fn fields(model: &Model, record: Shape) -> Vec<Offer> {
    let shapes = &model.shapes;
    let offer = |label: String| {
        let shape = shapes.member(record, &label).shape;
        let exists = is_name(&label) && shapes.kinds(shape) != Kinds::NONE;
        exists.then(|| Offer { label, kind: Kind::Field, detail: Some(shapes.describe_briefly(shape)) })
    };
    shapes.field_names(record).into_iter().filter_map(offer).collect()
}

/// The declared arguments, or else those that other tokens read.
fn arguments(model: &Model) -> indexmap::IndexSet<&String> {
    let read =
        model.uses().filter_map(|it| if let Head::Arg(name) = &it.token.head { Some(&name.value) } else { None });
    model
        .params()
        .map_or_else(|| read.collect(), |params| params.iter().map(|it: &Spanned<&String>| it.value).collect())
}

fn plain(kind: Kind, labels: impl IntoIterator<Item = impl ToString>) -> Vec<Offer> {
    labels.into_iter().map(|label| Offer { label: label.to_string(), kind, detail: None }).collect()
}

fn is_in_name(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || matches!(letter, '_' | '-')
}
