"""Gemini's streaming API."""

from collections.abc import Iterator

from .bill import Answer
from .limits import Bucket
from .prompt import Block, Prompt, Refusal, first_user_text
from .script import SIGNATURE, halves

ROUTE = r"/v1beta/models/([^/:]+):streamGenerateContent"
MODELS_ROUTE = r"/v1beta/models"
STATUSES = {
    400: "INVALID_ARGUMENT",
    401: "UNAUTHENTICATED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    503: "UNAVAILABLE",
}


def read(body: dict, model: str) -> Prompt:
    """The cache needs no marks, so each block has one."""
    contents = body["contents"]
    parts = [("tool", tool) for tool in body.get("tools") or []]
    parts += [("system", part) for part in (body.get("systemInstruction") or {}).get("parts", [])]
    parts += [(content["role"], part) for content in contents for part in content["parts"]]
    blocks = [Block.of(role, part, "implicit") for role, part in parts]
    turn = sum(content["role"] == "model" for content in contents)
    return Prompt(model, blocks, first_user_text(contents, "parts"), turn, [], body.get("serviceTier") == "flex")


def events(answer: Answer) -> Iterator[dict]:
    reply = answer.reply
    parts: list[dict] = [{"text": it, "thought": True} for it in halves(reply.thinking) if it]
    parts += [{"text": it} for it in halves(reply.text) if it]
    for at, (name, arguments) in enumerate(reply.calls):
        call = {"functionCall": {"id": f"call_{answer.number}_{at}", "name": name, "args": arguments}}
        parts.append(call | {"thoughtSignature": SIGNATURE} if at == 0 else call)
    usage = {
        "promptTokenCount": answer.prompt.tokens,
        "cachedContentTokenCount": answer.read,
        "candidatesTokenCount": reply.tokens - reply.hidden_tokens,
        "thoughtsTokenCount": reply.hidden_tokens,
        "totalTokenCount": answer.prompt.tokens + reply.tokens,
        "serviceTier": answer.tier,
    }
    head = {"responseId": f"r{answer.number}", "modelVersion": answer.prompt.model}
    *first, last = [{"index": 0, "content": {"role": "model", "parts": [it]}} for it in parts or [{"text": ""}]]
    yield from (head | {"candidates": [candidate]} for candidate in first)
    yield head | {"candidates": [last | {"finishReason": "STOP"}], "usageMetadata": usage}


def error(refusal: Refusal) -> tuple[int, dict]:
    """The wait is in the body, so it is taken out of the headers."""
    detail = {"code": refusal.status, "message": refusal.message, "status": STATUSES.get(refusal.status, "INTERNAL")}
    if wait := refusal.headers.pop("retry-after", None):
        detail["details"] = [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": f"{wait}s"}]
    return refusal.status, {"error": detail}


def limit_headers(_name: str, _bucket: Bucket) -> dict[str, str]:
    return {}


def models(names: list[str]) -> dict:
    return {"models": [{"name": f"models/{it}", "supportedGenerationMethods": ["generateContent"]} for it in names]}
