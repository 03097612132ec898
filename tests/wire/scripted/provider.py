"""One provider: it routes each request, applies the limits and the cache, asks the script, and keeps the bill."""

import re
import threading
import time
from itertools import count
from typing import Self

from .batches import Batches
from .bill import PRICES, Answer
from .cache import Cache, Lookup
from .kinds import KINDS
from .limits import Limiter, Limits
from .prompt import Prompt, Refusal
from .script import Script, label, submit
from .web import Request, Response, Server, as_json, as_stream

KEY = "sk-scripted-4f9a2c7e1b"


class Provider:
    def __init__(self, name: str, script: Script = label, limits: Limits | None = None, seconds: float = 0) -> None:
        """`seconds` pass before each reply begins."""
        self.name, self.kind, self.script, self.seconds = name, KINDS[name], script, seconds
        self.format = self.kind.format
        self.has_flex_capacity = True
        self.requests: list[Request] = []
        self.answers: list[Answer] = []
        self.numbers = count()
        self.lock = threading.Lock()
        self.limiter = Limiter(limits or Limits(), time.monotonic())
        self.cache = Cache(self.kind.least_cached_tokens, self.kind.look_back)
        self.batches = Batches(self.run_row)
        self.server = Server(self.respond)
        self.batch_api = self.kind.batch_api and self.kind.batch_api(self.batches, self.server.url)
        self.routes = {
            f"POST {self.format.ROUTE}": self.stream,
            f"GET {self.format.MODELS_ROUTE}": lambda _: as_json(self.format.models([self.kind.model])),
            **(self.batch_api.routes if self.batch_api else {}),
        }

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for trap in self.batches.traps.values():
            trap.released.set()
        self.server.stop()

    @property
    def url(self) -> str:
        return self.server.url + self.kind.root

    @property
    def model(self) -> str:
        """As Ultra names it."""
        return f"{self.name}/{self.kind.model}"

    @property
    def environment(self) -> dict[str, str]:
        return {self.kind.key_variable: KEY, self.kind.url_variable: self.url}

    @property
    def bill(self) -> float:
        return sum(answer.cost for answer in self.answers)

    @property
    def bodies(self) -> list[dict]:
        """Of the requests for a stream."""
        return [request.json() for request in self.requests if re.fullmatch(self.format.ROUTE, request.path)]

    def respond(self, request: Request) -> Response:
        self.requests.append(request)
        try:
            response = self.route(request)
        except Refusal as refusal:
            status, body = self.format.error(refusal)
            response = as_json(body, status)
            response.headers |= refusal.headers
        if self.limiter.limits.sends_headers:
            for name, bucket in self.limiter.buckets.items():
                response.headers |= self.format.limit_headers(name, bucket)
        return response

    def route(self, request: Request) -> Response:
        keys = [request.headers.get(name, "") for name in ["authorization", "x-api-key", "x-goog-api-key"]]
        if not {KEY, f"Bearer {KEY}"} & {*keys, request.query.get("key")}:
            raise Refusal(401, "The key is wrong.")
        if self.name == "anthropic" and "anthropic-version" not in request.headers:
            raise Refusal(400, "The header anthropic-version is required.")
        for pattern, handler in self.routes.items():
            if found := re.fullmatch(pattern, f"{request.method} {request.path}"):
                return handler(request, *found.groups())
        raise Refusal(404, f"There is nothing at {request.method} {request.path}.")

    def read(self, body: dict, *path_parts: str) -> Prompt:
        prompt = self.format.read(body, *path_parts)
        if prompt.model not in PRICES:
            raise Refusal(404, f"There is no model {prompt.model}.")
        return prompt

    def stream(self, request: Request, *path_parts: str) -> Response:
        body = request.json()
        if not (body.get("stream") or request.query.get("alt") == "sse"):
            raise Refusal(400, "This server only streams.")
        prompt = self.read(body, *path_parts)
        with self.lock:
            lookup = self.cache.look_up(prompt)
            self.limiter.admit(prompt.tokens - (0 if self.kind.limits_cache_reads else lookup.read), time.monotonic())
        try:
            tier = "flex" if prompt.wants_flex and self.has_flex_capacity else "standard"
            answer = self.answer(prompt, lookup, tier)
            time.sleep(self.seconds)
            # Only now can another request read what this one wrote.
            self.cache.store(lookup)
            return as_stream(self.format.events(answer))
        finally:
            with self.lock:
                self.limiter.leave()

    def run_row(self, body: dict, is_foreign: bool) -> Answer:
        """Rows run one after another, which is the best case for the cache."""
        if body.get("stream"):
            raise Refusal(400, "A request in a batch can't stream.")
        prompt = self.read(body)
        if is_foreign:
            return Answer(next(self.numbers), prompt, submit({"id": "foreign", "ok": False}), "batch")
        lookup = self.cache.look_up(prompt)
        answer = self.answer(prompt, lookup, "batch")
        self.cache.store(lookup)
        return answer

    def answer(self, prompt: Prompt, lookup: Lookup, tier: str) -> Answer:
        answer = Answer(next(self.numbers), prompt, self.script(prompt), tier, lookup.read, lookup.written_by_lifetime)
        self.answers.append(answer)
        return answer
