"""Chat Completions, as any compatible server speaks it."""

import json
import time
from collections.abc import Iterator

from . import responses
from .bill import Answer
from .prompt import Block, Prompt, first_user_text, parts_of
from .script import halves

ROUTE = r"/v1/chat/completions"
MODELS_ROUTE = responses.MODELS_ROUTE
error, limit_headers, models = responses.error, responses.limit_headers, responses.models


def parts(body: dict) -> list[tuple[str, dict]]:
    found = [("tool", tool) for tool in body.get("tools", [])]
    for message in body["messages"]:
        found += [(message["role"], it) for it in [*parts_of(message.get("content")), *message.get("tool_calls", [])]]
    return found


def prompt(body: dict, blocks: list[Block], settings: list[object]) -> Prompt:
    turn = sum(message["role"] == "assistant" for message in body["messages"])
    wants_flex = body.get("service_tier") == "flex"
    return Prompt(body["model"], blocks, first_user_text(body["messages"]), turn, settings, wants_flex)


def read(body: dict) -> Prompt:
    blocks = [Block.of(role, part, responses.mark_of(part)) for role, part in parts(body)]
    return prompt(body, responses.add_marks(blocks, body), [body.get("reasoning_effort")])


def events(answer: Answer) -> Iterator[dict | str]:
    return chunks(answer, thoughts=[], more_usage={})


def chunks(answer: Answer, thoughts: list[dict], more_usage: dict) -> Iterator[dict | str]:
    reply = answer.reply
    deltas = [{"role": "assistant"}, *thoughts, *({"content": it} for it in halves(reply.text) if it)]
    for at, (name, arguments) in enumerate(reply.calls):
        call = {"id": f"call_{answer.number}_{at}", "type": "function", "function": {"name": name, "arguments": ""}}
        rest = [{"function": {"arguments": it}} for it in halves(json.dumps(arguments))]
        deltas += [{"tool_calls": [{"index": at, **piece}]} for piece in [call, *rest]]
    head = {
        "id": f"chatcmpl-{answer.number}",
        "object": "chat.completion.chunk",
        "created": int(time.time()),
        "model": answer.prompt.model,
        "service_tier": "flex" if answer.tier == "flex" else "default",
    }
    usage = {
        "prompt_tokens": answer.prompt.tokens,
        "prompt_tokens_details": {"cached_tokens": answer.read, "cache_write_tokens": answer.written},
        "completion_tokens": reply.tokens,
        "total_tokens": answer.prompt.tokens + reply.tokens,
    }
    yield from (head | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas)
    yield head | {"choices": [{"index": 0, "delta": {}, "finish_reason": "tool_calls" if reply.calls else "stop"}]}
    yield head | {"choices": [], "usage": usage | more_usage}
    yield "[DONE]"
