"""Timers, branches, subprocesses and messages, through the whole app."""

import json
import sqlite3
from datetime import UTC, datetime, timedelta

import pytest

import sketches
from harness import OPERATOR, as_role, until
from peer import Peer
from sketches import flows, tasks, timer

START = '<startEvent id="start"/>'
MESSAGE = "<messageEventDefinition/>"


def paths(peer):
    return [request.path for request in peer.requests]


def rounds(inner="", sequential="false"):
    return f'<multiInstanceLoopCharacteristics isSequential="{sequential}">{inner}</multiInstanceLoopCharacteristics>'


def pass_time(app, **length):
    """Stops the app, and brings each due time that much nearer."""
    app.stop()
    with sqlite3.connect(app.scratch / "app.sqlite") as database:
        database.execute("UPDATE tokens SET due = due - ?", (timedelta(**length) // timedelta(milliseconds=1),))
    database.close()
    app.start(*OPERATOR)


def test_a_wait_ends_at_a_date_from_the_data_in_any_time_zone(sketch):
    wait = f'<intermediateCatchEvent id="wait">{timer("Date", "= Case.due")}</intermediateCatchEvent>'
    app = sketch(main=START + wait + tasks("after") + flows("start wait after")).start(*OPERATOR)
    now = datetime.now(UTC)
    # As text, the first is the later.
    app.post("/cases/past", due=f"{now + timedelta(hours=8):%FT%T}+09:00")
    app.post("/cases/future", due=f"{now - timedelta(hours=8):%FT%T}-09:00")
    assert app.post("/cases/unclear", due=f"{now:%FT%T}").violations == [("due", "datatype")]
    assert [(each["state"], each["at"]) for each in app.instances()] == [("waiting", "after"), ("waiting", "wait")]
    pass_time(app, hours=2)
    until(lambda: app.tasks() == ["after", "after"])


def test_timers_that_came_due_during_a_stop_fire_once_and_in_order(sketch, peer):
    app = sketch(
        main=f"""{START}{tasks("ask late")}{tasks("remind never", "serviceTask")}
        <boundaryEvent id="later" attachedToRef="ask">{timer("Duration", "P8D")}</boundaryEvent>
        <boundaryEvent id="sooner" attachedToRef="ask">{timer("Duration", "P7D")}</boundaryEvent>
        <boundaryEvent id="daily" attachedToRef="ask" cancelActivity="false">{timer("Cycle", "R6/P1D")}</boundaryEvent>
        {flows("start ask", "later never", "sooner late", "daily remind")}"""
    ).start(*OPERATOR)
    app.post("/cases/c", title="Case")
    pass_time(app, days=30)
    until(lambda: app.tasks() == ["late"])
    assert app.settle() == {"waiting": 1}
    assert paths(peer) == ["/remind"]
    assert app.post("/cases/c/ask", ask="yes").status == 409


def test_a_cycle_stops_with_its_task_and_its_work_goes_on(sketch):
    cycle = timer("Cycle", "R2/PT1S")
    boundary = f'<boundaryEvent id="nag" attachedToRef="ask" cancelActivity="false">{cycle}</boundaryEvent>'
    app = sketch(main=START + tasks("ask chase") + boundary + flows("start ask", "nag chase")).start(*OPERATOR)
    app.post("/cases/c", title="Case")
    until(lambda: "chase" in app.tasks())
    app.post("/cases/c/ask", ask="yes")
    left = app.get("/ultra/instances/1").json["tokens"]
    assert {token["at"] for token in left} == {"chase"}
    assert [app.post("/cases/c/chase", chase="done").status for _ in left] == [200] * len(left)
    assert app.settle() == {"finished": 1}


def test_a_timer_stops_a_call_that_hangs(sketch, peer):
    peer.answer(Peer.HOLD, 200)
    boundary = f'<boundaryEvent id="late" attachedToRef="call">{timer("Duration", "PT0.3S")}</boundaryEvent>'
    app = sketch(
        main=f'{START}<serviceTask id="call"/>{boundary}{tasks("instead after")}'
        + flows("start call after", "late instead")
    )
    app.start(*OPERATOR).post("/cases/c", title="Case")
    until(app.tasks)
    peer.release()
    app.post("/cases/c/instead", instead="done")
    assert app.settle() == {"finished": 1}


def test_a_timer_starts_a_process_once_for_all_the_ticks_that_a_stop_missed(sketch):
    first = datetime.now(UTC).replace(microsecond=0) - timedelta(minutes=30)
    app = sketch(
        hourly=f'<startEvent id="tick">{timer("Cycle", f"R/{first:%FT%TZ}/PT1H")}</startEvent>',
        once=f'<startEvent id="day">{timer("Date", "2020-01-01T01:00:00+01:00")}</startEvent>',
    )
    until(app.start().instances)
    app.stop()
    with sqlite3.connect(app.scratch / "app.sqlite") as database:
        database.execute("UPDATE schedules SET due = due - 5 * 3600 * 1000")
    database.close()
    app.start()
    until(lambda: len(app.instances()) > 1)
    app.stop()
    app.start()
    assert [each["key"] for each in app.instances()] == ["2020-01-01T00:00:00Z", f"{first - timedelta(hours=4):%FT%TZ}"]


def test_branches_share_their_data_and_a_join_waits_for_those_that_were_taken(sketch):
    app = sketch(
        main=f"""{START}{tasks("fork join", "inclusiveGateway")}{tasks("legal money both one")}
        <exclusiveGateway id="g" default="g-one"/>
        {flows('start fork legal join g [legal = "ok" and money = "ok"] both')}
        {flows("fork [Case.n > 100] money join", "g one")}"""
    ).start(*OPERATOR)
    app.post("/cases/large", n=101)
    assert app.tasks() == ["legal", "money"]
    app.post("/cases/large/money", money="ok")
    assert app.tasks() == ["legal"]
    app.post("/cases/large/legal", legal="ok")
    app.post("/cases/small", n=1)
    app.post("/cases/small/legal", legal="ok")
    assert app.tasks() == ["both", "one"]


def test_a_failed_branch_leaves_the_others_going_and_is_retried_alone(sketch, peer):
    peer.script = lambda request: [500 if request.path == "/bad" else 200]
    body = START + tasks("fork join", "parallelGateway") + tasks("good bad", "serviceTask") + tasks("ask")
    app = sketch(main=body + flows("start fork good ask join", "fork bad join", "join end") + '<endEvent id="end"/>')
    app.start(*OPERATOR).post("/cases/c", title="Case")
    until(lambda: app.tasks() and app.settle() == {"failed": 1})
    assert app.post("/cases/c/ask", ask="yes").status == 200
    peer.answer(200)
    assert app.operate("retry", 1).returncode == 0
    assert app.settle() == {"finished": 1}
    assert sorted(paths(peer)) == ["/bad", "/bad", "/good"]


def test_an_error_leaves_a_called_process_and_an_uncaught_one_fails(sketch):
    error = '<errorEventDefinition errorRef="e"/>'
    app = sketch(
        "step:again ultra:calls :other .",
        main=f"""{START}<callActivity id="call" calledElement="other"/><callActivity id="again"/>
        <boundaryEvent id="caught" attachedToRef="call">{error}</boundaryEvent>{flows("start call", "caught again")}""",
        other=f'<startEvent id="in"/>{tasks("ask")}<endEvent id="out">{error}</endEvent>{flows("in ask out")}',
    ).start(*OPERATOR)
    app.post("/cases/c", title="Case")
    assert [app.post("/cases/c/ask", ask="no").status for _ in range(3)] == [200, 200, 409]
    assert app.instances()[0]["error"] == "it ended with the error `oops`, which nothing catches"


def test_each_round_has_its_item_and_the_results_become_lists(sketch):
    app = sketch(
        """step:who seam:decidedBy :voters ; seam:reads :Case . step:vote ultra:forEach "voters" ; ultra:item "voter" .
        :voters a dec:Decision ; dec:payloadElement "d" ; seam:inModel :rules ;
          dec:input [ dec:variable "n" ; dec:fromPath :n ] ;
          dec:output [ dec:variable "o" ; dec:processVariable "voters" ] .
        :rules a seam:Model ; seam:renderPayload <voters.dmn> .""",
        main=f"""{START}<businessRuleTask id="who"/>{tasks("passed refused")}
        <userTask id="vote" default="vote-refused">
        {rounds('<completionCondition>= vote = "no"</completionCondition>')}</userTask>
        {flows('start who vote [every each in vote satisfies each = "yes"] passed', "vote refused")}""",
        files={"voters.dmn": table("COLLECT", [("&gt; 0", '"ann"'), ("&gt; 1", '"bo"'), ("&gt; 2", '"cy"')])},
    ).start(*OPERATOR)
    app.post("/cases/two", n=2)
    ann, bo = app.get("/tasks").json
    assert (ann["items"], bo["items"]) == ({"voter": "ann"}, {"voter": "bo"})
    assert [app.post(f"{bo['url']}?task={bo['id']}", vote="yes").status for _ in range(2)] == [200, 409]
    app.post(ann["url"], vote="yes")
    app.post("/cases/three", n=3)
    app.post("/cases/three/vote", vote="no")
    app.post("/cases/none", n=0)
    assert [each["at"] for each in app.instances()] == ["passed", "refused", "passed"]


def test_rounds_go_one_by_one_over_the_entities_that_earlier_rounds_made(sketch, peer):
    app = sketch(
        "step:send ultra:forEach :line_shape ; seam:reads :line_shape . :send_op seam:acceptsShape :line_shape .",
        main=f"""{START}<userTask id="line">{rounds("<loopCardinality>Case.n</loopCardinality>", "true")}</userTask>
        <serviceTask id="send">{rounds(sequential="true")}</serviceTask>{flows("start line send")}""",
    ).start(*OPERATOR)
    app.post("/cases/c", n=2)
    for line in ("nuts", "bolts"):
        assert app.tasks() == ["line"]
        app.post("/cases/c/line", line=line)
    app.post("/cases/vast", n=10**9)
    assert app.settle() == {"finished": 1, "failed": 1}
    assert [request.body for request in peer.requests] == [{"line": "nuts"}, {"line": "bolts"}]


def test_a_message_is_matched_by_key_kept_if_early_and_refused_if_late(sketch):
    app = sketch(
        ":paid seam:acceptsShape :Note . :paid_op seam:acceptsShape :Note .",
        main=f"""{START}{tasks("first full part late")}<eventBasedGateway id="race"/>
        <exclusiveGateway id="g" default="g-part"/>
        <receiveTask id="got" name="paid?"/>
        <intermediateCatchEvent id="wait">{timer("Duration", "P1D")}</intermediateCatchEvent>
        {flows('start first race got g [text = "all"] full', "g part", "race wait late")}""",
    ).start(*OPERATOR)
    for key in ("early", "waiting", "silent"):
        app.post(f"/cases/{key}", title="Case")
    assert app.post("/cases/early/paid", text="all").status == 200
    for key in ("early", "waiting", "silent"):
        app.post(f"/cases/{key}/first", first="done")
    assert app.instances()[1]["at"] == "paid?, wait"
    assert (
        app.send("POST", "/cases/waiting/paid", '{"text": "half"}', {"Content-Type": "application/json"}).status == 200
    )
    pass_time(app, days=2)
    until(lambda: [each["at"] for each in app.instances()] == ["full", "part", "late"])
    assert [app.post(f"/cases/{key}/paid", text="all").status for key in ("silent", "early", "nobody")] == [409] * 3


def test_two_processes_talk_by_messages(sketch):
    app = sketch(
        main=f"""{START}<sendTask id="order" name="ordered!"/>{tasks("meanwhile stopped")}
        <intermediateCatchEvent id="arrived" name="shipped?">{MESSAGE}</intermediateCatchEvent>
        <boundaryEvent id="asked" name="question?" attachedToRef="meanwhile" cancelActivity="false">
        {MESSAGE}</boundaryEvent>
        <subProcess id="handler" triggeredByEvent="true">
        <startEvent id="halt" name="stop?">{MESSAGE}</startEvent></subProcess>
        {flows("start order meanwhile arrived", "asked stopped")}""",
        store=f"""<startEvent id="in" name="ordered?">{MESSAGE}</startEvent>
        <endEvent id="out" name="shipped!">{MESSAGE}</endEvent>{flows("in out")}""",
    ).start(*OPERATOR)
    app.post("/cases/a", title="Case")
    assert app.settle() == {"waiting": 1, "finished": 1}
    app.post("/cases/a/meanwhile", meanwhile="done")
    assert app.settle() == {"finished": 2}
    app.post("/cases/b", title="Case")
    for _ in range(2):
        app.post("/cases/b/question")
    assert app.tasks() == ["meanwhile", "stopped", "stopped"]
    app.post("/cases/b/stop")
    assert (app.settle(), app.tasks()) == ({"finished": 4}, [])
    assert app.post("/cases/c/ordered").status == 200
    assert app.settle() == {"finished": 5}


STOP = f"""<subProcess id="handler" triggeredByEvent="true">
    <startEvent id="halt" name="stop?">{MESSAGE}</startEvent></subProcess>"""


def test_only_its_owner_or_a_role_sends_a_message_to_a_private_instance(sketch):
    app = sketch(
        """:Case ultra:private true . :paid_op seam:governedBy :clerks . :clerks a odrl:Policy ;
          odrl:permission [ odrl:target :paid_op ; odrl:action odrl:use ; odrl:assignee :clerk ] .""",
        main=f'{START}<receiveTask id="got" name="paid?"/>{tasks("ask")}{STOP}{flows("start got ask")}',
    ).start("--trust-proxy")
    app.post("/cases/c", as_role(""), title="Case")
    assert [app.post("/cases/c/stop", who).status for who in (as_role("clerk", "bob"), {})] == [403, 403]
    assert app.post("/cases/c/paid", as_role("clerk", "bob")).status == 200
    assert app.post("/cases/c/stop", as_role("")).status == 200
    assert app.settle() == {"finished": 1}


def test_a_message_that_cant_be_applied_is_refused_or_holds_the_work_that_it_would_stop(sketch):
    app = sketch(
        """:stop seam:acceptsShape :Note . :stop_op seam:acceptsShape :Note . step:halt seam:writes :Short .
        :Short a sh:NodeShape ; sh:property [ sh:path :text ; sh:maxLength 3 ] .""",
        main=f'{START}{tasks("first")}<subProcess id="rest"><startEvent id="in"/>{tasks("ask")}{STOP}{flows("in ask")}'
        + f"</subProcess>{flows('start first rest')}",
    ).start(*OPERATOR)
    for key in ("early", "late"):
        app.post(f"/cases/{key}", title="Case")
    assert app.post("/cases/early/stop", text="Too long").status == 200
    for key in ("early", "late"):
        app.post(f"/cases/{key}/first", first="done")
    refused = app.post("/cases/late/stop", text="Too long")
    assert (refused.status, "at most 3 characters" in refused.text) == (409, True)
    assert app.post("/cases/late/stop", text="No").status == 200
    assert app.post("/cases/early/ask", ask="yes").status == 409
    assert [each["state"] for each in app.instances()] == ["failed", "finished"]


def test_a_task_changes_only_the_fields_that_were_given(sketch):
    fields = "[ sh:path :title ] , [ sh:path :n ; sh:datatype xsd:integer ]"
    app = sketch(
        f":Case sh:property [ sh:path :a ; sh:maxLength 5 ] . :a_shape sh:property {fields} ."
        " step:a seam:writes :Case .",
        main=START + tasks("a b") + flows("start a b a"),
    ).start(*OPERATOR)
    app.post("/cases/c", title="Kept", n="1")
    app.settle()
    assert app.post("/cases/c/a", a="Too long").violations == [("a", "maxLength")]
    assert app.post("/cases/c/a", title="", n="2").status == 200
    assert app.get("/cases").json == [{"id": "c", "title": "Kept", "n": 2}]
    app.settle()
    app.post("/cases/c/b", b="Again")
    app.settle()
    app.send("POST", "/cases/c/a", '{"n": null}', {"Content-Type": "application/json"})
    assert app.get("/cases").json == [{"id": "c", "title": "Kept"}]


def test_a_message_that_nothing_took_is_in_the_history(sketch):
    wait = f'<intermediateCatchEvent id="wait" name="pay?">{MESSAGE}</intermediateCatchEvent>'
    app = sketch(main=START + tasks("a") + wait + flows("start a wait")).start(*OPERATOR)
    app.post("/cases/c", title="Order")
    app.settle()
    assert [app.post(f"/cases/c/{path}").status for path in ("pay", "pay", "a")] == [200] * 3
    assert app.settle() == {"finished": 1}
    assert app.get("/ultra/instances/1", {"Accept": "text/html"}).text.count("without taking a message") == 1


def test_work_waits_until_its_deadline_can_be_set(sketch, peer):
    boundary = f'<boundaryEvent id="late" attachedToRef="call">{timer("Date", "= Case.due")}</boundaryEvent>'
    app = sketch(main=f'{START}<serviceTask id="call"/>{boundary}{tasks("b")}{flows("start call", "late b")}')
    app.start(*OPERATOR).post("/cases/c", title="No deadline")
    app.operate("retry", 1)
    assert (app.settle(), paths(peer)) == ({"failed": 1}, [])
    app.stop()
    app.edit("sketch.bpmn", "= Case.due", "2999-01-01T10:00:00Z")
    app.start(*OPERATOR).operate("retry", 1)
    until(lambda: app.settle() == {"finished": 1})
    assert paths(peer) == ["/call"]


def test_a_transition_leaves_several_states_and_outlives_a_change_of_shape(sketch):
    app = sketch(
        """:Case seam:lifecycle :life ; sh:property [ sh:path :status ] . step:a seam:fires :begin .
        :life a state:StateMachine ; state:hasState :new , :open , :gone ; state:initial :new ;
          state:hasTransition :begin , :drop . step:halt seam:fires :drop .
        :new a state:State ; rdfs:label "new" . :open a state:State ; rdfs:label "open" .
        :gone a state:State ; rdfs:label "gone" . :begin a state:Transition ; state:from :new ; state:to :open .
        :drop a state:Transition ; state:from :new , :open ; state:to :gone .""",
        main=START + tasks("a b") + STOP + flows("start a b"),
    ).start(*OPERATOR)
    for key in ("new", "open"):
        app.post(f"/cases/{key}", title="Case")
    app.post("/cases/open/a", a="done")
    app.stop()
    app.edit("sketch.trig", "[ sh:path :title ]", "[ sh:path :centre ; sh:minCount 1 ]")
    app.generate()
    app.start(*OPERATOR)
    assert [app.post(f"/cases/{key}/stop").status for key in ("new", "open")] == [200, 200]
    assert [(case["status"], case["title"]) for case in app.get("/cases").json] == [("gone", "Case")] * 2


def test_a_task_with_an_assignee_is_open_to_that_user_alone(sketch):
    app = sketch('step:ask ultra:assignee "Case.title" .', main=START + tasks("ask") + flows("start ask"))
    app.start("--trust-proxy").post("/cases/c", title="bob")
    users = [as_role("", user) for user in ("ada", "bob")]
    assert [len(app.get("/tasks", user).json) for user in users] == [0, 1]
    assert [app.post("/cases/c/ask", user, ask="yes").status for user in users] == [409, 200]


def table(policy, rules):
    rows = "".join(
        f"<rule><inputEntry><text>{a}</text></inputEntry><outputEntry><text>{b}</text></outputEntry></rule>"
        for a, b in rules
    )
    columns = '<input><inputExpression typeRef="number"><text>n</text></inputExpression></input><output name="o"/>'
    inner = f'<decision id="d"><decisionTable hitPolicy="{policy}">{columns}{rows}</decisionTable></decision>'
    return f'<definitions xmlns="https://www.omg.org/spec/DMN/20191111/MODEL/">{inner}</definitions>'


def test_a_loop_with_no_wait_runs_to_its_own_end(sketch):
    app = sketch(
        """step:count seam:decidedBy :next ; seam:reads :Case ; seam:writes :Case .
        :next a dec:Decision ; dec:payloadElement "d" ; seam:inModel :rules ;
          dec:input [ dec:variable "n" ; dec:fromPath :n ] ; dec:output [ dec:variable "o" ; dec:processVariable "n" ] .
        :rules a seam:Model ; seam:renderPayload <next.dmn> .""",
        main=f"""{START}<businessRuleTask id="count"/><exclusiveGateway id="g" default="g-end"/><endEvent id="end"/>
        {flows("start count g [n < 700] count", "g end")}""",
        files={"next.dmn": table("FIRST", [("-", "n + 1")])},
    )
    app.start().post("/cases/c", n=0)
    assert app.settle() == {"finished": 1}
    assert app.get("/cases").json[0]["n"] == 700


def test_bounds_of_a_moment_hold_across_time_zones(sketch):
    app = sketch(main=START)
    app.edit("sketch.trig", "xsd:dateTime", 'xsd:dateTime ; sh:maxInclusive "2030-01-01T12:00:00Z"^^xsd:dateTime')
    app.generate()
    app.start()
    cases = {"13:00:00+02:00": 200, "11:00:00-02:00": 422, "12:00Z": 200, "11:00": 422}
    assert {at: app.post(f"/cases/{at[:7]}", due=f"2030-01-01T{at}").status for at in cases} == cases
    assert "must have a time zone" in app.post("/cases/c", due="2030-01-01T11:00").text
    assert [app.post(f"/cases/{year}", due=f"{year}-01-01T11:00").status for year in (2029, 2031)] == [200, 422]


WRITES = "".join(f"step:{id} seam:writes :Note . :{id}_shape sh:property [ sh:path :text ] . " for id in "ab")
FORK = START + tasks("a b") + tasks("fork", "parallelGateway")
OVER = rounds("<loopCardinality>2</loopCardinality>")


@pytest.mark.parametrize(
    ("facts", "body", "found"),
    [
        (WRITES, FORK + flows("start fork a", "fork b"), "both write `text` of `:Note`"),
        (WRITES, FORK + flows("start fork a b"), None),
        (
            WRITES,
            f'{START}{tasks("a")}<userTask id="b">{OVER}</userTask>{flows("start a b")}',
            "each writes `text` of `:Note`",
        ),
        ("", f'{START}<userTask id="a">{rounds()}</userTask>{flows("start a")}', "has no `ultra:forEach`"),
        ("", f'{START}{tasks("b")}<userTask id="a">{OVER}</userTask>{flows("start a [a > 1] b")}', "`a` is a list"),
        ('step:a ultra:assignee "Case.n" .', START + tasks("a") + flows("start a"), "to a user's name"),
        ("", f'{START}<callActivity id="a" calledElement="x"/>{flows("start a")}', "no `proc:Process` for that"),
        ("", f"{START}{tasks('a b')}{flows('start a [n > 1] b')}", "did you mean `Case.n`?"),
        (
            "",
            f"{START}{tasks('a b')}{flows('start a [Case.due + 1 > now()] b')}",
            "no value for a date and time and a number",
        ),
        ("", START + tasks("a b") + flows('start a [Case.due > @"2030-01-01T09:00:00"] b'), "has no time zone"),
        (
            "",
            f'{START}<intermediateCatchEvent id="a">{timer("Duration", "= Case.n")}</intermediateCatchEvent>'
            + flows("start a"),
            "is a number",
        ),
    ],
    ids=lambda value: value if value and len(value) < 45 else "",
)
def test_check_finds_what_branches_rounds_and_timers_bring(orders, facts, body, found):
    sketches.write(orders.scratch / "sketch", facts, main=body)
    said = json.loads(orders.ultra("app", "check", orders.scratch / "sketch", "--format", "json").stdout)
    assert [found in f"{each['message']} {each.get('help')}" for each in said] == [True] * bool(found), said
