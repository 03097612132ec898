"""The bundled `review` with long-tailed step times, beside the ideal schedule and `--sequential`."""

from statistics import mean

from .bench import Bench, expect_results
from .measure import Cost
from .schedule import Times
from .table import Line, duration

CONCURRENCY = 8
MOST_EXCESS = 0.03


def measure(bench: Bench) -> list[Line]:
    seeds, median_seconds = (range(2), 0.2) if bench.is_quick else (range(8), 1.0)
    draws = [Times.draw(seed, median_seconds) for seed in seeds]

    def run(seed: int, *options: str) -> Cost:
        with bench.server("review", seed, median_seconds) as server:
            words = ["review", "HEAD", "--concurrency", str(CONCURRENCY), "--format", "envelope", *options]
            ended = bench.run(bench.workflow(*words, *server.options()))
        expect_results(ended, len(draws[seed].reviews), len(draws[seed].verdicts), 1)
        return ended.cost

    streamed = [run(seed) for seed in seeds]
    sequential = [run(seed, "--sequential") for seed in seeds]
    ideals = [times.ideal(CONCURRENCY) for times in draws]
    excess = max(cost.wall / ideal - 1 for cost, ideal in zip(streamed, ideals, strict=True))
    gains = [1 - ours.wall / theirs.wall for ours, theirs in zip(streamed, sequential, strict=True)]
    unordered = mean(times.unordered(CONCURRENCY) for times in draws)
    ultra, other = means(streamed), means(sequential)
    work = f"`review`, mean of {len(seeds)} seeds, median step {median_seconds:g} s, {CONCURRENCY} at a time"
    found = f"ideal {duration(mean(ideals))}, or {duration(unordered)} in any order; worst seed {excess:+.1%}"
    gain = f"saves {1 - ultra.wall / other.wall:.1%} of the wall time; by seed, {min(gains):.1%} to {max(gains):.1%}"
    return [
        Line(work, ultra, "the ideal schedule", None, found, f"within {MOST_EXCESS:.0%}", excess <= MOST_EXCESS),
        Line("The same", ultra, "`--sequential`", other, gain),
    ]


def means(costs: list[Cost]) -> Cost:
    return Cost(mean(it.cpu for it in costs), mean(it.wall for it in costs), mean(it.memory for it in costs))
