"""`--max-cost` with dear replies, whose length nothing in the request foretells."""

from scripted.provider import Provider
from scripted.script import record, submit

from .bench import Bench
from .hosted import run_fan_out
from .table import Line

DOLLARS = 1
STEPS = 1000
# At $10 a million, a reply costs a third of the cap.
OUTPUT_TOKENS = 33_000


def measure(bench: Bench) -> list[Line]:
    return [measure_cap(bench, concurrency) for concurrency in [8, 64, 500]]


def measure_cap(bench: Bench, concurrency: int) -> Line:
    seconds = 0.5 if bench.is_quick else 2
    with Provider("anthropic", lambda it: submit(record(it.index), OUTPUT_TOKENS), seconds=seconds) as provider:
        ended = run_fan_out(bench, provider, STEPS, "--max-cost", str(DOLLARS), "--concurrency", str(concurrency))
    most = DOLLARS + max((answer.cost for answer in provider.answers), default=0)
    work = f"`--max-cost {DOLLARS}` at a concurrency of {concurrency}"
    found = f"${provider.bill:.2f} for {len(provider.answers)} replies"
    target = f"at most the cap and one reply, ${most:.2f}"
    return Line(work, ended.cost, found=found, target=target, is_met=0 < provider.bill <= most)
