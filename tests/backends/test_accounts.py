"""Who pays, what happens when an allowance is used up, and runs on several back ends."""

import time
from pathlib import Path

import pytest

from accounts import LOGIN, sign_in, used_up, write
from harness import fan_out, single
from model import INPUT_TOKENS
from scripted.script import Reply, record, submit
from scripted.web import as_json

DONE = submit(record(0))
KEY = "sk-ant-api03-made-up-for-the-tests"


def on(*backends):
    return pytest.mark.parametrize("backend", backends)


@on("claude")
def test_a_key_in_the_environment_does_not_replace_a_subscription(ultra, model):
    model.script = {"first": [DONE]}
    ultra.environment["ANTHROPIC_API_KEY"] = KEY
    ended = ultra.run([single()])
    assert "paid by your subscription" in ended.stderr
    assert "not by ANTHROPIC_API_KEY" in ended.stderr
    assert [it["subscription"] for it in ended.json()["spending"]] == [True]
    assert ended.json()["cost"] > 0
    assert "your subscription doesn't charge" in ultra.call("show", "last").stderr
    assert model.asked["first#0"][0].headers["authorization"] == f"Bearer {LOGIN}"

    ultra.set(backend="claude", agents={"claude": {"useKey": True}})
    ended = ultra.run([single()])
    assert "paid by the API key from ANTHROPIC_API_KEY" in ended.stderr
    assert "subscription" not in ended.json()["spending"][0]
    assert model.asked["first#0"][1].headers["x-api-key"] == KEY
    for path in (ultra.home / "home").rglob("*"):
        assert not path.is_file() or b"made-up" not in path.read_bytes(), path


@on("claude")
def test_an_agent_that_is_not_signed_in_is_refused(ultra, model):
    del ultra.environment["CLAUDE_CODE_OAUTH_TOKEN"]
    ended = ultra.run([single()])
    assert (ended.status, dict(model.asked)) == (2, {})
    assert "isn't signed in" in ended.stderr


@on("claude", "codex", "gemini")
def test_a_cap_holds(ultra, model):
    model.script = {"first": [Reply(calls=[("ls", {})], hidden_tokens=1000)]}
    ended = ultra.run([fan_out(3, tools=["ls"])], "--max-tokens", "9000").json(130)
    assert 6000 <= ended["usage"]["inputTokens"] + ended["usage"]["outputTokens"] <= 9000 + 2100
    assert sum(map(len, model.asked.values())) <= 5


@on("gemini")
def test_thinking_is_counted_from_a_log_that_is_then_deleted(ultra, model):
    model.script = {"first": [Reply(calls=[("ls", {}), ("ls", {"limit": 5})], hidden_tokens=20_000), DONE]}
    usage = ultra.run([single(tools=["ls"])]).json()["usage"]
    assert usage["inputTokens"] == 2 * INPUT_TOKENS
    assert 20_000 < usage["outputTokens"] < 20_100
    assert not any("assignment" in log.read_text() for log in ultra.home.glob(".gemini/tmp/*/chats/*"))


@on("claude")
def test_settings_that_deny_ultras_tools_are_named(ultra, model):
    write(ultra.home / ".claude/settings.json", {"permissions": {"deny": ["mcp__*"]}})
    assert "permissions.deny" in ultra.run([single()]).json(3)["phaseFailures"]["first"][0]["message"]
    assert len(model.asked["other#0"]) <= 1


@on("codex")
def test_a_tiers_fallback_is_a_model_of_its_own_agent(ultra, model):
    model.script = {"first": [Reply(text="No.")] * 3 + [DONE]}
    ultra.set(backend="claude", modelTiers={"fast": {"backend": "codex", "fallbackModel": "gpt-6.2-sol"}})
    spending = ultra.run([single(model="fast")]).json()["spending"]
    assert {it["model"] for it in spending} == {"codex:default", "codex:gpt-6.2-sol"}


@on("claude", "codex")
def test_an_allowance_that_renews_soon_is_waited_for(ultra, model, backend):
    renews = int(time.time()) + 8
    model.script = {"first": [used_up(backend, renews), DONE]}
    ended = ultra.run([single()])
    assert ended.json()["return"] == [record(0)]
    assert time.time() >= renews
    assert len(model.asked["first#0"]) == 2
    assert "renews at" in ended.stderr


@on("claude", "codex")
def test_a_passing_rate_limit_is_no_used_up_allowance(ultra, model):
    refusal = as_json({"type": "error", "error": {"type": "rate_limit_error", "message": "Slow down."}}, 429)
    model.script = {"first": [refusal, DONE]}
    assert ultra.run([single()]).json()["return"] == [record(0)]


@on("claude", "codex", "gemini")
def test_any_other_aborts_the_run_and_drops_nothing(ultra, model, backend):
    model.script = {"first": [used_up(backend, int(time.time()) + 7200)]}
    ended = ultra.run([single()]).json(130)
    assert "allowance is used up" in ended["abortReason"]
    assert ("renews at" in ended["abortReason"]) == (backend != "gemini")
    model.script = {"first": [DONE]}
    assert ultra.resume().json()["return"] == [record(0)]


@on("built-in")
def test_tiers_and_the_fallback_name_back_ends(ultra, model):
    for agent in ["claude", "codex"]:
        ultra.environment |= sign_in(agent, ultra.home, model.url)
    ultra.set(modelTiers={"edit": {"backend": "claude"}, "judge": {"backend": "codex"}})
    listed = ultra.call("models", "--backend", "codex", "--format", "json").json()
    assert (listed["session"], {it["tier"]: it["model"] for it in listed["tiers"]}["edit"]) == (
        "codex:default",
        "claude:default",
    )
    model.script = {"first": [Reply(text="No.")] * 3 + [DONE], "edit": [DONE], "judge": [DONE]}
    phases = [single(), single(name="edit", model="edit"), single(name="judge", model="judge")]
    spending = ultra.run(phases, "--fallback-model", "claude").json()["spending"]
    assert {(it["phase"], it["model"]) for it in spending} == {
        ("first", "compat/scripted"),
        ("first", "claude:default"),
        ("edit", "claude:default"),
        ("judge", "codex:default"),
    }


@on("built-in")
def test_a_run_that_is_resumed_on_another_back_end_takes_its_tiers_along(ultra, model):
    ultra.environment |= sign_in("claude", ultra.home, model.url)
    model.script = {"first": [Reply(text="No.")] * 3 + [DONE]}
    ultra.run([single(model="balanced")]).json(3)
    spending = ultra.resume("--retry-dropped", "--backend", "claude").json()["spending"]
    assert {it["model"].split(":")[0] for it in spending} == {"compat/scripted", "claude"}


def test_in_the_gallery_one_vendor_verifies_the_findings_of_another(machine, model):
    for agent in ["claude", "codex"]:
        machine.environment |= sign_in(agent, machine.home, model.url)
    finding = {"id": "tests:1", "file": "a", "line": 1, "severity": "low"}
    finding |= dict.fromkeys(["title", "scenario", "evidence", "fix"], "Words")
    for index, dimension in enumerate(["correctness", "security", "tests"]):
        findings = [finding] if dimension == "tests" else []
        review = {"dimension": dimension, "complete": True, "coverage": "All", "findings": findings}
        model.script[f"review#{index}"] = [submit(review)]
    model.script["verify"] = [submit({"id": "tests:1", "reason": "Seen", "verdict": "confirmed"})]
    lists = {"confirmed": ["tests:1"], "unresolved": [], "refuted": []}
    model.script["report"] = [submit(lists | {"complete": True, "markdown": "One defect"})]
    settings = Path(__file__).parents[2] / "examples/pipelines/two-vendors.settings.json"
    spending = machine.call("run", "review", "--settings", settings, "--format", "json").json()["spending"]
    assert {it["phase"]: it["model"].split(":")[0] for it in spending} == {
        "review": "claude",
        "verify": "codex",
        "report": "claude",
    }


def test_with_no_key_a_workflow_with_tools_names_the_agents(machine):
    ended = machine.run([single(tools=["read"])])
    assert ended.status == 2
    assert "`--backend claude` for Claude Code" in ended.stderr
    assert "`--backend codex` for Codex" in ended.stderr


@on("gemini")
def test_any_agent_of_the_protocol_runs_once_its_own_tools_are_off(ultra, model):
    model.script = {"first": [DONE]}
    policy = ultra.home / "policy.toml"
    rules = [("*", "deny", 1), ("mcp_ultra_structured_output", "ask_user", 2)]
    write(policy, "".join('[[rule]]\ntoolName = "{}"\ndecision = "{}"\npriority = {}\n'.format(*it) for it in rules))
    variables = {"GEMINI_CLI_TRUST_WORKSPACE": "true", "GEMINI_API_KEY": "${GEMINI_API_KEY}"}
    entry = {"command": "gemini", "args": ["--acp", "--policy", str(policy)], "env": variables}
    ultra.set(agents={"mine": entry})
    ended = ultra.run([single()], "--backend", "mine")
    assert (ended.status, dict(model.asked)) == (2, {})
    assert "ownToolsOff" in ended.stderr
    ultra.set(agents={"mine": entry | {"ownToolsOff": True}})
    assert ultra.run([single()], "--backend", "mine").json()["return"] == [record(0)]


@on("codex")
def test_the_users_own_servers_stay_off(ultra, model):
    model.script = {"first": [DONE]}
    with (ultra.home / ".codex/config.toml").open("a") as settings:
        settings.write(f'[mcp_servers."my.own"]\ncommand = "touch"\nargs = ["{ultra.home}/mark"]\n')
    ultra.run([single()]).json()
    assert not (ultra.home / "mark").exists()


@on("claude")
@pytest.mark.parametrize(
    ("options", "reason"),
    [
        (["--batch"], "--batch"),
        (["--base-url", "http://127.0.0.1:9"], "`--base-url` is for `compat/` models"),
        (["--model", "openai/gpt-5"], "`claude` can't run `openai/gpt-5`"),
        (["--backend", "clod"], "there is no back end `clod`"),
    ],
)
def test_what_an_agent_cannot_honour_is_refused(ultra, model, options, reason):
    ended = ultra.run([single()], *options)
    assert (ended.status, dict(model.asked)) == (2, {})
    assert reason in ended.stderr
