"""What generated routes and `extensions.py` call. Operations, processes and shapes are named by their IRIs."""

import secrets
from dataclasses import replace

from fastapi import Request, Response
from fastapi.responses import RedirectResponse, StreamingResponse

from . import exact, submissions
from .bodies import read_entity, read_nulls, refuse_blank, require_zones
from .config import Config
from .entities import Query
from .errors import Problem
from .exact import Data
from .model import Operation
from .policy import in_words
from .records import UNDER_WAY, Entity
from .services import Services
from .submissions import Made
from .views import Item, Pager, Views, is_navigation, page_of, url, wants_json
from .vocabulary import local
from .worker import Worker


class Runtime:
    """Use it only from `async def` routes: it isn't safe for threads."""

    def __init__(self, config: Config) -> None:
        self.app = Services(config)
        self.guard = self.app.guard
        self.views = Views(config, self.guard)
        self.worker = Worker(self.app)
        self._model = self.app.model

    def page(self, request: Request, template: str, invent: list[str]) -> Response:
        """Each variable in `invent` gets a new key, unless the address has one."""
        keys = {name: value for name, value in {**request.query_params, **request.path_params}.items() if value}
        if missing := {name: secrets.token_hex(8) for name in invent if name not in keys}:
            return RedirectResponse("?" + request.url.include_query_params(**missing).query, 303)
        return self.views.render(request, template, keys=keys)

    def read(self, request: Request, operation: str, component: str | None) -> Response:
        found = self._admit(request, operation)
        as_json = component is None or found.gives_json or wants_json(request)
        query, page = self._query(request, found, component, as_json), page_of(request, as_json)
        entities = self.app.entities.find(query, page)
        if (
            "id" in query.columns
            and not entities
            and (as_json or not self.app.entities.count(replace(query, states=set())))
        ):
            raise Problem(404, f"There is no `{query.columns['id']}`.")
        pager = Pager(page, self.app.entities.count(query))
        if component is None or as_json:
            return self.views.data(
                request, entities[0].data if "id" in query.columns else [it.data for it in entities], pager
            )
        return self._list(request, component, entities, pager)

    async def start(
        self, request: Request, operation: str, process: str, component: str | None, item: bool
    ) -> Response:
        found = self._admit(request, operation)
        key = request.path_params.get(self._model.processes[process].key or "") or secrets.token_hex(8)
        entities = await self._given(request, found, key)
        actor, owner = self.guard.identity(request), self.guard.owner(request)
        self._check_owner(key, owner, operation)
        made = await submissions.once(
            self.app, request, lambda: (self.worker.start(process, key, entities, actor, owner).id, None)
        )
        return self._reply(request, found, self._returned(found, made), component, item)

    async def complete(
        self, request: Request, operation: str, task: str, component: str | None, item: bool
    ) -> Response:
        self.guard.enforce(request, task)
        identity, found = self.guard.require(request), self._admit(request, operation)
        key, element = request.path_params[self._model.key_variable(found) or ""], self._model.element(task)
        entity, nulls = await read_entity(request, found, key), await read_nulls(request, found)
        require_zones(found, entity, self.app.editions.current.deadlines)
        given = entity.data
        # A form doesn't show what is stored, so a field that is left blank stays as it is.
        data = {name: given.get(name) for name in found.asked if name in given or name in nulls}
        if found.accepts:
            from_path = (found.accepts.field_at(path) for path in found.variables.values())
            data |= {name: given[name] for name in from_path if name and name not in found.accepts.reserved}
        token = request.query_params.get("task")
        made = await submissions.once(
            self.app, request, lambda: (self.worker.complete(element, key, token, data, identity).id, None)
        )
        return self._reply(request, found, self._returned(found, made), component, item)

    async def send(self, request: Request, operation: str, component: str | None, item: bool) -> Response:
        """Sends the body as a message, to the instances with the key in the path."""
        found = self._admit(request, operation)
        channels = [self._model.channels[channel] for channel in found.channels]
        self.guard.enforce(request, *found.channels)
        (key,) = request.path_params.values()
        entities = await self._given(request, found, key)
        actor, owner = self.guard.identity(request), self.guard.owner(request)
        self._check_owner(key, owner, operation, *found.channels)
        made = await submissions.once(
            self.app, request, lambda: (self.worker.post(channels, key, entities, actor, owner).id, None)
        )
        entity = self._returned(found, made)
        is_hidden = entity and found.returns and found.returns.private and entity.owner not in (None, owner)
        return self._reply(request, found, None if is_hidden else entity, component, item)

    async def write(self, request: Request, operation: str, component: str | None, item: bool) -> Response:
        """Stores the body as a new entity, for an operation that has no process."""
        found = self._admit(request, operation)
        key = request.path_params.get(self._model.key_variable(found) or "")
        ((shape, entity),) = (await self._given(request, found, key)).items()

        def store() -> Made:
            if self.app.entities.get(shape, entity.id):
                raise Problem(409, f"`{entity.id}` exists already.")
            self.app.entities.put(shape, entity)
            return None, entity.id

        _, name = await submissions.once(self.app, request, store)
        return self._reply(request, found, self.app.entities.get(shape, name or ""), component, item)

    def stream(self, request: Request, channel: str) -> Response:
        self.guard.enforce(request, channel)
        (key,) = request.path_params.values()
        viewer, streams = self.guard.owner(request), self.app.streams
        roots = self.app.editions.current.roots.items()
        senders = [iri for iri, root in roots if any(self._publishes(node.iri, channel) for node in root.parts())]

        def newest() -> int | None:
            found = (self.app.store.newest(key=key, process=process) for process in senders)
            return max((it.id for it in found if it and not self.app.is_hidden(it, viewer)), default=None)

        # Pages ask again and again, since a browser keeps only six connections to a server for all of its tabs.
        if (after := request.query_params.get("after")) is not None:
            instance = newest()
            events = streams.events(instance, channel)
            known, _, count = after.partition(":")
            source = f"{instance}.{streams.generation}"
            start = int(count) if known == source and count.isdecimal() and len(count) < 10 else 0
            fresh = [("reset", "{}"), *events] if not 0 < start <= len(events) else events[start:]
            named = [[name, exact.loads(data)] for name, data in fresh]
            return self.views.data(request, {"after": f"{source}:{len(events)}", "events": named})
        if is_navigation(request):
            raise Problem(406, "This address is a stream of events, for programs.")
        body = streams.follow(channel, key, newest)
        return StreamingResponse(body, media_type="text/event-stream", headers={"X-Accel-Buffering": "no"})

    def inbox(self, request: Request) -> Response:
        identity, as_json = self.guard.require(request), wants_json(request)
        targets = {it.iri: (it.iri, str(it.completed_by.node)) for it in self._model.user_tasks() if it.completed_by}
        allowed = [task for task, both in targets.items() if not self.guard.refusal(identity, *both)]
        page = page_of(request, as_json)
        waiting, total = self.app.store.waiting_at(allowed, identity.user, page)
        tasks = [self._task(request, instance, token) for instance, token in waiting]
        if as_json:
            plain = [task | {"reads": {name: it.fields for name, it in task["reads"].items()}} for task in tasks]
            return self.views.data(request, plain, Pager(page, total))
        roles = sorted({role for both in targets.values() for role in self.guard.missing_roles(identity, *both)})
        needs = in_words(roles) if roles and not allowed else None
        return self.views.render(request, "_inbox.html", tasks=tasks, pager=Pager(page, total), needs=needs)

    def entities(self, shape: str) -> list[Data]:
        """Every stored entity of a shape, the oldest first."""
        return [entity.data for entity in self.app.entities.find(Query(shape))]

    def _publishes(self, element: str, channel: str) -> bool:
        return any(each.iri == channel for each in self._model.element(element).channels)

    def _query(self, request: Request, operation: Operation, component: str | None, as_json: bool) -> Query:
        shape, viewer = operation.returns, self.guard.owner(request)
        assert shape is not None
        query = Query(
            shape.iri, states=self._model.visible_when(component or ""), pending_of=None if as_json else viewer
        )
        query.first_of_each_key = self._model.has_first_of_each_key(component or "")
        for variable, value in request.path_params.items():
            field = shape.field_at(operation.variables.get(variable))
            if field in ("id", None):
                query.columns[field or "key"] = value
            else:
                query.fields[field or ""] = value
        if shape.private:
            # What has no owner is for those who know its key.
            is_named = query.columns or self._model.key_variable(operation)
            query.owners = [*([viewer] if viewer else []), *([None] if is_named else [])]
        return query

    def _task(self, request: Request, number: int, name: str) -> Data:
        instance = self.worker.load(number)
        token = instance.tokens.get(name)
        assert token is not None
        element, step = self._model.element(token.element), self.app.step(instance, token)
        assert element.completed_by is not None
        keys = {self._model.key_variable(element.completed_by) or "": instance.key}
        read = {shape.name: step.current(shape) for shape in element.reads}
        node = self.app.editions.get(instance.edition).nodes.get(token.element)
        items = (self._model.element(each.element).item for each in instance.tokens.ancestors(token) if each.round)
        return {
            "task": local(element.iri),
            "id": token.id,
            "label": node.name if node else element.label,
            "key": instance.key,
            "keys": keys,
            "form": element.form,
            "url": url(element.completed_by.path, keys),
            "items": {item: step.variables.get(item) for item in items if item},
            "reads": {name: self._item(request, entity) for name, entity in read.items() if entity},
        }

    def _admit(self, request: Request, operation: str) -> Operation:
        self.guard.enforce(request, operation)
        return self._model.operations[operation]

    def _check_owner(self, key: str, owner: str | None, *targets: str) -> None:
        """A message reaches every instance with its key, and so does one from a process that is started with it."""
        others = (each for each in self.app.store.summaries(key=key) if each.status in UNDER_WAY)
        if not self.guard.needs_a_role(*targets) and any(self.app.is_hidden(each, owner) for each in others):
            raise Problem(403, f"`{key}` is someone else's.")

    async def _given(self, request: Request, operation: Operation, key: str | None) -> dict[str, Entity]:
        entity = replace(await read_entity(request, operation, key), owner=self.guard.owner(request))
        require_zones(operation, entity, self.app.editions.current.deadlines)
        if not operation.channels:
            await refuse_blank(request, operation, entity)
        return {operation.accepts.iri: entity} if operation.accepts else {}

    def _returned(self, operation: Operation, made: Made) -> Entity | None:
        instance = self.worker.load(made[0] or 0)
        entity = self.app.step(instance).current(operation.returns) if operation.returns else None
        return entity and replace(entity, instance=instance.id)

    def _reply(
        self, request: Request, operation: Operation, entity: Entity | None, component: str | None, item: bool
    ) -> Response:
        states = self._model.visible_when(component or "")
        shown = [entity] if entity and operation.returns and (not states or entity.state in states) else []
        if component is None or operation.gives_json or wants_json(request):
            return self.views.data(request, shown[0].data if shown else {})
        if not item or is_navigation(request):
            return self._list(request, component, shown, None)
        if not shown:
            return Response(media_type="text/html")
        return self.views.render(
            request, f"{component}_item.html", item=self._item(request, shown[0]), keys=request.path_params
        )

    def _list(self, request: Request, component: str, entities: list[Entity], pager: Pager | None) -> Response:
        return self.views.render(
            request,
            "_fragment.html",
            component=component,
            items=[self._item(request, entity) for entity in entities],
            keys=request.path_params,
            pager=pager,
            standalone="application/xhtml+xml" in request.headers.get("accept", ""),
        )

    def _item(self, request: Request, entity: Entity) -> Item:
        instance = self.app.store.newest(id=entity.instance or 0)
        may_stop = instance is not None and self.app.may_stop(instance, self.guard.owner(request))
        return Item(entity.id, entity.key, entity.state, entity.data, instance, may_stop)
