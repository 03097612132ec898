"""A provider that goes down in the middle of a fan-out, for a while or for good."""

import math
import re

from scripted.limits import Limits
from scripted.provider import Provider

from .bench import Bench
from .hosted import results, run_fan_out, side_by_side
from .table import Line, duration

STEPS = 100
PATIENCE_SECONDS = 600
WAITING = re.compile(r"\bwait", re.IGNORECASE)


def measure(bench: Bench) -> list[Line]:
    """Ultra's patience can't be shortened, so `--quick` leaves out the outage that outlasts it."""
    return side_by_side(bench, measure_outage, [20] if bench.is_quick else [PATIENCE_SECONDS - 30, math.inf])


def measure_outage(bench: Bench, seconds: float) -> Line:
    with Provider("anthropic", limits=Limits(outage_after=STEPS // 2, outage_seconds=seconds)) as provider:
        ended = run_fan_out(bench, provider, STEPS)
    says_so = bool(WAITING.search(ended.stderr))
    found = f"{results(ended)} results, {provider.limiter.refused} requests refused, "
    found += "says that it waits" if says_so else "doesn't say that it waits"
    if math.isfinite(seconds):
        work, is_met = f"{STEPS} steps with an outage of {duration(seconds)}", results(ended) == STEPS and says_so
        return Line(work, ended.cost, found=found, target="all results, and it says so", is_met=is_met)

    with Provider("anthropic") as restored:
        resumed = bench.run([bench.ultra, "resume", "last", "--format", "envelope"], **restored.environment)
    found += f"; exit status {ended.status}, and {results(resumed)} results after `resume`"
    is_met = ended.status == 130 and ended.cost.wall >= PATIENCE_SECONDS and results(resumed) == STEPS
    target = "aborts after ten minutes, and resumes"
    return Line("The same with an outage that doesn't end", ended.cost, found=found, target=target, is_met=is_met)
