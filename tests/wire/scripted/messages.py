"""Anthropic's Messages API."""

import json
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from .bill import Answer
from .limits import Bucket
from .prompt import Block, Prompt, Refusal, first_user_text, parts_of
from .script import SIGNATURE, halves

ROUTE = r"/v1/messages"
MODELS_ROUTE = r"/v1/models"
MOST_MARKS = 4
ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    404: "not_found_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}


def mark_of(part: dict) -> str | None:
    control = part.get("cache_control")
    return control.get("ttl", "5m") if control else None


def add_marks(blocks: list[Block], body: dict) -> list[Block]:
    """Puts the request's own mark on the last block, and checks them all."""
    marks = [block.mark for block in blocks if block.mark]
    if last := mark_of(body):
        marks.append(last)
        blocks[-1].mark = blocks[-1].mark or last
    if len(marks) > MOST_MARKS:
        raise Refusal(400, f"At most {MOST_MARKS} blocks may have cache_control, and {len(marks)} do.")
    if "5m" in marks and "1h" in marks[marks.index("5m") :]:
        raise Refusal(400, "A cache_control of 1h can't follow one of 5m.")
    return blocks


def read(body: dict) -> Prompt:
    messages = body["messages"]
    parts = [("tool", tool) for tool in body.get("tools", [])]
    parts += [("system", part) for part in parts_of(body.get("system"))]
    parts += [(message["role"], part) for message in messages for part in parts_of(message["content"])]
    if any(part.get("type") == "text" and not part["text"].strip() for _, part in parts):
        raise Refusal(400, "A text block can't be blank.")
    blocks = add_marks([Block.of(role, part, mark_of(part)) for role, part in parts], body)
    turn = sum(message["role"] == "assistant" for message in messages)
    settings = [body.get(name) for name in ["thinking", "output_config", "tool_choice"]]
    return Prompt(body["model"], blocks, first_user_text(messages), turn, settings)


def whole(answer: Answer) -> dict:
    reply = answer.reply
    content: list[dict] = []
    if reply.thinking:
        content.append({"type": "thinking", "thinking": reply.thinking, "signature": SIGNATURE})
    if reply.text:
        content.append({"type": "text", "text": reply.text})
    for at, (name, arguments) in enumerate(reply.calls):
        content.append({"type": "tool_use", "id": f"toolu_{answer.number}_{at}", "name": name, "input": arguments})
    writes = {f"ephemeral_{it}_input_tokens": answer.written_by_lifetime.get(it, 0) for it in ["5m", "1h"]}
    return {
        "id": f"msg_{answer.number}",
        "type": "message",
        "role": "assistant",
        "model": answer.prompt.model,
        "content": content,
        "stop_reason": "tool_use" if reply.calls else "end_turn",
        "stop_sequence": None,
        "usage": {
            "input_tokens": answer.uncached,
            "cache_read_input_tokens": answer.read,
            "cache_creation_input_tokens": answer.written,
            "cache_creation": writes,
            "output_tokens": reply.tokens,
            "service_tier": answer.tier,
        },
    }


def events(answer: Answer) -> Iterator[dict]:
    message = whole(answer)
    usage = message["usage"]
    empty = {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
    yield {"type": "message_start", "message": message | empty}
    yield {"type": "ping"}
    for index, block in enumerate(message["content"]):
        start, deltas = pieces(block)
        yield {"type": "content_block_start", "index": index, "content_block": block | start}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    totals = {name: count for name, count in usage.items() if name.endswith("_tokens")}
    stop = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": stop, "usage": totals}
    yield {"type": "message_stop"}


def pieces(block: dict) -> tuple[dict, list[dict]]:
    """The fields that are empty when a block starts, and the deltas that fill them."""
    if block["type"] == "text":
        return {"text": ""}, [{"type": "text_delta", "text": it} for it in halves(block["text"])]
    if block["type"] == "thinking":
        deltas = [{"type": "thinking_delta", "thinking": it} for it in halves(block["thinking"])]
        return {"thinking": "", "signature": ""}, [*deltas, {"type": "signature_delta", "signature": SIGNATURE}]
    arguments = halves(json.dumps(block["input"]))
    return {"input": {}}, [{"type": "input_json_delta", "partial_json": it} for it in arguments]


def error(refusal: Refusal) -> tuple[int, dict]:
    status = 529 if refusal.status == 503 else refusal.status
    detail = {"type": ERROR_TYPES.get(status, "api_error"), "message": refusal.message}
    return status, {"type": "error", "error": detail}


def limit_headers(name: str, bucket: Bucket) -> dict[str, str]:
    full_at = datetime.now(UTC) + timedelta(seconds=bucket.seconds_until(bucket.size))
    values = {"limit": int(bucket.a_minute), "remaining": int(bucket.level), "reset": f"{full_at:%Y-%m-%dT%H:%M:%SZ}"}
    names = ["tokens", "input-tokens"] if name == "tokens" else [name]
    return {f"anthropic-ratelimit-{it}-{key}": str(value) for it in names for key, value in values.items()}


def models(names: list[str]) -> dict:
    common = {"type": "model", "created_at": "2026-01-01T00:00:00Z", "lifecycle": "active"}
    data = [{"id": name, "display_name": name, **common} for name in names]
    return {"data": data, "has_more": False, "first_id": names[0], "last_id": names[-1]}
