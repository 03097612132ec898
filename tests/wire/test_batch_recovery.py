"""`--batch`, when the run is killed, interrupted or aborted."""

import json
import os
import signal
import subprocess

import pytest

import samples
from harness import fan_out, records

pytestmark = pytest.mark.parametrize("name", ["anthropic", "openai"])
ITEMS = 6


def kill_at(ultra, provider, point):
    trap = provider.batches.trap(point)
    process = ultra.start([fan_out(ITEMS)], "--batch")
    process.run_until(trap.reached.is_set)
    process.kill()
    process.wait()
    trap.released.set()


def add_foreign_batch(provider, size=ITEMS):
    rows = {f"theirs-{index}": samples.body(provider.name) for index in range(size)}
    return provider.batches.add(rows, {"metadata": {"job": "theirs"}}, is_foreign=True)


def start_waiting(ultra, provider):
    """Starts a run whose batch doesn't end, and returns once Ultra has asked after it."""
    provider.batches.are_paused = True
    process = ultra.start([fan_out(ITEMS)], "--batch")
    process.run_until(lambda: any("/batch_" in request.path for request in provider.requests))
    return process


def assert_resumes(ultra, provider, sizes):
    """The run finishes with batches of these sizes in all, and each step is paid for once."""
    provider.batches.are_paused = False
    run = ultra.resume().json()
    assert run["phaseResults"]["first"] == records(ITEMS)
    assert [len(batch.rows) for batch in provider.batches.bought] == sizes
    assert len(provider.answers) == ITEMS
    assert run["cost"] == pytest.approx(provider.bill)


@pytest.mark.parametrize("point", ["before-create", "after-create", "poll", "results"])
def test_a_killed_run_buys_its_batch_once(ultra, serve, name, point):
    provider = serve(name)
    kill_at(ultra, provider, point)
    assert_resumes(ultra, provider, [ITEMS])


@pytest.mark.parametrize("point", ["before-create", "after-create"])
def test_a_foreign_batch_of_the_same_size_is_not_taken_for_ours(ultra, serve, name, point):
    provider = serve(name)
    add_foreign_batch(provider)
    kill_at(ultra, provider, point)
    add_foreign_batch(provider)
    assert_resumes(ultra, provider, [ITEMS])


def test_a_batch_is_found_beyond_the_first_page(ultra, serve, name):
    provider = serve(name)
    kill_at(ultra, provider, "after-create")
    for _ in range(1000):
        add_foreign_batch(provider, size=1)
    assert_resumes(ultra, provider, [ITEMS])


def test_a_create_whose_answer_is_lost_is_not_sent_again(ultra, serve, name):
    provider = serve(name)
    provider.batches.trap("after-create").released.set()
    assert ultra.run([fan_out(ITEMS)], "--batch").json()["phaseResults"]["first"] == records(ITEMS)
    assert len(provider.batches.bought) == 1


def test_results_that_are_cut_off_are_fetched_again(ultra, serve, name):
    provider = serve(name)
    provider.batches.trap("results").released.set()
    run = ultra.run([fan_out(ITEMS)], "--batch").json()
    assert run["phaseResults"]["first"] == records(ITEMS)
    assert (len(provider.batches.bought), run["cost"]) == (1, pytest.approx(provider.bill))


def test_ctrl_c_leaves_the_batch_running(ultra, serve, name):
    provider = serve(name)
    process = start_waiting(ultra, provider)
    process.send_signal(signal.SIGINT)
    ended = process.end()
    assert ended.status == 130
    assert "ultra resume" in ended.stderr
    assert [batch.state for batch in provider.batches.bought] == ["running"]
    assert_resumes(ultra, provider, [ITEMS])


@pytest.mark.parametrize("is_interrupted", [False, True], ids=["while it runs", "after Ctrl-C"])
def test_abort_cancels_the_batch_and_keeps_what_was_done(ultra, serve, name, is_interrupted):
    provider = serve(name)
    provider.batches.rows_before_cancel = 2
    process = start_waiting(ultra, provider)
    if is_interrupted:
        process.send_signal(signal.SIGINT)
        process.end()
    aborted = ultra.call("abort", "last")
    assert (aborted.status, process.end().status) == (0, 130), aborted.stderr
    assert [batch.state[:6] for batch in provider.batches.bought] == ["cancel"]
    assert_resumes(ultra, provider, [ITEMS, ITEMS - 2])


@pytest.mark.parametrize("option", ["--limit", "--sample"])
def test_a_resume_cannot_leave_out_items_that_are_paid_for(ultra, serve, name, option):
    provider = serve(name)
    provider.batches.are_paused = True
    (ultra.folder / "items").write_text("\n".join(fan_out(ITEMS)["over"]))
    process = ultra.start([fan_out("{args.items}")], "--batch", "--lines", "items=items")
    process.run_until(lambda: any("/batch_" in request.path for request in provider.requests))
    process.send_signal(signal.SIGINT)
    process.end()
    refused = ultra.resume(option, "2")
    assert (refused.status, "paid for in vain" in refused.stderr) == (2, True), refused.stderr
    provider.batches.are_paused = False
    ultra.resume(option, str(ITEMS)).json()
    assert_resumes(ultra, provider, [ITEMS])


def test_the_mcp_server_cancels_the_batch_of_a_stopped_run(ultra, serve, name):
    provider = serve(name)
    process = start_waiting(ultra, provider)
    process.send_signal(signal.SIGINT)
    process.end()
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    messages = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": {"name": "abort_run", "arguments": {"runId": "last"}}},
    ]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    command = [os.environ["ULTRA_BIN"], "mcp", "--limit", "1", "--model", "compat/other"]
    with subprocess.Popen(command, cwd=ultra.folder, env=ultra.environment, **pipes) as server:
        print(*(json.dumps({"jsonrpc": "2.0"} | it) for it in messages), sep="\n", file=server.stdin, flush=True)
        answer = next(it for it in map(json.loads, server.stdout) if it.get("id") == 2)
    assert "is aborted" in answer["result"]["content"][0]["text"]
    assert [batch.state[:6] for batch in provider.batches.bought] == ["cancel"]


def test_abort_never_cancels_a_foreign_batch(ultra, serve, name):
    provider = serve(name)
    provider.batches.are_paused = True
    kill_at(ultra, provider, "before-create")
    foreign = add_foreign_batch(provider)
    ultra.call("abort", "last")
    assert foreign.state == "running"
