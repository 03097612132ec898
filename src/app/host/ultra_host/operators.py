"""The operators' pages: instances by state, each on its diagram, with Retry and Cancel."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from . import pictures
from .errors import Problem
from .exact import Data
from .records import STATUSES, Instance, Summary
from .runtime import Runtime
from .views import Pager, is_navigation, page_of, wants_json
from .vocabulary import local

PATH = "/ultra/instances"


class Operators:
    def __init__(self, runtime: Runtime) -> None:
        self._app = runtime.app
        self._views = runtime.views
        self._worker = runtime.worker
        self.router = APIRouter(prefix=PATH)
        self.router.add_api_route("", self.overview)
        self.router.add_api_route("/{number}", self.details)
        self.router.add_api_route("/{number}/retry", self.retry, methods=["POST"])
        self.router.add_api_route("/{number}/cancel", self.cancel, methods=["POST"])

    async def overview(self, request: Request) -> Response:
        self._app.guard.require_operator(request)
        state, counts = request.query_params.get("state"), self._app.store.counts()
        if state not in (None, *STATUSES):
            raise Problem(400, f"`state` must be one of {', '.join(STATUSES)}.")
        page = page_of(request, wants_json(request))
        pager = Pager(page, counts.get(state, 0) if state else sum(counts.values()))
        rows = [
            self._row(request, each) for each in self._app.store.summaries(page, **({"status": state} if state else {}))
        ]
        if wants_json(request):
            return self._views.data(request, rows, pager)
        tabs = {name: counts.get(name, 0) for name in STATUSES}
        return self._views.render(request, "_instances.html", rows=rows, state=state, counts=tabs, pager=pager)

    async def details(self, request: Request) -> Response:
        self._app.guard.require_operator(request)
        instance = self._instance(request)
        row, edition = self._row(request, instance), self._app.editions.get(instance.edition)
        shown = (token for token in instance.tokens if token.state != "open")
        names = {iri: node.name for iri, node in edition.nodes.items()}
        tokens = [
            {
                "at": names.get(it.element) or local(it.element),
                "state": it.state,
                "due": it.due,
                "error": it.error,
                "hint": it.hint,
            }
            for it in shown
        ]
        if row["private"]:
            tokens = [token | {"error": token["error"] and row["error"]} for token in tokens]
        if wants_json(request):
            return self._views.data(request, row | {"tokens": tokens})
        page = page_of(request, as_json=False)
        history, total = self._app.store.history(instance.id, page)
        entities = {} if row["private"] else self._app.step(instance).held()
        return self._views.render(
            request,
            "_instance.html",
            row=row,
            tokens=tokens,
            planes=pictures.draw(edition, instance),
            entities={local(shape): entity.data for shape, entity in entities.items()},
            history=[(at, text, {} if row["private"] else data) for at, text, data in history],
            pager=Pager(page, total),
        )

    async def retry(self, request: Request) -> Response:
        operator, instance = self._app.guard.require_operator(request), self._instance(request)
        self._worker.retry(instance.id, operator.user)
        return self._done(request, instance)

    async def cancel(self, request: Request) -> Response:
        found = self._app.store.newest(id=_number(request))
        if found and self._app.may_stop(found, self._app.guard.owner(request)):
            who = "Its owner"
        else:
            who = self._app.guard.require_operator(request).user
        self._worker.cancel(_number(request), who)
        return self._done(request, self._instance(request))

    def _instance(self, request: Request) -> Instance:
        return self._worker.load(_number(request))

    def _done(self, request: Request, instance: Instance) -> Response:
        return RedirectResponse(f"{PATH}/{instance.id}", 303) if is_navigation(request) else Response(status_code=204)

    def _row(self, request: Request, it: Summary) -> Data:
        """An error may quote the data, so for a private instance only its hint is given."""
        root, runs = self._app.editions.current.roots.get(it.process), self._app.store.runs(it.id)
        is_private = self._app.is_hidden(it, self._app.guard.owner(request))
        costs = [run["cost"] for run in runs]
        return {
            "id": it.id,
            "process": root.name if root else local(it.process),
            "key": it.key,
            "state": it.status,
            "at": it.place,
            "hint": it.hint,
            "error": "`ultra app instances` has the details." if is_private and it.error else it.error,
            "skipped": it.skipped,
            "started": it.started,
            "runs": runs,
            "cost": None if None in costs else sum(costs),
            "private": is_private,
        }


def _number(request: Request) -> int:
    text = request.path_params["number"]
    return int(text) if text.isdecimal() and len(text) < 19 else 0
