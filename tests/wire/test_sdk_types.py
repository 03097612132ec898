"""The check of requests rejects what an SDK's types would let through by default."""

import json

import pytest
from pydantic import ValidationError

from samples import streamed
from sdk_types import check_request

UNKNOWN_KEY = ('"text": ', '"colour": "red", "text": ')
BAD_ROLE = ('"user"', '"reader"')


def first(field):
    return ("{", f"{{{field}, ")


@pytest.mark.parametrize(
    ("name", "change"),
    [
        *((name, UNKNOWN_KEY) for name in ["anthropic", "openai", "google", "openrouter", "compat"]),
        *((name, BAD_ROLE) for name in ["anthropic", "openai", "openrouter", "compat"]),
        ("anthropic", ("100", '"100"')),
        ("anthropic", ('"max_tokens": 100, ', "")),
        ("openai", first('"reasoning": {"effort": "huge"}')),
        ("compat", first('"session_id": "a"')),
        ("google", first('"generationConfig": {"max_output_tokens": 5}')),
        ("google", first('"generationConfig": {"thinkingConfig": {"thinkingLevel": "huge"}}')),
    ],
)
def test_one_change_makes_a_good_body_fail(name, change):
    good = streamed(name)
    check_request(name, good)
    with pytest.raises((ValidationError, UserWarning)):
        check_request(name, json.loads(json.dumps(good).replace(*change, 1)))
