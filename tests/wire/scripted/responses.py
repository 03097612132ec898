"""OpenAI's Responses API."""

import json
import time
from collections.abc import Iterator
from itertools import groupby

from .bill import Answer
from .limits import Bucket
from .prompt import Block, Prompt, Refusal, first_user_text, parts_of
from .script import SIGNATURE, halves

ROUTE = r"/v1/responses"
MODELS_ROUTE = r"/v1/models"
MOST_WRITES = 4
ERROR_CODES = {401: "invalid_api_key", 429: "rate_limit_exceeded", 503: "server_is_overloaded"}


def mark_of(part: dict) -> str | None:
    point = part.get("prompt_cache_breakpoint")
    return point.get("ttl", "30m") if point else None


def add_marks(blocks: list[Block], body: dict) -> list[Block]:
    """Marks the last block, unless the request wants only its own marks. Only the newest few count."""
    if body.get("prompt_cache_options", {}).get("mode") != "explicit":
        blocks[-1].mark = blocks[-1].mark or "30m"
    for block in [block for block in blocks if block.mark][:-MOST_WRITES]:
        block.mark = None
    return blocks


def read(body: dict) -> Prompt:
    items = [{"role": "user", "content": body["input"]}] if isinstance(body["input"], str) else body["input"]
    parts = [("tool", tool) for tool in body.get("tools", [])]
    parts += [("system", part) for part in parts_of(body.get("instructions"))]
    for item in items:
        parts += [(item["role"], it) for it in parts_of(item["content"])] if "role" in item else [(item["type"], item)]
    blocks = add_marks([Block.of(role, part, mark_of(part)) for role, part in parts], body)
    turn = sum(is_reply for is_reply, _ in groupby(items, is_from_model))
    settings = [body.get(name) for name in ["reasoning", "text", "parallel_tool_calls", "prompt_cache_key"]]
    return Prompt(body["model"], blocks, first_user_text(items), turn, settings, body.get("service_tier") == "flex")


def is_from_model(item: dict) -> bool:
    return item.get("role") == "assistant" or item.get("type") in {"reasoning", "function_call"}


def whole(answer: Answer) -> dict:
    reply, number = answer.reply, answer.number
    output: list[dict] = []
    if reply.thinking:
        summary = [{"type": "summary_text", "text": reply.thinking}]
        output.append({"type": "reasoning", "id": f"rs_{number}", "summary": summary, "encrypted_content": SIGNATURE})
    if reply.text:
        content = [{"type": "output_text", "text": reply.text, "annotations": []}]
        output.append(
            {"type": "message", "id": f"msg_{number}", "role": "assistant", "status": "completed", "content": content}
        )
    for at, (name, arguments) in enumerate(reply.calls):
        ids = {"id": f"fc_{number}_{at}", "call_id": f"call_{number}_{at}"}
        output.append(
            {"type": "function_call", **ids, "status": "completed", "name": name, "arguments": json.dumps(arguments)}
        )
    return {
        "id": f"resp_{number}",
        "object": "response",
        "created_at": int(time.time()),
        "model": answer.prompt.model,
        "status": "completed",
        "output": output,
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "service_tier": "flex" if answer.tier == "flex" else "default",
        "usage": {
            "input_tokens": answer.prompt.tokens,
            "input_tokens_details": {"cached_tokens": answer.read, "cache_write_tokens": answer.written},
            "output_tokens": reply.tokens,
            "output_tokens_details": {"reasoning_tokens": reply.hidden_tokens},
            "total_tokens": answer.prompt.tokens + reply.tokens,
        },
    }


def events(answer: Answer) -> Iterator[dict]:
    response = whole(answer)
    steps = [("created", {"response": response | {"status": "in_progress", "output": [], "usage": None}})]
    for index, item in enumerate(response["output"]):
        start, middle = pieces(item)
        steps.append(("output_item.added", {"output_index": index, "item": item | start}))
        steps += [(name, {"output_index": index, "item_id": item["id"], **fields}) for name, fields in middle]
        steps.append(("output_item.done", {"output_index": index, "item": item}))
    steps.append(("completed", {"response": response}))
    for number, (name, fields) in enumerate(steps):
        yield {"type": f"response.{name}", "sequence_number": number, **fields}


def pieces(item: dict) -> tuple[dict, list[tuple[str, dict]]]:
    """The fields that differ when an item starts, and the events that fill it."""
    if item["type"] == "function_call":
        deltas = [("function_call_arguments.delta", {"delta": it}) for it in halves(item["arguments"])]
        done = ("function_call_arguments.done", {"arguments": item["arguments"]})
        return {"arguments": "", "status": "in_progress"}, [*deltas, done]
    if item["type"] == "reasoning":
        start, [part], place, extra = {"summary": []}, item["summary"], {"summary_index": 0}, {}
        part_event, text_event = "reasoning_summary_part", "reasoning_summary_text"
    else:
        start, [part] = {"content": [], "status": "in_progress"}, item["content"]
        place, extra = {"content_index": 0}, {"logprobs": []}
        part_event, text_event = "content_part", "output_text"
    return start, [
        (f"{part_event}.added", place | {"part": part | {"text": ""}}),
        *((f"{text_event}.delta", place | extra | {"delta": it}) for it in halves(part["text"])),
        (f"{text_event}.done", place | extra | {"text": part["text"]}),
        (f"{part_event}.done", place | {"part": part}),
    ]


def error(refusal: Refusal) -> tuple[int, dict]:
    kind = "server_error" if refusal.status >= 500 else "requests" if refusal.status == 429 else "invalid_request_error"
    detail = {"message": refusal.message, "type": kind, "param": None, "code": ERROR_CODES.get(refusal.status)}
    return refusal.status, {"error": detail}


def limit_headers(name: str, bucket: Bucket) -> dict[str, str]:
    seconds = bucket.seconds_until(bucket.size)
    reset = f"{seconds * 1000:.0f}ms" if seconds < 1 else f"{seconds:.3f}s"
    values = {"limit": int(bucket.a_minute), "remaining": int(bucket.level), "reset": reset}
    return {f"x-ratelimit-{key}-{name}": str(value) for key, value in values.items()}


def models(names: list[str]) -> dict:
    return {"object": "list", "data": [{"id": it, "object": "model", "created": 0, "owned_by": "us"} for it in names]}
