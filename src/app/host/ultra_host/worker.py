"""Takes instances from one wait to the next, in one transaction each, and keeps their calls going."""

import asyncio
import logging
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from .calls import Call, Calls
from .diagrams import Node
from .errors import Failure, Invalid, Problem, TaskError
from .exact import Data
from .execution import Execution
from .model import Channel, Element
from .policy import Identity
from .records import UNDER_WAY, Entity, Instance
from .services import Services
from .tokens import Token, Tokens

log = logging.getLogger(__name__)
MOST_MESSAGES = 1000
# Each has up to 200 moves.
MOST_TURNS = 500
AFTER_A_WRITE_ERROR_SECONDS = 5
NOT_OPEN = "Someone else may have done it or be meant to, or time ran out."


class Worker:
    def __init__(self, app: Services) -> None:
        self._app = app
        self._store = app.store
        self._calls = Calls(app)
        self._drivers: dict[int, asyncio.Task[None]] = {}
        self._calling: dict[int, dict[str, asyncio.Task[None]]] = {}

    def recover(self) -> None:
        for number in self._store.interrupted():
            self._drive_later(number)

    async def stop(self) -> None:
        """Leaves the running instances as a crash would, for the next start."""
        tasks = [*self._drivers.values(), *(task for calls in self._calling.values() for task in calls.values())]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def start(
        self, process: str, key: str, entities: dict[str, Entity], actor: Identity | None, owner: str | None
    ) -> Instance:
        event = self._app.editions.current.roots[process].plain_start
        assert event is not None
        with self._app.database.transaction():
            self._check_key(process, key, entities, owner)
            instance = self._add(event, key, entities, actor, owner)
            self._change(instance)
            # Until a task writes it, the one who sent it would see nothing.
            for shape, entity in entities.items() if instance.tokens else []:
                if not self._app.entities.get(shape, entity.id):
                    self._app.entities.put(shape, replace(entity, instance=instance.id), pending=True)
        return instance

    def start_at(self, event: Node, key: str) -> None:
        self._change(self._add(event, key, {}, None, None))

    def complete(self, element: Element, key: str, task: str | None, data: Data, actor: Identity) -> Instance:
        """`task` picks one of several tokens at the element."""
        with self._app.database.transaction():
            for instance in self._under_way(key)[::-1]:
                if not _open_at(instance, element, task, actor):
                    continue
                with self._changing(instance) as execution:
                    # Its deadline may have passed.
                    execution.advance()
                    if token := _open_at(instance, element, task, actor):
                        instance.actor, name = actor, execution.name(token)
                        # No condition may read the answer of an earlier round.
                        self._app.step(instance, token).assign(dict.fromkeys(element.results))
                        try:
                            execution.finish(token, data)
                        except Failure as error:
                            cause = error.__cause__
                            if isinstance(cause, Invalid) and all(it.field in data for it in cause.violations):
                                raise cause from None
                            raise Problem(409, f"“{name}” can't be completed: {error}.") from error
                        self._store.note(instance.id, f"{actor.user} completed “{name}”.", data)
                        return instance
        raise Problem(409, f"“{element.label}” isn't open for `{key}`. {NOT_OPEN}")

    def post(
        self, channels: list[Channel], key: str, entities: dict[str, Entity], actor: Identity | None, owner: str | None
    ) -> Instance:
        """Sends a message from outside, and gives the newest instance that got it."""
        data = next((entity.data for entity in entities.values()), {})
        with self._app.database.transaction():
            sender = Instance(0, "", key, owner=owner, actor=actor)
            reached = [instance for channel in channels for instance in self._send(sender, channel, data, entities)]
            if not reached:
                raise Problem(409, f"Nothing waits for this message under `{key}`, or will.")
            for number in sorted(set(reached)):
                with self._changing(instance := self.load(number)) as execution:
                    execution.posted = [message for message, _ in self._store.messages(number)[-len(channels) :]]
        return instance

    def retry(self, number: int, who: str) -> None:
        with self._app.database.transaction():
            instance = self.load(number)
            if instance.status != "failed":
                raise Problem(409, f"Instance {number} is {instance.status}, so there is nothing to retry.")
            newest = self._store.newest(key=instance.key, process=instance.process)
            if newest and newest.id != number and newest.status in ("running", "waiting"):
                raise Problem(409, f"Instance {newest.id} has the same key, and is under way.")
            editions = self._app.editions
            instance.edition = editions.for_retry(instance.tokens, editions.get(instance.edition)).id
            self._store.note(number, f"{who} retried it.")
            self._change(instance, lambda execution: execution.engine.retry())

    def cancel(self, number: int, who: str) -> None:
        with self._app.database.transaction():
            instance = self.load(number)
            if instance.status not in UNDER_WAY:
                raise Problem(409, f"Instance {number} is {instance.status} already.")
            instance.tokens, instance.status, instance.error, instance.hint = Tokens(), "cancelled", None, None
            self._store.note(number, f"{who} cancelled it.")
            self._save(instance)

    def resume(self, number: int, act: Callable[[Execution], None] | None = None) -> Instance:
        """Lets a stored instance go on. Whatever unforeseen goes wrong then fails it."""
        try:
            with self._app.database.transaction():
                instance = self.load(number)
                if instance.status in UNDER_WAY:
                    self._change(instance, act)
        except sqlite3.Error:
            raise
        except Exception as error:
            log.exception("instance %s can't go on", number)
            with self._app.database.transaction():
                instance = self.load(number)
                self._break(instance, f"the model no longer fits this instance ({error!r})")
        return instance

    def load(self, number: int) -> Instance:
        instance = self._store.load(number)
        if instance is None:
            raise Problem(404, f"There is no instance {number}.")
        return instance

    def _check_key(self, process: str, key: str, entities: dict[str, Entity], owner: str | None) -> None:
        if earlier := self._store.newest(key=key, process=process):
            if self._app.is_hidden(earlier, owner):
                raise Problem(403, f"`{key}` is someone else's.")
            if any(entity.id == key for entity in entities.values()):
                raise Problem(409, f"`{key}` exists already.")
            if earlier.status in ("running", "waiting"):
                raise Problem(409, "The last one is still under way. Send this once that has ended.")
        if any(self._app.entities.get(shape, entity.id) for shape, entity in entities.items()):
            raise Problem(409, f"`{key}` exists already.")

    def _under_way(self, key: str, but: int = 0) -> list[Instance]:
        found = self._store.summaries(key=key)
        return [self.load(each.id) for each in found if each.status in UNDER_WAY and each.id != but]

    def _add(
        self, event: Node, key: str, entities: dict[str, Entity], actor: Identity | None, owner: str | None
    ) -> Instance:
        assert event.parent is not None
        instance = self._store.add(event.parent.iri, key, self._app.editions.current.id, owner)
        instance.entities, instance.actor = dict(entities), actor
        self._execution(instance).engine.start(event)
        self._store.note(instance.id, f"It started at “{event.name}”" + (f", for {actor.user}." if actor else "."))
        return instance

    def _send(self, sender: Instance, channel: Channel, data: Data, entities: dict[str, Entity]) -> list[int]:
        """To each other instance with the key that may still take it. That keeps it until it does."""
        editions, reserved = self._app.editions, channel.accepts.reserved if channel.accepts else set()
        data = {
            name: data.get(name) for name in (channel.accepts.fields if channel.accepts else []) if name not in reserved
        }
        others = self._under_way(sender.key, but=sender.id)
        takers = [each for each in others if editions.get(each.edition).awaits(each.tokens, channel.iri)]
        for taker in takers:
            if not sender.id and len(self._store.messages(taker.id)) >= MOST_MESSAGES:
                raise Problem(429, f"{MOST_MESSAGES:,} messages for `{sender.key}` are waiting already.")
            self._store.add_message(taker.id, channel.iri, data)
        for event in editions.current.starts(channel.iri):
            assert event.parent is not None
            if all(taker.process != event.parent.iri or taker.status == "failed" for taker in takers):
                if not sender.id:
                    self._check_key(event.parent.iri, sender.key, entities, sender.owner)
                takers.append(started := self._add(event, sender.key, entities, sender.actor, sender.owner))
                started.variables = dict(data)
                self._store.save(started)
        self._app.database.after_commit(lambda: self._drive_later(*(taker.id for taker in takers)))
        return [taker.id for taker in takers]

    def _execution(self, instance: Instance) -> Execution:
        return Execution(self._app, instance, lambda *message: self._send(instance, *message))

    def _change(self, instance: Instance, act: Callable[[Execution], None] | None = None) -> None:
        with self._changing(instance) as execution:
            if act:
                act(execution)

    @contextmanager
    def _changing(self, instance: Instance) -> Iterator[Execution]:
        execution = self._execution(instance)
        # Version 1 of the database had no token for an instance that hadn't moved yet.
        if not instance.tokens:
            execution.engine.start(self._app.editions.get(instance.edition).roots[instance.process].starts[0])
        yield execution
        execution.advance()
        execution.summarise()
        self._save(instance)

    def _break(self, instance: Instance, error: str) -> None:
        for token in instance.tokens:
            if token.state in ("ready", "running", "waiting", "done"):
                token.state, token.retry, token.error = "failed", token.state, error
        instance.status, instance.error = "failed", error
        self._save(instance)

    def _save(self, instance: Instance) -> None:
        self._store.save(instance)
        self._app.streams.checkpoint(instance)
        for shape, entity in instance.entities.items() if instance.status == "finished" else []:
            self._app.entities.remove_pending(shape, entity.id)
        self._app.database.after_commit(lambda: self._keep_going(instance))

    def _keep_going(self, instance: Instance) -> None:
        """Makes the call of each running token, and stops those whose tokens have gone."""
        running = {token.id: token for token in instance.tokens if token.state == "running"}
        calls = self._calling.pop(instance.id, {})
        for name in calls.keys() - running.keys():
            calls.pop(name).cancel()
        calls |= {
            name: asyncio.create_task(self._call(instance, it)) for name, it in running.items() if name not in calls
        }
        if calls:
            self._calling[instance.id] = calls
        if _is_moving(instance):
            self._drive_later(instance.id)

    def _drive_later(self, *numbers: int) -> None:
        for number in numbers:
            if number not in self._drivers:
                self._drivers[number] = asyncio.create_task(self._drive(number))

    async def _drive(self, number: int) -> None:
        def give_up(execution: Execution) -> None:
            for token in execution.instance.tokens:
                if token.state in ("ready", "done"):
                    execution.engine.fail(token, Failure("the process goes round in a circle, and never waits"))

        try:
            turns = 0
            while _is_moving(await self._persist(number, give_up if turns >= MOST_TURNS else None)):
                turns += 1
                await asyncio.sleep(0)
        finally:
            del self._drivers[number]

    async def _call(self, instance: Instance, token: Token) -> None:
        outcome = await self._outcome(instance, token)

        def end(execution: Execution) -> None:
            if (current := execution.instance.tokens.get(token.id)) and current.state == "running":
                execution.end_call(current, outcome)

        await self._persist(instance.id, end)

    async def _outcome(self, instance: Instance, token: Token) -> Data | TaskError | Failure:
        element = self._app.model.element(token.element)
        operation = element.invokes
        if operation is None or operation.implementation is None:
            return Failure("the model no longer says how to do this task")
        try:
            request = self._app.step(instance, token).request(element, operation, self._app.guard)
            return await self._calls.make(Call(instance, token, element, operation, request))
        except (TaskError, Failure) as error:
            return error
        except Exception as error:
            log.exception("instance %s: the call of %s raised an exception", instance.id, element.label)
            return Failure(f"its call raised {type(error).__name__}: {error}")

    async def _persist(self, number: int, act: Callable[[Execution], None] | None) -> Instance:
        """A result that has been paid for is kept until the disk has room."""
        while True:
            try:
                return self.resume(number, act)
            except sqlite3.Error as error:
                log.error("instance %s can't be saved, and is tried again: %s", number, error)
                await asyncio.sleep(AFTER_A_WRITE_ERROR_SECONDS)


def _is_moving(instance: Instance) -> bool:
    return any(token.state in ("ready", "done") for token in instance.tokens)


def _open_at(instance: Instance, element: Element, task: str | None, actor: Identity) -> Token | None:
    waiting = (token for token in instance.tokens if token.element == element.iri and token.state == "waiting")
    return next((token for token in waiting if task in (None, token.id) and token.assignee in (None, actor.user)), None)
