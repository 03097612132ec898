"""python -m peers.server SCRIPT NUMBER...: a Chat Completions server on loopback, which does as little as it can.

It prints its port. When its standard input ends, it prints how many requests came, and the most that were open at once.
"""

import asyncio
import json
import re
import resource
import sys
from dataclasses import dataclass
from typing import cast

import uvloop

from .scripts import SCRIPTS, Script

LENGTH = re.compile(rb"\r\ncontent-length: *(\d+)", re.IGNORECASE)
AGENT = re.compile(rb'<assigned-to agent=\\"(\w+)#(\d+)')
HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ncontent-length: %d\r\n\r\n"
OPEN_FILES = 10_240


def stream() -> bytes:
    """A streamed call, with `%b` for its tool and for its arguments."""
    call = {"index": 0, "id": "c", "type": "function", "function": {"name": "%b", "arguments": ""}}
    deltas = [{"tool_calls": [call]}, {"tool_calls": [{"index": 0, "function": {"arguments": "%b"}}]}]
    chunks: list[dict[str, object]] = [{"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
    chunks += [
        {"choices": [{"index": 0, "delta": {}, "finish_reason": "tool_calls"}]},
        {"choices": [], "usage": {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}},
    ]
    events = [json.dumps({"id": "r", "model": "m", **chunk}) for chunk in chunks]
    return "".join(f"data: {event}\n\n" for event in [*events, "[DONE]"]).replace('"%b"', "%b").encode()


STREAM = stream()


@dataclass
class Counts:
    requests: int = 0
    in_flight: int = 0
    most_in_flight: int = 0


class Connection(asyncio.Protocol):
    """HTTP/1.1 with keep-alive, for requests that state their length and don't overlap."""

    def __init__(self, script: Script, counts: Counts) -> None:
        self.script, self.counts = script, counts
        self.unread = b""
        self.is_waiting = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def connection_lost(self, _: Exception | None) -> None:
        self.counts.in_flight -= self.is_waiting
        self.is_waiting = False

    def data_received(self, data: bytes) -> None:
        self.unread += data
        head_end = self.unread.find(b"\r\n\r\n")
        if head_end < 0:
            return
        length = LENGTH.search(self.unread, 0, head_end)
        if length and len(self.unread) < head_end + 4 + int(length[1]):
            return
        agent = AGENT.search(self.unread, head_end)
        self.unread = b""
        if not agent:
            self.transport.write(b"HTTP/1.1 400 No agent\r\ncontent-length: 0\r\n\r\n")
            return
        self.is_waiting = True
        self.counts.requests += 1
        self.counts.in_flight += 1
        self.counts.most_in_flight = max(self.counts.most_in_flight, self.counts.in_flight)
        self.script(agent[1].decode(), int(agent[2]), self.submit)

    def submit(self, arguments: str, tool: str = "structured_output") -> None:
        if self.is_waiting:
            self.is_waiting = False
            self.counts.in_flight -= 1
            body = STREAM % (f'"{tool}"'.encode(), json.dumps(arguments).encode())
            self.transport.write(HEAD % len(body) + body)


async def serve(script: Script) -> None:
    loop, counts = asyncio.get_running_loop(), Counts()
    server = await loop.create_server(lambda: Connection(script, counts), "127.0.0.1", 0, backlog=4096)
    print(server.sockets[0].getsockname()[1], flush=True)
    await asyncio.to_thread(sys.stdin.read)
    print(counts.requests, counts.most_in_flight, flush=True)


def main(script: str, *numbers: str) -> None:
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    soft = OPEN_FILES if hard == resource.RLIM_INFINITY else min(OPEN_FILES, hard)
    resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
    uvloop.run(serve(SCRIPTS[script](*map(json.loads, numbers))))


if __name__ == "__main__":
    main(*sys.argv[1:])
