"""What no request sets off: timers that are due, timer starts, and the orders of `ultra app retry` and `cancel`."""

import asyncio
import logging
import sqlite3
from datetime import UTC, datetime

from . import exact
from .diagrams import Node
from .errors import Failure, Problem, StartError
from .records import now
from .services import Services
from .worker import Worker

log = logging.getLogger(__name__)
# Each look is three queries on an index, however many instances wait.
POLL_SECONDS = 0.2
AFTER_AN_ERROR_SECONDS = 5
BATCH = 100


class Scheduler:
    def __init__(self, app: Services, worker: Worker) -> None:
        self._app = app
        self._execute = app.database.execute
        self._worker = worker
        roots = app.editions.current.roots.values()
        self._starts = {start.iri: start for root in roots for start in root.starts if start.timer}
        with app.database.transaction():
            known = dict(self._execute("SELECT element, definition FROM schedules"))
            for gone in known.keys() - self._starts.keys():
                self._execute("DELETE FROM schedules WHERE element = ?", (gone,))
            for start in self._starts.values():
                self._schedule(start, known.get(start.iri))

    async def run(self) -> None:
        while True:
            try:
                self._take_orders()
                self._start_due()
                due = self._app.store.due(BATCH)
                for number in due:
                    self._worker.resume(number)
                    await asyncio.sleep(0)
                await asyncio.sleep(0 if due else POLL_SECONDS)
            except Exception as error:
                log.error("timers are held up: %s", error, exc_info=not isinstance(error, sqlite3.Error))
                await asyncio.sleep(AFTER_AN_ERROR_SECONDS)

    def _schedule(self, start: Node, known: str | None) -> None:
        """A timer that hasn't been edited keeps its next tick, also if that is past."""
        assert start.timer is not None
        kind, text = start.timer[0], start.timer[1].text
        if (definition := exact.dumps([kind, text])) != known:
            try:
                due, cycle = self._app.interpreter.tick(kind, text, {})
            except Failure as error:
                raise StartError(f"the timer of “{start.name}” can't be set: {error}") from error
            self._execute("INSERT OR REPLACE INTO schedules VALUES (?, ?, ?, ?)", (start.iri, definition, due, cycle))

    def _start_due(self) -> None:
        query = "SELECT element, due, cycle FROM schedules WHERE due <= ?"
        for element, due, cycle in self._execute(query, (now(),)).fetchall():
            following = self._app.interpreter.tick("cycle", cycle, {})[0] if cycle else None
            with self._app.database.transaction():
                self._execute("UPDATE schedules SET due = ? WHERE element = ?", (following, element))
                self._worker.start_at(self._starts[element], f"{datetime.fromtimestamp(due / 1000, UTC):%FT%TZ}")

    def _take_orders(self) -> None:
        query = "SELECT id, instance, action FROM orders WHERE refusal IS NULL ORDER BY id"
        for number, instance, action in self._execute(query).fetchall():
            try:
                with self._app.database.transaction():
                    self._execute("DELETE FROM orders WHERE id = ?", (number,))
                    (self._worker.retry if action == "retry" else self._worker.cancel)(instance, "The command line")
            except Problem as problem:
                log.warning("instance %s: `ultra app %s` is refused. %s", instance, action, problem.detail)
                self._execute("UPDATE orders SET refusal = ? WHERE id = ?", (problem.detail, number))
