"""What the scripted model says."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field

from .prompt import Prompt, count_tokens

# What stands for a thought's signature. Gemini's must be base64.
SIGNATURE = "c2lnbmVkIHRob3VnaHQh"


@dataclass
class Reply:
    thinking: str = ""
    text: str = ""
    # Each is a tool's name and its arguments.
    calls: list[tuple[str, dict]] = field(default_factory=list)
    # Output that is billed and not shown, as most thinking is.
    hidden_tokens: int = 0

    @property
    def tokens(self) -> int:
        return count_tokens(self.thinking + self.text + json.dumps(self.calls)) + self.hidden_tokens


# It may raise a `Refusal`.
Script = Callable[[Prompt], Reply]


def submit(result: dict, hidden_tokens: int = 0) -> Reply:
    return Reply(calls=[("structured_output", result)], hidden_tokens=hidden_tokens)


def record(index: int) -> dict:
    return {"id": f"item-{index}", "ok": True}


def label(prompt: Prompt) -> Reply:
    return submit(record(prompt.index))


def halves(text: str) -> list[str]:
    """Every text is streamed in two pieces, so that the client has to join them."""
    return [text[: len(text) // 2], text[len(text) // 2 :]]
