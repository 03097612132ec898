"""Server-sent events: what an instance publishes on a channel, from its start."""

import asyncio
import contextlib
import secrets
from collections.abc import AsyncIterator, Callable

from . import exact
from .exact import Data
from .model import Channel
from .records import Instance
from .store import Store

CLOSING = ("done", "failed")
ENDINGS = {"finished": ("done", "{}"), "failed": ("failed", "{}"), "cancelled": ("failed", '{"cancelled":true}')}
KEEP_ALIVE_SECONDS = 15


class Streams:
    def __init__(self, store: Store) -> None:
        self._store = store
        # Events stay here until their instance's next checkpoint, so that a token costs no write.
        self._unsaved: dict[int, list[tuple[str, str, str]]] = {}
        self.generation = secrets.token_hex(4)
        """A restart loses those, so a count of events from before it means nothing."""
        self._listeners: dict[str, set[asyncio.Event]] = {}
        self._closed = False

    def publish(self, instance: Instance, channel: Channel, name: str, data: Data) -> None:
        self._unsaved.setdefault(instance.id, []).append((channel.iri, name, exact.dumps(data)))
        self._wake(instance.key)

    def checkpoint(self, instance: Instance) -> None:
        for event in self._unsaved.pop(instance.id, []):
            self._store.add_event(instance.id, *event)
        self._wake(instance.key)

    def close(self) -> None:
        self._closed = True
        for key in self._listeners:
            self._wake(key)

    async def follow(self, channel: str, key: str, newest: Callable[[], int | None]) -> AsyncIterator[str]:
        """The events of the key's newest instance, or of its first if it has none yet, up to a closing one."""
        changed = asyncio.Event()
        self._listeners.setdefault(key, set()).add(changed)
        instance, sent, before = None, 0, None
        try:
            while not self._closed:
                changed.clear()
                instance = instance or newest()
                summary = self._store.newest(id=instance or 0)
                events, status = self.events(instance, channel)[sent:], summary.status if summary else ""
                sent += len(events)
                if status in ENDINGS:
                    events.append(ENDINGS[status])
                elif status == "waiting" and before != status:
                    events.append(("waiting", "{}"))
                before = status
                for name, data in events:
                    yield f"event: {name}\ndata: {data}\n\n"
                    if name in CLOSING:
                        return
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(changed.wait(), KEEP_ALIVE_SECONDS)
                if not changed.is_set():
                    yield ":\n\n"
        finally:
            self._listeners[key].discard(changed)
            if not self._listeners[key]:
                del self._listeners[key]

    def events(self, instance: int | None, channel: str) -> list[tuple[str, str]]:
        if instance is None:
            return []
        unsaved = [(name, data) for to, name, data in self._unsaved.get(instance, []) if to == channel]
        return self._store.events(instance, channel) + unsaved

    def _wake(self, key: str) -> None:
        for listener in self._listeners.get(key, ()):
            listener.set()
