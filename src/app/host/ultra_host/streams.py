"""Server-sent events: what an instance publishes on a channel, from its start."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from . import exact
from .exact import Data
from .model import Channel, Model
from .store import Instance, Store

CLOSING = ("done", "failed")
KEEP_ALIVE_SECONDS = 15


class Streams:
    def __init__(self, model: Model, store: Store) -> None:
        self._model = model
        self._store = store
        # Events stay here until their instance's next checkpoint, so that a token costs no write.
        self._unsaved: dict[int, list[tuple[str, str, str]]] = {}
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

    async def follow(self, channel: str, key: str) -> AsyncIterator[str]:
        """The events of the key's newest instance, or of its first if it has none yet, up to a closing one."""
        changed = asyncio.Event()
        self._listeners.setdefault(key, set()).add(changed)
        instance, sent, before = None, 0, None
        try:
            while not self._closed:
                changed.clear()
                instance = instance or self._newest(channel, key)
                events, status = self._events(instance, channel)[sent:], self._store.status(instance)
                sent += len(events)
                if status in ("finished", "failed"):
                    events.append(("done" if status == "finished" else "failed", "{}"))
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

    def _newest(self, channel: str, key: str) -> int | None:
        senders = [process.iri for process in self._model.processes.values() if channel in process.publishes]
        found = [it.id for each in senders for it in self._store.instances(1, newest=True, key=key, process=each)]
        return max(found, default=None)

    def _events(self, instance: int | None, channel: str) -> list[tuple[str, str]]:
        if instance is None:
            return []
        unsaved = [(name, data) for to, name, data in self._unsaved.get(instance, []) if to == channel]
        return self._store.events(instance, channel) + unsaved

    def _wake(self, key: str) -> None:
        for listener in self._listeners.get(key, ()):
            listener.set()
