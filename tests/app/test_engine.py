"""The guarded engine, against a walker that only follows arrows."""

import random

import pytest

from sketches import definitions, flows, tasks
from stubs import Stubbed, read
from ultra_host.errors import Failure
from walker import Drawing, Walker

ENDS = '<startEvent id="start"/><endEvent id="end"/>'


def outline(stubbed, token):
    return token.flow or token.element, sorted(outline(stubbed, each) for each in stubbed.tokens.children(token))


def twin(stubbed, walker, token):
    """The walker's mark for a token. Where several look the same, any will do."""
    mark = walker.root
    for each in list(stubbed.tokens.ancestors(token))[-2::-1]:
        mark = next(inner for inner in mark.inner if inner.outline() == outline(stubbed, each))
    return mark


@pytest.mark.parametrize("restored", [True, False])
def test_tokens_follow_the_rules_through_random_diagrams(restored):
    endings = []
    for seed in range(400):
        dice, true = random.Random(seed + 1000 * restored), set()
        drawing = Drawing(dice)
        stubbed, walker = Stubbed(read(drawing.xml()), true.__contains__), Walker(drawing, true)
        for _ in range(60):
            assert bool(stubbed.errors()) == walker.has_failed, seed
            if walker.has_failed or not stubbed.tokens:
                assert walker.has_failed or all(mark.listens for mark in walker.root.inner), seed
                endings.append(walker.has_failed)
                break
            assert outline(stubbed, next(iter(stubbed.tokens))) == walker.root.outline(), seed
            if restored:
                stubbed.restore()
            true.clear()
            true.update(name for name in ("c0", "c1", "c2") if dice.random() < 0.5)
            waiting = stubbed.waiting()
            (token,) = dice.choices(waiting, [1 if each.listens else 4 for each in waiting])
            mark = twin(stubbed, walker, token)
            if not token.listens and dice.random() < 0.1 and stubbed.engine.throw(token, "first"):
                stubbed.run()
                walker.throw(mark)
            else:
                stubbed.complete(token)
                walker.complete(mark)
    assert endings.count(False) > 200
    assert endings.count(True) > 10


def stub(body, holds):
    return Stubbed(read(definitions(main=ENDS + body)), holds)


def test_a_loop_goes_on_past_its_500th_round_and_keeps_no_past():
    body = tasks("a") + '<exclusiveGateway id="g" default="g-end"/>' + flows("start a g [again] a", "g end")
    stubbed = stub(body, bool)
    for _ in range(1200):
        stubbed.complete(*stubbed.waiting())
    assert [token.element for token in stubbed.tokens] == ["main", "a"]


@pytest.mark.parametrize(("interrupts", "left"), [("true", ["told"]), ("false", ["inner", "told"])])
def test_an_escalation_leaves_its_subprocess_and_need_not_end_it(interrupts, left):
    event = "<escalationEventDefinition/>"
    inside = f'<startEvent id="in"/><intermediateThrowEvent id="up">{event}</intermediateThrowEvent>{tasks("inner")}'
    body = f'<subProcess id="sub">{inside}{flows("in up inner")}</subProcess>{tasks("told")}'
    body += f'<boundaryEvent id="heard" attachedToRef="sub" cancelActivity="{interrupts}">{event}</boundaryEvent>'
    assert sorted(token.element for token in stub(body + flows("start sub end", "heard told"), bool).waiting()) == left


def test_conditions_are_tried_in_the_order_of_the_file():
    body = tasks("a b") + '<exclusiveGateway id="g"/>' + flows("start g [yes] b end", "g [yes] a end")
    assert [token.element for token in stub(body, bool).waiting()] == ["b"]


def test_a_note_in_a_condition_changes_nothing():
    body = tasks("a") + '<exclusiveGateway id="g" default="g-end"/>' + flows("start g [yes] a", "g end")
    stubbed = stub(body.replace("<![", "<documentation>Why</documentation><!["), "yes".__eq__)
    assert [token.element for token in stubbed.waiting()] == ["a"]


def test_a_circle_of_gateways_fails():
    body = tasks("g", "exclusiveGateway") + '<exclusiveGateway id="h" default="h-g"/>'
    (error,) = stub(body + flows("start g h [never] end", "h g"), lambda _: False).errors()
    assert "circle" in error


def test_a_gateway_with_no_way_on_fails_with_its_cause_and_can_be_retried():
    answers = [Failure("it is unreadable"), False, True]

    def holds(_):
        if isinstance(answer := answers.pop(0), Failure):
            raise answer
        return answer

    stubbed = stub(tasks("g", "exclusiveGateway") + flows("start g [sure] end"), holds)
    for cause in ("it is unreadable", "no condition holds"):
        assert stubbed.errors() == [f"there is no way on: {cause}"]
        stubbed.engine.retry()
        stubbed.run()
    assert not stubbed.tokens
