//! What an instance can hold when it reaches each element. Only what fails on every path to it is reported.

use indexmap::IndexSet;

use super::checker::Checker;
use super::conditions;
use super::process::Process;
use super::types::{Type, Variables};
use crate::app::bpmn::{Element, Kind, TimerKind, Trigger};
use crate::app::feel;
use crate::app::graph::Node;
use crate::app::model::Field;
use crate::text::{Code, words};

const OF_ROUNDS: [&str; 4] =
    ["loopCounter", "numberOfInstances", "numberOfCompletedInstances", "numberOfActiveInstances"];

/// What an element leaves behind, or what several have.
#[derive(Default)]
struct Data<'g> {
    variables: Variables,
    held: Vec<Node<'g>>,
}

impl<'g> Data<'g> {
    fn add(&mut self, other: &Self, retype: impl Fn(&Type) -> Type) {
        for (name, found) in &other.variables {
            let joined = self.variables.get(name).cloned().map_or(retype(found), |it| it.or(retype(found)));
            self.variables.insert(name.clone(), joined);
        }
        for shape in &other.held {
            self.held.extend(Some(*shape).filter(|it| !self.held.contains(it)));
        }
    }

    /// All that an expression can name.
    fn names(&self) -> Variables {
        let fields = self.held.iter().flat_map(|shape| shape.fields());
        let of_entities = fields.map(|it| (format!("{}.{}", it.shape.local(), it.name), Type::of_field(it)));
        self.variables.clone().into_iter().chain(of_entities).collect()
    }
}

impl<'g> Checker<'g> {
    pub(super) fn data_flow(&mut self, process: &Process<'g>, all: &[Process<'g>]) {
        let (diagram, at_start) = (&process.diagram, self.at_start(process, all));
        let results: Vec<Data> = diagram.elements.values().map(|it| self.left_by(process, it, all)).collect();
        let result = |it: &Element| &results[diagram.elements.get_index_of(&it.id).unwrap_or_default()];
        let has_branches = diagram.has_branches();
        let mut called =
            diagram.elements.values().filter(|it| it.kind == Kind::Call).flat_map(|it| process.parts(it, all));
        // Whether this process alone moves the instance's entities.
        let is_alone = !process.is_called(all) && !called.any(|(callee, it)| callee.node_of(it).has("seam:fires"));
        for element in diagram.elements.values() {
            let history = diagram.history(element, |_| false);
            let beside = if has_branches { diagram.alongside(element) } else { Vec::new() };
            // What is broken or unreachable has been reported, and nothing is known after it.
            let is_unknown = |it: &&Element| it.kind == Kind::Unsupported || self.has_unknown_result(process, it);
            if history.is_empty() && element.kind != Kind::Start || history.iter().chain(&beside).any(is_unknown) {
                continue;
            }
            let mut data = Data::default();
            at_start.iter().for_each(|it| data.add(it, Type::clone));
            // After its rounds, each result of a multi-instance activity is a list.
            let is_listed = |of: &Element, at: Option<&Element>| {
                let is_around =
                    |it: &Element| at.is_some_and(|at| diagram.ancestors(at).any(|around| around.id == it.id));
                diagram.ancestors(of).any(|it| it.rounds.is_some() && !is_around(it))
            };
            let retyped = |is_listed: bool| {
                move |it: &Type| if is_listed { Type::of_kind(feel::Kind::Compound) } else { it.clone() }
            };
            history.iter().chain(&beside).for_each(|it| data.add(result(it), retyped(is_listed(it, Some(element)))));
            diagram.ancestors(element).for_each(|it| data.add(&of_a_round(process, it), Type::clone));

            let task = process.node_of(element);
            if at_start.is_some() {
                self.reads(task, element, &data.held);
                self.request(task, &data.held, &data.variables);
                self.writes(process, task, &data.held, &result(element).variables);
                let fired = task.all("seam:fires");
                self.distinct(
                    "task and lifecycle",
                    fired.iter().map(|it| (it.subject("state:hasTransition").text(), *it)),
                );
                fired
                    .into_iter()
                    .for_each(|it| self.transition(process, element, it, &data.held, is_alone.then_some(&beside)));
            }
            self.before_work(process, element, &data.names());
            if !self.has_unknown_result(process, element) {
                let mut after = |is_over: bool| {
                    diagram
                        .within(element)
                        .into_iter()
                        .for_each(|it| data.add(result(it), retyped(is_over || is_listed(it, Some(element)))));
                    data.names()
                };
                let until = element.rounds.iter().flat_map(|it| &it.until).map(|it| (it, false));
                let conditions =
                    diagram.exits(element).flat_map(|it| &it.condition).map(|it| (it, element.rounds.is_some()));
                for (formula, is_over) in until.chain(conditions) {
                    conditions::check(formula, &[feel::Kind::Boolean], &after(is_over), self.report_of(process));
                }
            }
        }
    }

    /// A timer, an assignee, and the items of rounds.
    fn before_work(&mut self, process: &Process<'g>, element: &Element, names: &Variables) {
        use feel::Kind::{Compound, Date, DateTime, Duration, Months, Number, String};
        if let Some((kind, formula)) = &element.timer {
            let wanted: &[_] = match kind {
                TimerKind::Date => &[DateTime, Date],
                TimerKind::Duration => &[Duration, Months],
                TimerKind::Cycle => &[String],
            };
            conditions::check(formula, wanted, names, self.report_of(process));
        }
        if let Some(count) = element.rounds.as_ref().and_then(|it| it.count.as_ref()) {
            conditions::check(count, &[Number], names, self.report_of(process));
        }
        let assignee = process.node_of(element).one("ultra:assignee");
        if assignee.exists() && names.get(assignee.text()).is_none_or(|it| it.kind.is_some_and(|it| it != String)) {
            let help = "name a variable, the `ultra:item` of a round, or `SHAPE.FIELD`";
            self.broken(assignee, format!("nothing before this sets {assignee} to a user's name")).help(help);
        }
        let items = process.node_of(element).one("ultra:forEach");
        if items.exists()
            && items.iri().is_none()
            && names.get(items.text()).is_none_or(|it| it.kind.is_some_and(|it| it != Compound))
        {
            let help = "a list is the output of a decision with many rows, or a result of earlier rounds";
            self.broken(items, format!("nothing before this sets {items} to a list")).help(help);
        }
    }

    /// `None` if nothing starts the process. A message brings all that its sender holds, and a caller its variables too.
    fn at_start(&self, process: &Process<'g>, all: &[Process<'g>]) -> Option<Data<'g>> {
        let (mut data, is_called) = (Data::default(), process.is_called(all));
        let starts_by = |trigger: Trigger| process.diagram.starts(None).any(|it| it.is(trigger));
        let of_forms = process
            .node
            .subjects("seam:triggers")
            .into_iter()
            .map(|it| it.one("seam:submitsTo").one("seam:acceptsShape"));
        data.held.extend(of_forms);
        if is_called || starts_by(Trigger::Message) {
            let is_entity = |predicate: &str, of: Node| {
                predicate == "seam:writes" || of.has("seam:publishesTo") && predicate == "seam:acceptsShape"
            };
            let given = self.graph.edges().filter(|it| is_entity(it.predicate, it.subject)).map(|it| it.object);
            data.add(&Data { held: given.collect(), ..Data::default() }, Type::clone);
        }
        for other in all.iter().filter(|_| is_called) {
            for element in other.diagram.elements.values() {
                data.add(&Data { variables: self.result_of(other.node_of(element)), held: Vec::new() }, |_| {
                    Type::default()
                });
                data.add(&of_a_round(other, element), Type::clone);
            }
        }
        let is_started = !data.held.is_empty() || is_called || starts_by(Trigger::Timer);
        (is_started && data.held.iter().all(|shape| shape.has_facts())).then_some(data)
    }

    fn left_by(&self, process: &Process<'g>, element: &Element, all: &[Process<'g>]) -> Data<'g> {
        let own = |task: Node<'g>| Data { variables: self.result_of(task), held: task.all("seam:writes") };
        let mut data = own(process.node_of(element));
        for (callee, part) in if element.kind == Kind::Call { process.parts(element, all) } else { Vec::new() } {
            let is_listed = callee.node != process.node && callee.diagram.ancestors(part).any(|it| it.rounds.is_some());
            data.add(&own(callee.node_of(part)), |it| if is_listed { Type::default() } else { it.clone() });
        }
        data
    }

    fn has_unknown_result(&self, process: &Process<'g>, element: &Element) -> bool {
        let task = process.node_of(element);
        match element.kind {
            Kind::RuleTask => !task.one("seam:decidedBy").has("dec:output"),
            Kind::UserTask => !task.one("seam:completedOn").submission().one("seam:acceptsShape").has_facts(),
            _ => task.has("seam:invokes") && !task.one("seam:invokes").has_facts(),
        }
    }

    /// The values that a task gives, which become variables.
    pub(super) fn result_of(&self, task: Node<'g>) -> Variables {
        let operation = task.one("seam:invokes");
        let reply = operation.all("seam:returnsShape").into_iter().filter(|_| operation.has("seam:implementedBy"));
        let message =
            task.one("seam:subscribesTo").one("seam:acceptsShape").fields().into_iter().filter(|it| !it.is_reserved());
        let fields = reply.flat_map(Node::fields).chain(task.one("seam:completedOn").asked_fields()).chain(message);
        let named =
            fields.map(|it| (it.name, Type::of_field(it))).chain(self.decision_outputs(task.one("seam:decidedBy")));
        named.map(|(name, found)| (name.to_owned(), found)).collect()
    }

    fn reads(&mut self, task: Node<'g>, element: &Element, held: &[Node<'g>]) {
        let channels = task.all("seam:publishesTo").into_iter().filter(|_| element.sends_message());
        let sent = channels.flat_map(|channel| channel.all("seam:acceptsShape"));
        for shape in task.all("seam:reads").into_iter().chain(sent).filter(|it| {
            it.has_facts() && !held.contains(it) && !(element.sends_message() && task.all("seam:writes").contains(it))
        }) {
            self.broken(shape, format!("{task} needs {shape}, and nothing before it writes that shape"));
        }
    }

    fn request(&mut self, task: Node<'g>, held: &[Node<'g>], variables: &Variables) {
        let (operation, reads) = (task.one("seam:invokes"), task.all("seam:reads"));
        let accepts = operation.one("seam:acceptsShape");
        if held.contains(&accepts) || !reads.iter().all(|shape| shape.has_facts()) {
            return;
        }
        for field in accepts.fields() {
            let read = reads.iter().rev().find_map(|shape| shape.field(field.name)).map(Type::of_field);
            match read.or_else(|| variables.get(field.name).cloned()) {
                Some(given) => self.fit(operation, task, &given, field),
                None if field.is_needed() => {
                    let message = format!(
                        "{operation} needs `{}`, which is in no shape that {task} reads, and is no variable",
                        field.name
                    );
                    self.broken(operation, message).related(field.path.span, "the field");
                }
                None => {}
            }
        }
    }

    fn writes(&mut self, process: &Process<'g>, task: Node<'g>, held: &[Node<'g>], result: &Variables) {
        let key = process.node.one("proc:correlationKey").label();
        let mappings = self.graph.every("hydra:IriTemplateMapping");
        let is_key = |field: Field| {
            mappings.iter().any(|it| it.one("hydra:variable").text() == key && it.one("hydra:property") == field.path)
        };
        for shape in task.all("seam:writes") {
            for field in shape.fields().into_iter().filter(|field| !field.is_reserved()) {
                let is_new = !held.contains(&shape);
                let read = task.all("seam:reads").into_iter().filter(|_| is_new).find_map(|it| it.field(field.name));
                match result.get(field.name).cloned().or(read.map(Type::of_field)) {
                    Some(given) => self.fit(shape, task, &given, field),
                    None if is_new && field.is_needed() && !is_key(field) && !task.is_a("proc:UserTask") => {
                        let message =
                            format!("{task} makes a new {shape}, and has no value for its required `{}`", field.name);
                        self.broken(shape, message).related(field.path.span, "the field");
                    }
                    None => {}
                }
            }
        }
    }

    fn fit(&mut self, at: Node, task: Node, given: &Type, field: Field) {
        if let Some(why) = given.clash_with(field) {
            self.error(Code::TypeClash, at, format!("at {task}, `{}` {why}", field.name))
                .related(field.path.span, "the field");
        }
    }

    /// `beside` has what other tokens may have done by then, if that is known.
    fn transition(
        &mut self,
        process: &Process<'g>,
        element: &Element,
        transition: Node<'g>,
        held: &[Node<'g>],
        beside: Option<&Vec<&Element>>,
    ) {
        let (task, machine) = (process.node_of(element), transition.subject("state:hasTransition"));
        let has_machine = |shape: &Node| shape.one("seam:lifecycle") == machine;
        if !transition.has("state:from") {
            return;
        } else if !machine.exists() {
            self.error(Code::MissingEdge, transition, format!("no lifecycle has `state:hasTransition` {transition}"));
            return;
        } else if !held.iter().chain(&task.all("seam:writes")).any(has_machine) {
            self.broken(
                transition,
                format!("at {task}, the instance has no entity whose `seam:lifecycle` is {machine}"),
            );
            return;
        }
        let fired = |it: &Element| {
            process.node_of(it).all("seam:fires").into_iter().find(|it| it.subject("state:hasTransition") == machine)
        };
        let Some(beside) = beside.filter(|_| process.diagram.ancestors(element).all(|it| it.rounds.is_none())) else {
            return;
        };
        let state_after = |it: &Element| match (it.kind, &it.parent) {
            // The sender may have moved it anywhere.
            (Kind::Start, None) if it.is(Trigger::Message) => {
                fired(it).map(|it| it.one("state:to")).or(Some(transition.one("state:from")))
            }
            (Kind::Start, None) => Some(machine.one("state:initial")),
            _ => fired(it).map(|it| it.one("state:to")),
        };
        let earlier = process.diagram.history(element, |it| fired(it).is_some());
        let states: Vec<Node> = earlier.iter().chain(beside).filter_map(|it| state_after(it)).collect();
        let sources = transition.all("state:from");
        let is_known = states.iter().chain(&sources).all(|state| state.has_facts());
        if is_known && !states.is_empty() && !states.iter().any(|state| sources.contains(state)) {
            let labels: IndexSet<&str> = states.iter().map(|state| state.label()).collect();
            let message = format!(
                "{transition} starts from {}, and at {task} the state is {}",
                words::list(sources.iter().map(|state| state.label()), "or"),
                words::list(labels, "or")
            );
            self.broken(transition, message);
        }
    }
}

fn of_a_round<'g>(process: &Process<'g>, element: &Element) -> Data<'g> {
    let (task, mut data) = (process.node_of(element), Data::default());
    if element.rounds.is_some() {
        data.variables.extend(OF_ROUNDS.map(|name| (name.to_owned(), Type::of_kind(feel::Kind::Number))));
        data.variables.extend(task.all("ultra:item").iter().map(|name| (name.text().to_owned(), Type::default())));
        data.held.extend(task.all("ultra:forEach").into_iter().filter(|it| it.is_a("sh:NodeShape")));
    }
    data
}
