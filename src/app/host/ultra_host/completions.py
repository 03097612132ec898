"""A completion as a workflow of one step, with its conversation so far."""

from .exact import Data
from .shapes import Field
from .values import lexical

HISTORY_CHARACTERS = 8000
GAP = " […] "
CUT = " [cut off]"


def spec(field: Field, model: str) -> Data:
    # As `maxLength`, a reply that is too long would be paid for again and again, and then be lost.
    text: Data = {"type": "string"} | (
        {"description": f"At most {field.max_length} characters."} if field.max_length else {}
    )
    schema = {
        "type": "object",
        "properties": {field.name: text},
        "required": [field.name],
        "additionalProperties": False,
    }
    step = {"prompt": "{args.instructions}\n\n{args.history}{args.request}", "schema": schema}
    phase = {"id": "reply", "kind": "single", "step": step | ({"model": model} if model else {})}
    return {"name": "completion", "phases": [phase]}


def lines(data: Data) -> str:
    return "\n".join(f"{name}: {lexical(value)}" for name, value in data.items())


def history(turns: list[Data]) -> str:
    """Every turn is there. The longest texts lose their middles, until all fit."""
    lengths = sorted(len(lexical(value)) for turn in turns for value in turn.values())
    room, longest = HISTORY_CHARACTERS, HISTORY_CHARACTERS
    for taken, length in enumerate(lengths):
        longest = room // (len(lengths) - taken)
        if length > longest:
            break
        room -= length
    shortened = [{name: _shorten(lexical(value), longest) for name, value in turn.items()} for turn in turns]
    return "Earlier:\n" + "".join(f"{lines(turn)}\n\n" for turn in shortened) + "Now:\n" if turns else ""


def fitted(text: str, field: Field, is_whole: bool = True) -> str:
    """A reply that isn't all there says so."""
    if is_whole and len(text) <= (field.max_length or len(text)):
        return text
    return (
        (text + CUT)
        if field.max_length is None
        else (text[: max(field.max_length - len(CUT), 0)] + CUT)[: field.max_length]
    )


def _shorten(text: str, length: int) -> str:
    half = max((length - len(GAP)) // 2, 1)
    return text if len(text) <= length else text[:half] + GAP + text[-half:]
