"""SpiffWorkflow, which moves the token and nothing else. It stops at each task, and holds no app data."""

import functools
import json
from collections.abc import Callable
from typing import Any, NoReturn

from lxml import etree
from SpiffWorkflow.bpmn import BpmnEvent, BpmnWorkflow
from SpiffWorkflow.bpmn.parser import BpmnParser
from SpiffWorkflow.bpmn.parser.spec_description import SPEC_DESCRIPTIONS
from SpiffWorkflow.bpmn.parser.TaskParser import TaskParser
from SpiffWorkflow.bpmn.parser.util import full_tag
from SpiffWorkflow.bpmn.script_engine import PythonScriptEngine, TaskDataEnvironment
from SpiffWorkflow.bpmn.serializer import DEFAULT_CONFIG, BpmnWorkflowSerializer
from SpiffWorkflow.bpmn.serializer.default.task_spec import BpmnTaskSpecConverter
from SpiffWorkflow.bpmn.specs.defaults import BoundaryEvent, ServiceTask
from SpiffWorkflow.exceptions import SpiffWorkflowException
from SpiffWorkflow.util.task import TaskState

from .errors import Failure

TASKS = ("task", "serviceTask", "businessRuleTask", "userTask", "intermediateThrowEvent")
# Spiff gets nothing else from the top of a file. It tries a gateway's flows in the order in which their targets are
# drawn, and in the file's order if nothing is. It refuses a `dataStore`, even one that nothing uses.
READ = tuple(map(full_tag, ("process", "error")))
# Messages travel by the graph's channels. To Spiff, a condition ends at its `documentation`.
UNREAD = tuple(map(full_tag, ("documentation", "laneSet", "messageEventDefinition")))
# Spiff has tasks of its own, such as `Start` and `End`, among those that it names by their ids.
PREFIX = "_"
REFERENCES = ("id", "sourceRef", "targetRef", "default", "attachedToRef", "errorRef")
MOST_MOVES = 500


def _refuse(*_: object, **__: object) -> NoReturn:
    raise Failure("Python's eval and exec are turned off")


# A restored workflow falls back to these. If one ever goes on with them, it must fail and not guess.
TaskDataEnvironment.evaluate = TaskDataEnvironment.execute = _refuse


class _Conditions(TaskDataEnvironment):
    def __init__(self, holds: Callable[[str], bool]) -> None:
        super().__init__()
        self._holds = holds

    def evaluate(self, expression: str, *_: object) -> bool:
        return self._holds(expression)


class _Parser(BpmnParser):
    OVERRIDE_PARSER_CLASSES = dict.fromkeys(map(full_tag, TASKS), (TaskParser, ServiceTask))


_SERIALIZER = BpmnWorkflowSerializer(
    BpmnWorkflowSerializer.configure({**DEFAULT_CONFIG, ServiceTask: BpmnTaskSpecConverter})
)


@functools.cache
def parse(bpmn: str) -> Any:
    # The text is decoded already, whatever its declaration says.
    reader = etree.XMLParser(encoding="utf-8", resolve_entities=False, remove_comments=True)
    root = etree.fromstring(bpmn.encode(), reader)
    root[:] = [part for part in root if part.tag in READ]
    etree.strip_elements(root, *UNREAD, with_tail=False)
    for element in root.iter(full_tag("*")):
        element.attrib.update({name: PREFIX + str(value) for name, value in element.items() if name in REFERENCES})
    parser = _Parser(spec_descriptions=SPEC_DESCRIPTIONS | {full_tag(name): name for name in TASKS})
    parser.add_bpmn_xml(root)
    return parser.get_spec(parser.get_process_ids()[0])


class Engine:
    def __init__(self, bpmn: str, saved: str | None, holds: Callable[[str], bool]) -> None:
        self._workflow = _SERIALIZER.from_dict(json.loads(saved)) if saved else BpmnWorkflow(parse(bpmn))
        self._workflow.script_engine = PythonScriptEngine(_Conditions(holds))
        self._moves = 0

    def save(self) -> str:
        return json.dumps(_SERIALIZER.to_dict(self._workflow), separators=(",", ":"))

    def next(self) -> tuple[str, str] | None:
        """Moves on to the next task, and gives its id and its XML element's name. None is the end."""
        while ready := self._workflow.get_next_task(state=TaskState.READY):
            self._moves += 1
            if self._moves > MOST_MOVES:
                raise Failure("the process goes round in a circle, and never waits")
            try:
                ready.run()
            except SpiffWorkflowException as error:
                cause = error.__context__ if isinstance(error.__context__, Failure) else "no condition holds"
                raise Failure(f"`{_name(ready)}` has no way on: {cause}") from error
        task = self._started()
        return None if task is None else (_name(task), task.task_spec.description)

    def complete(self) -> None:
        self._started().complete()

    def throw(self, code: str) -> bool:
        """Leaves the current task by the boundary event with this code, or else by one with none, if there is one."""
        task = self._started()
        boundaries = {
            sibling.task_spec.event_definition.code: sibling
            for sibling in task.parent.children
            if isinstance(sibling.task_spec, BoundaryEvent)
        }
        boundary = boundaries.get(code) or boundaries.get(None)
        if boundary is None:
            return False
        # Sent to the workflow, the error would fire both of them.
        boundary.task_spec.catch(boundary, BpmnEvent(boundary.task_spec.event_definition))
        boundary.task_spec._update(boundary)
        boundary.run()
        # Spiff would do this later, which is too late if the boundary leads back to the task.
        for left in [task, *boundaries.values()]:
            if left is not boundary:
                left.cancel()
        return True

    def _started(self) -> Any:
        return self._workflow.get_next_task(state=TaskState.STARTED)


def _name(task: Any) -> str:
    return str(task.task_spec.name).removeprefix(PREFIX)
