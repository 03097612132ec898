"""Calls an HTTP endpoint."""

import http.client
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

from . import exact
from .errors import Failure, TaskError
from .exact import Data
from .model import Operation
from .values import lexical

HTTP_SECONDS = 60
LARGEST_REPLY = 8 << 20


def fetch(operation: Operation, base: str, request: Data, keys: dict[str, str], visit: str) -> Any:
    """`keys` fills a variable of the path that the request doesn't."""
    url = urlsplit(base)
    if url.scheme not in ("http", "https"):
        raise Failure("the endpoint has no http or https URL")
    path = url.path.rstrip("/") + operation.path if operation.path else url.path or "/"
    for variable, mapped in operation.variables.items():
        field = operation.accepts and operation.accepts.field_at(mapped)
        value = lexical(request.get(field or "", keys.get(variable, "")))
        if value in ("", ".", ".."):
            raise Failure(f"`{value}` can't stand for {{{variable}}} in a URL")
        path = path.replace(f"{{{variable}}}", quote(value, safe=""))
    form = urlencode({name: lexical(value) for name, value in request.items()})
    headers = {"Accept": "application/json", "Idempotency-Key": visit}
    body = None
    if operation.method == "GET":
        path += f"?{form}" if form else ""
    else:
        headers["Content-Type"] = operation.media_type or "application/json"
        body = exact.dumps(request) if headers["Content-Type"] == "application/json" else form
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
