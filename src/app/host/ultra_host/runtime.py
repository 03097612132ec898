"""What generated routes and `extensions.py` call. Operations, processes and shapes are named by their IRIs."""

import secrets
from dataclasses import replace

from fastapi import Request, Response
from fastapi.responses import RedirectResponse, StreamingResponse

from . import exact
from .bodies import read_entity
from .config import Config
from .errors import Problem
from .exact import Data
from .model import Model, Operation
from .policy import Guard
from .store import Entity, Instance, Store
from .streams import Streams
from .views import Item, Views, url
from .vocabulary import local
from .worker import Worker

LONGEST_LIST = 200


class Runtime:
    """Use it only from `async def` routes: it isn't safe for threads."""

    def __init__(self, config: Config) -> None:
        self.model = Model(config.graph)
        self.store = Store(config.database)
        self.guard = Guard(config, self.model.facts)
        self.views = Views(config)
        self.streams = Streams(self.model, self.store)
        self.worker = Worker(config, self.model, self.store, self.streams, self.guard)

    def page(self, request: Request, template: str, invent: list[str]) -> Response:
        """Each variable in `invent` gets a new key, unless the address has one."""
        keys = {name: value for name, value in {**request.query_params, **request.path_params}.items() if value}
        if missing := {name: secrets.token_hex(8) for name in invent if name not in keys}:
            return RedirectResponse("?" + request.url.include_query_params(**missing).query, 303)
        return self.views.render(template, keys=keys, identity=self.guard.identity(request), path=request.url.path)

    def read(self, request: Request, operation: str, component: str | None) -> Response:
        found = self._admit(request, operation)
        assert found.returns is not None
        fields: Data = {}
        columns: dict[str, str] = {}
        for variable, value in request.path_params.items():
            field = found.returns.field_at(found.variables.get(variable))
            if field in ("id", None):
                columns[field or "key"] = value
            else:
                fields[field or ""] = value
        entities = self.store.entities(found.returns.iri, LONGEST_LIST, fields, **columns)
        shown = self._visible(component, entities)
        as_json = component is None or _wants_json(request, found)
        if "id" in columns and not (shown if as_json else entities):
            raise Problem(404, f"There is no `{columns['id']}`.")
        if component is None or as_json:
            return _json(shown[0].data if "id" in columns else [entity.data for entity in shown])
        return self._fragment(request, component, shown, item=False)

    async def start(
        self, request: Request, operation: str, process: str, component: str | None, item: bool
    ) -> Response:
        found, started = self._admit(request, operation), self.model.processes[process]
        key = request.path_params.get(started.key or "") or secrets.token_hex(8)
        entity = await read_entity(request, found, key)
        entities = {found.accepts.iri: entity} if found.accepts else {}
        instance = self.worker.start(started, key, entities, self.guard.identity(request))
        return self._reply(request, found, self._returned(found, instance), component, item)

    async def complete(
        self, request: Request, operation: str, task: str, component: str | None, item: bool
    ) -> Response:
        identity = self.guard.require(request)
        self.guard.enforce(request, task)
        found = self._admit(request, operation)
        key = request.path_params[self.model.process_of(task).key or ""]
        data = (await read_entity(request, found, key)).data
        assert found.accepts is not None
        # A field that was left empty is emptied, and one that the form doesn't have is left alone.
        asked = (found.form_fields or found.accepts.fields.keys()) - found.accepts.reserved
        instance = self.worker.complete(
            self.model.element(task), key, {name: data.get(name) for name in asked}, identity
        )
        return self._reply(request, found, self._returned(found, instance), component, item)

    async def write(self, request: Request, operation: str, component: str | None, item: bool) -> Response:
        """Stores the body as a new entity, for an operation that has no process."""
        found = self._admit(request, operation)
        assert found.accepts is not None
        entity = await read_entity(request, found, None)
        if self.store.get(found.accepts.iri, entity.id):
            raise Problem(409, f"`{entity.id}` exists already.")
        self.store.put(found.accepts.iri, entity)
        return self._reply(request, found, entity, component, item)

    def stream(self, request: Request, channel: str) -> Response:
        self.guard.enforce(request, channel)
        (key,) = request.path_params.values()
        events = self.streams.follow(channel, key)
        return StreamingResponse(events, media_type="text/event-stream", headers={"X-Accel-Buffering": "no"})

    def inbox(self, request: Request) -> Response:
        identity = self.guard.require(request)
        waiting = [
            instance
            for element in self.model.user_tasks()
            if element.completed_by and not self.guard.refusal(identity, element.iri, str(element.completed_by.node))
            for instance in self.store.instances(LONGEST_LIST, status="waiting", element=element.iri)
        ]
        tasks = [self._task(instance) for instance in sorted(waiting, key=lambda each: each.id)[:LONGEST_LIST]]
        if _wants_json(request, None):
            return _json([task | {"reads": {name: it.fields for name, it in task["reads"].items()}} for task in tasks])
        return self.views.render("_inbox.html", tasks=tasks, identity=identity, path=request.url.path)

    def entities(self, shape: str) -> list[Data]:
        """Every stored entity of a shape, the oldest first."""
        return [entity.data for entity in self.store.entities(shape, -1, {})]

    def _task(self, instance: Instance) -> Data:
        element = self.model.element(instance.element or "")
        assert element.completed_by is not None
        keys = {self.model.processes[instance.process].key or "": instance.key}
        read = {shape.name: self.worker.steps.current(instance, shape) for shape in element.reads}
        return {
            "task": local(element.iri),
            "label": element.label,
            "key": instance.key,
            "keys": keys,
            "form": element.form,
            "url": url(element.completed_by.path, keys),
            "reads": {name: self._item(entity) for name, entity in read.items() if entity},
        }

    def _admit(self, request: Request, operation: str) -> Operation:
        self.guard.enforce(request, operation)
        return self.model.operations[operation]

    def _returned(self, operation: Operation, instance: Instance) -> Entity | None:
        entity = self.worker.steps.current(instance, operation.returns) if operation.returns else None
        return entity and replace(entity, instance=instance.id)

    def _reply(
        self, request: Request, operation: Operation, entity: Entity | None, component: str | None, item: bool
    ) -> Response:
        shown = self._visible(component, [entity] if entity and operation.returns else [])
        if component is None or _wants_json(request, operation):
            return _json(shown[0].data if shown else {})
        return self._fragment(request, component, shown, item)

    def _visible(self, component: str | None, entities: list[Entity]) -> list[Entity]:
        states = self.model.visible_when(component or "")
        return [entity for entity in entities if not states or entity.state in states]

    def _fragment(self, request: Request, component: str, entities: list[Entity], item: bool) -> Response:
        items = [self._item(entity) for entity in entities]
        if not items and item:
            return Response(media_type="text/html")
        if item:
            return self.views.render(f"{component}_item.html", item=items[0], keys=request.path_params)
        return self.views.render(f"{component}.html", items=items, keys=request.path_params)

    def _item(self, entity: Entity) -> Item:
        return Item(entity.id, entity.key, entity.state, entity.data, self.store.status(entity.instance))


def _wants_json(request: Request, operation: Operation | None) -> bool:
    return bool(operation and operation.gives_json) or request.headers.get("accept", "").startswith("application/json")


def _json(value: object) -> Response:
    return Response(exact.dumps(value), media_type="application/json")
