"""The lines of the Markdown table."""

from dataclasses import dataclass

from .measure import MIB, Cost

COLUMNS = ["Work", "Ultra: CPU, wall, memory", "Beside", "Its CPU, wall, memory", "Ratios", "Found", "Target", "Met"]
HEAD = f"| {' | '.join(COLUMNS)} |\n{'|---' * len(COLUMNS)}|"


@dataclass(frozen=True)
class Line:
    work: str
    ultra: Cost | None = None
    beside: str = ""
    other: Cost | None = None
    found: str = ""
    target: str = ""
    is_met: bool | None = None

    def __str__(self) -> str:
        verdict = {True: "yes", False: "**no**", None: ""}[self.is_met]
        costs = [figures(self.ultra), self.beside, figures(self.other), ratios(self.ultra, self.other)]
        cells = [self.work, *costs, self.found, self.target, verdict]
        return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.{2 if seconds < 10 else 1}f} s"


def figures(cost: Cost | None) -> str:
    return f"{duration(cost.cpu)}, {duration(cost.wall)}, {cost.memory / MIB:,.0f} MiB" if cost else ""


def ratios(ultra: Cost | None, other: Cost | None) -> str:
    if not (ultra and other):
        return ""
    return f"{other.cpu / ultra.cpu:.2f}, {other.wall / ultra.wall:.2f}, {other.memory / ultra.memory:.2f}"
