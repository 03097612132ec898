"""Rate limits and outages."""

import math
from dataclasses import dataclass

from .prompt import Refusal


@dataclass(frozen=True)
class Limits:
    requests_a_second: float | None = None
    tokens_a_minute: int | None = None
    in_flight: int | None = None
    sends_retry_after: bool = True
    # Only some formats have headers that say what is left.
    sends_headers: bool = True
    # The provider goes down for `outage_seconds` once it has taken this many requests.
    outage_after: int | None = None
    outage_seconds: float = math.inf


class Bucket:
    """It fills steadily. It starts with a second's worth, so that a short run can't live on savings."""

    def __init__(self, a_minute: float, size: float, now: float) -> None:
        self.a_minute, self.size = a_minute, size
        self.level, self.filled_at = min(size, max(1, a_minute / 60)), now

    def fill(self, now: float) -> None:
        self.level = min(self.size, self.level + (now - self.filled_at) * self.a_minute / 60)
        self.filled_at = now

    def seconds_until(self, level: float) -> float:
        return max(0, level - self.level) * 60 / self.a_minute


class Limiter:
    def __init__(self, limits: Limits, now: float) -> None:
        self.limits = limits
        self.buckets: dict[str, Bucket] = {}
        if rate := limits.requests_a_second:
            self.buckets["requests"] = Bucket(rate * 60, max(1, rate), now)
        if rate := limits.tokens_a_minute:
            self.buckets["tokens"] = Bucket(rate, rate, now)
        self.admitted = self.refused = self.in_flight = 0
        self.down_until: float | None = None

    def admit(self, tokens: int, now: float) -> None:
        """Raises a `Refusal`, or counts the request as in flight until `leave`."""
        try:
            self.check_outage(now)
            self.take({"requests": 1, "tokens": tokens}, now)
        except Refusal:
            self.refused += 1
            raise
        self.admitted += 1
        self.in_flight += 1

    def leave(self) -> None:
        self.in_flight -= 1

    def check_outage(self, now: float) -> None:
        if self.down_until is None and self.admitted == self.limits.outage_after:
            self.down_until = now + self.limits.outage_seconds
        if self.down_until is not None and now < self.down_until:
            raise Refusal(503, "The service is overloaded.")

    def take(self, needs: dict[str, int], now: float) -> None:
        for bucket in self.buckets.values():
            bucket.fill(now)
        for name, bucket in self.buckets.items():
            if needs[name] > bucket.size:
                raise Refusal(429, f"Request too large: Limit {bucket.size:.0f}, Requested {needs[name]}.")
            if wait := bucket.seconds_until(needs[name]):
                raise self.refusal(f"Rate limit reached for {name}.", wait)
        if self.in_flight == self.limits.in_flight:
            raise self.refusal("Rate limit reached.", 1)
        for name, bucket in self.buckets.items():
            bucket.level -= needs[name]

    def refusal(self, message: str, wait: float) -> Refusal:
        return Refusal(429, message, {"retry-after": str(math.ceil(wait))} if self.limits.sends_retry_after else {})
