"""What steps share is read from the provider's cache, and a run costs what the provider bills."""

import pytest

from harness import HOSTED, INSTRUCTIONS, fan_out, records, single
from scripted.cache import shared_tokens
from scripted.script import Reply, label, record, submit

MARKED = ["anthropic", "openai", "openrouter"]
ITEMS = 40


@pytest.mark.parametrize("name", MARKED)
@pytest.mark.parametrize("tools", [[], ["read"]], ids=["no tools", "tools"])
def test_a_fan_out_reads_its_instructions_from_the_cache(ultra, serve, name, tools):
    # With slow replies, steps that all start at once would each miss the cache.
    provider = serve(name, seconds=0.2)
    run = ultra.run([fan_out(ITEMS, INSTRUCTIONS + "Label {item}", tools=tools)], "--concurrency", "16").json()
    assert run["phaseResults"]["first"] == records(ITEMS)
    shared = shared_tokens([answer.prompt for answer in provider.answers])
    read = sum(answer.read for answer in provider.answers)
    assert shared > len(INSTRUCTIONS) / 4
    assert read >= 0.95 * shared * ITEMS
    assert run["cost"] == pytest.approx(provider.bill)
    assert run["usage"] == {
        "inputTokens": sum(answer.prompt.tokens for answer in provider.answers),
        "outputTokens": sum(answer.reply.tokens for answer in provider.answers),
        "cacheReadTokens": read,
        "cacheWriteTokens": sum(answer.written for answer in provider.answers),
    }


@pytest.mark.parametrize("name", MARKED)
def test_a_tool_loop_reads_its_history_from_the_cache(ultra, serve, name):
    (ultra.folder / "rules.txt").write_text(INSTRUCTIONS)
    reading = Reply(calls=[("read", {"path": "rules.txt"})])
    provider = serve(name, lambda prompt: reading if prompt.turn < 3 else label(prompt))
    run = ultra.run([single(tools=["read"])]).json()
    _, second, third, fourth = provider.answers
    assert (third.read, fourth.read) == (second.prompt.tokens, third.prompt.tokens)
    assert run["cost"] == pytest.approx(provider.bill)


@pytest.mark.parametrize("name", HOSTED)
def test_hidden_thinking_is_paid_for(ultra, serve, name):
    provider = serve(name, lambda prompt: submit(record(prompt.index), hidden_tokens=1000))
    assert ultra.run([fan_out(2, INSTRUCTIONS + "{item}")]).json()["cost"] == pytest.approx(provider.bill)


@pytest.mark.parametrize("name", ["openai", "google", "openrouter"])
@pytest.mark.parametrize("tier", ["flex", "standard"])
def test_the_price_follows_the_tier_that_the_reply_names(ultra, serve, name, tier):
    provider = serve(name)
    provider.has_flex_capacity = tier == "flex"
    ultra.set(serviceTier="flex")
    assert ultra.run([single()]).json()["cost"] == pytest.approx(provider.bill)
    assert [answer.tier for answer in provider.answers] == [tier]


def test_a_long_context_has_its_higher_price(ultra, serve):
    provider = serve("openai")
    (ultra.folder / "long.txt").write_text(INSTRUCTIONS * 45)
    run = ultra.run([single("Label {args.text}")], "--arg", "text=@long.txt").json()
    assert provider.answers[0].price.input == 4
    assert run["cost"] == pytest.approx(provider.bill)
