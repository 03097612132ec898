"""OpenRouter in front of a Claude model: Chat Completions, with Anthropic's marks and several upstreams."""

import zlib
from collections.abc import Iterator

from . import chat, messages
from .bill import Answer
from .limits import Bucket
from .prompt import Block, Prompt, Refusal, first_user_text
from .script import SIGNATURE, halves

ROUTE, MODELS_ROUTE, models = chat.ROUTE, chat.MODELS_ROUTE, chat.models
UPSTREAMS = 4


def read(body: dict) -> Prompt:
    blocks = [Block.of(role, part, messages.mark_of(part)) for role, part in chat.parts(body)]
    # Each upstream has its own cache. Without a session, the conversation's start picks one.
    upstream = zlib.crc32((body.get("session_id") or first_user_text(body["messages"])).encode()) % UPSTREAMS
    return chat.prompt(body, messages.add_marks(blocks, body), [body.get("reasoning"), upstream])


def events(answer: Answer) -> Iterator[dict | str]:
    thoughts = []
    if thinking := answer.reply.thinking:
        detail = {"type": "reasoning.text", "format": "anthropic-claude-v1", "index": 0}
        thoughts = [{"reasoning": it, "reasoning_details": [detail | {"text": it}]} for it in halves(thinking)]
        thoughts.append({"reasoning_details": [detail | {"signature": SIGNATURE}]})
    return chat.chunks(answer, thoughts, {"cost": answer.cost})


def error(refusal: Refusal) -> tuple[int, dict]:
    return refusal.status, {"error": {"code": refusal.status, "message": refusal.message}}


def limit_headers(_name: str, _bucket: Bucket) -> dict[str, str]:
    return {}
