"""The bill for a fan-out behind long instructions, as usual and with `--batch`."""

from scripted.cache import shared_tokens
from scripted.provider import Provider

from .bench import Bench, expect_results
from .hosted import run_fan_out
from .measure import Ended
from .table import Line

PROMPT = "Judge the item by what it says, and by nothing else. " * 180 + "Label {item}"
LEAST_READ = 0.95
# A little over half, since a batch's one cache write lasts longer and costs more.
MOST_BATCH_SHARE = 0.52


def measure(bench: Bench) -> list[Line]:
    items = 200 if bench.is_quick else 10_000
    lines = []
    for name in ["anthropic", "openai", "openrouter"]:
        ended, provider = run(bench, name, items)
        shared = shared_tokens([answer.prompt for answer in provider.answers])
        read = sum(min(answer.read, shared) for answer in provider.answers) / (shared * items)
        listed = sum(answer.list_cost for answer in provider.answers)
        work = f"{items:,} items behind {shared:,} shared tokens, on `{name}`"
        found = f"{read:.1%} of them read from the cache; ${provider.bill:.3f}, or ${listed:.3f} with no cache"
        lines.append(Line(work, ended.cost, found=found, target=f"{LEAST_READ:.0%}", is_met=read >= LEAST_READ))

        if provider.batch_api:
            ended, batched = run(bench, name, items, "--batch")
            share = batched.bill / provider.bill
            found = f"${batched.bill:.3f}, which is {share:.1%} of that; batches: {len(batched.batches.bought)}"
            is_met = share <= MOST_BATCH_SHARE
            lines.append(Line("The same with `--batch`", ended.cost, found=found, target="half", is_met=is_met))
    return lines


def run(bench: Bench, name: str, items: int, *options: str) -> tuple[Ended, Provider]:
    with Provider(name, seconds=0.05) as provider:
        ended = run_fan_out(bench, provider, items, "--concurrency", "64", *options, prompt=PROMPT)
    expect_results(ended, items)
    return ended, provider
