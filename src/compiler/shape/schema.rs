//! JSON Schema to [`Shape`].
//!
//! A keyword that isn't read here could only narrow the schema, so leaving it out keeps the shape sound.

use std::rc::Rc;

use referencing::{Draft, Registry, Resolver, uri};
use serde_json::{Map, Value, json};

use super::{HashMap, Kinds, Leaf, Node, Shape, Shapes};
use crate::plan::output_schema;
use crate::text::{Span, json};

const BASE_URI: &str = "json-schema:///";

impl Shapes {
    /// `node` is the valid schema as it stands in the file, and `origin` the key that it stands under.
    pub fn read_schema(&self, schema: &Value, node: &json::Node, origin: Span) -> Shape {
        let draft = Draft::default().detect(schema);
        let registry = Registry::new().draft(draft).add(BASE_URI, schema).and_then(|builder| builder.prepare());
        let (Ok(registry), Ok(base)) = (registry, uri::from_str(BASE_URI)) else { return Shape::UNKNOWN };
        let mut reader =
            Reader { shapes: self, origins: HashMap::default(), known: HashMap::default(), pending: Vec::new() };
        reader.note_origins(schema, node, origin);
        let shape = reader.child(schema, &Scope { resolver: registry.resolver(base), draft });
        // A list of work and not recursion, since a chain of references can be as long as the file.
        while let Some((shape, keywords, scope, origin)) = reader.pending.pop() {
            let node = reader.read(keywords, &scope, origin);
            self.nodes.borrow_mut()[shape.0] = Rc::new(node);
        }
        shape
    }
}

type Keywords = Map<String, Value>;

struct Reader<'a> {
    shapes: &'a Shapes,
    /// Subschemas are told apart by address, since a reference resolves to a borrowed value.
    origins: HashMap<*const Value, Span>,
    known: HashMap<*const Value, Shape>,
    pending: Vec<(Shape, &'a Keywords, Scope<'a>, Option<Span>)>,
}

#[derive(Clone)]
struct Scope<'a> {
    resolver: Resolver<'a>,
    draft: Draft,
}

impl Scope<'_> {
    /// A keyword's value, if this draft has the keyword.
    fn get<'k>(&self, keywords: &'k Keywords, keyword: &str) -> Option<&'k Value> {
        keywords.get(keyword).filter(|_| self.draft.is_known_keyword(keyword))
    }

    fn list<'k>(&self, keywords: &'k Keywords, keyword: &str) -> &'k [Value] {
        self.get(keywords, keyword).and_then(Value::as_array).map_or(&[], Vec::as_slice)
    }

    fn entries<'k>(
        &self,
        keywords: &'k Keywords,
        keyword: &str,
    ) -> impl Iterator<Item = (&'k String, &'k Value)> + use<'k> {
        self.get(keywords, keyword).and_then(Value::as_object).into_iter().flatten()
    }
}

impl<'a> Reader<'a> {
    fn note_origins(&mut self, value: &Value, node: &json::Node, origin: Span) {
        if let Value::Object(fields) = value {
            self.origins.insert(value, origin);
            for (field, member) in fields.values().zip(node.members()) {
                self.note_origins(field, &member.node, member.key.span);
            }
        }
        for (element, node) in value.as_array().into_iter().flatten().zip(node.elements()) {
            self.note_origins(element, node, node.span.head());
        }
    }

    /// The shape of a subschema, which may set its own draft and base URI.
    fn child(&mut self, schema: &'a Value, parent: &Scope<'a>) -> Shape {
        let draft = parent.draft.detect(schema);
        match parent.resolver.in_subresource(draft.create_resource_ref(schema)) {
            Ok(resolver) => self.reserve(schema, Scope { resolver, draft }),
            Err(_) => Shape::UNKNOWN,
        }
    }

    fn children(&mut self, schemas: &'a [Value], parent: &Scope<'a>) -> Vec<Shape> {
        schemas.iter().map(|schema| self.child(schema, parent)).collect()
    }

    fn keyword(&mut self, keywords: &'a Keywords, keyword: &str, scope: &Scope<'a>) -> Option<Shape> {
        scope.get(keywords, keyword).map(|schema| self.child(schema, scope))
    }

    fn reserve(&mut self, schema: &'a Value, scope: Scope<'a>) -> Shape {
        let address: *const Value = schema;
        match schema {
            Value::Bool(true) => Shape::ANY,
            Value::Bool(false) => Shape::NEVER,
            Value::Object(keywords) if scope.draft != Draft::Unknown => {
                *self.known.entry(address).or_insert_with(|| {
                    let shape = self.shapes.add(Node::Unknown);
                    self.pending.push((shape, keywords, scope, self.origins.get(&address).copied()));
                    shape
                })
            }
            _ => Shape::UNKNOWN,
        }
    }

    fn follow(&mut self, reference: &str, scope: &Scope<'a>) -> Shape {
        let Ok(resolved) = scope.resolver.lookup(reference) else { return Shape::UNKNOWN };
        let (schema, resolver, draft) = resolved.into_inner();
        self.reserve(schema, Scope { resolver, draft })
    }

    fn read(&mut self, keywords: &'a Keywords, scope: &Scope<'a>, origin: Option<Span>) -> Node {
        let referred = keywords.get("$ref").and_then(Value::as_str).map(|reference| self.follow(reference, scope));
        // Up to draft 7, a `$ref` hides the keywords beside it.
        if let Some(referred) = referred.filter(|_| scope.draft <= Draft::Draft7) {
            return Node::All(vec![referred]);
        }
        let own = self.leaf(keywords, scope, origin);
        let mut parts: Vec<Shape> = own.into_iter().chain(referred).collect();
        parts.extend(self.children(scope.list(keywords, "allOf"), scope));
        for keyword in ["anyOf", "oneOf"].into_iter().filter(|keyword| keywords.contains_key(*keyword)) {
            let branches = self.children(scope.list(keywords, keyword), scope);
            parts.push(self.shapes.either(branches));
        }
        if ["$dynamicRef", "$recursiveRef"].iter().any(|keyword| keywords.contains_key(*keyword)) {
            parts.push(Shape::UNKNOWN);
        }
        parts.extend(self.conditionals(keywords, scope));
        match self.keyword(keywords, "unevaluatedProperties", scope) {
            Some(rest) => Node::Sealed { inner: self.shapes.all(parts), rest },
            None => Node::All(parts),
        }
    }

    /// Schemas that apply only sometimes. They narrow nothing, but they do declare fields.
    fn conditionals(&mut self, keywords: &'a Keywords, scope: &Scope<'a>) -> Option<Shape> {
        let branches = ["if", "then", "else"].into_iter().filter_map(|keyword| scope.get(keywords, keyword));
        let dependent = ["dependentSchemas", "dependencies"].into_iter().filter_map(|it| keywords.get(it)?.as_object());
        let schemas = branches.chain(dependent.flat_map(Map::values)).filter(|schema| schema.is_object());
        let shapes: Vec<Shape> = schemas.map(|schema| self.child(schema, scope)).collect();
        (!shapes.is_empty()).then(|| self.shapes.either(shapes.into_iter().chain([Shape::ANY])))
    }

    fn leaf(&mut self, keywords: &'a Keywords, scope: &Scope<'a>, origin: Option<Span>) -> Option<Shape> {
        let mut leaf = Leaf { origin, ..Leaf::default() };
        leaf.kinds = match keywords.get("type") {
            Some(Value::String(name)) => Kinds::named(name),
            Some(Value::Array(names)) => names.iter().filter_map(Value::as_str).map(Kinds::named).collect(),
            _ => Kinds::ALL,
        };
        self.read_object(keywords, scope, &mut leaf);
        self.read_array(keywords, scope, &mut leaf);

        let constant = scope.get(keywords, "const").map(std::slice::from_ref);
        let listed = keywords.get("enum").and_then(Value::as_array).map(Vec::as_slice);
        let values = constant.into_iter().chain(listed).map(|values| Leaf::of_values(values, origin));
        let leaves: Vec<Shape> = values.chain(leaf.narrows().then_some(leaf)).map(|it| self.shapes.leaf(it)).collect();
        (!leaves.is_empty()).then(|| self.shapes.all(leaves))
    }

    fn read_object(&mut self, keywords: &'a Keywords, scope: &Scope<'a>, leaf: &mut Leaf) {
        leaf.properties =
            scope.entries(keywords, "properties").map(|(name, it)| (name.clone(), self.child(it, scope))).collect();
        leaf.required = scope.list(keywords, "required").iter().filter_map(Value::as_str).map(str::to_owned).collect();
        leaf.additional = self.keyword(keywords, "additionalProperties", scope);
        leaf.property_names = self.keyword(keywords, "propertyNames", scope);
        for (pattern, schema) in scope.entries(keywords, "patternProperties") {
            match output_schema::compile(&json!({"pattern": pattern})) {
                Ok(matcher) => leaf.patterns.push((matcher, self.child(schema, scope))),
                Err(_) => leaf.additional = Some(Shape::UNKNOWN),
            }
        }
    }

    fn read_array(&mut self, keywords: &'a Keywords, scope: &Scope<'a>, leaf: &mut Leaf) {
        let tuple_in_items = keywords.get("items").is_some_and(Value::is_array);
        let (tuple, rest) = if tuple_in_items { ("items", "additionalItems") } else { ("prefixItems", "items") };
        leaf.prefix_items = self.children(scope.list(keywords, tuple), scope);
        leaf.items = self.keyword(keywords, rest, scope);
    }
}

impl Leaf {
    fn narrows(&self) -> bool {
        self.kinds != Kinds::ALL
            || !(self.properties.is_empty() && self.required.is_empty() && self.patterns.is_empty())
            || self.additional.or(self.property_names).or(self.items).is_some()
    }
}
