"""Renders the generated templates, or those of the same name in the app's `templates` folder."""

import json
import re
import secrets
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from decimal import Decimal
from http import HTTPStatus
from urllib.parse import quote

import jinja2
from fastapi import Request, Response
from fastapi.responses import HTMLResponse

from . import exact
from .config import Config
from .errors import Problem
from .exact import Data
from .policy import VISITOR_COOKIE, Guard
from .records import Page, Summary
from .values import lexical

PAGE_SIZES = {"html": 50, "json": 200}
# Browsers keep a cookie for no longer.
COOKIE_SECONDS = 400 * 24 * 3600


@dataclass(frozen=True)
class Item:
    """An entity, as a template sees it."""

    id: str
    key: str | None
    state: str | None
    fields: Data
    instance: Summary | None
    """The one that stored it last."""
    may_stop: bool

    @property
    def process(self) -> str | None:
        return self.instance.status if self.instance else None


@dataclass(frozen=True)
class Pager:
    page: Page
    total: int

    @property
    def last(self) -> int:
        return min(self.page.offset + self.page.size, self.total)


class Views:
    def __init__(self, config: Config, guard: Guard) -> None:
        self._guard = guard
        self._loader = jinja2.FileSystemLoader([config.folder / "templates", config.generated / "templates"])
        self._jinja = jinja2.Environment(
            loader=self._loader, autoescape=True, trim_blocks=True, lstrip_blocks=True, finalize=_shown
        )
        self._jinja.globals["url"] = url
        self._jinja.filters["iso"] = lambda milliseconds: f"{datetime.fromtimestamp(milliseconds / 1000, UTC):%FT%TZ}"

    def render(self, request: Request, template: str, status: int = 200, **context: object) -> HTMLResponse:
        identity = self._guard.identity(request)
        viewer = {"identity": identity, "is_operator": self._guard.is_operator(request), "path": request.url.path}
        response = HTMLResponse(self._jinja.get_template(template).render(viewer | context), status)
        if identity is None and is_navigation(request) and status == 200:
            visitor = request.cookies.get(VISITOR_COOKIE) or secrets.token_urlsafe(24)
            response.set_cookie(VISITOR_COOKIE, visitor, COOKIE_SECONDS, httponly=True, samesite="lax")
        return response

    def data(self, request: Request, value: Data | list[Data], pager: Pager | None = None) -> Response:
        """JSON, but for a person who has opened the address."""
        if is_navigation(request):
            records = value if isinstance(value, list) else [value]
            return self.render(request, "_fragment.html", records=records, pager=pager, standalone=True)
        response = Response(exact.dumps(value), media_type="application/json")
        if pager and pager.last < pager.total:
            following = request.url.include_query_params(page=pager.page.number + 1)
            response.headers["Link"] = f'<{quote(following.path)}?{following.query}>; rel="next"'
        return response

    def refusal(self, request: Request, problem: Problem) -> Response:
        title = HTTPStatus(problem.status).phrase
        if is_navigation(request):
            return self.render(request, "_problem.html", problem.status, title=title, problem=problem)
        body = {"type": "about:blank", "title": title, "status": problem.status, "detail": problem.detail}
        body["instance"] = request.url.path
        if problem.violations:
            body["errors"] = [asdict(violation) for violation in problem.violations]
        return Response(json.dumps(body), problem.status, media_type="application/problem+json")

    def source(self, name: str) -> str:
        return self._loader.get_source(self._jinja, name)[0]


def is_navigation(request: Request) -> bool:
    """Whether a browser will show the reply as a page. Some HTTP libraries list `text/html` among much else."""
    accept = request.headers.get("accept", "")
    return "application/xhtml+xml" in accept or (accept == "text/html" and "hx-request" not in request.headers)


def wants_json(request: Request) -> bool:
    return request.headers.get("accept", "").startswith("application/json")


def page_of(request: Request, as_json: bool) -> Page:
    number = request.query_params.get("page", "1")
    if not re.fullmatch("[1-9][0-9]{0,8}", number):
        raise Problem(400, "`page` must be a whole number from 1 up.")
    return Page(int(number), PAGE_SIZES["json" if as_json else "html"])


def _shown(value: object) -> object:
    return "" if value is None else lexical(value) if isinstance(value, bool | Decimal) else value


def url(template: str, values: Mapping[str, object]) -> str:
    """Fills each `{variable}`. One with no value stays, for the browser to fill with a new key."""

    def fill(found: re.Match[str]) -> str:
        value = values.get(found[1])
        return found[0] if value is None else quote(lexical(value), safe="")

    return re.sub(r"\{(\w+)\}", fill, template)
