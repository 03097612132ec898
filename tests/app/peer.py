"""A server on loopback that plays the model, and any other endpoint, from a script."""

import contextlib
import json
import threading
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

LABELS = '{"category": "bug", "urgency": "high"}'


@dataclass
class Request:
    path: str
    headers: Message
    body: dict

    @property
    def prompt(self):
        return json.dumps(self.body["messages"][1:], ensure_ascii=False)


class Peer(ThreadingHTTPServer):
    """`script` takes a request, and gives a list: an HTTP status, or the pieces of an agent's result.

    At HOLD, the reply waits until the test calls `release`. CUT ends it as the limit on output does.
    """

    HOLD = object()
    CUT = object()
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.script = lambda request: [LABELS] if "messages" in request.body else [200]
        self.released = threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def answer(self, *pieces):
        self.script = lambda _: pieces

    def release(self):
        self.released.set()

    def __exit__(self, *_):
        self.release()
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def do_POST(self):
        # A test may have killed the client.
        with contextlib.suppress(ConnectionError, json.JSONDecodeError):
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            request = Request(self.path, self.headers, body)
            pieces = self.server.script(request)
            self.server.requests.append(request)
            self._play(pieces)

    def _play(self, pieces):
        opened, finish = False, "tool_calls"
        for piece in pieces:
            if piece is Peer.HOLD:
                self.server.released.wait()
            elif piece is Peer.CUT:
                finish = "length"
            elif isinstance(piece, int):
                self._begin(piece, "application/json")
                self.wfile.write(b"{}" if piece == 200 else b'{"error": {"message": "scripted failure"}}')
            elif opened:
                self._chunk({"tool_calls": [{"index": 0, "function": {"arguments": piece}}]})
            else:
                opened = True
                self._begin(200, "text/event-stream")
                function = {"name": "structured_output", "arguments": piece}
                self._chunk({"tool_calls": [{"index": 0, "id": "call", "type": "function", "function": function}]})
        if opened:
            self._chunk({}, finish_reason=finish)
            self._event({"choices": [], "usage": {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}})
            self.wfile.write(b"data: [DONE]\n\n")

    def _begin(self, status, media_type):
        self.send_response(status)
        self.send_header("content-type", media_type)
        self.end_headers()

    def _chunk(self, delta, **more):
        self._event({"choices": [{"index": 0, "delta": delta, **more}]})

    def _event(self, data):
        self.wfile.write(f"data: {json.dumps({'id': 'reply', 'model': 'scripted', **data})}\n\n".encode())

    def log_message(self, *_):
        pass
