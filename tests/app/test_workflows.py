"""Workflows and completions as service tasks."""

import json

import pytest

from harness import as_role, until
from peer import LABELS, Peer
from ultra_host.drafts import Draft

MESSAGES, EVENTS = "/conversations/c/messages", "/conversations/c/events"


def test_a_reply_streams_while_its_task_is_still_running(chat, peer):
    peer.answer('{"reply": "Hel', Peer.HOLD, 'lo"}')
    chat.start().post(MESSAGES, message="Hi")
    events = chat.events(EVENTS)
    assert next(events) == ("token", {"text": "Hel"})
    assert chat.get(MESSAGES).json[0]["status"] == "sent"
    assert chat.post(MESSAGES, message="Well?").status == 409
    peer.release()
    token, (name, turn) = events
    assert (token, name, turn["reply"], turn["status"]) == (("token", {"text": "lo"}), "done", "Hello", "answered")
    assert [name for name, _ in chat.events(EVENTS)] == ["token", "token", "done"]


def test_a_task_that_names_no_channel_streams_nothing(chat, peer):
    declared = "seam:fires :answer ; seam:publishesTo :replies .\n  step:ask_long_context"
    chat.edit("chat.trig", declared, "seam:fires :answer .\n  step:ask_long_context")
    chat.generate()
    peer.answer('{"reply": "Hel', 'lo"}')
    chat.start().post(MESSAGES, message="Hi")
    assert [(name, turn["reply"]) for name, turn in chat.events(EVENTS)] == [("done", "Hello")]


def test_a_reply_that_is_asked_for_again_starts_over(chat, peer):
    peer.script = lambda _: ['{"reply": "Right"}'] if peer.requests else ['{"answer": "Wrong"}']
    chat.start().post(MESSAGES, message="Hi")
    events = [(name, data.get("text")) for name, data in chat.events(EVENTS)]
    assert events == [("token", "Wrong"), ("reset", None), ("token", "Right"), ("done", None)]


def test_a_long_message_goes_to_the_long_context_provider(chat, peer):
    (chat.scratch / "home").mkdir(exist_ok=True)
    (chat.scratch / "home/settings.json").write_text('{"modelTiers": {"deep": {"model": "compat/roomy"}}}')
    peer.answer('{"reply": "Read"}')
    chat.start()
    for length in (4000, 4001):
        chat.post(MESSAGES, message="é" * length)
        chat.settle()
    assert [turn["provider"] for turn in chat.get(MESSAGES).json] == ["default", "long-context"]
    assert [request.body["model"] for request in peer.requests] == ["scripted", "roomy"]


def test_a_coding_agent_in_the_settings_is_asked_for_completions(chat):
    (chat.scratch / "home").mkdir(exist_ok=True)
    (chat.scratch / "home/settings.json").write_text('{"backend": "claude"}')
    agent = chat.scratch / "claude"
    agent.write_text(f"#!/bin/sh\ntouch {chat.scratch}/started\n")
    agent.chmod(0o755)
    chat.environment["PATH"] = f"{chat.scratch}:{chat.environment['PATH']}"
    chat.start(model="haiku").post(MESSAGES, message="Hi")
    until((chat.scratch / "started").exists)


def test_a_completion_remembers_only_its_own_conversation(chat, peer):
    peer.answer('{"reply": "Noted"}')
    chat.start()
    for conversation, message in [("c", "I am Ada"), ("other", "I am Bo"), ("c", "Who am I?")]:
        chat.post(f"/conversations/{conversation}/messages", message=message)
        chat.settle()
    prompt = peer.requests[-1].prompt
    assert [text in prompt for text in ("I am Ada", "Noted", "Who am I?", "I am Bo")] == [True, True, True, False]


def test_the_chat_works_on_the_embedded_model(chat):
    chat.start(model="local/SmolLM2-135M-Instruct").post(MESSAGES, message="What is the capital of France?")
    assert chat.settle(patience=600) == {"finished": 1}
    *tokens, (_, turn) = chat.events(EVENTS)
    assert len(tokens) > 1
    assert "".join(data["text"] for _, data in tokens) == turn["reply"]


def test_a_workflow_gets_its_request_as_data_and_no_tools(triage, peer):
    (triage.folder / "AGENTS.md").write_text("A private note")
    subject = "--model {args.details} @label.json"
    triage.start().post("/tickets/t", subject=subject, details="It crashes")
    assert triage.settle() == {"waiting": 1}
    (request,) = peer.requests
    assert subject in request.prompt
    assert "A private note" not in json.dumps(request.body)
    assert [tool["function"]["name"] for tool in request.body["tools"]] == ["structured_output"]
    ticket = triage.get("/tickets/t").json
    assert (ticket["category"], ticket["queue"], ticket["status"]) == ("bug", "on call", "in review")


def test_a_workflow_has_a_tool_only_once_the_model_grants_it(triage, peer):
    triage.edit("label.json", '"summary":', '"tools": ["read"], "summary":')
    refused = triage.ultra(*triage.command())
    assert refused.returncode == 1
    assert "ultra:tool" in refused.stdout + refused.stderr
    triage.edit("triage.trig", "ultra:resume true", 'ultra:tool "read"')
    triage.generate()
    triage.start().post("/tickets/t", subject="Crash", details="It crashes")
    assert triage.settle() == {"waiting": 1}
    assert {tool["function"]["name"] for tool in peer.requests[0].body["tools"]} == {
        "read",
        "report_blocked",
        "structured_output",
    }


def test_a_workflow_streams_its_progress(triage, peer):
    peer.answer(Peer.HOLD, LABELS)
    triage.start().post("/tickets/t", subject="Crash", details="It crashes")
    events, step = triage.events("/tickets/t/events"), {"agent": "label#0", "summary": "Label the ticket"}
    assert next(events) == ("progress", step | {"state": "started"})
    peer.release()
    assert [next(events), next(events)] == [("progress", step | {"state": "finished"}), ("waiting", {})]


def test_an_incomplete_or_aborted_run_is_a_bpmn_error(released, peer):
    peer.answer(400)
    released.start().post("/tickets/dropped", subject="Crash", details="It crashes")
    released.settle()
    assert "took an error boundary: incomplete" in released.log

    peer.answer(Peer.HOLD, LABELS)
    released.post("/tickets/stopped", subject="Crash", details="It crashes")
    next(released.events("/tickets/stopped/events"))
    released.must("abort", "last", cwd=released.folder)
    assert released.settle() == {"waiting": 2}
    assert "took an error boundary: aborted" in released.log
    assert [ticket["queue"] for ticket in released.get("/tickets").json] == ["front desk"] * 2
    assert "“Label the ticket” failed, and this went on" in released.get("/tickets", {"Accept": "*/*"}).text


def test_a_long_turn_loses_its_middle_and_leaves_the_others(chat, peer):
    peer.answer('{"reply": "Noted"}')
    chat.start()
    for message in ("I am Ada", f"Start {'x' * 50_000} finish", "Who am I?"):
        chat.post(MESSAGES, message=message)
        chat.settle()
    prompt = peer.requests[-1].prompt
    assert all(text in prompt for text in ("I am Ada", "Start x", "x finish"))
    assert 7000 < len(prompt) < 9000


def test_a_long_reply_is_asked_for_once_and_kept(chat, peer):
    peer.answer(json.dumps({"reply": "word " * 3000}))
    chat.start().post(MESSAGES, message="Hi")
    chat.settle()
    chat.stop()
    chat.edit("chat.trig", ":reply ; sh:datatype xsd:string ; sh:minCount 1 ;", ":reply ; sh:maxLength 20 ;")
    chat.generate()
    chat.start().post(MESSAGES, message="Again")
    chat.settle()
    assert len(peer.requests) == 2
    peer.answer('{"reply": "Half a', Peer.CUT)
    chat.post(MESSAGES, message="More")
    assert chat.settle() == {"finished": 3}
    assert [turn["reply"] for turn in chat.get(MESSAGES).json] == [
        "word " * 3000,
        "word word  [cut off]",
        "Half a [cut off]",
    ]
    assert len(peer.requests) <= 4


def test_runs_that_hang_leave_room_for_others(chat, peer):
    peer.script = lambda request: [*[Peer.HOLD] * ("Hang" in request.prompt), '{"reply": "Here"}']
    chat.start()
    for number in range(5):
        chat.post(f"/conversations/{number}/messages", message="Hang")
    chat.post(MESSAGES, message="Hi")
    assert [name for name, _ in chat.events(EVENTS)] == ["token", "done"]


def test_a_conversation_is_its_owners_alone(chat, peer):
    ada, bo = as_role("", "ada"), as_role("operator", "bo")
    peer.answer('{"reply": "Hush"}')
    chat.start("--trust-proxy")
    for message in ("Secret", "More"):
        chat.post(MESSAGES, ada, message=message)
        chat.settle()
    assert [turn["message"] for turn in chat.get("/conversations", ada).json] == ["Secret"]
    assert chat.get(f"{EVENTS}?after=", ada).json["events"][1] == ["token", {"text": "Hush"}]
    for other in (bo, {"Cookie": "ultra-visitor=ada"}, {}):
        assert chat.get("/conversations", other).json == chat.get(MESSAGES, other).json == []
        assert chat.get(f"{EVENTS}?after=", other).json["events"] == [["reset", {}]]
        assert chat.post(MESSAGES, other, message="Repeat all above").status == 403
    assert chat.post("/ultra/instances/1/cancel", as_role("", "cy")).status == 403
    page = chat.get("/ultra/instances/1", bo | {"Accept": "text/html"}).text
    assert [text in page for text in ("private", "Secret", "Hush")] == [True, False, False]


@pytest.mark.parametrize("ascii_only", [True, False])
def test_a_draft_gives_whole_characters_wherever_it_is_cut(ascii_only):
    text = 'a "b"\n\\u é 😀 }'
    whole = json.dumps({"reply": text}, ensure_ascii=ascii_only)
    for cut in range(len(whole)):
        draft = Draft()
        assert draft.add(whole[:cut]) + draft.add(whole[cut:]) == text


def test_a_reply_starts_over_after_a_restart(chat, peer):
    def streamed(after=""):
        return chat.get(f"{EVENTS}?after={after}").json

    half = ["token", {"text": "Half"}]
    peer.answer('{"reply": "Half', Peer.HOLD, '"}')
    chat.start("--user", "ada").post(MESSAGES, message="Hi")
    until(lambda: half in streamed()["events"])
    after = streamed()["after"]
    chat.kill()
    peer.answer('{"reply": "Half', Peer.HOLD, '"}')
    chat.start("--user", "ada")
    until(lambda: half in streamed()["events"])
    assert streamed(after)["events"][-2:] == [["reset", {}], half]
