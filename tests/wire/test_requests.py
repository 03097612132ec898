"""Each kind of request that Ultra sends has the shape that the provider's own SDK gives it."""

import base64
import json
import re
import struct
import zlib

import pytest
from anthropic.types.beta.messages.batch_create_params import BatchCreateParams as AnthropicBatch
from openai.types import BatchCreateParams as OpenAiBatch
from openai.types.responses.response_create_params import ResponseCreateParamsNonStreaming

from harness import HOSTED, INSTRUCTIONS, fan_out, single
from scripted.script import SIGNATURE, Reply, label, submit
from sdk_types import check, check_request

ALL = [*HOSTED, "compat"]
LEVELS = ["off", "minimal", "low", "medium", "high", "xhigh", "max"]


def png():
    """One grey pixel."""
    chunks = [b"IHDR" + struct.pack(">IIBBBBB", 1, 1, 8, 0, 0, 0, 0), b"IDAT" + zlib.compress(b"\0\x80"), b"IEND"]
    framed = (struct.pack(">I", len(it) - 4) + it + struct.pack(">I", zlib.crc32(it)) for it in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def checked_bodies(provider, count):
    assert len(provider.bodies) == count
    for body in provider.bodies:
        check_request(provider.name, body)
    return provider.bodies


def stumble(prompt):
    """No result, then an invalid one, then a good one."""
    wrong = [Reply(thinking="Let me see.", text="It looks fine."), submit({"id": 5})]
    return wrong[prompt.turn] if prompt.turn < len(wrong) else label(prompt)


@pytest.mark.parametrize("name", ALL)
def test_a_first_turn_ends_with_the_agent(ultra, serve, name):
    provider = serve(name)
    ultra.run([single()]).json()
    checked_bodies(provider, 1)
    assignment = provider.answers[0].prompt.assignment
    assert assignment.startswith('<assignment workflow="wire" phase="first">')
    assert re.search(r'<assigned-to agent="first#0"/>\s*</assignment>\s*\Z', assignment)


@pytest.mark.parametrize("name", ALL)
def test_a_later_turn_with_thinking_calls_an_image_and_steering(ultra, serve, name):
    (ultra.folder / "dot.png").write_bytes(png())
    (ultra.folder / "note.txt").write_text("a plain note")

    def script(prompt):
        if prompt.turn:
            return label(prompt)
        ultra.call("steer", "last", "first#0", "Mind the dot.")
        reads = [("read", {"path": path}) for path in ["dot.png", "note.txt", "missing.txt"]]
        return Reply(thinking="I need the files.", text="Reading them.", calls=reads)

    provider = serve(name, script)
    ultra.run([single(tools=["read", "grep", "find", "ls", "bash"], thinkingLevel="high")]).json()
    later = json.dumps(checked_bodies(provider, 2)[1])
    for text in [base64.b64encode(png()).decode(), "a plain note", "Mind the dot."]:
        assert text in later
    # Gemini gets its text back in the pieces in which it came.
    assert "Reading them." in "".join(block.content for block in provider.answers[1].prompt.blocks)
    assert (SIGNATURE in later) == (name in HOSTED)


@pytest.mark.parametrize("name", ALL)
def test_a_reminder_and_a_rejected_result(ultra, serve, name):
    provider = serve(name, stumble)
    ultra.run([single(thinkingLevel="low")]).json()
    checked_bodies(provider, 3)


@pytest.mark.parametrize("name", ALL)
def test_a_reminder_after_an_empty_reply(ultra, serve, name):
    replies = [Reply()]
    provider = serve(name, lambda prompt: replies.pop() if replies else label(prompt))
    ultra.run([single()]).json()
    checked_bodies(provider, 2)


@pytest.mark.parametrize("name", ALL)
@pytest.mark.parametrize("tools", [[], ["read"]], ids=["no tools", "tools"])
def test_cache_marks(ultra, serve, name, tools):
    provider = serve(name, stumble)
    ultra.run([fan_out(2, INSTRUCTIONS + "{item}", tools=tools)]).json()
    mark = {"anthropic": "cache_control", "openrouter": "cache_control", "openai": "prompt_cache_breakpoint"}.get(name)
    for body in checked_bodies(provider, 6):
        marks = set(re.findall("cache_control|prompt_cache_breakpoint", json.dumps(body)))
        assert marks == ({mark} if mark else set())


@pytest.mark.parametrize("name", ALL)
def test_each_thinking_level(ultra, serve, name):
    provider = serve(name)
    ultra.run([single(name=level, thinkingLevel=level) for level in LEVELS]).json()
    fields = ["thinking", "output_config", "reasoning", "reasoning_effort", "generationConfig"]
    asked = {json.dumps([body.get(field) for field in fields]) for body in checked_bodies(provider, len(LEVELS))}
    assert len(asked) >= 3


@pytest.mark.parametrize("name", HOSTED)
def test_flex_is_asked_for_where_there_is_one(ultra, serve, name):
    provider = serve(name)
    ultra.set(serviceTier="flex")
    ultra.run([single()]).json()
    [body] = checked_bodies(provider, 1)
    assert body.get("service_tier", body.get("serviceTier")) == (None if name == "anthropic" else "flex")


def posted(provider, path):
    return [request.json() for request in provider.requests if (request.method, request.path) == ("POST", path)]


def test_anthropic_batches(ultra, serve):
    provider = serve("anthropic", stumble)
    ultra.run([fan_out(2, INSTRUCTIONS + "{item}", thinkingLevel="high")], "--batch").json()
    creates = posted(provider, "/v1/messages/batches")
    assert len(creates) == 3
    for body in creates:
        check(AnthropicBatch, body)
    assert {block.mark for block in provider.answers[0].prompt.blocks} == {None, "1h"}


def test_openai_batches(ultra, serve):
    provider = serve("openai", stumble)
    ultra.run([fan_out(2, INSTRUCTIONS + "{item}", thinkingLevel="high")], "--batch").json()
    creates = posted(provider, "/v1/batches")
    assert len(creates) == 3
    for body in creates:
        check(OpenAiBatch, body)
        for line in provider.batch_api.files[body["input_file_id"]]:
            assert set(line) == {"custom_id", "method", "url", "body"}
            assert any(line["custom_id"].startswith(nonce) for nonce in body["metadata"].values())
            check(ResponseCreateParamsNonStreaming, line["body"])


@pytest.mark.parametrize("name", ALL)
def test_an_input_that_is_an_image(ultra, serve, name):
    (ultra.folder / "dot.png").write_bytes(png())
    provider = serve(name)
    ultra.run([fan_out("{args.files}")], "--files", "files=*.png").json()
    assert base64.b64encode(png()).decode() in json.dumps(checked_bodies(provider, 1))
