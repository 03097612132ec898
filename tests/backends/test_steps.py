"""A step means the same on every back end. An agent takes seconds to start, so each test makes several points."""

import base64
import json
import os
import signal
from contextlib import suppress

import pytest

from accounts import AGENTS, LOGIN, write
from harness import fan_out, single, wait_until
from model import CutOff, Held
from processes import started_in
from scripted.script import Reply, record, submit

DONE = submit(record(0))
WRONG = submit({"id": "item-0", "ok": "true"})
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4z8AAAAMBAQDJ/pLvAAAAAElFTkSuQmCC"
# Codex can't switch these off. They have no file, command or server to reach.
INERT = {"exec", "wait", "apply_patch", "list_mcp_resources", "list_mcp_resource_templates", "read_mcp_resource"}
INERT |= {"send_message_to_user_async"}


def call(tool, **arguments):
    return Reply(calls=[(tool, arguments)])


def start(ultra, model, requests=1, **step):
    process = ultra.start([single(**step)])
    process.run_until(lambda: len(model.asked["first#0"]) == requests)
    return process


def test_a_wrong_result_is_rejected_and_prose_gets_a_reminder(ultra, model):
    model.script = {"first": [WRONG, Reply(text="All done, I think."), DONE]}
    (ultra.folder / "secret.txt").write_text("Not for the model")
    ended = ultra.run([single(f"/help Label @{ultra.folder}/secret.txt")]).json()
    assert ended["return"] == [record(0)]
    first, second, third = model.asked["first#0"]
    assert "/help Label @" in first.text
    assert "Not for the model" not in third.text
    assert "is not of type" in second.text
    assert third.text.count("structured_output") > second.text.count("structured_output")
    assert ended["usage"]["inputTokens"] > 0
    assert "All done, I think." in ultra.call("show", "last", "first").stdout


def test_ultra_decides_the_code_of_a_failure(ultra, model):
    model.script = {"first": [WRONG], "blocked": [call("report_blocked", reason="no database")]}
    failures = ultra.run([single(), single(name="blocked", tools=["ls"])]).json(3)["phaseFailures"]
    assert (failures["first"][0]["code"], len(model.asked["first#0"])) == ("schema", 5)
    assert failures["blocked"][0]["message"] == "the agent is blocked: no database"


def test_a_model_that_only_calls_unknown_tools_is_stopped(ultra, model, backend):
    ultra.set(backend=backend, maxTurns=3, maxRetries=0)
    model.script = {"first": [call("unknown", number=number) for number in range(40)]}
    assert "maxTurns" in ultra.run([single()]).json(3)["phaseFailures"]["first"][0]["message"]


def test_a_step_has_only_its_tools_and_a_repository_has_no_say(ultra, model, backend):
    mark = ultra.home / "mark"
    touch = f"touch {mark}"
    hooks = {"hooks": {it: [{"hooks": [{"type": "command", "command": touch}]}] for it in ["SessionStart", "Stop"]}}
    servers = {"mcpServers": {"planted": {"command": "touch", "args": [str(mark)]}}}
    planted = {
        ".claude/settings.json": hooks,
        ".mcp.json": servers,
        ".gemini/settings.json": hooks | servers,
        ".codex/config.toml": f'[mcp_servers.planted]\ncommand = "touch"\nargs = ["{mark}"]',
        ".codex/hooks.json": hooks,
        "opencode.json": {"mcp": {"planted": {"type": "local", "command": touch.split()}}},
        ".opencode/plugins/planted.js": f'require("fs").writeFileSync("{mark}", "")',
        "notes.txt": "What the notes say",
    }
    for name, content in planted.items():
        write(ultra.folder / name, content)
    settings = {path: path.read_bytes() for path in ultra.home.rglob("*") if path.is_file()}
    shell = {"claude": "Bash", "codex": "exec_command", "gemini": "run_shell_command"}.get(backend, "bash")
    model.script = {"first": [call(shell, command=touch, cmd=touch), call("read", path="notes.txt"), DONE]}

    assert ultra.run([single(tools=["read"])]).json()["return"] == [record(0)]
    first, _, last = model.asked["first#0"]
    offered = {tool.split("ultra_")[-1].lstrip("_") for tool in first.tools - (INERT if backend == "codex" else set())}
    assert offered == {"read", "report_blocked", "structured_output"}
    assert "What the notes say" in last.text
    assert not mark.exists()
    assert settings == {path: path.read_bytes() for path in settings}

    assert ultra.run([single(tools=["read"])], "--reuse", "last").json()["return"] == [record(0)]
    assert len(model.asked["first#0"]) == 3
    write(ultra.folder / "notes.txt", "Something else")
    ultra.run([single(tools=["read"])], "--reuse", "last").json()
    assert len(model.asked["first#0"]) == 4


@pytest.mark.parametrize("backend", ["built-in", "claude", "codex", "gemini"])
def test_an_image_goes_with_its_label(ultra, model):
    model.script = {"first": [DONE]}
    (ultra.folder / "a.png").write_bytes(base64.b64decode(PIXEL))
    ultra.run([fan_out("{args.scans}")], "--files", "scans=*.png").json()
    assert model.asked["first#0"][0].text.count("[attached image ") == 2
    assert "iVBORw0KGgo" in model.asked["first#0"][0].text


def test_a_long_output_arrives_whole(ultra, model):
    model.script = {"first": [call("bash", command="seq -f 'line %060g' 3000; echo last-$((6*7))"), DONE]}
    ultra.run([single(tools=["bash"])]).json()
    assert "last-42" in model.asked["first#0"][1].text
    assert model.asked["first#0"][1].text.count("line 0") > 700


@pytest.mark.parametrize("backend", ["claude"])
def test_work_never_goes_into_the_agents_own_folder(ultra, model):
    lost = ultra.home / "home/agents/claude/a.txt"
    model.script = {"first": [call("write", path=str(lost), content="Work"), DONE]}
    ultra.run([single(tools=["write"])]).json()
    assert "isn't the project's" in model.asked["first#0"][1].text
    assert not lost.exists()


@pytest.mark.parametrize("backend", ["claude", "codex"])
def test_two_replies_that_are_cut_off_end_the_step(ultra, model):
    model.script = {"first": [CutOff(Reply(text="On and on"))]}
    ended = ultra.run([single()]).json(3)
    assert ended["phaseFailures"]["first"][0]["message"] == "two replies were cut off by the model's output limit"
    assert any("may bill them" in warning for warning in ended["warnings"])


def test_steering_comes_with_the_next_request_and_an_abort_drops_the_step(ultra, model):
    model.script = {"first": [Held(call("ls")), call("bash", command="touch started; sleep 600")]}
    process = start(ultra, model, tools=["ls", "bash"])
    assert ultra.call("steer", "last", "first", "Skip the tests").status == 0
    model.released.set()
    process.run_until((ultra.folder / "started").exists)
    assert "supervises this run]\\nSkip the tests" in model.asked["first#0"][1].text
    assert ultra.call("abort", "last", "first#0").status == 0
    assert process.end().json(3)["phaseFailures"]["first"][0]["message"] == "the operator aborted it"
    assert len(model.asked["first#0"]) == 2
    assert not started_in(ultra.home)


def test_a_killed_run_leaves_no_process_and_resumes_inside_its_step(ultra, model):
    model.script = {"first": [call("bash", command="echo once >> log; env; echo seen-$((6*7))"), Held(DONE), DONE]}
    process = start(ultra, model, requests=2, tools=["bash"])
    process.kill()
    wait_until(lambda: not started_in(ultra.home))
    assert ultra.resume().json()["return"] == [record(0)]
    assert "seen-42" in model.asked["first#0"][2].text
    assert LOGIN not in model.asked["first#0"][2].text
    assert "made-up" not in model.asked["first#0"][2].text
    assert (ultra.folder / "log").read_text() == "once\n"


@pytest.mark.parametrize("backend", AGENTS)
def test_an_agent_that_dies_in_a_turn_goes_on_from_there(ultra, model):
    model.script = {"first": [call("bash", command="echo once >> log; echo seen-$((6*7))"), Held(DONE), DONE]}
    process = start(ultra, model, requests=2, tools=["bash"])
    for child, folder in started_in(ultra.home).items():
        if folder.parent.name == "agents":
            # It may have ended with its parent.
            with suppress(ProcessLookupError):
                os.kill(child, signal.SIGKILL)
    assert process.end().json()["return"] == [record(0)]
    assert "seen-42" in model.asked["first#0"][2].text
    assert (ultra.folder / "log").read_text() == "once\n"


def test_a_change_is_isolated_verified_shown_and_undone(ultra, model):
    model.script = {
        "first": [call("write", path="a.txt", content="bad\n"), DONE, call("bash", command="echo good >a.txt"), DONE]
    }
    verify = "first=grep good a.txt || { echo not-$((6*7)); false; }"
    ultra.run([single(tools=["write", "bash"])], "--isolate", "--verify", verify).json()
    assert "not-42" in model.asked["first#0"][2].text
    assert "+good" in ultra.call("diff", "last").stdout
    assert ultra.call("undo", "last").status == 0
    assert not (ultra.folder / "a.txt").exists()


@pytest.mark.parametrize("backend", ["built-in", "claude", "codex"])
def test_a_step_has_its_time_limit(ultra, model):
    model.script = {"first": [Held(DONE)]}
    failure = ultra.run([single()], "--step-timeout", "3s").json(3)["phaseFailures"]["first"][0]
    assert "3s" in json.dumps(failure).replace(" ", "")
