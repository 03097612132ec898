"""Diagrams, decisions, expressions and timers, which the co-process `ultra app answer` reads as `check` does."""

import contextlib
import subprocess
from typing import Any

from . import exact
from .errors import Failure
from .exact import Data


class Interpreter:
    def __init__(self, ultra: str) -> None:
        self._command = [ultra, "app", "answer"]
        self._process = self._start()

    def diagrams(self, bpmn: str) -> list[Data]:
        return list(self._ask({"diagrams": bpmn}))

    def evaluate(self, text: str, inputs: Data) -> Any:
        return self._ask({"expression": {"text": text, "inputs": inputs}})

    def decide(self, dmn: str, decision: str, inputs: Data) -> Any:
        return self._ask({"decision": {"dmn": dmn, "id": decision, "inputs": inputs}})

    def tick(self, kind: str, text: str, inputs: Data) -> tuple[int | None, str | None]:
        """When a timer is next due, if ever, and for a cycle the text that gives the tick after that."""
        found = self._ask({"timer": {"kind": kind, "text": text, "inputs": inputs}})
        return (found["due"], found["cycle"]) if found else (None, None)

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
        answer = exact.loads(reply or '{"error": "`ultra app answer` gave no answer"}')
        if "error" in answer:
            raise Failure(answer["error"])
        return answer["value"]

    def _exchange(self, line: bytes) -> bytes:
        assert self._process.stdin and self._process.stdout
        with contextlib.suppress(BrokenPipeError):
            self._process.stdin.write(line)
            self._process.stdin.flush()
        return self._process.stdout.readline()
