"""What a row works with: the programs, a folder of its own, and the model server."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from .measure import Command, Ended, Failed, Process, expect


@dataclass
class Server:
    url: str
    # These two are known once the server has stopped.
    requests: int = 0
    most_in_flight: int = 0

    def options(self) -> list[str]:
        return ["--model", "compat/m", "--base-url", self.url]


@dataclass(frozen=True)
class Bench:
    ultra: Path
    programs: Path
    folder: Path
    is_quick: bool

    def write(self, name: str, value: object) -> str:
        (self.folder / name).write_text(json.dumps(value))
        return name

    def start(self, command: Command, open_files: int = 0, **variables: str) -> Process:
        """No key, proxy or setting of the user's reaches the program."""
        environment = {"HOME": str(self.folder), "PATH": os.defpath, **variables}
        return Process(command, self.folder, environment, open_files)

    def run(self, command: Command, open_files: int = 0, **variables: str) -> Ended:
        with self.start(command, open_files, **variables) as process:
            return process.wait()

    def workflow(self, *words: str | Path) -> Command:
        return [self.ultra, "run", "--no-project-config", *words]

    @contextmanager
    def server(self, script: str, *numbers: float) -> Iterator[Server]:
        """The model server, with one of the scripts in scripts.py."""
        command = [sys.executable, "-B", "-m", f"{__package__}.server", script, *map(str, numbers)]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
            assert process.stdin and process.stdout
            if not (port := process.stdout.readline().strip()):
                raise Failed("the model server didn't start")
            server = Server(f"http://127.0.0.1:{port}")
            try:
                yield server
            finally:
                process.stdin.close()
                counts = process.stdout.read().split()
            expect("the model server's exit status", process.wait(), 0)
            server.requests, server.most_in_flight = map(int, counts)


def expect_results(ended: Ended, *counts: int) -> None:
    """Each phase of a run, printed as JSON or as an envelope, must have this many results."""
    expect("results by phase", [phase["ok"] for phase in ended.succeeded().json()["phases"]], list(counts))
