"""Runs a workflow through Ultra, and finds out what became of an earlier run."""

import asyncio
import contextlib
import hashlib
import os
import tempfile
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import exact
from .config import Config
from .errors import Failure, TaskError
from .exact import Data

MOST_BUSY = 4
MOST_AT_ONCE = 64
# After this long, a run on a hosted model mostly waits. It makes room, so that a few that hang don't hold up the rest.
BUSY_SECONDS = 3
NICENESS = 10
LONGEST_LINE = 64 << 20
EVENTS = ("--format", "events", "--drafts")
HINTS = {
    "auth": "The model's provider refused the key.",
    "transport": "The model's provider gave an error, or no answer.",
    "schema": "The model's answer didn't have the form that was asked for.",
    "missing_output": "The model gave no answer.",
    "session": "The model's provider refused the request, or the model gave up.",
    "aborted": "The run was stopped before its end.",
}
Listener = Callable[[Data], None]


@dataclass(frozen=True)
class Job:
    spec: str
    arguments: Data

    @property
    def digest(self) -> str:
        return hashlib.sha256(exact.dumps([self.spec, self.arguments]).encode()).hexdigest()


@dataclass(frozen=True)
class Outcome:
    aggregate: Data

    @property
    def is_finished(self) -> bool:
        return bool(self.aggregate["executionStatus"] == "finished")

    @property
    def has_ended(self) -> bool:
        return self.aggregate["executionStatus"] in ("finished", "incomplete")

    def result(self) -> Any:
        """The workflow's `return` value, or else its error."""
        aggregate = self.aggregate
        if self.is_finished:
            value = aggregate["return"]
            return value[0] if isinstance(value, list) and len(value) == 1 else value
        failures = [failure for phase in aggregate.get("phaseFailures", {}).values() for failure in phase]
        first = next(iter(failures), {"code": "aborted", "message": "steps were dropped"})
        cause = aggregate.get("abortReason") or first["message"]
        error = TaskError(aggregate["executionStatus"], f"run {aggregate['runId']}: {cause}")
        error.hint = HINTS.get(first["code"], HINTS["session"])
        raise error


def aborted(cause: str) -> TaskError:
    error = TaskError("aborted", cause)
    error.hint = HINTS["aborted"]
    return error


class Runs:
    def __init__(self, config: Config, spent: Callable[[str, int, float | None], None]) -> None:
        """`spent` is told a run's tokens and dollars."""
        self._config = config
        self._spent = spent
        self._busy = asyncio.Semaphore(MOST_BUSY)
        self._at_once = asyncio.Semaphore(MOST_AT_ONCE)
        self._stopping: set[asyncio.Task[Outcome | None]] = set()

    async def run(self, job: Job, reuse: str | None, starting: Callable[[], None], listen: Listener) -> Any:
        """`starting` is called last before anything may be spent."""
        async with self._turn(listen) as listener:
            with tempfile.TemporaryDirectory(prefix="ultra-app-") as folder:
                spec, arguments = Path(folder, "task.json"), Path(folder, "arguments.json")
                spec.write_text(job.spec, encoding="utf-8")
                arguments.write_text(exact.dumps(job.arguments), encoding="utf-8")
                starting()
                command = ["run", str(spec), "--args", str(arguments), "--no-project-config"]
                return await self._follow([*command, *(["--reuse", reuse] if reuse else [])], listener)

    async def resume(self, run: str, with_dropped: bool, listen: Listener) -> Any:
        async with self._turn(listen) as listener:
            return await self._follow(["resume", run, *["--retry-dropped"] * with_dropped], listener)

    async def settle(self, run: str) -> Outcome | None:
        """Stops a run that has outlived its host. None if it isn't stored."""
        await self._output("abort", run)
        aggregate: Data = {}
        for _ in range(50):
            aggregate = exact.loads(await self._output("show", run, "--format", "json") or "{}")
            if aggregate.get("executionStatus") != "running":
                break
            await asyncio.sleep(0.2)
        return self._outcome(aggregate) if aggregate else None

    @contextlib.asynccontextmanager
    async def _turn(self, listen: Listener) -> AsyncIterator[Listener]:
        async with self._at_once:
            await self._busy.acquire()
            with contextlib.ExitStack() as busy:
                busy.callback(self._busy.release)

                def listener(event: Data) -> None:
                    if event["event"] == "runStarted" and not any(
                        it["model"].startswith("local/") for it in event["phases"]
                    ):
                        asyncio.get_running_loop().call_later(BUSY_SECONDS, busy.close)
                    listen(event)

                yield listener

    async def _follow(self, arguments: list[str], listen: Listener) -> Any:
        process = await self._spawn([*arguments, *EVENTS, *self._config.run_options])
        assert process.stdout and process.stderr
        # Requests come first, since runs can fill every core.
        with contextlib.suppress(OSError):
            os.setpriority(os.PRIO_PGRP, process.pid, NICENESS)
        complaints = asyncio.create_task(process.stderr.read())
        run = envelope = None
        try:
            async for line in process.stdout:
                if not line.endswith(b"\n"):
                    break
                event = exact.loads(line)
                run, envelope = event.get("runId", run), event.get("envelope", envelope)
                listen(event)
        except BaseException:
            with contextlib.suppress(ProcessLookupError):
                process.terminate()
            self._stopping.add(task := asyncio.create_task(self._after_stop(process, run)))
            task.add_done_callback(self._stopping.discard)
            raise
        status, said = await process.wait(), (await complaints).decode(errors="replace").strip()
        if envelope is None and status < 0:
            raise aborted(f"the run was ended by signal {-status}")
        if envelope is None:
            raise Failure(f"`ultra {arguments[0]}` exited with {status}: {said[-2000:]}")
        # The envelope leaves out a value that is large.
        stored = envelope.get("fullOutputPath")
        return self._outcome(
            exact.loads(await asyncio.to_thread(Path(stored).read_bytes)) if stored else envelope
        ).result()

    async def _after_stop(self, process: asyncio.subprocess.Process, run: str | None) -> Outcome | None:
        """A run that was stopped has cost something too."""
        assert process.stdout
        await process.stdout.read()
        await process.wait()
        return await self.settle(run) if run else None

    def _outcome(self, aggregate: Data) -> Outcome:
        usage, cost = aggregate["usage"], aggregate.get("cost")
        self._spent(
            aggregate["runId"], usage["inputTokens"] + usage["outputTokens"], None if cost is None else float(cost)
        )
        return Outcome(aggregate)

    async def _output(self, *arguments: str) -> bytes:
        return (await (await self._spawn(list(arguments))).communicate())[0]

    async def _spawn(self, arguments: list[str]) -> asyncio.subprocess.Process:
        # In a group of its own, so that Ctrl-C reaches the host first and isn't taken for the run's own end.
        return await asyncio.create_subprocess_exec(
            self._config.ultra,
            *arguments,
            cwd=self._config.folder,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
            limit=LONGEST_LINE,
            process_group=0,
        )
