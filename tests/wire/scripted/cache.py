"""A prompt cache, which has an entry for each marked prefix that is long enough. Entries outlast any test."""

import hashlib
import json
from collections import Counter
from dataclasses import dataclass
from itertools import accumulate

from .prompt import CHARACTERS_A_TOKEN, Prompt


@dataclass(frozen=True)
class Lookup:
    read: int
    written_by_lifetime: dict[str, int]
    new_entries: list[bytes]


class Cache:
    def __init__(self, least_tokens: int, look_back: int) -> None:
        """An entry is found if it ends within `look_back` blocks of a mark."""
        self.least_tokens, self.look_back = least_tokens, look_back
        self.entries: set[bytes] = set()

    def look_up(self, prompt: Prompt) -> Lookup:
        digest = hashlib.sha256(json.dumps([prompt.model, prompt.settings], sort_keys=True).encode())
        keys = []
        for block in prompt.blocks:
            digest.update(f"\0{block.role}\0{block.content}".encode())
            keys.append(digest.digest())
        ends = list(accumulate(block.tokens for block in prompt.blocks))
        marks = [at for at, block in enumerate(prompt.blocks) if block.mark and ends[at] >= self.least_tokens]
        in_reach = {at for mark in marks for at in range(max(0, mark - self.look_back + 1), mark + 1)}
        read = max((ends[at] for at in in_reach if keys[at] in self.entries), default=0)

        new = [at for at in marks if ends[at] > read]
        written: Counter[str] = Counter()
        for at in new:
            written[prompt.blocks[at].mark] += ends[at] - read - written.total()
        return Lookup(read, dict(written), [keys[at] for at in new])

    def store(self, lookup: Lookup) -> None:
        self.entries.update(lookup.new_entries)


def shared_tokens(prompts: list[Prompt]) -> int:
    """The length of the start that all prompts have in common, wherever their marks are."""
    texts = ["".join(block.content for block in prompt.blocks) for prompt in prompts]
    first, last = min(texts), max(texts)
    length = next((at for at, character in enumerate(first) if character != last[at]), len(first))
    return length // CHARACTERS_A_TOKEN
