"""How often each embedded model is right, by `ultra eval` on public data that people have labelled.

ULTRA_BENCH_DATA names a folder with clones of PolyAI-LDN/task-specific-datasets and sonos/nlu-benchmark.
"""

import csv
import json
import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .bench import Bench
from .embedded import SMALL_MODEL, prepare
from .measure import Failed
from .table import Line

MODELS = [SMALL_MODEL, "SmolLM2-360M-Instruct", "SmolLM2-1.7B-Instruct", "SmolLM3-3B"]
ROWS = 200


@dataclass(frozen=True)
class Task:
    name: str
    prompt: str
    fields: dict[str, Any]
    rows: list[dict[str, str]]
    """Each has a `text`, and the known answer for each field."""


def measure(bench: Bench) -> list[Line]:
    if not (folder := os.environ.get("ULTRA_BENCH_DATA")):
        raise Failed(__doc__.splitlines()[-1])
    tasks = [labelling(Path(folder)), extraction(Path(folder))]
    return [score(bench, model, task) for model in MODELS[: 1 if bench.is_quick else None] for task in tasks]


def labelling(folder: Path) -> Task:
    """Every eighth of Banking77's intents, with as many messages for each."""
    with (folder / "task-specific-datasets/banking_data/test.csv").open(encoding="utf-8") as file:
        messages = list(csv.DictReader(file))
    labels = sorted({row["category"] for row in messages}, key=str.lower)[::8]
    of_each = [[row for row in messages if row["category"] == label][: ROWS // len(labels)] for label in labels]
    rows = [{"text": row["text"], "intent": row["category"]} for turn in zip(*of_each, strict=True) for row in turn]
    prompt = "A customer wrote this to their bank. Pick the intent that fits best.\n{item}"
    return Task("Labelling", prompt, {"intent": {"enum": labels}}, rows)


def extraction(folder: Path) -> Task:
    """Snips' first requests that name both an artist and a playlist."""
    path = folder / "nlu-benchmark/2017-06-custom-intent-engines/AddToPlaylist/train_AddToPlaylist_full.json"
    fields, rows = {name: {"type": "string", "maxLength": 60} for name in ("artist", "playlist")}, []
    for request in json.loads(path.read_text(encoding="utf-8"))["AddToPlaylist"]:
        known = {part["entity"]: part["text"] for part in request["data"] if part.get("entity") in fields}
        if len(known) == len(fields):
            rows.append({"text": "".join(part["text"] for part in request["data"]), **known})
    prompt = "Copy the name of the artist and the name of the playlist from this request, and no other words."
    return Task("Extraction", prompt + "\n\nRequest: {item}", fields, rows[:ROWS])


def score(bench: Bench, model: str, task: Task) -> Line:
    schema = {"type": "object", "properties": task.fields, "required": list(task.fields), "additionalProperties": False}
    phase = {"id": "a", "kind": "fanout", "over": "{args.rows}", "step": {"prompt": task.prompt, "schema": schema}}
    rows = task.rows[: 10 if bench.is_quick else None]
    files = [bench.write("spec.json", {"phases": [phase]}), "--args", bench.write("args.json", {"rows": rows})]
    options = ["--columns", "rows=text", "--allow-dropped", "a", "--model", f"local/{prepare(bench, model)}"]
    cost = bench.run(bench.workflow(*files, *options)).succeeded().cost
    expected = [f"--expect={name}={name}" for name in task.fields]
    found = bench.run([bench.ultra, "eval", "last", "a", *expected]).succeeded().stdout.splitlines()[0]
    print(model, task.name, found, f"{cost.wall:.0f} s", file=sys.stderr)
    return Line(f"{task.name} of {len(rows)} rows on {model}", cost, found=found)
