"""The four kinds of implementation of an operation: a workflow, a completion, an HTTP endpoint and a function."""

import asyncio
import http.client
import importlib
import inspect
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

from rdflib import RDF

from . import exact
from .config import Config
from .drafts import Draft
from .errors import Failure, StartError, TaskError
from .exact import Data
from .model import Element, Model, Operation
from .runs import Listener, Runs
from .store import Instance, Store
from .streams import Streams
from .values import lexical
from .vocabulary import COMM, ULTRA

HISTORY_CHARACTERS = 4000
HTTP_SECONDS = 60
LARGEST_REPLY = 8 << 20


@dataclass(frozen=True)
class Call:
    instance: Instance
    element: Element
    operation: Operation
    request: Data


class Calls:
    def __init__(self, config: Config, model: Model, store: Store, streams: Streams) -> None:
        self._model = model
        self._store = store
        self._streams = streams
        self._files = config.files
        self._runs = Runs(config)
        self._handlers = {node: _import(str(name)) for node, name in model.facts.subject_objects(COMM.handler)}

    async def make(self, call: Call) -> Any:
        """The reply, not yet validated."""
        kinds = self._model.facts.all(call.operation.implementation, RDF.type)
        if ULTRA.Workflow in kinds:
            # Never an older spec: only this one was checked against the tools that the model grants now.
            return await self._workflow(call, self._files[self._model.setting(call.operation, "spec")])
        if COMM.LLMCompletion in kinds:
            return await self._completion(call)
        if COMM.HTTPEndpoint in kinds:
            variable = self._model.setting(call.operation, "urlVariable")
            base = os.environ.get(variable) or self._model.setting(call.operation, "url")
            key = self._model.processes[call.instance.process].key
            return await asyncio.to_thread(_fetch, call, base, key)
        assert call.operation.implementation is not None
        handler = self._handlers[call.operation.implementation]
        if inspect.iscoroutinefunction(handler):
            return await handler(dict(call.request))
        return await asyncio.to_thread(handler, dict(call.request))

    async def _workflow(self, call: Call, spec: str) -> Any:
        def listen(event: Data) -> None:
            if event["event"] in ("stepStarted", "stepEnded"):
                state = "started" if event["event"] == "stepStarted" else "dropped" if event["failure"] else "finished"
                self._publish(call, "progress", {"agent": event["agent"], "summary": event["summary"], "state": state})

        return await self._run(call, spec, call.request, listen)

    async def _completion(self, call: Call) -> Any:
        assert call.operation.returns is not None
        (field,) = call.operation.returns.fields.values()
        text: Data = {"type": "string"} | ({"maxLength": field.max_length} if field.max_length else {})
        schema = {"type": "object", "properties": {field.name: text}, "required": [field.name]}
        step: Data = {"prompt": "{args.instructions}\n\n{args.history}{args.request}"}
        step["schema"] = schema | {"additionalProperties": False}
        if model := self._model.setting(call.operation, "model"):
            step["model"] = model
        spec = {"name": "completion", "phases": [{"id": "reply", "kind": "single", "step": step}]}
        arguments = {
            "instructions": self._model.setting(call.operation, "instructions"),
            "history": self._history(call),
            "request": _lines(call.request),
        }
        draft, shown = Draft(), False

        def listen(event: Data) -> None:
            nonlocal draft, shown
            if event["event"] == "activity" and event["activity"] in ("asking", "retrying"):
                if shown:
                    self._publish(call, "reset", {})
                draft, shown = Draft(), False
            elif event["event"] == "draft" and event["part"] == "result" and (delta := draft.add(event["text"])):
                shown = True
                self._publish(call, None, {"text": delta})

        return await self._run(call, exact.dumps(spec), arguments, listen)

    def _history(self, call: Call) -> str:
        """The earlier requests and replies under this key, as the task stored them."""
        count = int(self._model.setting(call.operation, "history") or 0)
        if not count or not call.element.writes or not call.operation.returns:
            return ""
        shape, names = call.element.writes[0], [*call.request, *call.operation.returns.fields]
        stored = self._store.entities(shape.iri, count + 1, {}, key=call.instance.key)
        turns = [each.data for each in stored if each.instance != call.instance.id and names[-1] in each.data]
        history = ""
        for data in reversed(turns[-count:]):
            turn = _lines({name: data[name] for name in names if name in data}) + "\n\n"
            if len(turn) + len(history) > HISTORY_CHARACTERS:
                break
            history = turn + history
        return history and f"Earlier:\n{history}Now:\n"

    async def _run(self, call: Call, spec: str, arguments: Data, listen: Listener) -> Any:
        instance = call.instance

        def note(run: str) -> None:
            instance.run = run
            self._store.save(instance)

        def follow(event: Data) -> None:
            if event["event"] == "runStarted":
                note(event["runId"])
            listen(event)

        resume = self._model.setting(call.operation, "resume") == "true"
        if instance.run:
            result = await self._runs.recover(instance.run, resume, follow)
        elif instance.run is None or resume:
            result = await self._runs.run(spec, arguments, lambda: note(""), follow)
        else:
            raise TaskError("aborted", "the app stopped as the run was starting")
        return result[0] if isinstance(result, list) and len(result) == 1 else result

    def _publish(self, call: Call, name: str | None, data: Data) -> None:
        for channel in call.element.channels:
            self._streams.publish(call.instance, channel, name or channel.event, data)


def _lines(data: Data) -> str:
    return "\n".join(f"{name}: {lexical(value)}" for name, value in data.items())


def _import(dotted: str) -> Callable[[Data], Any]:
    module, _, name = f"handlers.{dotted}".rpartition(".")
    try:
        handler: Callable[[Data], Any] = getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError) as error:
        raise StartError(f"the handler `{dotted}` can't be loaded: {error}") from error
    return handler


def _fetch(call: Call, base: str, key: str | None) -> Any:
    operation, url = call.operation, urlsplit(base)
    if url.scheme not in ("http", "https"):
        raise Failure("the endpoint has no http or https URL")
    path = url.path.rstrip("/") + operation.path if operation.path else url.path or "/"
    for variable, mapped in operation.variables.items():
        field = operation.accepts and operation.accepts.field_at(mapped)
        value = lexical(call.request.get(field or "", call.instance.key if variable == key else ""))
        if value in ("", ".", ".."):
            raise Failure(f"`{value}` can't stand for {{{variable}}} in a URL")
        path = path.replace(f"{{{variable}}}", quote(value, safe=""))
    form = urlencode({name: lexical(value) for name, value in call.request.items()})
    headers = {"Accept": "application/json", "Idempotency-Key": call.instance.call}
    body = None
    if operation.method == "GET":
        path += f"?{form}" if form else ""
    else:
        headers["Content-Type"] = operation.media_type or "application/json"
        body = exact.dumps(call.request) if headers["Content-Type"] == "application/json" else form
    connect = http.client.HTTPSConnection if url.scheme == "https" else http.client.HTTPConnection
    connection = connect(url.netloc, timeout=HTTP_SECONDS)
    try:
        connection.request(operation.method, path, body, headers)
        response = connection.getresponse()
        status, content = response.status, response.read(LARGEST_REPLY)
    except (OSError, http.client.HTTPException) as error:
        status, content = 503, str(error).encode()
    finally:
        connection.close()
    if 200 <= status < 300:
        return exact.loads(content) if operation.returns else None
    cause = f"{url.netloc} gave {status}: {content[:200].decode(errors='replace')}"
    raise TaskError(operation.statuses[status], cause) if operation.statuses.get(status) else Failure(cause)
