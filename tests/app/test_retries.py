"""The way on after a failure, and after an upgrade."""

import contextlib
import json
import sqlite3

from harness import OPERATOR, ROOT, as_role, until
from peer import LABELS, Peer

PRICES = {"prices": {"compat/scripted": {"input": 1000, "output": 2000}}}


def open_ticket(triage):
    triage.post("/tickets/t", subject="Crash", details="It crashes")


def test_a_retry_resumes_the_run_and_pays_only_for_what_is_missing(triage, peer):
    spec = json.loads((triage.folder / "label.json").read_text())
    spec["phases"].insert(0, {"id": "first", "kind": "single", "step": {"prompt": "Warm up"}})
    spec["phases"][1]["step"]["prompt"] += " {first.results}"
    (triage.folder / "label.json").write_text(json.dumps(spec))
    (triage.scratch / "home").mkdir(exist_ok=True)
    (triage.scratch / "home/settings.json").write_text(json.dumps(PRICES))
    peer.script = lambda request: ["{}"] if "Warm up" in request.prompt else [400]
    open_ticket(triage.start(*OPERATOR))
    assert triage.settle() == {"failed": 1}
    listed = triage.operate("instances", "--state", "failed").stdout
    assert all(text in listed for text in ("Label the ticket", "$0.02", "scripted failure"))

    peer.answer(LABELS)
    assert triage.operate("retry", 1).returncode == 0
    assert triage.settle() == {"waiting": 1}
    assert ["Warm up" in request.prompt for request in peer.requests] == [True, False, False]
    assert [run["cost"] for run in triage.instances()[0]["runs"]] == [0.04]
    refused = triage.operate("retry", 1)
    assert (refused.returncode, "is waiting" in refused.stderr) == (2, True)


def test_a_retry_takes_the_mended_table_and_can_wait_for_the_next_start(chat, peer):
    peer.answer('{"reply": "Hello"}')
    chat.edit("routing.dmn", "<text>-</text>", "<text>1</text>")
    chat.start().post("/conversations/c/messages", message="Hi")
    assert chat.get("/conversations/c/messages").json[0]["status"] == "failed"
    chat.stop()
    chat.edit("routing.dmn", "<text>1</text>", "<text>-</text>")
    assert "once the app runs" in chat.operate("retry", 1).stderr
    chat.start()
    until(lambda: chat.settle() == {"finished": 1})
    assert chat.get("/conversations/c/messages").json[0]["status"] == "answered"


def test_cancel_stops_the_run_and_needs_the_role(triage, peer):
    peer.answer(Peer.HOLD, LABELS)
    open_ticket(triage.start("--trust-proxy"))
    until(lambda: peer.requests)
    for path, method in [("", "GET"), ("/1", "GET"), ("/1/retry", "POST"), ("/1/cancel", "POST")]:
        replies = [triage.send(method, f"/ultra/instances{path}", None, who) for who in (None, as_role("lead"))]
        assert [(reply.status, "the role “operator”" in reply.json["detail"]) for reply in replies] == [
            (401, True),
            (403, True),
        ]
    assert triage.operate("cancel", 1).returncode == 0
    assert triage.settle() == {"cancelled": 1}
    assert list(triage.events("/tickets/t/events"))[-1] == ("failed", {"cancelled": True})
    until(
        lambda: (
            json.loads(triage.must("runs", "--format", "json", cwd=triage.folder))[0]["executionStatus"] == "aborted"
        )
    )
    assert triage.get("/ultra/instances/x", as_role("operator")).status == 404


def restore(app, name):
    with contextlib.closing(sqlite3.connect(app.scratch / "app.sqlite")) as database:
        database.executescript((ROOT / f"tests/samples/app-v1/{name}.sql").read_text())


def test_the_instances_of_the_first_release_go_on_to_their_ends(orders, peer):
    restore(orders, "orders")
    assert "`ultra app run` upgrades it" in orders.operate("instances").stderr
    assert orders.start(*OPERATOR).settle() == {"finished": 2, "waiting": 2, "failed": 1}
    assert peer.requests[0].headers["idempotency-key"] in (ROOT / "tests/samples/app-v1/orders.sql").read_text()
    assert orders.get("/orders/failed").json["status"] == "broken"
    assert orders.post("/ultra/instances/4/retry").status == 204
    orders.settle()
    for key in ("waiting", "running", "failed"):
        assert orders.post(f"/orders/{key}/answer", answer="yes").json["status"] == "accepted"
    assert orders.settle() == {"finished": 8}
    assert [name for name, _ in orders.events("/orders/done/events")] == ["done"]


def test_a_folder_and_a_database_of_the_first_release_open(released):
    restore(released, "triage")
    (released.folder / "generated/templates/_instances.html").unlink()
    assert released.start(*OPERATOR).settle() == {"waiting": 2}
    for key in ("waiting", "running"):
        assert released.post(f"/tickets/{key}/review", verdict="approve").json["status"] == "approved"
    assert released.get("/ultra/instances?state=finished", {"Accept": "text/html"}).text.count("Triage a ticket") == 2
