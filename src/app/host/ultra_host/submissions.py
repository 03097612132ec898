"""Carries a POST out once, however often it comes with the same `Idempotency-Key`."""

import hashlib
from collections.abc import Callable

from fastapi import Request

from . import exact
from .services import Services

Made = tuple[int | None, str | None]
"""The instance that it reached, or the id of the entity that it stored."""


async def once(app: Services, request: Request, act: Callable[[], Made]) -> Made:
    if not (key := request.headers.get("idempotency-key")):
        return act()
    sender = exact.dumps([key, app.guard.owner(request), request.url.path, request.url.query])
    name = hashlib.sha256(sender.encode() + await request.body()).hexdigest()
    with app.database.transaction():
        made: Made | None = app.database.execute(
            "SELECT instance, entity FROM submissions WHERE id = ?", (name,)
        ).fetchone()
        if made is None:
            made = act()
            app.database.execute("INSERT INTO submissions VALUES (?, ?, ?)", (name, *made))
    return made
