"""Brings a database of any earlier version to this one, in one transaction."""

import re
import secrets
import sqlite3
from pathlib import Path

from .. import exact
from ..errors import StartError
from ..model import Model

VERSION = 2


def upgrade(database: sqlite3.Connection, model: Model, path: Path) -> None:
    version = database.execute("PRAGMA user_version").fetchone()[0]
    if version > VERSION:
        raise StartError(f"{path} is from a later version of Ultra")
    if version == VERSION:
        return
    unfinished = (
        "SELECT id, process, status, element, call, run, error, entities FROM instances WHERE status != 'finished'"
    )
    rows = database.execute(unfinished).fetchall() if version == 1 else []
    scripts = [Path(__file__).with_name(f"{each + 1}.sql").read_text("utf-8") for each in range(version, VERSION)]
    with database:
        database.executescript(f"BEGIN IMMEDIATE; {''.join(scripts)} PRAGMA user_version = {VERSION};")
        for row in rows:
            _add_tokens(database, model, *row)


def _add_tokens(
    database: sqlite3.Connection,
    model: Model,
    instance: int,
    process: str,
    status: str,
    element: str | None,
    call: str,
    run: str | None,
    error: str | None,
    entities: str,
) -> None:
    """Version 1 kept its one token in the instance's row."""
    insert = "INSERT INTO tokens VALUES (?, ?, ?, ?, NULL, ?, ?)"
    root, retry = secrets.token_hex(16), "ready"
    if (gateway := re.match("`(.+?)` has no way on", error or "")) and process in model.processes:
        element, retry, run = f"{model.processes[process].diagram}#{gateway[1]}", "done", None
    # An instance with no token begins when it is next taken up.
    if element is None:
        return
    data: exact.Data = {"parent": root}
    if status == "failed":
        data |= {"error": error, "retry": retry, "exits": _exits(model, element, exact.loads(entities))}
    label = model.element(element).label
    database.execute(insert, (root, instance, process, "open", None, '{"parent":null}'))
    database.execute(insert, (call or secrets.token_hex(16), instance, element, status, run, exact.dumps(data)))
    database.execute("UPDATE instances SET place = ? WHERE id = ?", (label, instance))
    if run:
        database.execute("INSERT INTO runs (id, instance, task) VALUES (?, ?, ?)", (run, instance, label))


def _exits(model: Model, element: str, entities: exact.Data) -> list[list[str]]:
    """The state before an error exit wasn't kept. Of those that have this exit, it is the one that the task needs."""
    needed, found = [source for transition in model.element(element).fires for source in transition.sources], []
    for iri, entity in entities.items():
        exits = model.shapes[iri].error_exits if iri in model.shapes else {}
        if sources := [source for source, target in exits.items() if target == entity["state"]]:
            found.append([iri, entity["id"], max(sources, key=lambda source: source in needed)])
    return found
