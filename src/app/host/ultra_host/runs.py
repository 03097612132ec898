"""Runs a workflow through Ultra, and finds out what became of a run that a crash cut off."""

import asyncio
import contextlib
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from . import exact
from .config import Config
from .errors import Failure, TaskError
from .exact import Data

MOST_AT_ONCE = 4
NICENESS = 10
LONGEST_LINE = 64 << 20
EVENTS = ("--format", "events", "--drafts")
Listener = Callable[[Data], None]


class Runs:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._slots = asyncio.Semaphore(MOST_AT_ONCE)

    async def run(self, spec: str, arguments: Data, starting: Callable[[], None], listen: Listener) -> Any:
        """The workflow's `return` value. `starting` is called last before anything may be spent."""
        async with self._slots:
            with tempfile.TemporaryDirectory(prefix="ultra-app-") as folder:
                spec_file, arguments_file = Path(folder, "task.json"), Path(folder, "arguments.json")
                spec_file.write_text(spec, encoding="utf-8")
                arguments_file.write_text(exact.dumps(arguments), encoding="utf-8")
                starting()
                command = ["run", str(spec_file), "--args", str(arguments_file), "--no-project-config"]
                return await self._follow([*command, *EVENTS, *self._config.run_options], listen)

    async def recover(self, run: str, resume: bool, listen: Listener) -> Any:
        """Takes the result of a run that finished. Any other goes on only if `resume` says so."""
        # The run may have outlived the host that started it.
        await self._output("abort", run)
        aggregate: Data = {}
        for _ in range(50):
            aggregate = exact.loads(await self._output("show", run, "--format", "json") or "{}")
            if aggregate.get("executionStatus") != "running":
                break
            await asyncio.sleep(0.2)
        if aggregate.get("executionStatus") in ("finished", "incomplete"):
            return _result(aggregate)
        if not resume or not aggregate:
            raise TaskError("aborted", f"run {run} was cut off when the app stopped")
        async with self._slots:
            return await self._follow(["resume", run, *EVENTS, *self._config.run_options], listen)

    async def _follow(self, arguments: list[str], listen: Listener) -> Any:
        process = await self._spawn(arguments)
        assert process.stdout and process.stderr
        # Requests come first, since runs can fill every core.
        with contextlib.suppress(OSError):
            os.setpriority(os.PRIO_PGRP, process.pid, NICENESS)
        complaints = asyncio.create_task(process.stderr.read())
        envelope = None
        try:
            async for line in process.stdout:
                if not line.endswith(b"\n"):
                    break
                event = exact.loads(line)
                envelope = event.get("envelope", envelope)
                listen(event)
        except BaseException:
            with contextlib.suppress(ProcessLookupError):
                process.terminate()
            raise
        status, said = await process.wait(), (await complaints).decode(errors="replace").strip()
        if envelope is None and status < 0:
            raise TaskError("aborted", f"the run was ended by signal {-status}")
        if envelope is None:
            raise Failure(f"`ultra {arguments[0]}` exited with {status}: {said[-2000:]}")
        # The envelope leaves out a value that is large.
        stored = envelope.get("fullOutputPath")
        return _result(exact.loads(await asyncio.to_thread(Path(stored).read_bytes)) if stored else envelope)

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


def _result(aggregate: Data) -> Any:
    status = aggregate["executionStatus"]
    if status != "finished":
        causes = [failure["message"] for phase in aggregate.get("phaseFailures", {}).values() for failure in phase]
        cause = aggregate.get("abortReason") or next(iter(causes), "steps were dropped")
        raise TaskError(status, f"run {aggregate['runId']}: {cause}")
    return aggregate["return"]
