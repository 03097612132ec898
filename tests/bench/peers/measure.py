"""The CPU time, wall time and peak memory of one process."""

import json
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any, Self

MIB = 2**20
HERE = Path(__file__).parent
REPOSITORY = HERE.parents[2]
# What tests/bench/run installs.
WORK = REPOSITORY / "target/bench"

Command = Sequence[str | Path]


class Failed(Exception):
    """A program didn't do the work, so its figures would mean nothing."""


def expect(what: str, found: object, expected: object) -> None:
    if found != expected:
        raise Failed(f"{what}: expected {expected}, found {found}")


@dataclass(frozen=True)
class Cost:
    cpu: float
    wall: float
    memory: float


@dataclass(frozen=True)
class Ended:
    program: str
    status: int
    cost: Cost
    stdout: str
    stderr: str

    def succeeded(self) -> Self:
        if self.status != 0:
            raise Failed(f"{self.program} ended with status {self.status}:\n{self.stdout[-2000:]}{self.stderr[-2000:]}")
        return self

    def json(self) -> Any:
        return json.loads(self.stdout)


class Process:
    """A program that runs in a folder, with only the given environment. Its output goes to files, so nothing blocks."""

    def __init__(self, command: Command, folder: Path, environment: Mapping[str, str], open_files: int = 0) -> None:
        self.program = Path(command[0]).name
        self.files = Path(tempfile.mkdtemp(dir=folder))
        launcher: Command = [WORK / "launcher", self.files / "report", str(open_files)]
        with (self.files / "stdout").open("w") as stdout, (self.files / "stderr").open("w") as stderr:
            self.launcher = subprocess.Popen(
                [*launcher, *command],
                cwd=folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.launcher.terminate()
        self.launcher.wait()

    def is_running(self) -> bool:
        return self.launcher.poll() is None

    def wait(self) -> Ended:
        has_report = self.launcher.wait() == 0
        stdout, stderr = ((self.files / name).read_text(errors="replace") for name in ["stdout", "stderr"])
        if not has_report:
            raise Failed(f"can't run {self.program}:\n{stderr}")
        status, *figures = (self.files / "report").read_text().split()
        return Ended(self.program, int(status), Cost(*map(float, figures)), stdout, stderr)


def medians(costs: Sequence[Cost]) -> Cost:
    return Cost(median(it.cpu for it in costs), median(it.wall for it in costs), median(it.memory for it in costs))


def in_turns(rounds: int, *contenders: Callable[[], Cost]) -> list[Cost]:
    """The medians of each contender. They take turns, so a slow spell of the machine hits them all."""
    turns = [[contender() for contender in contenders] for _ in range(rounds)]
    return [medians(costs) for costs in zip(*turns, strict=True)]
