"""Where an instance stands: a tree of tokens, with one for the process at its root."""

import secrets
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal

from .exact import Data

State = Literal["ready", "running", "waiting", "open", "done", "joining", "failed", "held"]


@dataclass(eq=False)
class Token:
    element: str
    parent: str | None
    state: State = "ready"
    """It has arrived and is `ready`. Then it is `running` a call, `waiting` for a person, a message or a timer, or
    `open` around other tokens. Once `done`, it moves on, and may be left `joining`.
    It is `held` while an event that watches over it has failed."""
    id: str = field(default_factory=lambda: secrets.token_hex(16))
    """Names this visit to the element, also after a restart."""
    listens: bool = False
    """It does no work, and only waits for an event on behalf of its parent."""
    flow: str | None = None
    """The one by which it came to a join."""
    assignee: str | None = None
    """The only user who may complete its task."""
    due: int | None = None
    cycle: str | None = None
    run: str | None = None
    """The Ultra run of its call: None before one starts, and empty until its id is known."""

    pending: list[Data] = field(default_factory=list)
    """A multi-instance activity's rounds that haven't begun."""
    results: list[Data] = field(default_factory=list)
    """The variables of those that have ended."""
    round: int | None = None
    """Which round this is, from 1. A round has variables of its own, and holds entities by their ids."""
    variables: Data = field(default_factory=dict)
    held: dict[str, str] = field(default_factory=dict)

    error: str | None = None
    hint: str | None = None
    """The part of the error that anyone may read."""
    retry: State | None = None
    """The state that a retry gives it. It stays set afterwards."""
    exits: list[list[str]] = field(default_factory=list)
    """The shape, id and earlier state of each entity that its failure moved."""


class Tokens:
    def __init__(self, tokens: Iterable[Token] = ()) -> None:
        self._by_id: dict[str, Token] = {}
        self._children: dict[str | None, dict[str, Token]] = {}
        for token in tokens:
            self.add(token)

    def __iter__(self) -> Iterator[Token]:
        return iter(list(self._by_id.values()))

    def __len__(self) -> int:
        return len(self._by_id)

    def get(self, name: str | None) -> Token | None:
        return self._by_id.get(name or "")

    def add(self, token: Token) -> Token:
        self._by_id[token.id] = self._children.setdefault(token.parent, {})[token.id] = token
        return token

    def remove(self, token: Token) -> list[Token]:
        """With all below it, which it gives too."""
        removed = [token]
        for each in removed:
            removed += self._children.pop(each.id, {}).values()
            del self._by_id[each.id]
        del self._children[token.parent][token.id]
        return removed

    def parent(self, token: Token) -> Token:
        return self._by_id[token.parent or ""]

    def children(self, token: Token) -> list[Token]:
        return list(self._children.get(token.id, {}).values())

    def working(self, token: Token) -> list[Token]:
        return [child for child in self.children(token) if not child.listens]

    def under(self, token: Token) -> list[Token]:
        """Itself, and all below it but its own listeners."""
        found = self.working(token)
        for each in found:
            found += self.children(each)
        return [token, *found]

    def ancestors(self, token: Token) -> Iterator[Token]:
        """From itself to the root."""
        found: Token | None = token
        while found:
            yield found
            found = self.get(found.parent)
