"""The native files are the code that runs, and the generated ones follow the graph."""

import json
import re
import shutil
import subprocess

import pytest

from harness import App

LEAD = ("--user", "ada", "--role", "lead")


def open_ticket(triage, key):
    assert triage.post(f"/tickets/{key}", subject="Crash", details="It crashes").status == 200
    triage.settle()
    return triage.get(f"/tickets/{key}").json


def test_editing_the_dmn_or_the_bpmn_changes_new_instances_with_nothing_regenerated(triage):
    generated = triage.files("generated/**/*")
    assert open_ticket(triage.start(*LEAD), "old")["queue"] == "on call"
    triage.stop()
    triage.edit("routing.dmn", '"on call"', '"pager"')
    triage.edit("triage.bpmn", 'verdict = "approve"', 'verdict = "reject"')
    assert open_ticket(triage.start(*LEAD), "new")["queue"] == "pager"
    states = [triage.post(f"/tickets/{key}/review", verdict="approve").json["status"] for key in ("old", "new")]
    assert states == ["approved", "rejected"]
    assert triage.files("generated/**/*") == generated
    triage.must("app", "gen", triage.folder, "--check")


def test_pointing_decided_by_elsewhere_changes_the_binding_and_no_payload(triage):
    shutil.copy(triage.folder / "routing.dmn", triage.folder / "weekend.dmn")
    triage.edit("weekend.dmn", '"on call"', '"monday"')
    graph = (triage.folder / "triage.trig").read_text()
    rules = re.search(r"<urn:seams:graph:model:rules> \{.*?\n\}\n", graph, re.DOTALL)[0]
    weekend = rules.replace(":rules", ":weekend_rules").replace(":routing", ":weekend")
    seams = ":weekend_rules seam:notation seam:DMN ; seam:renderPayload <weekend.dmn> .\n"
    triage.edit("triage.trig", rules, rules + weekend)
    triage.edit("triage.trig", ":routing seam:d", f"{seams}:weekend seam:detailedBy :weekend_rules .\n:routing seam:d")
    triage.edit("triage.trig", "seam:decidedBy :routing", "seam:decidedBy :weekend")
    payloads = triage.files("*.bpmn", "*.dmn")
    triage.generate()
    assert open_ticket(triage.start(), "t")["queue"] == "monday"
    triage.stop()
    assert triage.files("*.bpmn", "*.dmn") == payloads


def test_a_table_with_no_matching_rule_fails_the_instance(chat):
    chat.edit("routing.dmn", "<text>-</text>", "<text>1</text>")
    chat.start().post("/conversations/c/messages", message="Hi")
    assert chat.settle() == {"failed": 1}
    assert "no rule" in chat.log


def test_a_pattern_that_python_cannot_read_stops_the_start(triage):
    triage.edit("triage.trig", "sh:maxLength 120", 'sh:pattern "(?<=a+)b"')
    triage.generate()
    refused = triage.ultra(*triage.command())
    assert refused.returncode == 2
    assert "the `sh:pattern` of `subject` in :Ticket" in refused.stderr


def test_the_app_starts_on_another_model_only_if_told_to(orders):
    orders.edit("orders.trig", "sh:minInclusive 1 ;", "sh:minInclusive 1 ; sh:maxInclusive 3 ;")
    assert orders.ultra("app", "gen", orders.folder, "--check").returncode == 1
    refused = orders.ultra(*orders.command())
    assert refused.returncode == 2
    assert "--allow-stale" in refused.stderr
    orders.start("--allow-stale")
    assert orders.post("/orders/o", item="nut", count=4).violations == [("count", "maxInclusive")]


def test_each_generated_file_is_reproducible_and_has_the_hash(orders):
    first = orders.files("generated/**/*")
    shutil.rmtree(orders.folder / "generated")
    orders.generate()
    assert orders.files("generated/**/*") == first
    header = f"model hash: {orders.start().get('/healthz').json['modelHash']}"
    assert [name for name, text in first.items() if header not in text.decode().splitlines()[0]] == []


@pytest.mark.parametrize("name", ["chat", "triage", "orders"])
def test_each_app_checks_and_has_a_compose_file_that_mounts_it(tmp_path, peer, name):
    app = App(name, tmp_path, peer)
    assert json.loads(app.must("app", "check", app.folder, "--format", "json")) == []
    service = compose(app)["services"]["shop" if name == "orders" else name]
    (mount,) = [volume for volume in service["volumes"] if volume["target"] == "/app"]
    assert (mount["source"], mount["read_only"]) == (str(app.folder), True)


def test_deployment_facts_reach_compose_with_secrets_by_reference(orders):
    (orders.folder / "secrets").mkdir()
    (orders.folder / "secrets/model").write_text("hush-hush")
    orders.generate()
    found = compose(orders)
    shop, stock = found["services"]["shop"], found["services"]["stock"]
    assert shop["environment"]["STOCK_URL"] == "http://stock:9000"
    assert shop["environment"]["ULTRA_API_KEY_FILE"] == "/run/secrets/model_key"
    assert shop["depends_on"]["stock"]["condition"] == "service_healthy"
    assert [(port["published"], port["target"]) for port in shop["ports"]] == [("80", 8080)]
    assert (stock["image"], stock["expose"], stock["deploy"]["replicas"]) == ("stock:1.2", ["9000"], 2)
    assert stock["healthcheck"]["test"] == ["CMD-SHELL", "test -d $$SHELVES"]
    assert found["secrets"]["model_key"]["file"] == str(orders.folder / "secrets/model")
    assert found["secrets"]["stock_password"]["external"] is True
    assert "hush-hush" not in json.dumps(found)


def test_a_key_is_read_from_its_secret_file(triage, peer):
    (triage.scratch / "key").write_text("hush-hush\n")
    triage.environment["ULTRA_API_KEY_FILE"] = str(triage.scratch / "key")
    open_ticket(triage.start(), "t")
    assert peer.requests[0].headers["authorization"] == "Bearer hush-hush"


def compose(app):
    command = ["docker-compose", "--file", app.folder / "generated/compose.yaml", "config", "--format", "json"]
    return json.loads(subprocess.check_output(command, env=app.environment))
