"""A forecast after a sample of 20, beside the bill of a provider that caches."""

import json

import pytest

from harness import HOSTED, INSTRUCTIONS, fan_out


@pytest.mark.parametrize(("name", "options"), [*((name, []) for name in HOSTED), ("openai", ["--batch"])])
def test_it_is_within_15_percent(ultra, serve, name, options):
    serve(name)
    things = [f"thing {index} " + "and more " * (index * 7 % 40) for index in range(120)]
    phases, words = [fan_out("{args.things}", INSTRUCTIONS + "{item}")], [json.dumps({"things": things})]
    ultra.run(phases, *words, "--sample", "20").json()
    words += ["--reuse", "last", *options]
    forecast = ultra.run(phases, *words, "--dry-run").json()["forecast"]
    cost = ultra.run(phases, *words).json()["cost"]
    assert forecast["steps"] == 100
    assert forecast["low"]["cost"] <= cost <= forecast["high"]["cost"]
    assert options or forecast["cost"] == pytest.approx(cost, rel=0.15)
