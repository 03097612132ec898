"""`ultra models` lists what the keys can reach."""

from datetime import date

import pytest

from harness import HOSTED
from scripted.bill import PRICES


def hosted_models(listing):
    return {row["model"]: row["price"] for row in listing["models"] if row["model"].split("/")[0] in HOSTED}


@pytest.mark.parametrize("name", HOSTED)
def test_a_key_brings_its_providers_models_with_their_prices(ultra, serve, name):
    provider = serve(name)
    models = hosted_models(ultra.call("models", "--format", "json").json())
    assert list(models) == [provider.model]
    price, listed = PRICES[provider.kind.model], models[provider.model]
    assert (listed["input"], listed["output"], listed["cacheRead"]) == (price.input, price.output, price.cache_read)


def test_the_date_of_the_prices_and_each_tier_are_shown(ultra, serve):
    deep, session = serve("openai"), serve("anthropic")
    ultra.set(modelTiers={"deep": {"model": deep.model}})
    listing = ultra.call("models", "--format", "json").json()
    assert date.fromisoformat(listing["date"]).year >= 2026
    assert sorted(tier["model"] for tier in listing["tiers"]) == [session.model, session.model, deep.model]
    for_people = ultra.call("models").stdout
    for text in [listing["date"], deep.kind.model, session.kind.model, "fast", "balanced", "deep"]:
        assert text in for_people


def test_a_wrong_key_is_reported_and_the_other_providers_are_still_listed(ultra, serve):
    serve("openai")
    good = serve("anthropic")
    ultra.environment["OPENAI_API_KEY"] = "sk-wrong-81d03b6c5a"
    ended = ultra.call("models", "--format", "json")
    assert list(hosted_models(ended.json())) == [good.model]
    assert "401" in ended.stdout + ended.stderr
