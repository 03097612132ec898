"""Drives an app as its operator and its clients do. ULTRA_BIN names the binary."""

import contextlib
import http.client
import json
import os
import re
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from urllib.parse import urlencode

import psutil

ROOT = Path(__file__).resolve().parents[2]
WORK = ROOT / "target/app-tests"
ULTRA = Path(os.environ.get("ULTRA_BIN") or ROOT / "target/debug/ultra").absolute()
OWN = {"orders": ROOT / "tests/app/orders", "released": ROOT / "tests/samples/app-v1/triage"}
# How long anything may take before a test gives up on it. A first start installs the host's packages.
PATIENCE = 60
FIRST_START = 600
OPERATOR = ("--user", "ada", "--role", "lead,manager,clerk,operator")


def until(found, patience=PATIENCE):
    """Gives the first true value of `found`."""
    deadline = time.monotonic() + patience
    while not (value := found()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


def as_role(roles, user="ada"):
    return {"X-Forwarded-User": user, "X-Forwarded-Groups": roles}


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    text: str

    @property
    def json(self):
        return json.loads(self.text, parse_float=Decimal)

    @property
    def violations(self):
        assert self.status == 422, self.text
        return [(each["field"], each["constraint"]) for each in self.json["errors"]]


class App:
    def __init__(self, name, scratch, peer):
        self.folder, self.scratch, self.peer = scratch / name, scratch, peer
        self.process, self.url, self.port = None, "", 0
        kept = {key: value for key, value in os.environ.items() if not re.search("^ULTRA_|_API_KEY$", key)}
        self.environment = kept | {
            "ULTRA_HOME": str(scratch / "home"),
            "XDG_CACHE_HOME": str(WORK / "cache"),
            "STOCK_URL": peer.url,
        }
        if name in OWN:
            shutil.copytree(OWN[name], self.folder)
        elif not self.folder.exists():
            self.must("app", "new", self.folder, "--template", name)
        self.generate()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process:
            self.stop()

    def ultra(self, *arguments, cwd=None):
        return subprocess.run(
            [ULTRA, *arguments], cwd=cwd, env=self.environment, capture_output=True, text=True, timeout=FIRST_START
        )

    def must(self, *arguments, cwd=None):
        ran = self.ultra(*arguments, cwd=cwd)
        assert ran.returncode == 0, ran.stdout + ran.stderr
        return ran.stdout

    def generate(self):
        self.must("app", "gen", self.folder)

    def edit(self, file, old, new):
        text = (self.folder / file).read_text()
        assert text.count(old) == 1, f"{file} has {old!r} {text.count(old)} times"
        (self.folder / file).write_text(text.replace(old, new))

    def files(self, *patterns):
        paths = [path for pattern in patterns for path in self.folder.glob(pattern) if path.is_file()]
        assert paths
        return {str(path.relative_to(self.folder)): path.read_bytes() for path in paths}

    @property
    def log(self):
        return (self.scratch / "log").read_text()

    def command(self, *options, model="compat/scripted"):
        place = ["--port", str(self.port), "--database", str(self.scratch / "app.sqlite")]
        server = ["--base-url", self.peer.url] if model.startswith("compat/") else []
        return ["app", "run", self.folder, *place, "--model", model, *server, *options]

    def start(self, *options, **model):
        with (self.scratch / "log").open("w") as log:
            command = [ULTRA, *self.command(*options, **model)]
            self.process = subprocess.Popen(command, env=self.environment, stdout=log, stderr=log)

        def address():
            assert self.process.poll() is None, self.log
            return re.search(r"(http://127\.0\.0\.1:(\d+))\s", self.log)

        found = until(address, FIRST_START)
        self.url, self.port = found[1], int(found[2])
        return self

    def processes(self):
        parent = psutil.Process(self.process.pid)
        return [parent, *parent.children(recursive=True)]

    def stop(self):
        if self.process.poll() is None:
            started = self.processes()
            self.process.terminate()
            self._await_end(started)

    def kill(self, runs=True):
        """`kill -9` for the host first, so that it sees nothing coming. Without `runs`, the workflows live on."""
        doomed = []
        for process in self.processes():
            with contextlib.suppress(psutil.NoSuchProcess):
                words = process.cmdline()
                if runs or "--drafts" not in words:
                    doomed.insert(0 if "ultra_host" in words else len(doomed), process)
        for process in doomed:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        self._await_end(doomed)

    def _await_end(self, processes):
        self.process.wait(PATIENCE)
        until(lambda: not any(map(_is_alive, processes)))
        sys.stderr.write(self.log.removeprefix(f"{self.url}\n"))

    @contextlib.contextmanager
    def open(self, method, path, body=None, headers=None):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)) as connection:
            connection.request(method, path, body, headers or {})
            with connection.getresponse() as response:
                yield response

    def send(self, method, path, body=None, headers=None):
        with self.open(method, path, body, {"Accept": "application/json"} | (headers or {})) as response:
            return Reply(response.status, response.headers, response.read().decode())

    def get(self, path, headers=None):
        return self.send("GET", path, None, headers)

    def post(self, path, headers=None, **fields):
        form = {"Content-Type": "application/x-www-form-urlencoded"}
        return self.send("POST", path, urlencode(fields), form | (headers or {}))

    def events(self, path):
        with self.open("GET", path) as response:
            assert response.status == 200
            for line in response:
                if line.startswith(b"event: "):
                    yield line[7:].decode().strip(), json.loads(response.readline().removeprefix(b"data: "))

    def operate(self, *arguments):
        """Runs `ultra app instances`, `retry` or `cancel`."""
        return self.ultra("app", *map(str, arguments), "--database", self.scratch / "app.sqlite")

    def instances(self):
        """The oldest first."""
        return json.loads(self.operate("instances", "--format", "json").stdout)[::-1]

    def tasks(self):
        return sorted(task["task"] for task in self.get("/tasks").json)

    def settle(self, patience=PATIENCE):
        """Waits until no instance is running, and gives their counts by status."""
        until(lambda: "running" not in self.get("/healthz").json["instances"], patience)
        return self.get("/healthz").json["instances"]


def _is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
