"""Runs against the scripted provider of tests/wire, which has a hosted one's limits, cache and prices."""

import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from scripted.provider import Provider

from .bench import Bench
from .measure import Ended, Failed
from .specs import PROMPT, write_fan_out
from .table import Line

Case = TypeVar("Case")
# A run that is finished, incomplete or aborted still prints what it did.
STATUSES = {0, 3, 130}


def run_fan_out(bench: Bench, provider: Provider, items: int, *options: str, prompt: str = PROMPT) -> Ended:
    words = [*write_fan_out(bench, items, prompt=prompt), "--model", provider.model, "--format", "envelope", *options]
    ended = bench.run(bench.workflow(*words), **provider.environment)
    if ended.status not in STATUSES:
        raise Failed(f"{ended.program} ended with status {ended.status}:\n{ended.stderr[-2000:]}")
    return ended


def results(ended: Ended) -> int:
    return sum(phase["ok"] for phase in ended.json()["phases"])


def side_by_side(bench: Bench, measure: Callable[[Bench, Case], Line], cases: Sequence[Case]) -> list[Line]:
    """For cases that mostly wait. Each gets a folder of its own."""
    benches = [replace(bench, folder=Path(tempfile.mkdtemp(dir=bench.folder))) for _ in cases]
    with ThreadPoolExecutor(len(cases)) as pool:
        return list(pool.map(measure, benches, cases))
