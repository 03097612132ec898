"""The life of a batch, which is the same on Anthropic and OpenAI."""

import re
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from .bill import Answer
from .prompt import Refusal

CUSTOM_ID = re.compile(r"[\w-]{1,64}", re.ASCII)


@dataclass
class Batch:
    id: str
    # Each request's body, by its custom id.
    rows: dict[str, dict]
    # What else its create said.
    fields: dict
    is_foreign: bool
    created_at: float = field(default_factory=time.time)
    # `running`, `cancelling`, and then `completed`, `expired` or `cancelled`.
    state: str = "running"
    # A row that was never run has none.
    outcomes: dict[str, Answer | Refusal] = field(default_factory=dict)

    @property
    def has_ended(self) -> bool:
        return self.state not in {"running", "cancelling"}

    def count(self, kind: type) -> int:
        return sum(isinstance(outcome, kind) for outcome in self.outcomes.values())


@dataclass
class Trap:
    """Holds the first request that comes to some point, and then hangs up on it."""

    reached: threading.Event = field(default_factory=threading.Event)
    released: threading.Event = field(default_factory=threading.Event)


class Batches:
    """Unless they are paused, batches end when they are next looked at."""

    def __init__(self, run_row: Callable[[dict, bool], Answer]) -> None:
        self.run_row = run_row
        self.lock = threading.RLock()
        self.all: list[Batch] = []
        self.are_paused = False
        # A batch that is cancelled has run this many rows by then.
        self.rows_before_cancel = 0
        # The next batch to end expires, after this many rows.
        self.rows_before_expiry: int | None = None
        self.traps: dict[str, Trap] = {}

    @property
    def bought(self) -> list[Batch]:
        return [batch for batch in self.all if not batch.is_foreign]

    def trap(self, point: str) -> Trap:
        """The points are `before-create`, `after-create`, `poll` and `results`."""
        return self.traps.setdefault(point, Trap())

    def pass_point(self, point: str) -> None:
        if (trap := self.traps.get(point)) and not trap.reached.is_set():
            trap.reached.set()
            trap.released.wait()
            raise ConnectionAbortedError

    def create(self, rows: list[tuple[str, dict]], fields: dict) -> Batch:
        ids = [custom_id for custom_id, _ in rows]
        if not ids or len(set(ids)) < len(ids) or not all(map(CUSTOM_ID.fullmatch, ids)):
            raise Refusal(400, "A batch needs requests, each with a custom_id that is valid and unique.")
        self.pass_point("before-create")
        batch = self.add(dict(rows), fields, is_foreign=False)
        self.pass_point("after-create")
        return batch

    def add(self, rows: dict[str, dict], fields: dict, is_foreign: bool) -> Batch:
        """A foreign batch is one that another program made with the same key. It isn't on the bill."""
        with self.lock:
            self.all.append(Batch(f"batch_{len(self.all):05}", rows, fields, is_foreign))
            return self.all[-1]

    def find(self, batch_id: str) -> Batch:
        if found := next((batch for batch in self.all if batch.id == batch_id), None):
            return found
        raise Refusal(404, f"There is no batch {batch_id}.")

    def poll(self, batch_id: str) -> Batch:
        self.pass_point("poll")
        return self.advance(self.find(batch_id))

    def page(self, after: str | None, size: int, most: int) -> tuple[list[Batch], bool]:
        """The newest first, and whether there are more."""
        if not 1 <= size <= most:
            raise Refusal(400, f"The limit must be from 1 to {most}.")
        older = (self.all[: self.all.index(self.find(after))] if after else self.all)[::-1]
        return [self.advance(batch) for batch in older[:size]], len(older) > size

    def cancel(self, batch_id: str) -> Batch:
        with self.lock:
            batch = self.find(batch_id)
            if batch.has_ended:
                raise Refusal(400, "The batch has already ended.")
            batch.state = "cancelling"
            return batch

    def advance(self, batch: Batch) -> Batch:
        with self.lock:
            if batch.state == "cancelling":
                self.end(batch, "cancelled", self.rows_before_cancel)
            elif batch.state == "running" and not self.are_paused:
                rows, self.rows_before_expiry = self.rows_before_expiry, None
                self.end(batch, "completed" if rows is None else "expired", rows)
            return batch

    def end(self, batch: Batch, state: str, rows: int | None) -> None:
        for custom_id, body in list(batch.rows.items())[:rows]:
            try:
                batch.outcomes[custom_id] = self.run_row(body, batch.is_foreign)
            except Refusal as refusal:
                batch.outcomes[custom_id] = refusal
        batch.state = state
