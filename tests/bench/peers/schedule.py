"""Seeded step times for the bundled `review`, and how long they take if scheduling costs nothing."""

import heapq
from dataclasses import dataclass
from itertools import accumulate
from random import Random
from typing import Self

DIMENSIONS = ["correctness", "security", "tests"]


@dataclass(frozen=True)
class Times:
    reviews: list[float]
    # How many each reviewer makes. Each finding gets one verdict.
    findings: list[int]
    verdicts: list[float]
    report: float

    @classmethod
    def draw(cls, seed: int, median_seconds: float) -> Self:
        """Times are log-normal: one step in twenty takes over five times the median."""
        random = Random(seed)

        def times(steps: int) -> list[float]:
            return [median_seconds * random.lognormvariate(0, 1) for _ in range(steps)]

        findings = [random.randint(2, 10) for _ in DIMENSIONS]
        return cls(times(len(DIMENSIONS)), findings, times(sum(findings)), *times(1))

    def ideal(self, concurrency: int) -> float:
        """By the format's order: a finding is certain once its reviewer and every earlier one have ended."""
        return self.length(concurrency, list(accumulate(self.reviews, max)))

    def unordered(self, concurrency: int) -> float:
        """If a finding didn't have to wait for the earlier reviewers, which give it its index."""
        return self.length(concurrency, self.reviews)

    def length(self, concurrency: int, released: list[float]) -> float:
        """`released` is when each reviewer's findings may start. Each takes the first slot that is free."""
        assert concurrency >= len(self.reviews), "the reviewers all start at once"
        free_at = sorted(self.reviews + [0.0] * (concurrency - len(self.reviews)))
        ready_at = [time for time, count in zip(released, self.findings, strict=True) for _ in range(count)]
        for ready, seconds in sorted(zip(ready_at, self.verdicts, strict=True), key=lambda step: step[0]):
            heapq.heapreplace(free_at, max(free_at[0], ready) + seconds)
        return max(free_at) + self.report
