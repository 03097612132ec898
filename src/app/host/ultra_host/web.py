"""Puts the web application together: the host's own routes, and the generated ones."""

import runpy
from importlib.metadata import distribution
from pathlib import Path

from fastapi import FastAPI, Request, Response
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp

from .config import Config
from .errors import Problem, StartError
from .operators import Operators
from .runtime import Runtime
from .shield import Shield

HTMX = "django_htmx/static/django_htmx/htmx-2.min.js"


def application(config: Config, runtime: Runtime) -> ASGIApp:
    routes = runpy.run_path(str(config.generated / "routes.py"))
    if routes["MODEL_HASH"] != config.model_hash and not config.allow_stale:
        raise StartError("`generated` is from another graph: run `ultra app gen`, or pass --allow-stale")
    htmx = Path(str(distribution("django-htmx").locate_file(HTMX))).read_bytes()
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    refusal = runtime.views.refusal

    @app.exception_handler(Problem)
    async def refused(request: Request, problem: Problem) -> Response:
        return refusal(request, problem)

    @app.exception_handler(HTTPException)
    async def unrouted(request: Request, error: HTTPException) -> Response:
        detail = "There is nothing at this address." if error.detail == "Not Found" else error.detail
        response = refusal(request, Problem(error.status_code, detail))
        response.headers.update(error.headers or {})
        return response

    @app.exception_handler(ClientDisconnect)
    async def left(request: Request, _: ClientDisconnect) -> Response:
        return refusal(request, Problem(400, "The body was cut off."))

    @app.exception_handler(Exception)
    async def crashed(request: Request, _: Exception) -> Response:
        return refusal(request, Problem(500, "Something went wrong in the app. Its log has the cause."))

    @app.get("/healthz")
    async def health(request: Request) -> Response:
        return runtime.views.data(request, {"modelHash": config.model_hash, "instances": runtime.app.store.counts()})

    @app.get("/ultra/revision")
    async def revision() -> Response:
        return Response(runtime.app.database.revision, media_type="text/plain")

    @app.get("/tasks")
    async def inbox(request: Request) -> Response:
        return runtime.inbox(request)

    @app.get("/static/htmx.js")
    async def library() -> Response:
        return Response(htmx, media_type="text/javascript", headers={"Cache-Control": "max-age=3600"})

    @app.get("/static/app.js")
    async def script() -> Response:
        return Response(runtime.views.source("app.js") + runtime.views.source("forms.js"), media_type="text/javascript")

    @app.get("/static/app.css")
    async def style() -> Response:
        return Response(runtime.views.source("app.css") + runtime.views.source("extra.css"), media_type="text/css")

    app.include_router(Operators(runtime).router)
    app.include_router(routes["build"](runtime))
    return Shield(app, config.host, refusal)
