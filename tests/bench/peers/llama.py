"""llama.cpp's server, built for this machine, from its start to its last reply."""

import json
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

from .bench import Bench
from .measure import WORK, Cost, Failed, Process

PATIENCE_SECONDS = 600
SERVER = WORK / "llama/build/bin/llama-server"
# For each slot.
CONTEXT_TOKENS, OUTPUT_TOKENS = 1536, 256
STRING_RULES = r"""
quote ::= "\""
char ::= [^"\\\x00-\x1F] | [\\] (["\\bfnrt] | "u" [0-9a-fA-F]{4})
"""


@dataclass(frozen=True)
class Prompt:
    system: str
    user: str
    schema: Any


@dataclass(frozen=True)
class Tokens:
    input: int
    cached: int
    output: int

    def __str__(self) -> str:
        return f"{self.input:,} tokens in, {self.cached:,} of them cached, and {self.output:,} out"


def answer(bench: Bench, weights: Path, threads: int, slots: int, phases: list[list[Prompt]]) -> tuple[Cost, Tokens]:
    """Answers one phase after another, as many prompts at a time as there are slots."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = f"--host 127.0.0.1 --port {port} --threads {threads} --parallel {slots}"
    # It is spared all that this work doesn't need.
    options += f" --ctx-size {slots * CONTEXT_TOKENS} --jinja --no-warmup --no-ui --fit off --offline"
    start = time.perf_counter()
    with bench.start([SERVER, "--model", weights, *options.split()]) as server:
        wait_until_loaded(server, port)
        with ThreadPoolExecutor(slots) as pool:
            usages = [usage for prompts in phases for usage in pool.map(partial(complete, port), prompts)]
        wall = time.perf_counter() - start
    tokens = Tokens(
        input=sum(it["prompt_tokens"] for it in usages),
        cached=sum(it["prompt_tokens_details"]["cached_tokens"] for it in usages),
        output=sum(it["completion_tokens"] for it in usages),
    )
    return replace(server.wait().cost, wall=wall), tokens


def wait_until_loaded(server: Process, port: int) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        if not server.is_running():
            raise Failed(f"llama-server ended:\n{server.wait().stderr[-2000:]}")
        with suppress(ConnectionError):
            if request(port, "GET", "/health")[0] == 200:
                return
        time.sleep(0.02)
    raise Failed("llama-server didn't load the model")


def complete(port: int, prompt: Prompt) -> Any:
    """Decodes greedily under the schema, and gives the usage."""
    body = {
        "messages": [{"role": "system", "content": prompt.system}, {"role": "user", "content": prompt.user}],
        "grammar": grammar(prompt.schema),
        "temperature": 0,
        "cache_prompt": True,
        "chat_template_kwargs": {"enable_thinking": False},
        "max_tokens": OUTPUT_TOKENS,
    }
    status, reply = request(port, "POST", "/v1/chat/completions", json.dumps(body))
    if status != 200 or reply["choices"][0]["finish_reason"] != "stop":
        raise Failed(f"llama-server gave no result: {reply}")
    return reply["usage"]


def grammar(schema: Any) -> str:
    """A record of enums and bounded strings, in GBNF, with the fixed spacing that the embedded model is held to.

    From the schema itself, llama.cpp would allow indentation, and so have to write far more tokens.
    """

    def literal(value: object) -> str:
        return json.dumps(json.dumps(value))

    def rule(field: Any) -> str:
        if "enum" in field:
            return f"({' | '.join(map(literal, field['enum']))})"
        return f"quote char{{0,{field['maxLength']}}} quote"

    fields = ' ", " '.join(f'{literal(name)} ": " {rule(field)}' for name, field in schema["properties"].items())
    return f'root ::= "{{" {fields} "}}"\n{STRING_RULES}'


def request(port: int, method: str, path: str, body: str | None = None) -> tuple[int, Any]:
    with closing(HTTPConnection("127.0.0.1", port, timeout=PATIENCE_SECONDS)) as connection:
        connection.request(method, path, body, {"content-type": "application/json"})
        response = connection.getresponse()
        return response.status, json.load(response)
