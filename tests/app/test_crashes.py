"""`kill -9` at each kind of task."""

import contextlib
import http.client
import itertools
import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import OPERATOR, until
from peer import LABELS, Peer
from sketches import flows, tasks, timer

CLERK = ("--user", "ada", "--role", "clerk")


@pytest.mark.parametrize(("item", "path"), [("slow", "/prices"), ("nut", "/stock/nut")], ids=["handler", "endpoint"])
def test_a_call_that_was_cut_off_is_made_again(orders, peer, item, path):
    peer.answer(Peer.HOLD, 200)
    assert orders.start().post("/orders/o", item=item).status == 200
    until(lambda: peer.requests)
    orders.kill()
    peer.release()
    assert orders.start().settle() == {"waiting": 1}
    first, second = peer.requests[:2]
    assert (first.path, second.path) == (path, path)
    assert bool(first.headers["idempotency-key"]) == (item == "nut")
    assert first.headers["idempotency-key"] == second.headers["idempotency-key"]


def test_a_user_task_stays_open_and_a_completed_one_stays_done(orders):
    orders.start(*CLERK).post("/orders/o", item="nut")
    orders.settle()
    orders.kill()
    assert orders.start(*CLERK).post("/orders/o/answer", answer="yes").status == 200
    orders.kill()
    assert orders.start(*CLERK).post("/orders/o/answer", answer="yes").status == 409
    assert orders.settle() == {"finished": 2}
    assert orders.get("/parcels").json == [{"id": "o", "item": "nut"}]


def test_nothing_that_was_acknowledged_is_lost_under_load(orders):
    keys, placed, accepted = map(str, itertools.count()), [], []

    def shop():
        with contextlib.suppress(OSError, http.client.HTTPException):
            for key in keys:
                assert orders.post(f"/orders/{key}", item="nut").status == 200
                placed.append(key)
                for task in orders.get("/tasks").json[:1]:
                    if orders.post(task["url"], answer="yes").status == 200:
                        accepted.append(task["key"])

    for count in (3, 8, 15):
        orders.start(*CLERK)
        with ThreadPoolExecutor(3) as pool:
            clients = [pool.submit(shop) for _ in range(3)]
            try:
                until(lambda count=count: len(accepted) >= count)
            finally:
                orders.kill()
        assert [client.exception() for client in clients] == [None] * 3

    assert "failed" not in orders.start(*CLERK).settle()
    states = {key: orders.get(f"/orders/{key}").json["status"] for key in placed}
    waiting = {task["key"] for task in orders.get("/tasks").json}
    parcels = [parcel["id"] for parcel in orders.get("/parcels").json]
    assert len(accepted) == len(set(accepted))
    assert set(accepted) <= set(parcels)
    assert all(key in {"placed": waiting, "accepted": parcels}[state] for key, state in states.items())


def open_ticket_and_hold(triage, peer):
    peer.answer(Peer.HOLD, LABELS)
    assert triage.start().post("/tickets/t", subject="Crash", details="It crashes").status == 200
    next(triage.events("/tickets/t/events"))
    until(lambda: peer.requests)
    peer.answer(LABELS)


@pytest.mark.parametrize("end", ["kill", "kill all but the run", "stop"])
def test_a_run_goes_on_if_the_model_asks_for_that(triage, peer, end):
    open_ticket_and_hold(triage, peer)
    triage.stop() if end == "stop" else triage.kill(runs=end == "kill")
    assert triage.start().settle() == {"waiting": 1}
    assert triage.get("/tickets/t").json["queue"] == "on call"
    assert len(peer.requests) == 2


def test_a_run_is_never_repeated_unasked(released, peer):
    released.edit("triage.trig", " ; ultra:resume true", "")
    released.generate()
    open_ticket_and_hold(released, peer)
    released.kill()
    assert released.start().settle() == {"waiting": 1}
    assert released.get("/tickets/t").json["queue"] == "front desk"
    assert len(peer.requests) == 1


def test_random_kills_across_timers_forks_and_subprocesses_lose_nothing_and_repeat_no_task(sketch, peer):
    app = sketch(
        main=f"""<startEvent id="start"/><endEvent id="end"/>{tasks("fork join", "parallelGateway")}
        <intermediateCatchEvent id="pause">{timer("Duration", "PT0.2S")}</intermediateCatchEvent>
        <subProcess id="sub"><startEvent id="in"/><serviceTask id="inner"/>{tasks("sign")}
        {flows("in inner sign")}</subProcess>
        <userTask id="ignored"/><exclusiveGateway id="either"/>
        <boundaryEvent id="late" attachedToRef="ignored">{timer("Duration", "PT0.4S")}</boundaryEvent>
        <serviceTask id="each"><multiInstanceLoopCharacteristics><loopCardinality>2</loopCardinality>
        </multiInstanceLoopCharacteristics></serviceTask>
        <callActivity id="call" calledElement="other"/>
        {flows("start fork pause sub join call end", "fork ignored either", "late each either join")}""",
        other=f'<startEvent id="begin"/><serviceTask id="last"/>{flows("begin last")}',
    )
    dice, keys, started, signed = random.Random(1), map(str, itertools.count()), [], []
    peer.script = lambda _: time.sleep(0.03) or [200]

    def sign():
        for task in app.get("/tasks").json:
            if task["task"] == "sign" and app.post(task["url"], sign="yes").status == 200:
                signed.append(task["key"])

    def work():
        with contextlib.suppress(OSError, http.client.HTTPException):
            for key in keys:
                assert app.post(f"/cases/{key}", title="Case").status == 200
                started.append(key)
                sign()
                time.sleep(0.05)

    for _ in range(20):
        app.start(*OPERATOR)
        with ThreadPoolExecutor(1) as pool:
            client = pool.submit(work)
            time.sleep(dice.uniform(0.05, 0.7))
            app.kill()
        assert client.exception() is None

    app.start(*OPERATOR)
    until(lambda: sign() or app.settle().keys() == {"finished"})
    instances = app.instances()
    assert {each["key"] for each in instances} >= set(started) != set()
    assert len(signed) == len(set(signed))
    # A call that was cut off is made again with its key, so each key is one visit.
    visits = Counter(path for path, _ in {(each.path, each.headers["idempotency-key"]) for each in peer.requests})
    assert visits == {"/inner": len(instances), "/each": 2 * len(instances), "/last": len(instances)}
    for each in instances:
        history = app.get(f"/ultra/instances/{each['id']}", {"Accept": "text/html"}).text
        assert [history.count(what) for what in ("completed “sign”", "“pause” was due", "“late” was due")] == [1, 1, 1]


def test_a_second_host_is_kept_from_the_database(orders):
    command = orders.command()
    orders.start()
    ran = orders.ultra(*command)
    assert ran.returncode == 2
    assert "another `ultra app run` is using" in ran.stderr


def test_the_host_leaves_with_its_parent(orders):
    orders.start().process.kill()
    orders.process.wait()
    assert orders.start().get("/healthz").status == 200
