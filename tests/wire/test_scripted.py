"""The scripted provider's cache and limits are no kinder than the documented ones."""

from contextlib import suppress

import pytest

from samples import ASSIGNMENT
from scripted import messages
from scripted.cache import Cache
from scripted.limits import Limiter, Limits
from scripted.prompt import Refusal

MARK = {"cache_control": {"type": "ephemeral"}}


def prompt(*parts):
    content = [{"type": "text", **part} for part in [*parts, {"text": ASSIGNMENT}]]
    return messages.read({"model": "m", "messages": [{"role": "user", "content": content}]})


@pytest.mark.parametrize(("tokens", "mark", "read"), [(512, MARK, 512), (511, MARK, 0), (512, {}, 0)])
def test_a_prefix_is_read_if_it_is_marked_long_enough_and_stored(tokens, mark, read):
    cache, request = Cache(least_tokens=512, look_back=20), prompt({"text": "word" * tokens, **mark})
    first = cache.look_up(request)
    assert cache.look_up(request).read == 0
    cache.store(first)
    assert cache.look_up(request).read == read
    assert cache.look_up(prompt({"text": "ward" * tokens, **mark})).read == 0


def test_a_fifth_mark_is_refused():
    marked = {"text": "word", **MARK}
    prompt(*[marked] * 4)
    with pytest.raises(Refusal, match="At most 4"):
        prompt(*[marked] * 5)


@pytest.mark.parametrize(
    ("limits", "admitted"),
    [
        (Limits(requests_a_second=2), 21),
        (Limits(tokens_a_minute=6000), 10),
        (Limits(in_flight=3), 3),
        (Limits(outage_after=5, outage_seconds=4), 60),
    ],
)
def test_a_limit_admits_only_its_share_of_ten_requests_a_second(limits, admitted):
    limiter = Limiter(limits, now=0)
    for tick in range(100):
        with suppress(Refusal):
            limiter.admit(tokens=100, now=tick / 10)
    assert (limiter.admitted, limiter.refused) == (admitted, 100 - admitted)
