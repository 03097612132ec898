"""Entities and instances, as the store keeps them."""

import time
from dataclasses import dataclass, field

from .exact import Data
from .policy import Identity
from .tokens import Tokens

UNDER_WAY = ("running", "waiting", "failed")
STATUSES = ("failed", "running", "waiting", "finished", "cancelled")


def now() -> int:
    """In milliseconds since 1970."""
    return time.time_ns() // 1_000_000


@dataclass
class Entity:
    id: str
    key: str | None
    state: str | None
    data: Data
    instance: int | None = None
    """The instance that stored it last."""
    owner: str | None = None


@dataclass
class Summary:
    """What lists show of an instance."""

    id: int
    process: str
    key: str
    status: str = "running"
    """`failed` if any token has, else `running` if any is, else `waiting`; or `finished` or `cancelled`."""
    place: str | None = None
    """The names of the elements that give it this status."""
    error: str | None = None
    hint: str | None = None
    skipped: str | None = None
    """A task whose run failed, and whose error was caught."""
    owner: str | None = None
    """Who started it."""
    started: int | None = None


@dataclass
class Instance(Summary):
    edition: str = ""
    """The BPMN and DMN files as they were when it started."""
    actor: Identity | None = None
    """Who started it, or completed its latest user task."""
    variables: Data = field(default_factory=dict)
    entities: dict[str, Entity] = field(default_factory=dict)
    tokens: Tokens = field(default_factory=Tokens)
    stored: dict[str, tuple[object, ...]] = field(default_factory=dict)
    """Each token's row as it was read, so that only changes are written."""


@dataclass(frozen=True)
class Page:
    number: int
    size: int

    @property
    def offset(self) -> int:
        return (self.number - 1) * self.size
