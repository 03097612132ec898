"""Reads the text of an object's one string field out of JSON that is still arriving."""

import json
import re

OPENING = re.compile(r'\s*\{\s*"(?:[^"\\]|\\.)*"\s*:\s*"')
# Whole characters only: the first half of a surrogate pair waits for the second.
CHARACTERS = re.compile(
    r'(?:[^"\\]|\\["\\/bfnrt]|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|\\u(?!d[89a-f])[0-9a-f]{4})*', re.IGNORECASE
)


class Draft:
    def __init__(self) -> None:
        self._unread = ""
        self._inside = False
        self.text = ""

    @property
    def is_cut_off(self) -> bool:
        """Whether it has begun, and its closing quote hasn't come."""
        return bool(self.text) and not self._unread.startswith('"')

    def add(self, piece: str) -> str:
        """The text that this piece completes."""
        self._unread += piece
        if not self._inside:
            opening = OPENING.match(self._unread)
            if opening is None:
                return ""
            self._inside, self._unread = True, self._unread[opening.end() :]
        whole = CHARACTERS.match(self._unread)
        assert whole is not None
        self._unread = self._unread[whole.end() :]
        try:
            added = str(json.loads(f'"{whole.group()}"', strict=False))
        except ValueError:
            return ""
        self.text += added
        return added
