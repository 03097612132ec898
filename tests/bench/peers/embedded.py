"""The README's workflow on the embedded model, beside llama.cpp on the same file. Loading counts for both.

The prompts are replayed from Ultra's journal. Through `compat/`, llama.cpp would get longer ones, which list a tool.
"""

import json
import os
from pathlib import Path

from . import llama
from .bench import Bench
from .llama import Prompt, Tokens
from .measure import REPOSITORY, Cost, expect, medians
from .table import Line

SPEC, TICKETS = REPOSITORY / "examples/triage.json", REPOSITORY / "examples/tickets.json"
# The journal doesn't have it. If the embedded model's changes, the counts of input tokens stop being equal.
SYSTEM = "Do the assignment. Answer with one JSON object."


def measure(bench: Bench) -> list[Line]:
    model = "SmolLM2-135M-Instruct" if bench.is_quick else "SmolLM2-1.7B-Instruct"
    weights = prepare(bench, model)
    threads = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    tickets = json.loads(TICKETS.read_text())["tickets"][: 2 if bench.is_quick else None]
    arguments = bench.write("args.json", {"tickets": tickets})
    # This brings its libraries into the page cache.
    bench.run([bench.programs / "llama-server", "--version"]).succeeded()

    costs: list[Cost] = []
    by_slots: dict[int, list[tuple[Cost, Tokens]]] = {1: [], len(tickets): []}
    for _ in range(1 if bench.is_quick else 3):
        command = bench.workflow(SPEC, "--args", arguments, "--model", f"local/{weights}", "--format", "json")
        ended = bench.run(command, RAYON_NUM_THREADS=str(threads)).succeeded()
        costs.append(ended.cost)
        usage = ended.json()["usage"]
        tokens = Tokens(usage["inputTokens"], usage["cacheReadTokens"], usage["outputTokens"])
        phases = prompts_of_last_run(bench, [phase["ran"] for phase in ended.json()["phases"]])
        for slots, runs in by_slots.items():
            runs.append(llama.answer(bench, weights, threads, slots, phases))
            expect("llama.cpp's input tokens", runs[-1][1].input, tokens.input)

    ultra = medians(costs)
    work = f"The README's workflow on {model}, {sum(map(len, phases))} steps, {threads} threads"
    lines = []
    for slots, runs in by_slots.items():
        other = medians([cost for cost, _ in runs])
        beside, found = f"conda-forge's llama.cpp, {slots} at a time", f"Ultra: {tokens}; llama.cpp: {runs[-1][1]}"
        lines.append(Line(work, ultra, beside, other, found, "at least as fast", ultra.wall <= other.wall))
        work = "The same"
    # With one slot, llama.cpp keeps exactly what a prompt shares with the one before it.
    shared = by_slots[1][-1][1].cached
    found = f"{tokens.cached:,} tokens cached, of {shared:,} that are shared with the prompt before"
    return [
        *lines,
        Line("A prompt's shared start", found=found, target="computed once", is_met=tokens.cached >= shared),
    ]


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


def prompts_of_last_run(bench: Bench, counts: list[int]) -> list[list[Prompt]]:
    def prompt(agent: str, schema: object) -> Prompt:
        step = bench.run([bench.ultra, "show", "last", agent, "--format", "json"]).succeeded().json()
        return Prompt(SYSTEM, step["transcript"][0]["text"], schema)

    return [
        [prompt(f"{phase['id']}#{index}", phase["step"]["schema"]) for index in range(count)]
        for phase, count in zip(json.loads(SPEC.read_text())["phases"], counts, strict=True)
    ]
