"""The SQLite file: its lock, its version and its transactions."""

import fcntl
import os
import secrets
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from . import migrations
from .errors import StartError
from .model import Model


class Database:
    def __init__(self, path: Path, model: Model) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        # Two hosts would both take up the running instances.
        self._lock = os.open(f"{path}.lock", os.O_CREAT | os.O_RDWR, 0o600)
        if not _lock(self._lock):
            raise StartError(f"another `ultra app run` is using {path}")
        path.touch(0o600)
        self._connection = sqlite3.connect(path, isolation_level=None)
        self._connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL")
        migrations.upgrade(self._connection, model, path)
        self.execute = self._connection.execute
        self._after: list[Callable[[], None]] = []
        self._start = secrets.token_hex(4)

    @property
    def revision(self) -> str:
        """It changes whenever anything stored does."""
        return f"{self._start}-{self._connection.total_changes}"

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """One inside another is a part of it. Nothing may be awaited inside: all requests share the connection."""
        if self._connection.in_transaction:
            yield
            return
        self._after = []
        self.execute("BEGIN IMMEDIATE")
        with self._connection:
            yield
        for act in self._after:
            act()

    def after_commit(self, act: Callable[[], None]) -> None:
        self._after.append(act)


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
