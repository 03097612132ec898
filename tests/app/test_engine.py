"""SpiffWorkflow, as the host drives it, against a walker that only follows arrows."""

import random
from dataclasses import dataclass, field

import pytest

from ultra_host.engine import Engine
from ultra_host.errors import Failure

CODES = ("first", "second")


@dataclass
class Diagram:
    tasks: dict[str, str] = field(default_factory=dict)
    boundaries: dict[tuple[str, str | None], str] = field(default_factory=dict)
    gateways: dict[str, list[str]] = field(default_factory=dict)
    """The targets of each, of which the last is the default."""

    def xml(self, drawing=""):
        def flow(name, source, target, condition=""):
            condition = condition and f"<conditionExpression>{condition}</conditionExpression>"
            return f'<sequenceFlow id="{name}" sourceRef="{source}" targetRef="{target}">{condition}</sequenceFlow>'

        parts = ['<startEvent id="Start"/><endEvent id="End"/>', flow("in", "Start", "t0")]
        for task, target in self.tasks.items():
            parts += [f'<serviceTask id="{task}"/>', flow(f"from_{task}", task, target)]
        for (task, code), target in self.boundaries.items():
            name, error = f"{task}_{code}", f'errorRef="{code}"' if code else ""
            parts.append(f'<boundaryEvent id="{name}" attachedToRef="{task}"><errorEventDefinition {error}/>')
            parts += ["</boundaryEvent>", flow(f"from_{name}", name, target)]
        for gateway, (*targets, default) in self.gateways.items():
            parts.append(f'<exclusiveGateway id="{gateway}" default="{gateway}_else"/>')
            parts.append(flow(f"{gateway}_else", gateway, default))
            parts += [flow(f"{gateway}_{n}", gateway, target, f"c{n}") for n, target in enumerate(targets)]
        errors = "".join(f'<error id="{code}" errorCode="{code}"/>' for code in CODES)
        process = f'<process id="process" isExecutable="true">{"".join(parts)}</process>'
        namespace = "http://www.omg.org/spec/BPMN/20100524/MODEL"
        return f'<definitions xmlns="{namespace}">{errors}{process}{drawing}</definitions>'

    def past_gateways(self, node, true):
        while node in self.gateways:
            *targets, default = self.gateways[node]
            node = next((target for n, target in enumerate(targets) if f"c{n}" in true), default)
        return node


def tangle(dice):
    tasks, gateways = ["t0", "t1", "t2", "t3"], ["g0", "g1"]
    anywhere = [*tasks, *gateways, *gateways, "End"]
    return Diagram(
        # The check refuses a loop that has neither a gateway nor a boundary event on it.
        {task: dice.choice(anywhere[n + 1 :]) for n, task in enumerate(tasks)},
        {(task, code): dice.choice(anywhere) for task in tasks for code in (*CODES, None) if dice.random() < 0.3},
        {"g0": dice.choices([*tasks, "g1", "End"], k=3), "g1": dice.choices([*tasks, "End"], k=dice.randint(1, 3))},
    )


@pytest.mark.parametrize("restored", [True, False])
def test_the_token_follows_the_arrows_through_loops_and_boundaries(restored):
    for seed in range(200):
        dice, true = random.Random(seed), set()
        diagram = tangle(dice)
        engine, at = Engine(diagram.xml(), None, true.__contains__), "t0"
        for _ in range(25):
            assert engine.next() == (None if at == "End" else (at, "serviceTask")), seed
            if at == "End":
                break
            if restored:
                engine = Engine(diagram.xml(), engine.save(), true.__contains__)
            true.clear()
            true.update(name for name in ("c0", "c1") if dice.random() < 0.5)
            code = dice.choice([*CODES, None, None])
            caught = code and (diagram.boundaries.get((at, code)) or diagram.boundaries.get((at, None)))
            if code:
                assert engine.throw(code) == bool(caught), seed
            if not caught:
                engine.complete()
            at = diagram.past_gateways(caught or diagram.tasks[at], true)


@pytest.mark.parametrize("heights", [(0, 500), (500, 0)])
def test_moving_a_box_changes_nothing(heights):
    boxes = "".join(
        f'<BPMNShape bpmnElement="{task}"><dc:Bounds x="0" y="{y}" width="9" height="9"/></BPMNShape>'
        for task, y in zip(("t1", "t2"), heights, strict=True)
    )
    spaces = 'xmlns="http://www.omg.org/spec/BPMN/20100524/DI" xmlns:dc="http://www.omg.org/spec/DD/20100524/DC"'
    diagram = Diagram({"t0": "g0", "t1": "End", "t2": "End"}, {}, {"g0": ["t2", "t1", "End"]})
    engine = Engine(diagram.xml(f"<BPMNDiagram {spaces}><BPMNPlane>{boxes}</BPMNPlane></BPMNDiagram>"), None, bool)
    engine.next()
    engine.complete()
    assert engine.next() == ("t2", "serviceTask")


def test_an_unused_data_store_and_a_note_in_a_condition_change_nothing():
    xml = Diagram({"t0": "g0", "t1": "End"}, {}, {"g0": ["t1", "End"]}).xml('<dataStore id="old" name="Old"/>')
    engine = Engine(xml.replace(">c0<", "><documentation>Why</documentation>c0<"), None, "c0".__eq__)
    engine.next()
    engine.complete()
    assert engine.next() == ("t1", "serviceTask")


def test_a_circle_that_never_waits_fails():
    engine = Engine(Diagram({"t0": "g0"}, {}, {"g0": ["End", "t0"]}).xml(), None, lambda _: False)
    with pytest.raises(Failure, match="circle"):
        while engine.next():
            engine.complete()


def test_a_condition_that_cannot_be_evaluated_fails_with_its_cause():
    def holds(condition):
        raise Failure(f"{condition} is unreadable")

    engine = Engine(Diagram({"t0": "g0"}, {}, {"g0": ["t0", "End"]}).xml(), None, holds)
    engine.next()
    engine.complete()
    with pytest.raises(Failure, match="c0 is unreadable"):
        engine.next()
