"""The embedded model beside llama.cpp, on the same file, prompts and threads. Loading counts for both.

The prompts are replayed from Ultra's journal. Through `compat/`, llama.cpp would get longer ones, which list a tool.
"""

import itertools
import json
import os
import re
from pathlib import Path
from typing import Any

from . import llama
from .bench import Bench
from .llama import Prompt, Tokens
from .measure import REPOSITORY, Cost, expect, medians
from .table import Line

SPEC, TICKETS = REPOSITORY / "examples/triage.json", REPOSITORY / "examples/tickets.json"
# The journal doesn't have it. If the embedded model's changes, the counts of input tokens stop being equal.
SYSTEM = "Do the assignment. Answer with one JSON object of this schema:\n"
THREADS = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
DEFAULT_MODEL, SMALL_MODEL = "SmolLM3-3B", "SmolLM2-135M-Instruct"

PARTS = ["login page", "invoice", "photo upload", "export", "calendar", "search", "shop", "map", "inbox", "report"]
TROUBLES = {
    "bug": "shows an error",
    "speed": "takes too long to load",
    "billing": "was charged twice",
    "feature": "should have a dark mode",
}


def readme(bench: Bench) -> list[Line]:
    tickets = json.loads(TICKETS.read_text())["tickets"][: 2 if bench.is_quick else None]
    return beside(bench, "The README's workflow", json.loads(SPEC.read_text()), tickets, 1 if bench.is_quick else 3, 1)


def shared_start(bench: Bench) -> list[Line]:
    cases = list(itertools.product(PARTS, TROUBLES.items()))
    rules = "".join(
        f"- If a customer writes that the {part} {trouble}, pick {label}. Do not guess.\n"
        for part, (label, trouble) in cases
    )
    rules += "".join(f"- The {part} is a part of our product, and its name alone decides nothing.\n" for part in PARTS)
    schema = {
        "type": "object",
        "properties": {"category": {"enum": list(TROUBLES)}},
        "required": ["category"],
        "additionalProperties": False,
    }
    step = {"prompt": f"Pick the category of a support ticket.\n{rules}\nTicket: {{item}}", "schema": schema}
    spec = {"phases": [{"id": "label", "kind": "fanout", "over": "{args.tickets}", "step": step}]}
    days = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday"]
    tickets = [
        f"Since {day}, I think that the {part} {trouble}. Could you look into it?"
        for day in days
        for part, (_, trouble) in cases
    ]
    return beside(
        bench, "Labels behind long shared instructions", spec, tickets[: 8 if bench.is_quick else None], 1, 1.5
    )


def beside(bench: Bench, work: str, spec: Any, tickets: list[Any], rounds: int, target: float) -> list[Line]:
    model = SMALL_MODEL if bench.is_quick else DEFAULT_MODEL
    weights = prepare(bench, model)
    files = [bench.write("spec.json", spec), "--args", bench.write("args.json", {"tickets": tickets})]
    costs: list[Cost] = []
    by_slots: dict[int, list[tuple[Cost, Tokens]]] = {1: [], min(len(tickets), 8): []}
    for _ in range(rounds):
        command = bench.workflow(*files, "--model", f"local/{weights}", "--format", "json")
        ended = bench.run(command, RAYON_NUM_THREADS=str(THREADS)).succeeded()
        costs.append(ended.cost)
        usage = ended.json()["usage"]
        tokens = Tokens(usage["inputTokens"], usage["cacheReadTokens"], usage["outputTokens"])
        phases = prompts_of_last_run(bench, spec, [phase["ran"] for phase in ended.json()["phases"]])
        for slots, runs in by_slots.items():
            runs.append(llama.answer(bench, weights, THREADS, slots, phases))
            expect("llama.cpp's input tokens", runs[-1][1].input, tokens.input)

    ultra, work = medians(costs), f"{work}, on {model}: {sum(map(len, phases))} steps, {THREADS} threads"
    lines = []
    for slots, runs in by_slots.items():
        other, found = medians([cost for cost, _ in runs]), f"Ultra: {tokens}; llama.cpp: {runs[-1][1]}"
        is_met = ultra.wall * target <= other.wall
        lines.append(
            Line(work, ultra, f"llama.cpp, {slots} at a time", other, found, f"{target} times as fast", is_met)
        )
        work = "The same"
    return lines


def prepare(bench: Bench, model: str) -> Path:
    """Has Ultra fetch and convert the model, with the user's own caches and network settings, and gives the file."""
    schema = {"properties": {"ok": {"const": True}}, "required": ["ok"], "additionalProperties": False}
    spec = bench.write(
        "load.json", {"phases": [{"id": "a", "kind": "single", "step": {"prompt": "Go", "schema": schema}}]}
    )
    command = bench.workflow(spec, "--backend", "built-in", "--model", f"local/{model}")
    # The user's HOME is needed for the caches, so the run's journal is sent elsewhere.
    environment = {**os.environ, "ULTRA_HOME": str(bench.folder / "preparation")}
    bench.run(command, 0, **environment).succeeded()
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ultra/models"
    files = list(cache.glob(f"{model}-*.gguf"))
    expect(f"whether {cache} has {model}", bool(files), True)
    return max(files, key=lambda file: file.stat().st_mtime)


def prompts_of_last_run(bench: Bench, spec: Any, counts: list[int]) -> list[list[Prompt]]:
    def prompt(agent: str, schema: object) -> Prompt:
        step = bench.run([bench.ultra, "show", "last", agent, "--format", "json"]).succeeded().json()
        asked = re.sub(r"<assigned-to .*\n", "", step["transcript"][0]["text"])
        return Prompt(SYSTEM + json.dumps(schema, separators=(",", ":")), asked, schema)

    return [
        [prompt(f"{phase['id']}#{index}", phase["step"]["schema"]) for index in range(count)]
        for phase, count in zip(spec["phases"], counts, strict=True)
    ]
