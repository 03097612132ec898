"""Ever more items, streamed through a filter into a second fan-out. Item 0 ends last, so all the others pile up."""

from itertools import pairwise

from .bench import Bench, expect_results
from .measure import Cost, expect
from .specs import fan_out, write_fan_out
from .table import Line, duration

MOST_SPREAD, MOST_BYTES = 1.5, 1024


def measure(bench: Bench) -> list[Line]:
    sizes = [250, 500, 1000] if bench.is_quick else [10_000, 100_000, 1_000_000]
    costs = {items: run(bench, items) for items in sizes}
    cpu = {items: cost.cpu / items for items, cost in costs.items()}
    memory = {more: (costs[more].memory - costs[less].memory) / (more - less) for less, more in pairwise(sizes)}

    def line(items: int) -> Line:
        work = f"{items:,} items, half of them streamed into a second fan-out"
        found = f"{duration(cpu[items])} of CPU an item"
        if items not in memory:
            return Line(work, costs[items], found=found)
        so_far = [cpu[size] for size in sizes if size <= items]
        spread = max(so_far) / min(so_far)
        found += f", within {spread:.2f} times; {memory[items]:,.0f} bytes for each further item"
        target = f"within {MOST_SPREAD} times; under 1 KiB"
        is_met = spread <= MOST_SPREAD and memory[items] < MOST_BYTES
        return Line(work, costs[items], "the smaller runs", None, found, target, is_met)

    return [line(items) for items in sizes]


def run(bench: Bench, items: int) -> Cost:
    words = write_fan_out(bench, items, fan_out("second", "{first.results | where ok}"))
    # Item 0 is silent for the whole first phase, which may be longer than a reply is given by default.
    words += ["--settings", bench.write("settings.json", {"idleSeconds": 7200}), "--format", "envelope"]
    with bench.server("first-is-last", items) as server:
        ended = bench.run(bench.workflow(*words, *server.options()))
    expect_results(ended, items, items // 2)
    expect("requests", server.requests, items + items // 2)
    return ended.cost
