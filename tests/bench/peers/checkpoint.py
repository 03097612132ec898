"""What the checkpoint and `--isolate` cost in a large repository, beside git's own commands."""

import json
import os
import shutil
import subprocess
import time
from datetime import datetime
from itertools import pairwise
from statistics import median

from .bench import Bench, Server, expect_results
from .measure import MIB, Command, Cost, expect, in_turns
from .scripts import source_file
from .specs import RECORD
from .table import Line, duration

REPOSITORY = "repository"
# HOME is the benchmark's folder.
RUNS = ".local/share/ultra/runs"
# The one that Ultra finds on the benchmark's PATH.
GIT = shutil.which("git", path=os.defpath) or "git"
MOST_STATUSES = 3
LEAST_STEPS_A_WORKTREE = 5
WARM_STEPS = 11
DISK_CONCURRENCY = 2
FEW, MANY = 4, 40
MOST_GROWTH = 0.1


def measure(bench: Bench) -> list[Line]:
    files = 5000 if bench.is_quick else 50_000
    make_repository(bench, files)
    return [checkpoint(bench, files), landing(bench), disk(bench)]


def make_repository(bench: Bench, files: int) -> None:
    root = bench.folder / REPOSITORY
    for index in range(files):
        path = root / source_file(index)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"This is file {index}.\n" * 20 + "The end.\n")
    # Git reads a file again for as long as it isn't older than the index.
    time.sleep(1)
    git(bench, "init", "--quiet")
    git(bench, "-c", "core.bigFileThreshold=1", "add", ".")  # Straight into a pack.
    git(bench, "-c", "user.name=Bench", "-c", "user.email=bench@localhost", "commit", "--quiet", "--message", "Start")
    git(bench, "gc", "--quiet")
    for index in range(files - 3, files):
        (root / source_file(index)).write_text("Uncommitted.\n")
        (root / f"untracked-{index}.txt").write_text("Untracked.\n")


def checkpoint(bench: Bench, files: int) -> Line:
    rounds = 5 if bench.is_quick else 15
    with bench.server("at-once") as server:

        def run(*options: str) -> Cost:
            ended = bench.run(writers(bench, server, 1, "--format", "envelope", *options))
            expect_results(ended, 1)
            return ended.cost

        contenders = [run, lambda: run("--no-checkpoint"), lambda: git(bench, "status")]
        in_turns(1, *contenders)
        taken, without, status = in_turns(rounds, *contenders)
    added = taken.wall - without.wall
    found = (
        f"{duration(added)} more than with `--no-checkpoint`, or {added / status.wall:.1f} times `git status`; "
        f"medians of {rounds} runs"
    )
    work, target = f"One step and its checkpoint, in {files:,} files", f"at most {MOST_STATUSES} times"
    return Line(work, taken, "`git status`", status, found, target, added <= MOST_STATUSES * status.wall)


def landing(bench: Bench) -> Line:
    """From one step's end to the next one's, which leaves out the making of the only worktree."""
    with bench.server("one-edit") as server:
        command = writers(bench, server, WARM_STEPS + 1, "--isolate", "--concurrency", "1", "--format", "events")
        events = [json.loads(line) for line in bench.run(command).succeeded().stdout.splitlines()]
    expect_edits(bench, WARM_STEPS + 1)
    ends = [datetime.fromisoformat(event["time"]).timestamp() for event in events if event["event"] == "stepEnded"]
    step = median(later - earlier for earlier, later in pairwise(ends))

    def add_worktree() -> Cost:
        cost = git(bench, "worktree", "add", "--quiet", "--detach", "../worktree")
        git(bench, "worktree", "remove", "../worktree")
        return cost

    [other] = in_turns(3, add_worktree)
    found = (
        f"{duration(step)}, or {step / other.wall:.2f} of `git worktree add`; medians of {WARM_STEPS} steps and of 3"
    )
    work, target = "Starting and landing one edit with `--isolate`, warm", f"at most {1 / LEAST_STEPS_A_WORKTREE}"
    return Line(work, None, "`git worktree add`", other, found, target, step * LEAST_STEPS_A_WORKTREE <= other.wall)


def disk(bench: Bench) -> Line:
    few, many = peak_disk(bench, FEW), peak_disk(bench, MANY)
    work = f"Peak disk of a run's folder with `--isolate`, {DISK_CONCURRENCY} at a time"
    found = f"{few / MIB:,.0f} MiB for {FEW} items, and {many / MIB:,.0f} MiB for {MANY}"
    return Line(work, found=found, target=f"within {MOST_GROWTH:.0%}", is_met=many <= few * (1 + MOST_GROWTH))


def peak_disk(bench: Bench, items: int) -> int:
    """It counts the hard links to the repository's packs too, though they take no room."""
    shutil.rmtree(bench.folder / RUNS)
    peak = 0
    with bench.server("one-edit") as server:
        options = ["--isolate", "--concurrency", str(DISK_CONCURRENCY), "--format", "envelope"]
        with bench.start(writers(bench, server, items, *options)) as process:
            while process.is_running():
                # `du` fails when a file goes away under it, and still prints a sum.
                said = subprocess.run(["du", "-sk", bench.folder / RUNS], capture_output=True, check=False).stdout
                peak = max(peak, int(said.split()[0]) * 1024 if said else 0)
                time.sleep(0.05)
            ended = process.wait()
    expect_results(ended, items)
    expect_edits(bench, items)
    return peak


def expect_edits(bench: Bench, items: int) -> None:
    """Also puts the files back, for the next run."""
    paths = [source_file(index) for index in range(items)]
    texts = [(bench.folder / REPOSITORY / path).read_text() for path in paths]
    expect("edits that landed", sum("One more line." in text for text in texts), items)
    git(bench, "restore", *paths)


def writers(bench: Bench, server: Server, items: int, *options: str) -> Command:
    step = {"prompt": "Edit {item}", "tools": ["edit"], "schema": RECORD}
    phase = {"id": "fix", "kind": "fanout", "over": list(range(items)), "writeIsolation": "A file each.", "step": step}
    spec = bench.folder / bench.write("spec.json", {"phases": [phase]})
    return ["/bin/sh", "-c", f'cd {REPOSITORY} && exec "$@"', "sh", *bench.workflow(spec, *server.options(), *options)]


def git(bench: Bench, *words: str) -> Cost:
    return bench.run([GIT, "-C", REPOSITORY, "-c", "gc.auto=0", *words]).succeeded().cost
