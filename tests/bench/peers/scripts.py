"""What the model server answers, and when."""

import asyncio
import json
from collections.abc import Callable
from typing import Protocol

from .schedule import DIMENSIONS, Times


class Submit(Protocol):
    def __call__(self, arguments: str, tool: str = ...) -> None: ...


# It gets an agent's phase and index, and submits that agent's result, now or later.
Script = Callable[[str, int, Submit], None]

QUIET_SECONDS = 5


def record(index: int) -> str:
    """The even items are `ok`."""
    return f'{{"id":"item-{index}","ok":{"false" if index % 2 else "true"}}}'


def at_once() -> Script:
    return lambda _, index, submit: submit(record(index))


def source_file(index: int) -> str:
    return f"src/{index // 100}/{index}.txt"


def one_edit() -> Script:
    """Each agent adds a line to the file of its index, and then submits."""
    edited: set[int] = set()

    def answer(_: str, index: int, submit: Submit) -> None:
        if index in edited:
            edited.remove(index)
            submit(record(index))
        else:
            edited.add(index)
            edits = [{"oldText": "The end.", "newText": "One more line.\nThe end."}]
            submit(json.dumps({"path": source_file(index), "edits": edits}), "edit")

    return answer


def first_is_last(items: int) -> Script:
    """Holds `first#0` until every other item of that phase has its answer."""
    unanswered = set(range(1, items))
    held: list[Submit] = []

    def answer(phase: str, index: int, submit: Submit) -> None:
        if (phase, index) == ("first", 0):
            held.append(submit)
        else:
            submit(record(index))
        if phase == "first":
            unanswered.discard(index)
        while held and not unanswered:
            held.pop()(record(0))

    return answer


class Together:
    """Holds all replies until that many requests are open, or until no more come. After that it answers at once."""

    def __init__(self, requests: int) -> None:
        self.requests = requests
        self.held: list[tuple[int, Submit]] = []
        self.timer: asyncio.TimerHandle | None = None

    def __call__(self, _: str, index: int, submit: Submit) -> None:
        self.held.append((index, submit))
        if self.timer:
            self.timer.cancel()
        if len(self.held) >= self.requests:
            self.release()
        else:
            self.timer = asyncio.get_running_loop().call_later(QUIET_SECONDS, self.release)

    def release(self) -> None:
        held, self.held, self.requests = self.held, [], 0
        for index, submit in held:
            submit(record(index))


def review(seed: int, median_seconds: float) -> Script:
    """Answers the bundled `review`, each step after its seeded time."""
    times = Times.draw(seed, median_seconds)
    ids = [[f"{name}:{number + 1}" for number in range(times.findings[at])] for at, name in enumerate(DIMENSIONS)]
    all_ids = [it for some in ids for it in some]
    texts = dict.fromkeys(["file", "title", "scenario", "evidence", "fix"], "text")
    findings = [[{"id": it, "line": 1, "severity": "low", **texts} for it in some] for some in ids]
    results: dict[str, list[dict[str, object]]] = {
        "review": [
            {"dimension": name, "complete": True, "coverage": "All.", "findings": found}
            for name, found in zip(DIMENSIONS, findings, strict=True)
        ],
        "verify": [{"id": it, "reason": "It holds.", "verdict": "confirmed"} for it in all_ids],
        "report": [{"confirmed": all_ids, "unresolved": [], "refuted": [], "complete": True, "markdown": "Done."}],
    }
    seconds = {"review": times.reviews, "verify": times.verdicts, "report": [times.report]}

    def answer(phase: str, index: int, submit: Submit) -> None:
        asyncio.get_running_loop().call_later(seconds[phase][index], submit, json.dumps(results[phase][index]))

    return answer


SCRIPTS: dict[str, Callable[..., Script]] = {
    "at-once": at_once,
    "one-edit": one_edit,
    "first-is-last": first_is_last,
    "together": Together,
    "review": review,
}
