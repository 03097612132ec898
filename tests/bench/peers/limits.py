"""A fan-out against each kind of rate limit, from a provider that says what is left and from one that only refuses."""

from dataclasses import dataclass, replace

from scripted.limits import Limits
from scripted.provider import Provider

from .bench import Bench
from .hosted import results, run_fan_out, side_by_side
from .table import Line

CONCURRENCY = 64
REPLY_SECONDS = 0.25
LEAST_SPEED = 0.9
MOST_REFUSED = 0.1
# No cache can help with it, since the item comes first.
PROMPT = "Label {item}. " + "Be exact. " * 300


@dataclass(frozen=True)
class Case:
    name: str
    provider: str
    limits: Limits
    steps: int


CASES = [
    Case("20 requests a second", "anthropic", Limits(requests_a_second=20), 2000),
    Case("2 requests a second", "openai", Limits(requests_a_second=2), 300),
    Case("600,000 tokens a minute", "openai", Limits(tokens_a_minute=600_000), 1200),
    Case("10 requests in flight", "anthropic", Limits(in_flight=10), 4000),
]


def measure(bench: Bench) -> list[Line]:
    return side_by_side(bench, measure_case, [it for case in CASES for it in [case, without_hints(case)]])


def without_hints(case: Case) -> Case:
    limits = replace(case.limits, sends_retry_after=False, sends_headers=False)
    return replace(case, name=f"{case.name}, with no headers and no `Retry-After`", limits=limits)


def measure_case(bench: Bench, case: Case) -> Line:
    steps = case.steps // 10 if bench.is_quick else case.steps
    with Provider(case.provider, limits=case.limits, seconds=REPLY_SECONDS) as provider:
        ended = run_fan_out(bench, provider, steps, "--concurrency", str(CONCURRENCY), prompt=PROMPT)
    done, limiter = results(ended), provider.limiter
    speed = least_seconds(provider) / ended.cost.wall
    refused = limiter.refused / (limiter.refused + limiter.admitted)
    found = f"{done:,} results, at {speed:.0%} of the limit, with {refused:.1%} of requests refused"
    target = f"all results, {LEAST_SPEED:.0%}, under {MOST_REFUSED:.0%}"
    is_met = done == steps and speed >= LEAST_SPEED and refused < MOST_REFUSED
    return Line(f"{steps:,} steps at a limit of {case.name}", ended.cost, found=found, target=target, is_met=is_met)


def least_seconds(provider: Provider) -> float:
    """How fast the limit would have let the answered requests through. A rate's first second is there at the start."""
    limits, answers = provider.limiter.limits, provider.answers
    if limits.in_flight:
        return len(answers) * REPLY_SECONDS / limits.in_flight
    if limits.requests_a_second:
        seconds = len(answers) / limits.requests_a_second
    else:
        seconds = sum(answer.prompt.tokens for answer in answers) * 60 / limits.tokens_a_minute
    return max(0, seconds - 1) + REPLY_SECONDS
