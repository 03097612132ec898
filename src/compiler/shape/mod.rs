//! Static types. A shape admits at least every value that can occur, so what it rules out is really impossible.
//!
//! Shapes form a graph, which may have cycles, and questions about them are answered lazily and remembered. Nothing
//! is ever expanded, so a schema whose unions double at each level costs no more than its text.

mod describe;
mod kinds;
mod query;
mod records;
mod schema;

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use jsonschema::Validator;
use serde_json::Value;

pub use kinds::Kinds;

use crate::plan::PhaseId;
use crate::text::Span;

/// The standard hasher would take a fifth of a large spec's check.
type HashMap<K, V> = std::collections::HashMap<K, V, RandomState>;

/// An index into [`Shapes`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shape(usize);

impl Shape {
    /// The checker can't know, or has already reported a mistake. It says nothing about such a value.
    pub const UNKNOWN: Self = Self(0);
    /// The schema allows anything.
    pub const ANY: Self = Self(1);
    pub const NEVER: Self = Self(2);
}

#[derive(Debug)]
pub struct Shapes {
    nodes: RefCell<Vec<Rc<Node>>>,
    facts: RefCell<HashMap<Shape, Facts>>,
    members: RefCell<HashMap<(Shape, Rc<str>), Member>>,
    elements: RefCell<HashMap<Shape, Shape>>,
}

#[derive(Debug)]
enum Node {
    Unknown,
    Leaf(Box<Leaf>),
    All(Vec<Shape>),
    Either(Vec<Shape>),
    /// `unevaluatedProperties`: a field that `inner` says nothing of has the shape `rest`.
    Sealed {
        inner: Shape,
        rest: Shape,
    },
}

/// The keywords of one schema that don't combine other schemas.
#[derive(Debug, Default)]
struct Leaf {
    kinds: Kinds,
    /// The strings that it admits, if it lists them.
    strings: Option<Rc<BTreeSet<String>>>,
    properties: IndexMap<String, Shape>,
    required: BTreeSet<String>,
    /// Each validator accepts the names that match one of `patternProperties`.
    patterns: Vec<(Validator, Shape)>,
    additional: Option<Shape>,
    property_names: Option<Shape>,
    prefix_items: Vec<Shape>,
    items: Option<Shape>,
    origin: Option<Span>,
    /// It is the result of this phase, which has no schema.
    schemaless: Option<PhaseId>,
}

impl Default for Shapes {
    fn default() -> Self {
        let constants = [Node::Unknown, Node::All(Vec::new()), Node::Either(Vec::new())];
        let nodes = RefCell::new(constants.map(Rc::new).into());
        Self { nodes, facts: RefCell::default(), members: RefCell::default(), elements: RefCell::default() }
    }
}

impl Shapes {
    pub fn of_kinds(&self, kinds: Kinds) -> Shape {
        self.leaf(Leaf { kinds, ..Leaf::default() })
    }

    pub fn array_of(&self, element: Shape) -> Shape {
        self.leaf(Leaf { kinds: Kinds::ARRAY, items: Some(element), ..Leaf::default() })
    }

    /// The part of a shape that has one of these kinds.
    pub fn only(&self, shape: Shape, kinds: Kinds) -> Shape {
        self.all([shape, self.of_kinds(kinds)])
    }

    pub fn schemaless(&self, phase: PhaseId) -> Shape {
        self.leaf(Leaf { kinds: Kinds::OBJECT, schemaless: Some(phase), ..Leaf::default() })
    }

    /// The items of a literal `over`. They are data and no declaration, so only their kinds count.
    pub fn of_items(&self, items: &[Value], origin: Span) -> Shape {
        self.leaf(Leaf { strings: None, ..Leaf::of_values(items, Some(origin)) })
    }

    pub fn either(&self, shapes: impl IntoIterator<Item = Shape>) -> Shape {
        self.combine(shapes, Shape::NEVER, Node::Either)
    }

    fn all(&self, shapes: impl IntoIterator<Item = Shape>) -> Shape {
        self.combine(shapes, Shape::ANY, Node::All)
    }

    fn combine(&self, shapes: impl IntoIterator<Item = Shape>, neutral: Shape, node: fn(Vec<Shape>) -> Node) -> Shape {
        let mut shapes: Vec<Shape> = shapes.into_iter().filter(|&shape| shape != neutral).collect();
        shapes.dedup();
        match shapes[..] {
            [] => neutral,
            [only] => only,
            _ => self.add(node(shapes)),
        }
    }

    fn leaf(&self, leaf: Leaf) -> Shape {
        self.add(Node::Leaf(Box::new(leaf)))
    }

    fn add(&self, node: Node) -> Shape {
        let mut nodes = self.nodes.borrow_mut();
        nodes.push(Rc::new(node));
        Shape(nodes.len() - 1)
    }

    fn node(&self, shape: Shape) -> Rc<Node> {
        self.nodes.borrow()[shape.0].clone()
    }
}

impl Leaf {
    /// One of these values. What is inside an array or an object among them stays unknown.
    fn of_values(values: &[Value], origin: Option<Span>) -> Self {
        Self {
            kinds: values.iter().map(Kinds::of).collect(),
            strings: Some(Rc::new(values.iter().filter_map(Value::as_str).map(str::to_owned).collect())),
            additional: Some(Shape::UNKNOWN),
            items: Some(Shape::UNKNOWN),
            origin,
            ..Self::default()
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Facts {
    kinds: Kinds,
    /// `None` admits any string.
    strings: Option<Rc<BTreeSet<String>>>,
    /// The first schema that names fields or values, and the first at all.
    origins: [Option<Span>; 2],
    schemaless: Option<PhaseId>,
}

impl Facts {
    fn trace(&mut self, part: &Self) {
        self.origins = [0, 1].map(|at| self.origins[at].or(part.origins[at]));
        self.schemaless = self.schemaless.or(part.schemaless);
    }

    fn intersection(parts: impl Iterator<Item = Self>) -> Self {
        let mut all = Self::default();
        for part in parts {
            all.trace(&part);
            all.kinds = all.kinds & part.kinds;
            all.strings = match (all.strings, part.strings) {
                (Some(these), Some(those)) => Some(Rc::new(&*these & &*those)),
                (these, those) => these.or(those),
            };
        }
        if all.strings.as_ref().is_some_and(|strings| strings.is_empty()) {
            all.kinds = all.kinds - Kinds::STRING;
        }
        all
    }

    fn union(parts: impl Iterator<Item = Self>) -> Self {
        let mut any = Self { kinds: Kinds::NONE, strings: Some(Rc::default()), ..Self::default() };
        for part in parts {
            any.trace(&part);
            any.kinds = any.kinds | part.kinds;
            match (&mut any.strings, part.strings) {
                _ if !part.kinds.meets(Kinds::STRING) => {}
                (Some(these), Some(those)) if these.is_empty() || Rc::ptr_eq(these, &those) => *these = those,
                (Some(these), Some(those)) => Rc::make_mut(these).extend(those.iter().cloned()),
                (these, _) => *these = None,
            }
        }
        any
    }
}

/// What the objects of a shape have under one name.
#[derive(Clone, Copy, Debug)]
pub struct Member {
    pub shape: Shape,
    /// Some branch of the schema speaks of it.
    pub declared: bool,
    /// Every object has it.
    pub required: bool,
    /// Some keyword applies to it, which keeps `unevaluatedProperties` from doing so.
    evaluated: bool,
}

impl Member {
    const UNKNOWN: Self = Self { shape: Shape::UNKNOWN, declared: true, required: false, evaluated: true };
    const OF_NO_OBJECT: Self = Self { shape: Shape::NEVER, declared: false, required: true, evaluated: false };
}
