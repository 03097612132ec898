"""The four kinds of implementation of an operation: a workflow, a completion, an HTTP endpoint and a function."""

import asyncio
import importlib
import inspect
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from rdflib import RDF

from . import completions, endpoints, exact
from .drafts import Draft
from .entities import Query
from .errors import Failure, StartError
from .exact import Data
from .model import Element, Operation
from .records import Instance, Page
from .runs import Job, Listener, Runs, aborted
from .services import Services
from .steps import checked_reply
from .tokens import Token
from .vocabulary import COMM, ULTRA


@dataclass(frozen=True)
class Call:
    instance: Instance
    token: Token
    element: Element
    operation: Operation
    request: Data


class _CutOff(Exception):
    """The model has written all that it may in one reply, and would be asked to start over."""


class Calls:
    def __init__(self, app: Services) -> None:
        self._app = app
        self._model = app.model
        self._runs = Runs(app.config, app.store.set_spending)
        self._handlers = {node: _import(str(name)) for node, name in app.model.facts.subject_objects(COMM.handler)}

    async def make(self, call: Call) -> Data:
        """The reply, validated."""
        kinds = self._model.facts.all(call.operation.implementation, RDF.type)
        if ULTRA.Workflow in kinds:
            return await self._workflow(call)
        if COMM.LLMCompletion in kinds:
            return await self._completion(call)
        reply = await (self._endpoint(call) if COMM.HTTPEndpoint in kinds else self._handler(call))
        return checked_reply(call.operation, reply)

    async def _endpoint(self, call: Call) -> Any:
        base = os.environ.get(self._setting(call, "urlVariable")) or self._setting(call, "url")
        keys = {self._model.key_variable(call.operation) or "": call.instance.key}
        return await asyncio.to_thread(endpoints.fetch, call.operation, base, call.request, keys, call.token.id)

    async def _handler(self, call: Call) -> Any:
        assert call.operation.implementation is not None
        handler = self._handlers[call.operation.implementation]
        if inspect.iscoroutinefunction(handler):
            return await handler(dict(call.request))
        return await asyncio.to_thread(handler, dict(call.request))

    async def _workflow(self, call: Call) -> Data:
        def listen(event: Data) -> None:
            if event["event"] in ("stepStarted", "stepEnded"):
                state = "started" if event["event"] == "stepStarted" else "dropped" if event["failure"] else "finished"
                self._publish(call, "progress", {"agent": event["agent"], "summary": event["summary"], "state": state})

        # Never an older spec: only this one was checked against the tools that the model grants now.
        job = Job(self._app.config.files[self._setting(call, "spec")], call.request)
        return await self._run(call, job, listen, lambda result: checked_reply(call.operation, result))

    async def _completion(self, call: Call) -> Data:
        assert call.operation.returns is not None
        (field,) = call.operation.returns.fields.values()
        arguments = {
            "instructions": self._setting(call, "instructions"),
            "history": completions.history(self._turns(call, field.name)),
            "request": completions.lines(call.request),
        }
        draft = Draft()

        def listen(event: Data) -> None:
            nonlocal draft
            if event["event"] == "activity" and event["activity"] in ("asking", "retrying"):
                if event["activity"] == "asking" and draft.is_cut_off:
                    raise _CutOff
                if draft.text:
                    self._publish(call, "reset", {})
                draft = Draft()
            elif event["event"] == "draft" and event["part"] == "result" and (delta := draft.add(event["text"])):
                self._publish(call, None, {"text": delta})

        def reply(result: Data, is_whole: bool = True) -> Data:
            return checked_reply(call.operation, {field.name: completions.fitted(result[field.name], field, is_whole)})

        if call.token.run:
            self._publish(call, "reset", {})
        job = Job(exact.dumps(completions.spec(field, self._setting(call, "model"))), arguments)
        try:
            return await self._run(call, job, listen, reply)
        except _CutOff:
            return reply({field.name: draft.text}, is_whole=False)

    def _turns(self, call: Call, reply: str) -> list[Data]:
        """The earlier requests and replies under this key, as the task stored them."""
        count = int(self._setting(call, "history") or 0)
        if not count or not call.element.writes:
            return []
        shape = call.element.writes[0]
        query = Query(shape.iri, {"key": call.instance.key}, having=reply)
        query.owners = [call.instance.owner, None] if shape.private else None
        stored = [
            each for each in self._app.entities.find(query, Page(1, count + 1)) if each.instance != call.instance.id
        ]
        return [{name: it.data[name] for name in [*call.request, reply] if name in it.data} for it in stored[-count:]]

    async def _run(self, call: Call, job: Job, listen: Listener, check: Callable[[Any], Data]) -> Data:
        store, token = self._app.store, call.token

        def follow(event: Data) -> None:
            if event["event"] == "runStarted":
                with self._app.database.transaction():
                    store.set_run(token, event["runId"])
                    store.add_run(event["runId"], call.instance.id, self._name(call), job.digest)
            listen(event)

        async def anew(reuse: str | None = None) -> Data:
            return check(await self._runs.run(job, reuse, lambda: store.set_run(token, ""), follow))

        is_retry, resumes = token.retry is not None, self._setting(call, "resume") == "true"
        if token.run == "" and not (is_retry or resumes):
            raise aborted("the app stopped as the run was starting")
        stored = await self._runs.settle(token.run) if token.run else None
        if not token.run or (is_retry and not stored):
            return await anew()
        if is_retry and store.job_of(token.run) not in (job.digest, None):
            return await anew(reuse=token.run)
        if stored and stored.is_finished:
            try:
                return check(stored.result())
            except Failure:
                if is_retry:
                    return await anew()
                raise
        if stored and stored.has_ended and not is_retry:
            return check(stored.result())
        if not stored or not (is_retry or resumes):
            raise aborted(f"run {token.run} was cut off when the app stopped")
        return check(await self._runs.resume(token.run, is_retry, follow))

    def _name(self, call: Call) -> str:
        return self._app.editions.get(call.instance.edition).nodes[call.token.element].name

    def _setting(self, call: Call, name: str) -> str:
        return self._model.setting(call.operation, name)

    def _publish(self, call: Call, name: str | None, data: Data) -> None:
        for channel in call.element.channels:
            self._app.streams.publish(call.instance, channel, name or channel.event, data)


def _import(dotted: str) -> Callable[[Data], Any]:
    module, _, name = f"handlers.{dotted}".rpartition(".")
    try:
        handler: Callable[[Data], Any] = getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError) as error:
        raise StartError(f"the handler `{dotted}` can't be loaded: {error}") from error
    return handler
