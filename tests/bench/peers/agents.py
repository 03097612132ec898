"""A step on each coding agent, beside that agent answering one prompt by itself."""

import shutil
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

from accounts import PATH, sign_in
from model import Model
from scripted.script import record, submit

from harness import fan_out

from .bench import Bench, expect_results
from .measure import REPOSITORY, Cost, expect, in_turns
from .table import Line

BARE = {
    "claude": ["--print"],
    "codex": ["exec", "--skip-git-repo-check"],
    "gemini": ["--skip-trust", "--prompt"],
    "opencode": ["run"],
}
MOST_CPU = 1.1


def measure(bench: Bench) -> list[Line]:
    subprocess.run([REPOSITORY / "tests/backends/install"], check=True)
    # Ultra starts no agent inside the repository that it works on.
    with tempfile.TemporaryDirectory() as folder:
        return [compare(replace(bench, folder=Path(folder)), name) for name in BARE]


def compare(bench: Bench, name: str) -> Line:
    steps, rounds = (2, 1) if bench.is_quick else (4, 3)
    spec = bench.write("agents.json", {"name": "agents", "phases": [fan_out(steps + 1)]})
    with Model() as model:
        model.script = {"first": [submit(record(0))]}
        variables = {"PATH": PATH, **sign_in(name, bench.folder, model.url)}

        def run(items: int) -> Cost:
            options = ["--backend", name, "--concurrency", "1", "--limit", str(items), "--format", "json"]
            ended = bench.run(bench.workflow(spec, *options), **variables)
            expect_results(ended, items)
            return ended.cost

        def step() -> Cost:
            """What a run costs only once is taken out."""
            one, more = run(1), run(steps + 1)
            return Cost((more.cpu - one.cpu) / steps, (more.wall - one.wall) / steps, more.memory)

        def bare() -> Cost:
            ended = bench.run(
                [shutil.which(name, path=PATH) or name, *BARE[name], "Label it."], **variables
            ).succeeded()
            expect("its answer", "Hello" in ended.stdout, True)
            return ended.cost

        # An agent's first start fills its caches.
        bare()
        ours, theirs = in_turns(rounds, step, bare)
    work, target = f"A step on `{name}`, with the agent's share", f"{MOST_CPU} times its CPU"
    return Line(work, ours, "The agent alone", theirs, target=target, is_met=ours.cpu <= theirs.cpu * MOST_CPU)
