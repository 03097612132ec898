"""Renders the generated templates, or those of the same name in the app's `templates` folder."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from urllib.parse import quote

import jinja2
from fastapi.responses import HTMLResponse

from .config import Config
from .exact import Data
from .values import lexical


@dataclass(frozen=True)
class Item:
    """An entity, as a template sees it."""

    id: str
    key: str | None
    state: str | None
    fields: Data
    process: str | None
    """The status of the instance that stored it last."""


class Views:
    def __init__(self, config: Config) -> None:
        self._loader = jinja2.FileSystemLoader([config.folder / "templates", config.generated / "templates"])
        self._jinja = jinja2.Environment(
            loader=self._loader, autoescape=True, trim_blocks=True, lstrip_blocks=True, finalize=_shown
        )
        self._jinja.globals["url"] = url

    def render(self, template: str, **context: object) -> HTMLResponse:
        return HTMLResponse(self._jinja.get_template(template).render(context))

    def source(self, name: str) -> str:
        return self._loader.get_source(self._jinja, name)[0]


def _shown(value: object) -> object:
    return "" if value is None else lexical(value) if isinstance(value, bool | Decimal) else value


def url(template: str, values: Mapping[str, object]) -> str:
    """Fills each `{variable}`. One with no value stays, for the browser to fill with a new key."""

    def fill(found: re.Match[str]) -> str:
        value = values.get(found[1])
        return found[0] if value is None else quote(lexical(value), safe="")

    return re.sub(r"\{(\w+)\}", fill, template)
