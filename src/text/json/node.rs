//! JSON whose values know their place in the text.

use serde_json::{Number, Value};

use crate::text::{Span, Spanned};

pub type Node = Spanned<Json>;

impl Node {
    pub fn members(&self) -> &[Member] {
        match &self.value {
            Json::Object(members) => members,
            _ => &[],
        }
    }

    pub fn elements(&self) -> &[Node] {
        match &self.value {
            Json::Array(elements) => elements,
            _ => &[],
        }
    }

    pub fn member(&self, key: &str) -> Option<&Member> {
        self.members().iter().find(|member| member.key.value == key)
    }

    /// The member or element that one segment of a JSON pointer names.
    pub fn child(&self, segment: &str) -> Option<&Node> {
        self.member(segment).map(|member| &member.node).or_else(|| self.elements().get(segment.parse::<usize>().ok()?))
    }

    /// The member whose value a cursor at `offset` touches.
    pub fn member_at(&self, offset: usize) -> Option<&Member> {
        let members = self.members();
        let index = members.partition_point(|member| member.node.span.end < offset);
        members.get(index).filter(|member| member.node.span.touches(offset))
    }

    /// The element that a cursor at `offset` touches, and its index.
    pub fn element_at(&self, offset: usize) -> Option<(usize, &Node)> {
        let elements = self.elements();
        let index = elements.partition_point(|element| element.span.end < offset);
        elements.get(index).filter(|element| element.span.touches(offset)).map(|element| (index, element))
    }

    /// The descendant that has exactly this span.
    pub fn find(&self, span: Span) -> Option<&Node> {
        if self.span == span {
            return Some(self);
        }
        let member = self.member_at(span.end).map(|member| &member.node);
        member.or_else(|| Some(self.element_at(span.end)?.1))?.find(span)
    }

    /// The first integer in `text` that has too many digits to be kept.
    pub fn rounded_integer(&self, text: &str) -> Option<Span> {
        if let Json::Number(number) = &self.value {
            let written = &text[self.span.range()];
            return (number.is_f64() && written != "-0" && !written.contains(['.', 'e', 'E'])).then_some(self.span);
        }
        let mut children = self.members().iter().map(|member| &member.node).chain(self.elements());
        children.find_map(|child| child.rounded_integer(text))
    }

    pub fn to_value(&self) -> Value {
        match &self.value {
            Json::Null => Value::Null,
            Json::Bool(flag) => Value::Bool(*flag),
            Json::Number(number) => Value::Number(number.clone()),
            Json::String(text) => Value::String(text.clone()),
            Json::Array(elements) => elements.iter().map(Node::to_value).collect(),
            Json::Object(members) => members.iter().map(|it| (it.key.value.clone(), it.node.to_value())).collect(),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Json {
    Null,
    Bool(bool),
    Number(Number),
    String(String),
    Array(Vec<Node>),
    Object(Vec<Member>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Member {
    pub key: Spanned<String>,
    pub node: Node,
}
