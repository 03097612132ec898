//! What the graph's nodes mean, for both the checks and the generator.

use super::feel::{Comparator, Kind};
use super::graph::{Graph, Node};

/// One property of a shape.
#[derive(Clone, Copy)]
pub struct Field<'g> {
    pub shape: Node<'g>,
    pub rule: Node<'g>,
    pub name: &'g str,
    pub path: Node<'g>,
}

/// What a route does with a request.
#[derive(Clone, Copy, PartialEq)]
pub enum Action<'g> {
    Read,
    /// Of this user task.
    Complete(Node<'g>),
    Start(Node<'g>),
    /// A message, on each channel that the operation publishes to.
    Send,
    Write,
}

impl<'g> Field<'g> {
    pub fn datatype(self) -> &'g str {
        Some(self.rule.one("sh:datatype").local()).filter(|name| !name.is_empty()).unwrap_or("string")
    }

    pub fn kind(self) -> Kind {
        Kind::named(self.datatype()).unwrap_or(Kind::String)
    }

    /// Its least and most values, each with how a value must compare.
    pub fn bounds(self) -> impl Iterator<Item = (Comparator, Node<'g>)> {
        let predicates = [
            (Comparator::AtLeast, "sh:minInclusive"),
            (Comparator::AtMost, "sh:maxInclusive"),
            (Comparator::Greater, "sh:minExclusive"),
            (Comparator::Less, "sh:maxExclusive"),
        ];
        predicates.into_iter().map(move |(comparator, it)| (comparator, self.rule.one(it))).filter(|it| it.1.exists())
    }

    pub fn options(self) -> Vec<&'g str> {
        self.rule.one("sh:in").members().into_iter().map(Node::text).collect()
    }

    pub fn is_required(self) -> bool {
        self.rule.one("sh:minCount").number().is_some_and(|count| count > 0.0)
    }

    /// Whether the runtime sets it.
    pub fn is_reserved(self) -> bool {
        self.name == "id" || self.name == "status" && self.shape.has("seam:lifecycle")
    }

    /// Whether a payload is invalid without it.
    pub fn is_needed(self) -> bool {
        self.is_required() && !self.rule.has("sh:defaultValue")
    }
}

impl<'g> Node<'g> {
    pub fn number(self) -> Option<f64> {
        self.text().parse().ok()
    }

    pub fn is_true(self) -> bool {
        self.text() == "true"
    }

    /// By the number that this predicate gives them. Those without one come last.
    pub fn ordered(self, part: &str, order: &str) -> Vec<Self> {
        let place = |node: &Self| node.one(order).number().unwrap_or(f64::INFINITY);
        let mut parts = self.all(part);
        parts.sort_by(|a, b| place(a).total_cmp(&place(b)).then(a.one("sh:path").text().cmp(b.one("sh:path").text())));
        parts
    }

    pub fn fields(self) -> Vec<Field<'g>> {
        let field = |rule: Self| {
            let (name, path) = (rule.one("sh:name"), rule.one("sh:path"));
            Field { shape: self, rule, name: if name.exists() { name.text() } else { path.local() }, path }
        };
        self.ordered("sh:property", "sh:order").into_iter().map(field).collect()
    }

    pub fn field(self, name: &str) -> Option<Field<'g>> {
        self.fields().into_iter().find(|field| field.name == name)
    }

    pub fn field_at(self, path: Self) -> Option<Field<'g>> {
        self.fields().into_iter().find(|field| field.path == path)
    }

    /// The URL template of an operation or a channel.
    pub fn template(self) -> Self {
        self.one("comm:path").one("hydra:template")
    }

    /// Each variable of the template, and the property that it stands for.
    pub fn mappings(self) -> Vec<(&'g str, Self)> {
        let mappings = self.one("comm:path").all("hydra:mapping").into_iter();
        mappings.map(|mapping| (mapping.one("hydra:variable").text(), mapping.one("hydra:property"))).collect()
    }

    pub fn is_exposed(self) -> bool {
        self.subject("seam:exposes").exists()
    }

    /// `None` if the operation has no route.
    pub fn action(self) -> Option<Action<'g>> {
        let event = self.subject("seam:submitsTo");
        let task = event.subject("ifml:hasEvent").subject("seam:completedOn");
        Some(match event.one("seam:triggers") {
            _ if !self.is_exposed() || self.has("seam:implementedBy") => return None,
            _ if self.one("hydra:method").text() == "GET" => Action::Read,
            _ if self.has("seam:publishesTo") => Action::Send,
            _ if task.exists() => Action::Complete(task),
            process if process.exists() => Action::Start(process),
            _ if event.exists() => Action::Write,
            _ => return None,
        })
    }

    /// The GETs that render a list or details.
    pub fn sources(self) -> Vec<Self> {
        self.subjects("seam:rendersComponent").into_iter().filter(|it| it.action() == Some(Action::Read)).collect()
    }

    /// The operation that a form submits to.
    pub fn submission(self) -> Self {
        self.one("ifml:hasEvent").one("seam:submitsTo")
    }

    /// The fields that a form shows.
    pub fn asked_fields(self) -> Vec<Field<'g>> {
        let (operation, parameters) = (self.submission(), self.all("ifml:hasParameter"));
        let bound: Vec<Self> = parameters.into_iter().flat_map(|parameter| parameter.all("ifml:boundTo")).collect();
        let is_asked = |field: &Field| {
            (bound.is_empty() || bound.contains(&field.path))
                && !field.is_reserved()
                && operation.mappings().iter().all(|(_, property)| *property != field.path)
        };
        operation.one("seam:acceptsShape").fields().into_iter().filter(is_asked).collect()
    }

    /// A page with a task's form is shown only through the inbox.
    pub fn is_served(self) -> bool {
        self.all("ifml:contains").into_iter().all(|part| !part.subject("seam:completedOn").exists())
    }
}

/// The container that the host serves.
pub fn app_container(graph: &Graph) -> Node<'_> {
    let containers = graph.every("arch:Container");
    let has_route = |container: &&Node| container.all("seam:exposes").into_iter().any(|it| it.action().is_some());
    let found = containers.iter().find(|it| it.has("seam:executes")).or_else(|| containers.iter().find(has_route));
    found.copied().unwrap_or(graph.absent())
}

/// The names in braces.
pub fn variables(template: &str) -> Vec<&str> {
    template.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0)).collect()
}
