"""HTTP/1.1 on loopback, with a thread for each connection."""

import json
import sys
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit


@dataclass
class Request:
    method: str
    path: str
    query: dict[str, str]
    headers: Message
    body: bytes

    def json(self) -> dict:
        return json.loads(self.body)


@dataclass
class Response:
    body: bytes
    content_type: str
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)
    # It is called when half of the body has been sent.
    midway: Callable[[], None] | None = None


def as_json(value: object, status: int = 200) -> Response:
    return Response(json.dumps(value).encode(), "application/json", status)


def as_lines(values: Iterable[object]) -> bytes:
    return "".join(json.dumps(value) + "\n" for value in values).encode()


def as_stream(events: Iterable[dict | str]) -> Response:
    """Server-sent events. One that has a `type` is named after it."""

    def frame(event: dict | str) -> str:
        if isinstance(event, str):
            return f"data: {event}\n\n"
        name = f"event: {event['type']}\n" if "type" in event else ""
        return f"{name}data: {json.dumps(event)}\n\n"

    return Response("".join(map(frame, events)).encode(), "text/event-stream")


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: "Server"

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        request = Request(self.command, url.path, dict(parse_qsl(url.query)), self.headers, self.read_body())
        response = self.server.respond(request)
        self.send_response(response.status)
        headers = {"content-type": response.content_type, "content-length": str(len(response.body))}
        for name, value in (headers | response.headers).items():
            self.send_header(name, value)
        self.end_headers()
        half = len(response.body) // 2 if response.midway else 0
        if response.midway:
            self.wfile.write(response.body[:half])
            response.midway()
        self.wfile.write(response.body[half:])

    do_POST = do_DELETE = do_GET

    def read_body(self) -> bytes:
        if self.headers.get("transfer-encoding") != "chunked":
            return self.read_exactly(int(self.headers.get("content-length", 0)))
        chunks = []
        while size := int(self.rfile.readline().strip() or b"0", 16):
            chunks.append(self.read_exactly(size + 2)[:-2])
        self.read_exactly(2)
        return b"".join(chunks)

    def read_exactly(self, size: int) -> bytes:
        if len(data := self.rfile.read(size)) < size:
            raise ConnectionAbortedError
        return data

    def log_message(self, *_: object) -> None:
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self, respond: Callable[[Request], Response]) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.respond = respond
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.crashes: list[BaseException] = []
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def handle_error(self, *_: object) -> None:
        """A client may hang up at any time."""
        if (error := sys.exception()) and not isinstance(error, ConnectionError):
            self.crashes.append(error)

    def stop(self) -> None:
        self.shutdown()
        self.server_close()
        if self.crashes:
            raise self.crashes[0]
