"""All that must outlive the process, in SQLite."""

import fcntl
import hashlib
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from . import exact
from .errors import StartError
from .exact import Data
from .policy import Identity

VERSION = 1
SCHEMA = f"""
BEGIN;
CREATE TABLE editions (id TEXT PRIMARY KEY, files TEXT NOT NULL);
CREATE TABLE instances (
    id INTEGER PRIMARY KEY, process TEXT NOT NULL, key TEXT NOT NULL, edition TEXT NOT NULL, status TEXT NOT NULL,
    element TEXT, call TEXT, run TEXT, error TEXT, engine TEXT, actor TEXT, variables TEXT, entities TEXT);
CREATE INDEX instances_by_key ON instances (key);
CREATE INDEX instances_by_status ON instances (status, element);
CREATE TABLE entities (
    shape TEXT NOT NULL, id TEXT NOT NULL, key TEXT, state TEXT, data TEXT NOT NULL, instance INTEGER,
    PRIMARY KEY (shape, id));
CREATE INDEX entities_by_shape ON entities (shape);
CREATE INDEX entities_by_key ON entities (shape, key);
CREATE TABLE events (instance INTEGER NOT NULL, channel TEXT NOT NULL, name TEXT NOT NULL, data TEXT NOT NULL);
CREATE INDEX events_by_instance ON events (instance, channel);
PRAGMA user_version = {VERSION};
COMMIT;
"""
INSTANCE = "id, process, key, edition, status, element, call, run, error, engine, actor, variables, entities"


@dataclass
class Entity:
    id: str
    key: str | None
    state: str | None
    data: Data
    instance: int | None = None
    """The instance that stored it last."""


@dataclass
class Instance:
    id: int
    process: str
    key: str
    edition: str
    """The BPMN and DMN files as they were when it started."""
    status: str = "running"
    """`running`, `waiting` for a person, `finished` or `failed`."""
    element: str | None = None
    call: str = ""
    """Names this visit to the element, also after a restart."""
    run: str | None = None
    """The Ultra run of the current task: None before one starts, and empty until its id is known."""
    error: str | None = None
    engine: str | None = None
    actor: Identity | None = None
    """Who started it, or completed its latest user task."""
    variables: Data = field(default_factory=dict)
    entities: dict[str, Entity] = field(default_factory=dict)


class Store:
    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        # Two hosts would both take up the running instances.
        self._lock = os.open(f"{path}.lock", os.O_CREAT | os.O_RDWR, 0o600)
        if not _lock(self._lock):
            raise StartError(f"another `ultra app run` is using {path}")
        path.touch(0o600)
        self._db = sqlite3.connect(path, isolation_level=None)
        self._db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL")
        version = self._db.execute("PRAGMA user_version").fetchone()[0]
        if version == 0:
            self._db.executescript(SCHEMA)
        elif version != VERSION:
            raise StartError(f"{path} is from another version of Ultra")

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Nothing may be awaited inside: all requests share the one connection."""
        self._db.execute("BEGIN IMMEDIATE")
        with self._db:
            yield

    def add_edition(self, files: dict[str, str]) -> str:
        text = exact.dumps(dict(sorted(files.items())))
        edition = hashlib.sha256(text.encode()).hexdigest()[:32]
        self._db.execute("INSERT OR IGNORE INTO editions VALUES (?, ?)", (edition, text))
        return edition

    def edition(self, edition: str) -> dict[str, str]:
        return dict(exact.loads(self._db.execute("SELECT files FROM editions WHERE id = ?", (edition,)).fetchone()[0]))

    def add_instance(self, process: str, key: str, edition: str) -> Instance:
        insert = "INSERT INTO instances (process, key, edition, status) VALUES (?, ?, ?, 'running')"
        row = self._db.execute(insert, (process, key, edition)).lastrowid
        assert row is not None
        return Instance(row, process, key, edition)

    def save(self, it: Instance) -> None:
        entities = exact.dumps({shape: vars(entity) for shape, entity in it.entities.items()})
        variables = exact.dumps(it.variables)
        actor = it.actor and exact.dumps([it.actor.user, *sorted(it.actor.roles)])
        self._db.execute(
            "UPDATE instances SET (status, element, call, run, error, engine, actor, variables, entities)"
            " = (?, ?, ?, ?, ?, ?, ?, ?, ?) WHERE id = ?",
            (it.status, it.element, it.call, it.run, it.error, it.engine, actor, variables, entities, it.id),
        )

    def instances(self, limit: int = -1, newest: bool = False, **where: str | int) -> list[Instance]:
        # A key picks few rows, and SQLite has no statistics to tell it so.
        index = "INDEXED BY instances_by_key" if "key" in where else ""
        tests = " AND ".join(f"{column} = ?" for column in where)
        query = f"SELECT {INSTANCE} FROM instances {index} WHERE {tests} ORDER BY id {'DESC' * newest} LIMIT ?"
        found = []
        for *columns, actor, variables, entities in self._db.execute(query, (*where.values(), limit)):
            found.append(instance := Instance(*columns))
            if actor:
                user, *roles = exact.loads(actor)
                instance.actor = Identity(user, frozenset(roles))
            instance.variables = exact.loads(variables)
            instance.entities = {shape: Entity(**entity) for shape, entity in exact.loads(entities).items()}
        return found

    def status(self, instance: int | None) -> str | None:
        row = self._db.execute("SELECT status FROM instances WHERE id = ?", (instance,)).fetchone()
        return row[0] if row else None

    def counts(self) -> dict[str, int]:
        return dict(self._db.execute("SELECT status, count(*) FROM instances GROUP BY status"))

    def put(self, shape: str, entity: Entity) -> None:
        self._db.execute(
            "INSERT INTO entities VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (shape, id)"
            " DO UPDATE SET (state, data, instance) = (excluded.state, excluded.data, excluded.instance)",
            (shape, entity.id, entity.key, entity.state, exact.dumps(entity.data), entity.instance),
        )

    def get(self, shape: str, entity: str) -> Entity | None:
        return next(iter(self.entities(shape, 1, {}, id=entity)), None)

    def entities(self, shape: str, limit: int, fields: Data, **where: str) -> list[Entity]:
        """The newest `limit` entities with these fields and columns, the oldest first."""
        tests = ["shape = ?", *(f"{column} = ?" for column in where), *["json_extract(data, ?) = ?"] * len(fields)]
        values = [shape, *where.values(), *(part for name, value in fields.items() for part in (f'$."{name}"', value))]
        query = f"SELECT id, key, state, data, instance FROM entities WHERE {' AND '.join(tests)}"
        rows = self._db.execute(f"{query} ORDER BY rowid DESC LIMIT ?", (*values, limit)).fetchall()
        return [Entity(name, key, state, exact.loads(data), by) for name, key, state, data, by in reversed(rows)]

    def add_event(self, instance: int, channel: str, name: str, data: str) -> None:
        self._db.execute("INSERT INTO events VALUES (?, ?, ?, ?)", (instance, channel, name, data))

    def events(self, instance: int, channel: str) -> list[tuple[str, str]]:
        query = "SELECT name, data FROM events WHERE instance = ? AND channel = ? ORDER BY rowid"
        return self._db.execute(query, (instance, channel)).fetchall()


def _lock(descriptor: int) -> bool:
    """Waits a little, since a host whose parent was killed takes a moment to leave."""
    for _ in range(30):
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            time.sleep(0.1)
        else:
            return True
    return False
