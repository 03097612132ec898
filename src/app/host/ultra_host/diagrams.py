"""A process as nodes and flows, from what Ultra has read in its BPMN file."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TypeVar

from .exact import Data

T = TypeVar("T")


@dataclass(frozen=True)
class Formula:
    text: str
    names: list[str]
    """The variables and entities that it reads."""


@dataclass(frozen=True)
class Rounds:
    sequential: bool
    count: Formula | None
    until: Formula | None


@dataclass(eq=False)
class Flow:
    iri: str
    source: "Node"
    target: "Node"
    condition: Formula | None
    is_default: bool


@dataclass(eq=False, repr=False)
class Node:
    """An element, or the process itself. `kind` and `trigger` are those of src/app/bpmn/diagram.rs."""

    iri: str
    name: str
    kind: str
    trigger: str | None = None
    interrupts: bool = True
    error_code: str | None = None
    timer: tuple[str, Formula] | None = None
    rounds: Rounds | None = None
    called: str | None = None
    """The id in a call activity's `calledElement`."""
    callee: "Node | None" = None
    parent: "Node | None" = None
    attached_to: "Node | None" = None
    children: list["Node"] = field(default_factory=list)
    boundaries: list["Node"] = field(default_factory=list)
    incoming: list[Flow] = field(default_factory=list)
    outgoing: list[Flow] = field(default_factory=list)

    @property
    def scope(self) -> "Node":
        """What has the nodes that run as a part of this one."""
        return self.callee or self

    @property
    def starts(self) -> list["Node"]:
        return [child for child in self.scope.children if child.kind == "start"]

    @property
    def plain_start(self) -> "Node | None":
        return next((start for start in self.starts if start.trigger is None), None)

    @property
    def event_starts(self) -> list["Node"]:
        """Those of the event subprocesses in it."""
        return [start for child in self.scope.children if child.kind == "eventSubprocess" for start in child.starts]

    @property
    def catches_throws(self) -> bool:
        """Such an event needs no token, since it is looked up when something is thrown."""
        return self.trigger in ("error", "escalation")

    @property
    def is_join(self) -> bool:
        return self.kind in ("parallel", "inclusive") and len(self.incoming) > 1

    def parts(self) -> list["Node"]:
        """Itself and all in it, with the processes that those call."""
        return closure([self], lambda node: node.scope.children)


def closure(starts: Iterable[T], following: Callable[[T], Iterable[T]]) -> list[T]:
    found = list(dict.fromkeys(starts))
    seen = set(found)
    for each in found:
        for other in following(each):
            if other not in seen:
                seen.add(other)
                found.append(other)
    return found


def build(process: Data, iri: str, prefix: str) -> Node:
    """The process gets this IRI, and each element `prefix` and its id."""
    root = Node(iri, process["name"] or process["id"], "process")
    elements: Data = process["elements"]
    nodes = {name: _node(prefix + name, element["name"] or name, element) for name, element in elements.items()}
    for name, element in elements.items():
        node = nodes[name]
        node.parent = nodes.get(element["parent"], root)
        node.parent.children.append(node)
        if activity := nodes.get(element["attached_to"]):
            node.attached_to = activity
            activity.boundaries.append(node)
    for given in process["flows"]:
        source, target = nodes[given["source"]], nodes[given["target"]]
        is_default = elements[given["source"]]["default_flow"] == given["id"]
        flow = Flow(prefix + given["id"], source, target, _formula(given["condition"]), is_default)
        source.outgoing.append(flow)
        target.incoming.append(flow)
    return root


def _node(iri: str, name: str, given: Data) -> Node:
    node = Node(iri, name, given["kind"], given["trigger"], given["interrupts"], given["error_code"])
    node.called = given["called"]
    if timer := given["timer"]:
        node.timer = timer[0], Formula(**timer[1])
    if rounds := given["rounds"]:
        node.rounds = Rounds(rounds["sequential"], _formula(rounds["count"]), _formula(rounds["until"]))
    return node


def _formula(given: Data | None) -> Formula | None:
    return Formula(**given) if given else None
