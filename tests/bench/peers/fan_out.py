"""One fan-out, over HTTP and as a dry run, beside the mode of LangGraph that needs the least CPU."""

import sys
import tempfile
from collections.abc import Callable
from functools import partial
from importlib.metadata import version

from .bench import Bench, expect_results
from .measure import HERE, Cost, expect, in_turns
from .specs import write_fan_out
from .table import Line

MODES = ["invoke", "ainvoke"]


def over_http(bench: Bench) -> list[Line]:
    items = size(bench)
    words = write_fan_out(bench, items)

    def run() -> Cost:
        with bench.server("at-once") as server:
            ended = bench.run(bench.workflow(*words, *server.options(), "--format", "json"))
        expect_results(ended, items)
        expect("requests", server.requests, items)
        return ended.cost

    [ultra], beside, other = beside_langgraph(bench, [run], has_checkpointer=True)
    is_met = ultra.cpu * 10 <= other.cpu and ultra.memory * 2 <= other.memory
    work = f"A fan-out of {items:,} over HTTP, validated and journaled"
    return [Line(work, ultra, beside, other, "", "10 times less CPU, half the memory", is_met)]


def as_dry_run(bench: Bench) -> list[Line]:
    items = size(bench)
    words = [*write_fan_out(bench, items), "--dry-run"]

    def with_prompts() -> Cost:
        ended = bench.run(bench.workflow(*words)).succeeded()
        expect("prompts", ended.stdout.count("</assignment>"), items)
        return ended.cost

    def as_json() -> Cost:
        ended = bench.run(bench.workflow(*words, "--format", "json"))
        expect_results(ended, items)
        return ended.cost

    costs, beside, other = beside_langgraph(bench, [with_prompts, as_json], has_checkpointer=False)
    works = [f"A fan-out of {items:,} as a dry run, which prints each prompt", "The same with `--format json`"]
    return [
        Line(work, ultra, beside, other, "", "50 times less CPU", ultra.cpu * 50 <= other.cpu)
        for work, ultra in zip(works, costs, strict=True)
    ]


def size(bench: Bench) -> int:
    return 200 if bench.is_quick else 10_000


def beside_langgraph(
    bench: Bench, ours: list[Callable[[], Cost]], has_checkpointer: bool
) -> tuple[list[Cost], str, Cost]:
    """The medians of our runs, and the name and medians of LangGraph's better mode."""

    def run(mode: str, items: int) -> Cost:
        with tempfile.TemporaryDirectory(dir=bench.folder) as folder:
            database = [f"{folder}/checkpoints.sqlite"] if has_checkpointer else []
            ended = bench.run([sys.executable, "-I", HERE / "graph.py", mode, str(items), *database])
        expect("LangGraph's nodes", ended.succeeded().json(), items)
        return ended.cost

    # This brings its modules into the page cache.
    run(MODES[0], 1)
    costs = in_turns(1 if bench.is_quick else 3, *ours, *(partial(run, mode, size(bench)) for mode in MODES))
    mode, best = min(zip(MODES, costs[len(ours) :], strict=True), key=lambda pair: pair[1].cpu)
    checkpointer = "SQLite" if has_checkpointer else "no"
    return costs[: len(ours)], f"LangGraph {version('langgraph')}, `{mode}`, {checkpointer} checkpointer", best
