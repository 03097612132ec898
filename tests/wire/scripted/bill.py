"""List prices, and what each answer costs. They are kept apart from Ultra's catalog, so that they can check it."""

from dataclasses import dataclass, field
from datetime import UTC, date, datetime

from .prompt import Prompt
from .script import Reply


@dataclass(frozen=True)
class Price:
    """In US dollars a million tokens."""

    input: float
    output: float
    cache_read: float


GEMINI_FACTOR = 2 if datetime.now(UTC).date() >= date(2027, 1, 1) else 1
PRICES = {
    "claude-sonnet-5-5": Price(2, 10, 0.1),
    "anthropic/claude-sonnet-5.5": Price(2, 10, 0.1),
    "gpt-6.1-sol": Price(2, 10, 0.1),
    "gemini-3.8-flash": Price(0.75 * GEMINI_FACTOR, 3.75 * GEMINI_FACTOR, 0.075 * GEMINI_FACTOR),
}
# Above this much input, a model has other prices.
LONG_CONTEXT = {"gpt-6.1-sol": (272_000, Price(4, 15, 0.2))}
# A cache write, as a multiple of the input price, by the entry's lifetime.
WRITE_FACTORS = {"5m": 1.25, "30m": 1.25, "1h": 2, "12h": 2.5, "implicit": 1}


@dataclass
class Answer:
    """One line of the bill."""

    number: int
    prompt: Prompt
    reply: Reply
    # `standard`, `flex` or `batch`.
    tier: str
    read: int = 0
    written_by_lifetime: dict[str, int] = field(default_factory=dict)

    @property
    def written(self) -> int:
        return sum(self.written_by_lifetime.values())

    @property
    def uncached(self) -> int:
        return self.prompt.tokens - self.read - self.written

    @property
    def price(self) -> Price:
        above, higher = LONG_CONTEXT.get(self.prompt.model, (0, None))
        return higher if higher and self.prompt.tokens > above else PRICES[self.prompt.model]

    @property
    def cost(self) -> float:
        writes = sum(WRITE_FACTORS[lifetime] * tokens for lifetime, tokens in self.written_by_lifetime.items())
        price = self.price
        full = (self.uncached + writes) * price.input + self.read * price.cache_read + self.reply.tokens * price.output
        return full / 1e6 * (1 if self.tier == "standard" else 0.5)

    @property
    def list_cost(self) -> float:
        """With no cache and no discount."""
        return (self.prompt.tokens * self.price.input + self.reply.tokens * self.price.output) / 1e6
