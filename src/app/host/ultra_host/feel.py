"""Conditions and decision tables, which the co-process `ultra app feel` evaluates."""

import contextlib
import subprocess
from typing import Any

from . import exact
from .errors import Failure
from .exact import Data


class Feel:
    def __init__(self, ultra: str) -> None:
        self._command = [ultra, "app", "feel"]
        self._process = self._start()

    def holds(self, condition: str, variables: Data) -> bool:
        return self._ask({"condition": condition, "inputs": variables}) is True

    def decide(self, dmn: str, decision: str, inputs: Data) -> Any:
        return self._ask({"dmn": dmn, "decision": decision, "inputs": inputs})

    def _start(self) -> subprocess.Popen[bytes]:
        # In a session of its own, so that Ctrl-C doesn't take it from under a running instance.
        return subprocess.Popen(self._command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True)

    def _ask(self, question: Data) -> Any:
        line = exact.dumps(question).encode() + b"\n"
        if not (reply := self._exchange(line)):
            self._process.kill()
            self._process.wait()
            self._process = self._start()
            reply = self._exchange(line)
        answer = exact.loads(reply or '{"error": "`ultra app feel` gave no answer"}')
        if "error" in answer:
            raise Failure(answer["error"])
        return answer["value"]

    def _exchange(self, line: bytes) -> bytes:
        assert self._process.stdin and self._process.stdout
        with contextlib.suppress(BrokenPipeError):
            self._process.stdin.write(line)
            self._process.stdin.flush()
        return self._process.stdout.readline()
