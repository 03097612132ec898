"""The fan-out that several rows run."""

from .bench import Bench

PROMPT = "Label {item}"
RECORD = {
    "type": "object",
    "properties": {"id": {"type": "string"}, "ok": {"type": "boolean"}},
    "required": ["id", "ok"],
    "additionalProperties": False,
}


def fan_out(name: str, over: str, prompt: str = PROMPT) -> dict[str, object]:
    return {"id": name, "kind": "fanout", "over": over, "step": {"prompt": prompt, "schema": RECORD}}


def write_fan_out(bench: Bench, items: int, *later_phases: dict[str, object], prompt: str = PROMPT) -> list[str]:
    """Writes a spec whose phase `first` fans out over that many numbers, and gives the words that run it."""
    spec = bench.write("spec.json", {"phases": [fan_out("first", "{args.items}", prompt), *later_phases]})
    return [spec, "--args", bench.write("args.json", {"items": list(range(items))})]
