"""What every request passes first: the checks of its host, its origin and its size."""

import ipaddress
import os
from collections.abc import Callable
from urllib.parse import urlsplit

from fastapi import Request, Response
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from .errors import Problem

LARGEST_BODY = 1 << 20
TOO_LARGE = f"The body may have at most {LARGEST_BODY} bytes."
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'self'; "
    "frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Shield:
    def __init__(self, app: ASGIApp, host: str, refuse: Callable[[Request, Problem], Response]) -> None:
        self._app = app
        self._refuse = refuse
        named = os.environ.get("ULTRA_APP_HOSTS", "").split(",")
        self._names = {name.strip().lower() for name in ("localhost", host, *named)} - {""}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        size = 0

        async def counted() -> Message:
            nonlocal size
            message = await receive()
            size += len(message.get("body", b""))
            if size > LARGEST_BODY:
                raise Problem(413, TOO_LARGE)
            return message

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        problem = self._check(scope["method"], Headers(scope=scope))
        await (self._refuse(Request(scope), problem) if problem else self._app)(scope, counted, with_headers)

    def _check(self, method: str, headers: Headers) -> Problem | None:
        host = headers.get("host", "").lower()
        if not self._is_ours(host):
            return Problem(421, "This app doesn't answer to that name. Add it to ULTRA_APP_HOSTS.")
        if method not in ("GET", "HEAD", "OPTIONS"):
            # A browser sends one of the two with each such request. Other clients have no cookies to be robbed of.
            site, origin = headers.get("sec-fetch-site"), headers.get("origin")
            ours = site in ("same-origin", "none") if site else origin in (None, f"http://{host}", f"https://{host}")
            if not ours:
                return Problem(403, "Another site's page may not post here.")
        if int(headers.get("content-length", 0)) > LARGEST_BODY:
            return Problem(413, TOO_LARGE)
        return None

    def _is_ours(self, host: str) -> bool:
        """Another site can point a name of its own at this address, but can't be served from the bare address."""
        try:
            name = urlsplit(f"//{host}").hostname or ""
            return name in self._names or ipaddress.ip_address(name) is not None
        except ValueError:
            return False
