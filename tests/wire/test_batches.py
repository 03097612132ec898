"""`--batch`, when nothing stops the run."""

import pytest

from harness import INSTRUCTIONS, fan_out, records, single
from scripted.prompt import Refusal
from scripted.script import Reply, label, record, submit

each_provider = pytest.mark.parametrize("name", ["anthropic", "openai"])


def sizes(provider):
    return [len(batch.rows) for batch in provider.batches.bought]


@each_provider
def test_a_fan_out_is_one_batch_at_half_the_price(ultra, serve, name):
    provider = serve(name)
    run = ultra.run([fan_out(30)], "--batch").json()
    assert run["phaseResults"]["first"] == records(30)
    assert (sizes(provider), provider.bodies) == ([30], [])
    assert run["cost"] == pytest.approx(provider.bill)
    assert run["cost"] <= sum(answer.list_cost for answer in provider.answers) / 2 * 1.000001


@each_provider
def test_a_batch_uses_the_cache(ultra, serve, name):
    provider = serve(name)
    run = ultra.run([fan_out(30, INSTRUCTIONS + "{item}")], "--batch").json()
    assert run["usage"]["cacheReadTokens"] >= 29 * len(INSTRUCTIONS) / 4
    assert run["cost"] == pytest.approx(provider.bill)


@each_provider
def test_invalid_results_and_reminders_share_a_further_round(ultra, serve, name):
    wrong = {(1, 0): submit({"id": 5}), (3, 0): Reply(text="It looks fine.")}
    provider = serve(name, lambda prompt: wrong.get((prompt.index, prompt.turn)) or label(prompt))
    run = ultra.run([fan_out(5)], "--batch").json()
    assert run["phaseResults"]["first"] == records(5)
    assert (sizes(provider), provider.bodies) == ([5, 2], [])
    assert run["cost"] == pytest.approx(provider.bill)


@each_provider
def test_later_phases_follow(ultra, serve, name):
    provider = serve(name)
    phases = [fan_out(12), fan_out("{first.results}", name="second"), single("Sum up {second.results}", "third")]
    run = ultra.run(phases, "--batch").json()
    assert run["phaseResults"] == {"first": records(12), "second": records(12), "third": records(1)}
    assert (sizes(provider), provider.bodies) == ([12, 12, 1], [])


@each_provider
def test_steps_with_tools_are_sent_as_usual(ultra, serve, name):
    provider = serve(name)
    run = ultra.run([fan_out(3, tools=["read"]), fan_out(4, name="second")], "--batch").json()
    tiers = {(answer.prompt.phase, answer.tier) for answer in provider.answers}
    assert (tiers, sizes(provider)) == ({("first", "standard"), ("second", "batch")}, [4])
    assert run["cost"] == pytest.approx(provider.bill)


@each_provider
def test_only_the_expired_rows_are_sent_again(ultra, serve, name):
    provider = serve(name)
    provider.batches.rows_before_expiry = 3
    run = ultra.run([fan_out(5)], "--batch").json()
    assert run["phaseResults"]["first"] == records(5)
    assert sizes(provider) == [5, 2]
    assert run["cost"] == pytest.approx(provider.bill)


@each_provider
def test_a_bad_row_is_dropped_and_one_that_met_a_server_error_is_sent_again(ultra, serve, name):
    refusals = {1: Refusal(400, "This row is wrong."), 2: Refusal(500, "Something broke.")}

    def script(prompt):
        if refusal := refusals.pop(prompt.index, None):
            raise refusal
        return label(prompt)

    provider = serve(name, script)
    run = ultra.run([fan_out(4)], "--batch").json(status=3)
    assert run["phaseResults"]["first"] == [record(0), None, record(2), record(3)]
    assert "This row is wrong." in str(run["phaseFailures"]["first"])
    assert sizes(provider) == [4, 1]


@each_provider
@pytest.mark.parametrize(
    ("prompt", "hidden_tokens"),
    [("{item}" + INSTRUCTIONS, 0), ("Label {item}", 2000)],
    ids=["long prompts", "long replies"],
)
def test_a_cap_on_the_cost_holds(ultra, serve, name, prompt, hidden_tokens):
    provider = serve(name, lambda it: submit(record(it.index), hidden_tokens))
    run = ultra.run([fan_out(100, prompt)], "--batch", "--max-cost", "0.1").json(status=130)
    assert 0.05 <= provider.bill <= 0.1 + max(answer.cost for answer in provider.answers)
    assert run["cost"] == pytest.approx(provider.bill)

    assert ultra.resume("--max-cost", "100").json()["phaseResults"]["first"] == records(100)
    assert len(provider.answers) == 100


def test_a_provider_with_no_batches_is_refused_before_any_request(ultra, serve):
    provider = serve("compat")
    ended = ultra.run([fan_out(3)], "--batch")
    assert (ended.status, provider.requests) == (2, [])
    assert "batch" in ended.stderr
    assert "compat" in ended.stderr
