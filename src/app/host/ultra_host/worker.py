"""Takes each instance from one wait to the next, in one transaction. It waits for calls and for people."""

import asyncio
import functools
import logging
import secrets
import sqlite3
from collections.abc import Callable

from . import engine
from .calls import Call, Calls
from .config import Config
from .engine import Engine
from .errors import Failure, Problem, TaskError
from .exact import Data
from .feel import Feel
from .model import Element, Model, Process
from .policy import Guard, Identity
from .steps import Steps
from .store import Entity, Instance, Store
from .streams import Streams
from .vocabulary import local

log = logging.getLogger(__name__)
Outcome = Data | TaskError | Failure


class Worker:
    def __init__(self, config: Config, model: Model, store: Store, streams: Streams, guard: Guard) -> None:
        self._model = model
        self._store = store
        self._streams = streams
        self._feel = Feel(config.ultra)
        self._calls = Calls(config, model, store, streams)
        self.steps = Steps(model, store, self._feel, guard)
        self._files = config.files
        self._edition = store.add_edition(config.files)
        self._files_of: Callable[[str], dict[str, str]] = functools.cache(store.edition)
        self._drivers: dict[int, asyncio.Task[None]] = {}
        for process in model.processes.values():
            engine.parse(config.files[process.file])

    def recover(self) -> None:
        for instance in self._store.instances(status="running"):
            self._drive_later(instance)

    async def stop(self) -> None:
        """Leaves the running instances as a crash would, for the next start."""
        drivers = list(self._drivers.values())
        for driver in drivers:
            driver.cancel()
        await asyncio.gather(*drivers, return_exceptions=True)

    def start(self, process: Process, key: str, entities: dict[str, Entity], actor: Identity | None) -> Instance:
        with self._store.transaction():
            for earlier in self._store.instances(1, newest=True, key=key, process=process.iri):
                if earlier.status in ("running", "waiting"):
                    raise Problem(409, f"`{key}` is still under way.")
                if any(entity.id == key for entity in entities.values()):
                    raise Problem(409, f"`{key}` exists already.")
            if any(self._store.get(shape, entity.id) for shape, entity in entities.items()):
                raise Problem(409, f"`{key}` exists already.")
            instance = self._add(process, key, entities, actor)
            self._advance(instance, None)
        return instance

    def complete(self, element: Element, key: str, data: Data, actor: Identity) -> Instance:
        with self._store.transaction():
            for instance in self._store.instances(1, key=key, status="waiting", element=element.iri):
                instance.actor = actor
                try:
                    self.steps.apply(instance, element, data)
                except Failure as error:
                    raise Problem(409, f"{element.label} can't be completed: {error}") from error
                self._advance(instance, data, applied=True)
                return instance
        raise Problem(409, f"{element.label} isn't open for `{key}`.")

    def _add(self, process: Process, key: str, entities: dict[str, Entity], actor: Identity | None) -> Instance:
        instance = self._store.add_instance(process.iri, key, self._edition)
        instance.entities, instance.actor = dict(entities), actor
        return instance

    def _advance(self, instance: Instance, outcome: Outcome | None, applied: bool = False) -> None:
        """Ends the current element with its outcome, if there is one, and goes on to the next wait."""
        try:
            self._move(instance, outcome, applied)
        except sqlite3.Error:
            raise
        except Exception as error:
            instance.status, instance.engine, instance.error = "failed", None, str(error)
            log.error("%s failed: %s", _place(instance), error, exc_info=not isinstance(error, Failure | TaskError))
            self.steps.take_error_exits(instance)
        self._store.save(instance)
        self._streams.checkpoint(instance)
        self._drive_later(instance)

    def _move(self, instance: Instance, outcome: Outcome | None, applied: bool) -> None:
        process = self._model.processes[instance.process]
        bpmn = self._read(instance, process.file)
        token = Engine(bpmn, instance.engine, lambda condition: self._feel.holds(condition, instance.variables))
        if isinstance(outcome, TaskError) and token.throw(outcome.code):
            log.warning("%s took an error boundary: %s", _place(instance), outcome)
        elif isinstance(outcome, Exception):
            raise outcome
        elif outcome is not None:
            if not applied:
                self.steps.apply(instance, self._model.element(instance.element or ""), outcome)
            token.complete()

        while found := token.next():
            name, kind = found
            element = self._model.element(f"{process.diagram}#{name}")
            instance.element, instance.call, instance.run = element.iri, secrets.token_hex(16), None
            self.steps.check_states(instance, element)
            if element.form or (element.invokes and element.invokes.implementation):
                instance.status, instance.engine = "waiting" if element.form else "running", token.save()
                return
            if kind == "userTask" or (kind == "businessRuleTask" and not element.decision):
                raise Failure("the model no longer says how to do this task")
            self._perform(instance, element)
            if kind == "intermediateThrowEvent":
                self._throw(instance, element)
            token.complete()
        instance.status, instance.element, instance.engine = "finished", None, None

    def _perform(self, instance: Instance, element: Element) -> None:
        result: Data = {}
        if element.decision:
            result = self.steps.decide(instance, element, element.decision, self._read(instance, element.decision.file))
        if element.invokes:
            self.steps.request(instance, element, element.invokes)
        self.steps.apply(instance, element, result)

    def _throw(self, instance: Instance, element: Element) -> None:
        for channel in element.channels:
            entity = channel.accepts and self.steps.current(instance, channel.accepts)
            if channel.accepts and not entity:
                raise Failure(f"there is no {channel.accepts.name} to publish")
            self._streams.publish(instance, channel, "done", entity.data if entity else {})
            for process in self._model.processes.values():
                if channel.iri in process.subscribes:
                    started = self._add(process, instance.key, instance.entities, instance.actor)
                    self._store.save(started)
                    self._drive_later(started)

    def _drive_later(self, instance: Instance) -> None:
        # The task starts only once the caller gives way, and so after its transaction.
        if instance.status == "running" and instance.id not in self._drivers:
            self._drivers[instance.id] = asyncio.create_task(self._drive(instance.id))

    async def _drive(self, number: int) -> None:
        try:
            while running := self._store.instances(id=number, status="running"):
                instance = running[0]
                outcome = await self._call(instance) if instance.element else None
                with self._store.transaction():
                    self._advance(instance, outcome)
                await asyncio.sleep(0)
        except sqlite3.Error as error:
            log.error("instance %s can't be saved, and goes on at the next start: %s", number, error)
        finally:
            del self._drivers[number]

    async def _call(self, instance: Instance) -> Outcome:
        element = self._model.element(instance.element or "")
        operation = element.invokes
        if operation is None or operation.implementation is None:
            return Failure("the model no longer says how to do this task")
        try:
            call = Call(instance, element, operation, self.steps.request(instance, element, operation))
            return self.steps.reply(operation, await self._calls.make(call))
        except (TaskError, Failure) as error:
            return error
        except Exception as error:
            log.exception("%s raised an exception", _place(instance))
            return Failure(repr(error))

    def _read(self, instance: Instance, file: str) -> str:
        """The file as it was when the instance started, or as it is if the model didn't have it then."""
        return self._files_of(instance.edition).get(file) or self._files[file]


def _place(instance: Instance) -> str:
    return f"{local(instance.process)} {instance.key!r}, at {local(instance.element or 'its start')},"
