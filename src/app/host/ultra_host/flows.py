"""SpiffWorkflow, which takes the tokens of one process or subprocess along its flows and through its gateways.

It gets a new task tree for each move, with only the tokens that are alive. So a loop's past neither grows the state nor
reaches the depth at which Spiff 3.2 stops looking. It is never handed an expression, which it would give to `eval`.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from SpiffWorkflow import TaskState, Workflow
from SpiffWorkflow.bpmn.specs.bpmn_process_spec import BpmnProcessSpec
from SpiffWorkflow.bpmn.specs.bpmn_task_spec import BpmnTaskSpec
from SpiffWorkflow.bpmn.specs.defaults import ExclusiveGateway, InclusiveGateway
from SpiffWorkflow.exceptions import WorkflowException
from SpiffWorkflow.task import Task

from .diagrams import Flow, Formula, Node, closure
from .errors import Failure

# Each makes the tree one deeper, and Spiff looks 1,000 deep.
MOST_GATEWAYS = 900
LEAVING = " leaving"


@dataclass(frozen=True)
class Move:
    arrived: list[Node]
    joining: list[Flow]
    """All that wait at a join now, old and new."""
    failed: list[tuple[Node, Failure]]


class _Guarded:
    place: str
    """The IRI of the node or the flow that a token here is at."""

    def _predict(self, *_: object, **__: object) -> None:
        """Spiff would look ahead round a loop without end."""

    def test(self) -> None:
        """`ultra app check` has."""


class _Stop(_Guarded, BpmnTaskSpec):
    """Whatever isn't a gateway, for the engine to deal with."""

    def _update_hook(self, task: Any) -> bool:
        task.state = TaskState.STARTED
        return False


class _Choice(_Guarded, ExclusiveGateway):
    pass


class _Split(_Guarded, InclusiveGateway):
    """Spiff's own would also join, and a second token through it would delete the first one's tasks."""

    def _update_hook(self, _: Any) -> bool:
        return True

    def _run_hook(self, task: Any) -> bool:
        matches, defaults = self._get_matching_outputs(task)
        if self.outputs and not matches + defaults:
            raise WorkflowException("no condition holds")
        task._sync_children(matches or defaults, TaskState.FUTURE)
        return True


class _Join(_Split):
    """One flow into a join. Spiff's own joins go by the tree's past, and fire early."""

    flow: Flow

    def _update_hook(self, task: Any) -> bool:
        task.state = TaskState.WAITING
        gateway = self.flow.target
        live = [each for each in task.workflow.tasks.values() if each.has_state(TaskState.DEFINITE_MASK)]
        waiting = {each.task_spec.place: each for each in live if each.state == TaskState.WAITING} | {self.place: task}
        filled = [flow for flow in gateway.incoming if flow.iri in waiting]
        if len(filled) < len(gateway.incoming) and (gateway.kind == "parallel" or _expects_more(gateway, filled, live)):
            return False
        for flow in filled:
            if flow is not self.flow:
                waiting[flow.iri].cancel()
        return True


def _expects_more(gateway: Node, filled: list[Flow], live: list[Any]) -> bool:
    """An inclusive join waits for each token that can reach an empty flow into it, but no filled one."""
    if any(task.has_state(TaskState.FUTURE | TaskState.READY) for task in live):
        return True
    places = {task.task_spec.place for task in live}.difference(*map(_upstream, filled))
    return any(places & _upstream(flow) for flow in gateway.incoming if flow not in filled)


@functools.cache
def _upstream(last: Flow) -> frozenset[str]:
    """The places from which a token can reach a flow, without passing the gateway at its end."""

    def before(place: Node | Flow) -> list[Node] | list[Flow]:
        if isinstance(place, Flow):
            return [place.source]
        return [] if place is last.target else [place.attached_to] if place.attached_to else place.incoming

    ends: list[Node | Flow] = [last]
    return frozenset(place.iri for place in closure(ends, before))


@dataclass(frozen=True)
class _Condition:
    formula: Formula | None

    def _matches(self, task: Any) -> bool:
        return self.formula is None or bool(task.workflow.holds(self.formula))


@functools.cache
def _spec(scope: Node) -> Any:
    spec = BpmnProcessSpec(scope.iri)

    def add(kind: type[Any], name: str, place: str) -> Any:
        made = kind(spec, name)
        made.place = place
        return made

    for node in scope.children:
        add(_Stop, node.iri, node.iri).node = node
        add(_Choice if node.kind == "exclusive" else _Split, node.iri + LEAVING, node.iri).node = node
    for flow in (flow for node in scope.children for flow in node.outgoing):
        passes = flow.target.kind in ("exclusive", "parallel", "inclusive")
        source, target = spec.task_specs[flow.source.iri + LEAVING], spec.task_specs[flow.target.iri + LEAVING * passes]
        if flow.target.is_join:
            join = add(_Join, flow.iri, flow.iri)
            join.flow, join.node = flow, flow.target
            join.connect(target)
            target = join
        source.connect(target) if flow.is_default else source.connect_if(_Condition(flow.condition), target)
    return spec


def move(scope: Node, resting: list[str], leaving: Node | None, holds: Callable[[Formula], bool]) -> Move:
    """`resting` has the other tokens, each by its node, or by its flow if it waits at a join."""
    spec, failed = _spec(scope), []
    workflow = Workflow(spec, deserializing=True)
    workflow.holds = holds
    root = workflow.task_tree = Task(workflow, spec.start, state=TaskState.COMPLETED)
    for place in (spec.task_specs[name] for name in resting):
        Task(workflow, place, root, TaskState.WAITING if isinstance(place, _Join) else TaskState.STARTED)
    old = set(workflow.tasks)
    if leaving:
        Task(workflow, spec.task_specs[leaving.iri + LEAVING], root, TaskState.READY)
    workflow.update_waiting_tasks()
    passed = 0
    while ready := workflow.get_next_task(state=TaskState.READY):
        passed += 1
        try:
            if passed > MOST_GATEWAYS:
                raise Failure("it goes round in a circle of gateways")
            ready.run()
        except (Failure, WorkflowException) as error:
            ready.state = TaskState.ERROR
            # It stays a token, for which a join must wait.
            old.add(Task(workflow, spec.task_specs[ready.task_spec.node.iri], root, TaskState.STARTED).id)
            cause = error if isinstance(error, Failure) else "no condition holds"
            failed.append((ready.task_spec.node, Failure(f"there is no way on: {cause}")))
    return Move(
        [task.task_spec.node for task in workflow.get_tasks(state=TaskState.STARTED) if task.id not in old],
        [task.task_spec.flow for task in workflow.get_tasks(state=TaskState.WAITING)],
        failed,
    )
