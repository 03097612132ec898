"""A request, as far as it is the same in every format."""

import json
import math
import re
from dataclasses import dataclass

AGENT = re.compile(r'<assigned-to agent="([\w-]+)#(\d+)"/>')
CHARACTERS_A_TOKEN = 4
IMAGE_TOKENS = 1000


class Refusal(Exception):
    """An error for the client, which each format words in its own way."""

    def __init__(self, status: int, message: str, headers: dict[str, str] | None = None) -> None:
        super().__init__(message)
        self.status, self.message, self.headers = status, message, headers or {}


def count_tokens(text: str) -> int:
    return math.ceil(len(text) / CHARACTERS_A_TOKEN)


@dataclass
class Block:
    """A piece of the input. A cache entry ends where a block does."""

    role: str
    content: str
    tokens: int
    # The lifetime that its cache mark asks for, such as `5m`.
    mark: str | None = None

    @classmethod
    def of(cls, role: str, part: dict, mark: str | None = None) -> "Block":
        if isinstance(text := part.get("text"), str):
            return cls(role, text, count_tokens(text), mark)
        content = json.dumps({key: it for key, it in part.items() if "cache" not in key})
        is_image = re.search(r'"(media_type|mimeType)": "image/|"data:image/', content)
        return cls(role, content, IMAGE_TOKENS if is_image else count_tokens(content), mark)


@dataclass
class Prompt:
    model: str
    blocks: list[Block]
    # The text of the first user message.
    assignment: str
    # How many replies the conversation already has.
    turn: int
    # All else that must be equal for two requests to share a cache entry.
    settings: list[object]
    wants_flex: bool = False

    def __post_init__(self) -> None:
        if not (tags := AGENT.findall(self.assignment)):
            raise Refusal(400, "the first user message names no agent")
        self.phase, self.index = tags[-1][0], int(tags[-1][1])

    @property
    def agent(self) -> str:
        return f"{self.phase}#{self.index}"

    @property
    def tokens(self) -> int:
        return sum(block.tokens for block in self.blocks)


def parts_of(content: str | list[dict] | None) -> list[dict]:
    """Most formats take a string in place of one text part."""
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def first_user_text(messages: list[dict], field: str = "content") -> str:
    first = next((message[field] for message in messages if message.get("role") == "user"), None)
    return "".join(part.get("text", "") for part in parts_of(first))
