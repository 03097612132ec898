//! Questions about shapes.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashSet};
use std::hash::Hash;
use std::rc::Rc;

use foldhash::fast::RandomState;
use indexmap::IndexSet;

use super::{Facts, HashMap, Kinds, Leaf, Member, Node, Shape, Shapes};
use crate::plan::PhaseId;
use crate::text::Span;

/// Beyond this many references and unions in a row, the checker stops knowing.
const MAX_DEPTH: usize = 200;
/// It also stops after this many answers of one sort, as for thousands of fields of a union of thousands of branches.
const MAX_ANSWERS: usize = 400_000;

impl Shapes {
    pub fn kinds(&self, shape: Shape) -> Kinds {
        self.facts(shape, 0).kinds
    }

    /// The strings that a shape admits, if it lists them.
    pub fn strings(&self, shape: Shape) -> Option<Rc<BTreeSet<String>>> {
        self.facts(shape, 0).strings
    }

    pub fn member(&self, shape: Shape, name: &str) -> Member {
        self.member_at(shape, &name.into(), 0)
    }

    /// What the arrays of a shape hold.
    pub fn element(&self, shape: Shape) -> Shape {
        self.element_at(shape, 0)
    }

    /// The fields that any branch names.
    pub fn field_names(&self, shape: Shape) -> IndexSet<String> {
        let mut names = IndexSet::new();
        self.visit_leaves(shape, true, |leaf| names.extend(leaf.properties.keys().chain(&leaf.required).cloned()));
        names
    }

    /// The fields that are required outside any union.
    pub fn required_names(&self, shape: Shape) -> IndexSet<String> {
        let mut names = IndexSet::new();
        self.visit_leaves(shape, false, |leaf| names.extend(leaf.required.iter().cloned()));
        names
    }

    fn visit_leaves(&self, shape: Shape, enters_unions: bool, mut visit: impl FnMut(&Leaf)) {
        let (mut stack, mut seen) = (vec![shape], HashSet::with_hasher(RandomState::default()));
        while let Some(shape) = stack.pop() {
            match &*self.node(shape) {
                _ if !seen.insert(shape) => {}
                Node::Leaf(leaf) => visit(leaf),
                Node::Either(_) if !enters_unions => {}
                Node::All(parts) | Node::Either(parts) => stack.extend(parts.iter().rev()),
                Node::Sealed { inner, .. } => stack.push(*inner),
                Node::Unknown => {}
            }
        }
    }

    /// The schema that a shape rests on.
    pub fn origin(&self, shape: Shape) -> Option<Span> {
        self.facts(shape, 0).origins.into_iter().flatten().next()
    }

    /// The phase whose results these are, if it has no schema.
    pub fn schemaless_phase(&self, shape: Shape) -> Option<PhaseId> {
        self.facts(shape, 0).schemaless
    }

    fn facts(&self, shape: Shape, depth: usize) -> Facts {
        remember(&self.facts, shape, depth, Facts::default(), || match &*self.node(shape) {
            Node::Unknown => Facts::default(),
            Node::Leaf(leaf) => Facts {
                kinds: leaf.kinds,
                strings: leaf.strings.clone(),
                origins: [leaf.origin.filter(|_| !leaf.properties.is_empty() || leaf.strings.is_some()), leaf.origin],
                schemaless: leaf.schemaless,
            },
            Node::All(parts) => Facts::intersection(parts.iter().map(|&part| self.facts(part, depth + 1))),
            Node::Either(parts) => Facts::union(parts.iter().map(|&part| self.facts(part, depth + 1))),
            Node::Sealed { inner, .. } => self.facts(*inner, depth + 1),
        })
    }

    fn member_at(&self, shape: Shape, name: &Rc<str>, depth: usize) -> Member {
        let combine = |parts: &[Shape], all: bool| {
            let members: Vec<Member> = parts.iter().map(|&part| self.member_at(part, name, depth + 1)).collect();
            let shapes = members.iter().map(|member| member.shape);
            Member {
                shape: if all { self.all(shapes) } else { self.either(shapes) },
                declared: members.iter().any(|member| member.declared),
                required: if all { members.iter().any(|it| it.required) } else { members.iter().all(|it| it.required) },
                evaluated: members.iter().any(|member| member.evaluated),
            }
        };
        remember(&self.members, (shape, name.clone()), depth, Member::UNKNOWN, || match &*self.node(shape) {
            _ if !self.kinds(shape).meets(Kinds::OBJECT) => Member::OF_NO_OBJECT,
            Node::Unknown => Member::UNKNOWN,
            Node::Leaf(leaf) => self.member_of_leaf(leaf, name),
            Node::All(parts) => combine(parts, true),
            Node::Either(parts) => combine(parts, false),
            Node::Sealed { inner, rest } => match self.member_at(*inner, name, depth + 1) {
                member if member.evaluated => member,
                member => Member {
                    shape: self.all([member.shape, *rest]),
                    declared: member.declared || ![Shape::ANY, Shape::NEVER].contains(rest),
                    evaluated: *rest != Shape::NEVER,
                    ..member
                },
            },
        })
    }

    fn member_of_leaf(&self, leaf: &Leaf, name: &str) -> Member {
        let required = leaf.required.contains(name);
        let allowed_names = leaf.property_names.and_then(|names| self.strings(names));
        if allowed_names.as_ref().is_some_and(|names| !names.contains(name)) {
            return Member { required, ..Member::OF_NO_OBJECT };
        }
        let matching = leaf.patterns.iter().filter(|(matcher, _)| matcher.is_valid(&name.into()));
        let named: Vec<Shape> =
            leaf.properties.get(name).into_iter().chain(matching.map(|it| &it.1)).copied().collect();
        if !named.is_empty() {
            return Member { shape: self.all(named), declared: true, required, evaluated: true };
        }
        let is_map = match leaf.additional {
            None | Some(Shape::NEVER) => false,
            // Beside named properties, `true` only says that the record is open.
            Some(Shape::ANY) => leaf.properties.is_empty(),
            Some(_) => true,
        };
        Member {
            shape: leaf.additional.unwrap_or(Shape::ANY),
            declared: is_map || required || allowed_names.is_some(),
            required,
            evaluated: leaf.additional.is_some_and(|additional| additional != Shape::NEVER),
        }
    }

    fn element_at(&self, shape: Shape, depth: usize) -> Shape {
        let element = |part: &Shape| self.element_at(*part, depth + 1);
        remember(&self.elements, shape, depth, Shape::UNKNOWN, || match &*self.node(shape) {
            _ if !self.kinds(shape).meets(Kinds::ARRAY) => Shape::NEVER,
            Node::Unknown => Shape::UNKNOWN,
            Node::Leaf(leaf) => {
                self.either(leaf.prefix_items.iter().copied().chain([leaf.items.unwrap_or(Shape::ANY)]))
            }
            Node::All(parts) => self.all(parts.iter().map(element)),
            Node::Either(parts) => self.either(parts.iter().map(element)),
            Node::Sealed { inner, .. } => element(inner),
        })
    }
}

/// Computes an answer once. A question that leads back to itself, or too deep, gets the answer `unknown`.
fn remember<K: Clone + Eq + Hash, V: Clone>(
    answers: &RefCell<HashMap<K, V>>,
    question: K,
    depth: usize,
    unknown: V,
    compute: impl FnOnce() -> V,
) -> V {
    if let Some(answer) = answers.borrow().get(&question) {
        return answer.clone();
    }
    if depth > MAX_DEPTH || answers.borrow().len() > MAX_ANSWERS {
        return unknown;
    }
    answers.borrow_mut().insert(question.clone(), unknown);
    let answer = compute();
    answers.borrow_mut().insert(question, answer.clone());
    answer
}
