"""Instances, with their tokens and all else that belongs to them."""

import hashlib
from dataclasses import fields
from typing import Any

from . import exact
from .database import Database
from .exact import Data
from .policy import Identity
from .records import Entity, Instance, Page, Summary, now
from .tokens import Token

SUMMARY = ", ".join(field.name for field in fields(Summary))
CHANGING = ("status", "place", "error", "hint", "skipped", "edition")
TOKEN_COLUMNS = ("id", "element", "state", "due", "run")


class Store:
    def __init__(self, database: Database) -> None:
        self._execute = database.execute

    def add_edition(self, files: dict[str, str]) -> str:
        text = exact.dumps(dict(sorted(files.items())))
        edition = hashlib.sha256(text.encode()).hexdigest()[:32]
        self._execute("INSERT OR IGNORE INTO editions VALUES (?, ?)", (edition, text))
        return edition

    def edition(self, edition: str) -> dict[str, str]:
        return dict(exact.loads(self._execute("SELECT files FROM editions WHERE id = ?", (edition,)).fetchone()[0]))

    def add(self, process: str, key: str, edition: str, owner: str | None) -> Instance:
        insert = (
            "INSERT INTO instances (process, key, edition, status, owner, started) VALUES (?, ?, ?, 'running', ?, ?)"
        )
        number = self._execute(insert, (process, key, edition, owner, started := now())).lastrowid
        assert number is not None
        return Instance(number, process, key, owner=owner, started=started, edition=edition)

    def load(self, number: int) -> Instance | None:
        query = f"SELECT {SUMMARY}, edition, actor, variables, entities FROM instances WHERE id = ?"
        if (row := self._execute(query, (number,)).fetchone()) is None:
            return None
        *columns, actor, variables, entities = row
        instance = Instance(*columns)
        if actor:
            user, *roles = exact.loads(actor)
            instance.actor = Identity(user, frozenset(roles))
        instance.variables = exact.loads(variables)
        instance.entities = {shape: Entity(**entity) for shape, entity in exact.loads(entities).items()}
        query = f"SELECT {', '.join(TOKEN_COLUMNS)}, data FROM tokens WHERE instance = ? ORDER BY rowid"
        for row in self._execute(query, (number,)):
            instance.tokens.add(Token(**dict(zip(TOKEN_COLUMNS, row, strict=False)), **exact.loads(row[-1])))
            instance.stored[row[0]] = row
        return instance

    def save(self, it: Instance) -> None:
        entities = exact.dumps({shape: vars(entity) for shape, entity in it.entities.items()})
        actor = it.actor and exact.dumps([it.actor.user, *sorted(it.actor.roles)])
        self._execute(
            f"UPDATE instances SET ({', '.join(CHANGING)}, actor, variables, entities) = (?, ?, ?, ?, ?, ?, ?, ?, ?)"
            " WHERE id = ?",
            (*(getattr(it, name) for name in CHANGING), actor, exact.dumps(it.variables), entities, it.id),
        )
        rows = {token.id: _row(token) for token in it.tokens}
        for gone in it.stored.keys() - rows.keys():
            self._execute("DELETE FROM tokens WHERE id = ?", (gone,))
        for name, row in rows.items():
            if it.stored.get(name) != row:
                self._execute(
                    f"INSERT INTO tokens (instance, {', '.join(TOKEN_COLUMNS)}, data) VALUES (?, ?, ?, ?, ?, ?, ?)"
                    " ON CONFLICT DO UPDATE SET (state, due, run, data)"
                    " = (excluded.state, excluded.due, excluded.run, excluded.data)",
                    (it.id, *row),
                )
        it.stored = rows
        if not rows:
            for number, _ in self.messages(it.id):
                self.note(it.id, "It ended without taking a message that had come.", self.message(number))
            self._execute("DELETE FROM messages WHERE instance = ?", (it.id,))

    def summaries(self, page: Page | None = None, **where: str | int) -> list[Summary]:
        """The newest first."""
        # A key picks few rows, and SQLite has no statistics to tell it so.
        index = "INDEXED BY instances_by_key" if "key" in where else ""
        tests = " AND ".join(f"{column} = ?" for column in where) or "1"
        query = f"SELECT {SUMMARY} FROM instances {index} WHERE {tests} ORDER BY id DESC LIMIT ? OFFSET ?"
        limits = (page.size, page.offset) if page else (-1, 0)
        return [Summary(*row) for row in self._execute(query, (*where.values(), *limits))]

    def newest(self, **where: str | int) -> Summary | None:
        return next(iter(self.summaries(Page(1, 1), **where)), None)

    def counts(self) -> dict[str, int]:
        return dict(self._execute("SELECT status, count(*) FROM instances GROUP BY status"))

    def interrupted(self) -> list[int]:
        """The instances that had work to do when the host stopped."""
        return self._column(
            "SELECT id FROM instances WHERE status = 'running' UNION SELECT instance FROM messages"
            " UNION SELECT instance FROM tokens WHERE state IN ('ready', 'running', 'done')"
        )

    def due(self, limit: int) -> list[int]:
        query = "SELECT instance FROM tokens WHERE state = 'waiting' AND due <= ? ORDER BY due LIMIT ?"
        return list(dict.fromkeys(self._column(query, now(), limit)))

    def waiting_at(self, elements: list[str], user: str, page: Page) -> tuple[list[tuple[int, str]], int]:
        """Instances and their tokens, the oldest first, and how many there are in all."""
        source = f"FROM tokens WHERE state = 'waiting' AND element IN ({', '.join('?' * len(elements))})"
        source += " AND coalesce(json_extract(data, '$.assignee') = ?, TRUE)"
        query = f"SELECT instance, id {source} ORDER BY rowid LIMIT ? OFFSET ?"
        rows = self._execute(query, (*elements, user, page.size, page.offset)).fetchall()
        return rows, self._column(f"SELECT count(*) {source}", *elements, user)[0]

    def add_message(self, instance: int, channel: str, data: Data) -> None:
        insert = "INSERT INTO messages (instance, channel, data) VALUES (?, ?, ?)"
        self._execute(insert, (instance, channel, exact.dumps(data)))
        self._execute("UPDATE instances SET status = 'running' WHERE id = ? AND status = 'waiting'", (instance,))

    def messages(self, instance: int) -> list[tuple[int, str]]:
        """The number and the channel of each that hasn't been taken, the oldest first."""
        return self._execute("SELECT id, channel FROM messages WHERE instance = ? ORDER BY id", (instance,)).fetchall()

    def message(self, number: int) -> Data:
        return dict(exact.loads(self._column("SELECT data FROM messages WHERE id = ?", number)[0]))

    def remove_message(self, number: int) -> None:
        self._execute("DELETE FROM messages WHERE id = ?", (number,))

    def note(self, instance: int, text: str, data: Data | None = None) -> None:
        self._execute("INSERT INTO history VALUES (?, ?, ?, ?)", (instance, now(), text, exact.dumps(data or {})))

    def history(self, instance: int, page: Page) -> tuple[list[tuple[int, str, Data]], int]:
        query = "SELECT at, text, data FROM history WHERE instance = ? ORDER BY rowid DESC LIMIT ? OFFSET ?"
        rows = self._execute(query, (instance, page.size, page.offset))
        total = self._column("SELECT count(*) FROM history WHERE instance = ?", instance)[0]
        return [(at, text, exact.loads(data)) for at, text, data in rows], total

    def set_run(self, token: Token, run: str) -> None:
        token.run = run
        self._execute("UPDATE tokens SET run = ? WHERE id = ?", (run, token.id))

    def add_run(self, run: str, instance: int, task: str, job: str) -> None:
        self._execute(
            "INSERT OR IGNORE INTO runs (id, instance, task, job) VALUES (?, ?, ?, ?)", (run, instance, task, job)
        )

    def job_of(self, run: str) -> str | None:
        return next(iter(self._column("SELECT job FROM runs WHERE id = ?", run)), None)

    def set_spending(self, run: str, tokens: int, cost: float | None) -> None:
        self._execute("UPDATE runs SET (tokens, cost) = (?, ?) WHERE id = ?", (tokens, cost, run))

    def runs(self, instance: int) -> list[Data]:
        query = "SELECT id, task, tokens, cost FROM runs WHERE instance = ? ORDER BY rowid"
        return [
            dict(zip(("id", "task", "tokens", "cost"), row, strict=True)) for row in self._execute(query, (instance,))
        ]

    def add_event(self, instance: int, channel: str, name: str, data: str) -> None:
        self._execute("INSERT INTO events VALUES (?, ?, ?, ?)", (instance, channel, name, data))

    def events(self, instance: int, channel: str) -> list[tuple[str, str]]:
        query = "SELECT name, data FROM events WHERE instance = ? AND channel = ? ORDER BY rowid"
        return self._execute(query, (instance, channel)).fetchall()

    def _column(self, query: str, *values: object) -> list[Any]:
        return [row[0] for row in self._execute(query, values)]


def _row(token: Token) -> tuple[object, ...]:
    rest = {name: value for name, value in vars(token).items() if name not in TOKEN_COLUMNS and value}
    return *(getattr(token, name) for name in TOKEN_COLUMNS), exact.dumps({"parent": None} | rest)
