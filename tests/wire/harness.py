"""The real binary, in a folder of its own, and the specs that the tests give it."""

import json
import os
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from scripted.script import record

HOSTED = ["anthropic", "openai", "google", "openrouter"]
# Only a hang takes this long.
PATIENCE = 60
RECORD = {
    "type": "object",
    "properties": {"id": {"type": "string"}, "ok": {"type": "boolean"}},
    "required": ["id", "ok"],
    "additionalProperties": False,
}
INSTRUCTIONS = "".join(
    f"Rule {number}: judge the item by what it says, and by nothing else.\n" for number in range(400)
)


def fan_out(items, prompt="Label {item}", name="first", **step):
    """`items` is a number of them, or a selector."""
    over = items if isinstance(items, str) else [f"thing {index}" for index in range(items)]
    return {"id": name, "kind": "fanout", "over": over, "step": {"prompt": prompt, "schema": RECORD, **step}}


def single(prompt="Label it.", name="first", **step):
    return {"id": name, "kind": "single", "step": {"prompt": prompt, "schema": RECORD, **step}}


def records(items):
    return [record(index) for index in range(items)]


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


@dataclass
class Ended:
    status: int
    stdout: str
    stderr: str

    def json(self, status=0):
        assert self.status == status, self.stderr + self.stdout[:2000]
        return json.loads(self.stdout)


class Process(subprocess.Popen):
    """Its output goes to files, so that it never blocks."""

    def __init__(self, command, folder, environment):
        self.files = Path(tempfile.mkdtemp(dir=folder))
        with (self.files / "stdout").open("w") as stdout, (self.files / "stderr").open("w") as stderr:
            streams = {"stdin": subprocess.DEVNULL, "stdout": stdout, "stderr": stderr}
            super().__init__(command, cwd=folder, env=environment, **streams)

    def end(self):
        return Ended(self.wait(PATIENCE), (self.files / "stdout").read_text(), (self.files / "stderr").read_text())

    def run_until(self, condition):
        wait_until(lambda: condition() or self.poll() is not None)
        assert condition(), self.end().stderr


class Ultra:
    """No key, proxy or setting of the user's reaches it."""

    def __init__(self, folder, home=None):
        self.folder, self.home = folder, home or folder
        self.environment = {"PATH": os.defpath, "HOME": str(self.home), "ULTRA_HOME": str(self.home / "home")}
        self.processes = []
        (self.home / "home").mkdir(parents=True)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes:
            process.kill()
            process.wait()

    def set(self, **settings):
        (self.home / "home/settings.json").write_text(json.dumps(settings))

    def spawn(self, *words):
        self.processes.append(Process([os.environ["ULTRA_BIN"], *words], self.folder, self.environment))
        return self.processes[-1]

    def call(self, *words):
        return self.spawn(*words).end()

    def start(self, phases, *options):
        (self.folder / "spec.json").write_text(json.dumps({"name": "wire", "phases": phases}))
        return self.spawn("run", "spec.json", "--no-project-config", "--format", "json", *options)

    def run(self, phases, *options):
        return self.start(phases, *options).end()

    def resume(self, *options):
        return self.call("resume", "last", "--format", "json", *options)
