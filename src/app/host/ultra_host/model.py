"""The model graph as the registry of operations, channels, processes and their elements."""

from collections.abc import Iterable
from dataclasses import dataclass

from rdflib import RDFS, SH, XSD, Literal, URIRef
from rdflib.term import Node

from .shapes import Shape
from .vocabulary import COMM, DEC, HYDRA, IFML, PROC, SEAM, STATE, ULTRA, Facts, local


@dataclass(frozen=True)
class Operation:
    node: Node
    method: str
    path: str
    variables: dict[str, Node | None]
    """The property behind each variable of the path."""
    accepts: Shape | None
    returns: Shape | None
    media_type: str
    gives_json: bool
    form_fields: frozenset[str] | None
    """All that a client may send, if the forms that submit here bind their parameters."""
    statuses: dict[int, str]
    implementation: Node | None
    channels: list[str]
    """Those on which its route sends a message."""

    @property
    def asked(self) -> list[str]:
        """The fields that a client may fill."""
        if self.accepts is None:
            return []
        given = self.accepts.reserved | {self.accepts.field_at(path) or "" for path in self.variables.values()}
        return [name for name in self.accepts.fields if name in (self.form_fields or [name]) and name not in given]


@dataclass(frozen=True)
class Channel:
    iri: str
    event: str
    accepts: Shape | None


@dataclass(frozen=True)
class Decision:
    file: str
    id: str
    inputs: list[tuple[str, Node | None, bool]]
    """Each input's name, the property that fills it, and whether it is that text's length."""
    outputs: dict[str, str]
    reads: list[Shape]


@dataclass(frozen=True)
class Transition:
    shapes: list[Shape]
    sources: list[str]
    target: str


@dataclass(frozen=True)
class Element:
    """What the graph says of one BPMN element. It may say nothing."""

    iri: str
    label: str
    reads: list[Shape]
    writes: list[Shape]
    fires: list[Transition]
    decision: Decision | None
    invokes: Operation | None
    channels: list[Channel]
    form: str | None
    completed_by: Operation | None
    subscribes: str | None
    for_each: Shape | str | None
    """The shape of a multi-instance activity's items, or the name of their list."""
    item: str
    assignee: str
    """The variable or field that names the user whose task it is."""
    results: frozenset[str]
    """The variables that it sets."""


@dataclass(frozen=True)
class Process:
    iri: str
    diagram: str
    file: str
    key: str | None
    """The path variable that names an instance."""
    key_property: Node | None
    stoppable: bool


class Model:
    def __init__(self, triples: str) -> None:
        facts = self.facts = Facts()
        facts.parse(data=triples, format="nt")
        for subject, predicate, value in list(facts):
            if isinstance(value, Literal) and value.datatype == XSD.string:
                facts.remove((subject, predicate, value))
                facts.add((subject, predicate, Literal(str(value))))
        self.shapes = {str(node): Shape(facts, node) for node in facts.every(SH.NodeShape)}
        self.operations = {str(node): self._operation(node) for node in facts.every(HYDRA.Operation)}
        self.channels = {str(node): self._channel(node) for node in facts.every(COMM.Channel)}
        self.processes = {str(node): self._process(node) for node in facts.every(PROC.Process)}
        self._elements: dict[str, Element] = {}

    def element(self, iri: str) -> Element:
        if iri not in self._elements:
            self._elements[iri] = self._element(URIRef(iri))
        return self._elements[iri]

    def user_tasks(self) -> list[Element]:
        return [self.element(str(task)) for task in self.facts.subjects(SEAM.completedOn, unique=True)]

    def key_variable(self, operation: Operation) -> str | None:
        """The one of its path's variables that names an instance."""
        keys = {process.key for process in self.processes.values()}
        return next((variable for variable in operation.variables if variable in keys), None)

    def is_private(self, shapes: Iterable[str]) -> bool:
        return any(self.shapes[iri].private for iri in shapes if iri in self.shapes)

    def has_first_of_each_key(self, component: str) -> bool:
        marked = self.facts.subjects(ULTRA.firstOfEachKey, Literal(True))
        return any(local(subject) == component for subject in marked)

    def visible_when(self, component: str) -> set[str]:
        guards = self.facts.subject_objects(SEAM.visibleWhen)
        return {self.facts.label(state) for subject, state in guards if local(subject) == component}

    def setting(self, operation: Operation, name: str) -> str:
        """A fact in Ultra's own vocabulary about what implements an operation."""
        return self.facts.text(operation.implementation, ULTRA[name])

    def _shapes(self, node: Node | None, predicate: URIRef) -> list[Shape]:
        return [self.shapes[str(each)] for each in self.facts.all(node, predicate)]

    def _operation(self, node: Node) -> Operation:
        facts = self.facts
        path = facts.one(node, COMM.path)
        accepts = self.shapes.get(facts.text(node, SEAM.acceptsShape))
        bound = [
            {facts.one(parameter, IFML.boundTo) for parameter in facts.all(form, IFML.hasParameter)} - {None}
            for event in facts.subjects(SEAM.submitsTo, node)
            for form in facts.subjects(IFML.hasEvent, event)
        ]
        fields = None
        if accepts and bound and all(bound):
            fields = frozenset(accepts.field_at(each) or "" for paths in bound for each in paths)
        return Operation(
            node=node,
            method=facts.text(node, HYDRA.method) or "POST",
            path=facts.text(path, HYDRA.template),
            variables={
                facts.text(mapping, HYDRA.variable): facts.one(mapping, HYDRA.property)
                for mapping in facts.all(path, HYDRA.mapping)
            },
            accepts=accepts,
            returns=self.shapes.get(facts.text(node, SEAM.returnsShape)),
            media_type=facts.text(node, COMM.requestMediaType),
            gives_json=facts.one(node, SEAM.mediaKind) == SEAM.Data or not facts.one(node, SEAM.rendersComponent),
            form_fields=fields,
            statuses={
                int(facts.text(status, HYDRA.statusCode)): facts.text(status, COMM.errorCode)
                for status in facts.all(node, HYDRA.possibleStatus)
                if facts.text(status, HYDRA.statusCode)
            },
            implementation=facts.one(node, SEAM.implementedBy),
            channels=[str(channel) for channel in facts.all(node, SEAM.publishesTo)],
        )

    def _channel(self, node: Node) -> Channel:
        accepts = self.shapes.get(self.facts.text(node, SEAM.acceptsShape))
        return Channel(str(node), self.facts.text(node, COMM.eventName) or "delta", accepts)

    def _process(self, node: Node) -> Process:
        facts = self.facts
        diagram = facts.text(node, SEAM.detailedBy)
        key = facts.text(node, PROC.correlationKey, RDFS.label)
        return Process(
            iri=str(node),
            diagram=diagram,
            file=facts.text(node, SEAM.detailedBy, SEAM.renderPayload),
            key=key or None,
            key_property=next(
                (each.variables[key] for each in self.operations.values() if key in each.variables), None
            ),
            stoppable=facts.text(node, ULTRA.stoppable) == "true",
        )

    def _element(self, node: URIRef) -> Element:
        facts = self.facts
        decided_by, form = facts.one(node, SEAM.decidedBy), facts.one(node, SEAM.completedOn)
        decision = None if decided_by is None else self._decision(decided_by)
        invokes = self.operations.get(facts.text(node, SEAM.invokes))
        completed_by = self.operations.get(facts.text(form, IFML.hasEvent, SEAM.submitsTo))
        channel, items = self.channels.get(facts.text(node, SEAM.subscribesTo)), facts.text(node, ULTRA.forEach)
        given = [invokes and invokes.implementation and invokes.returns, channel and channel.accepts]
        results = {name for shape in given if isinstance(shape, Shape) for name in shape.fields}
        results.update(decision.outputs.values() if decision else [], completed_by.asked if completed_by else [])
        return Element(
            iri=str(node),
            label=facts.label(node),
            reads=self._shapes(node, SEAM.reads),
            writes=self._shapes(node, SEAM.writes),
            fires=[self._transition(each) for each in facts.all(node, SEAM.fires)],
            decision=decision,
            invokes=invokes,
            channels=[self.channels[str(each)] for each in facts.all(node, SEAM.publishesTo)],
            form=None if form is None else local(form),
            completed_by=completed_by,
            subscribes=channel.iri if channel else None,
            for_each=self.shapes.get(items) or items or None,
            item=facts.text(node, ULTRA.item),
            assignee=facts.text(node, ULTRA.assignee),
            results=frozenset(results),
        )

    def _transition(self, node: Node) -> Transition:
        facts = self.facts
        machines = facts.subjects(STATE.hasTransition, node)
        shapes = sorted(str(shape) for machine in machines for shape in facts.subjects(SEAM.lifecycle, machine))
        sources = sorted(facts.label(state) for state in facts.all(node, STATE["from"]))
        return Transition([self.shapes[each] for each in shapes], sources, facts.text(node, STATE.to, RDFS.label))

    def _decision(self, node: Node) -> Decision:
        facts = self.facts
        return Decision(
            file=facts.text(node, SEAM.inModel, SEAM.renderPayload),
            id=facts.text(node, DEC.payloadElement),
            inputs=[
                (
                    facts.text(each, DEC.variable),
                    facts.one(each, DEC.fromPath),
                    (each, DEC.measure, DEC.Length) in facts,
                )
                for each in facts.all(node, DEC.input)
            ],
            outputs={
                facts.text(each, DEC.variable): facts.text(each, DEC.processVariable)
                for each in facts.all(node, DEC.output)
            },
            reads=self._shapes(node, SEAM.reads),
        )
