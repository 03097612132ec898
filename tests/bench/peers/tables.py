"""A table in and out, apart from the run itself, beside pandas reading and writing it."""

import csv
import random
import sys
from importlib.metadata import version

from .bench import Bench, expect_results
from .measure import Cost, in_turns
from .specs import fan_out
from .table import Line

WORDS = ["card", "refund", "late", "twice", "café", "login", "screen", "please,", "order", "broken", "today", "help"]
PANDAS = """
import sys, pandas
source, target = sys.argv[1:]
table = (pandas.read_csv if source.endswith(".csv") else pandas.read_excel)(source, dtype={"id": str})
table = table.assign(**{"first.id": table["id"], "ok": True, "status": "ok", "error": ""})
(table.to_csv if target.endswith(".csv") else table.to_excel)(target, index=False)
"""


def measure(bench: Bench) -> list[Line]:
    rows, rounds = (1000, 1) if bench.is_quick else (100_000, 3)
    small, large = (in_and_out(bench, size, rounds) for size in [rows // 10, rows])
    lines = []
    for kind, (ultra, pandas) in large.items():
        time, memory = ultra.wall / small[kind][0].wall, ultra.memory / small[kind][0].memory
        found = f"{time:.1f} times the time and {memory:.1f} times the memory of a tenth of the rows"
        is_met = ultra.wall < 3 * pandas.wall and max(time, memory) <= 12
        work, beside = f"{rows:,} rows in and out as {kind}", f"pandas {version('pandas')}"
        lines.append(Line(work, ultra, beside, pandas, found, "under 3 times pandas' time; 12 times at most", is_met))
    return lines


def in_and_out(bench: Bench, rows: int, rounds: int) -> dict[str, list[Cost]]:
    """In is a dry run of one item, which reads all rows. Out is `show -o` of a run that has a result for each."""
    write_table(bench, rows)
    words = [bench.write("spec.json", {"phases": [fan_out("first", "{args.rows}")]}), "--columns", "rows=subject,body"]
    with bench.server("at-once") as server:
        command = bench.workflow(*words, "--arg", "rows=@in.csv", *server.options(), "--format", "envelope")
        expect_results(bench.run([*command, "--concurrency", "64"]), rows)

    def costs(kind: str) -> list[Cost]:
        def ultra() -> Cost:
            read = bench.run(bench.workflow(*words, "--arg", f"rows=@in.{kind}", "--dry-run", "--limit", "1"))
            written = bench.run([bench.ultra, "show", "last", "-o", f"out.{kind}"])
            one, other = read.succeeded().cost, written.succeeded().cost
            return Cost(one.cpu + other.cpu, one.wall + other.wall, max(one.memory, other.memory))

        return in_turns(rounds, ultra, lambda: with_pandas(bench, f"in.{kind}", f"theirs.{kind}"))

    return {kind: costs(kind) for kind in ["csv", "xlsx"]}


def with_pandas(bench: Bench, source: str, target: str) -> Cost:
    return bench.run([sys.executable, "-I", "-c", PANDAS, source, target]).succeeded().cost


def write_table(bench: Bench, rows: int) -> None:
    dice = random.Random(1)
    with (bench.folder / "in.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["id", "day", "amount", "subject", "body"])
        for row in range(rows):
            texts = [" ".join(dice.choices(WORDS, k=words)) for words in [4, 25]]
            writer.writerow([f"{row:07}", f"2026-03-{row % 28 + 1:02}", dice.randrange(10**5) / 100, *texts])
    copy = "import pandas; pandas.read_csv('in.csv', dtype={'id': str}).to_excel('in.xlsx', index=False)"
    bench.run([sys.executable, "-I", "-c", copy]).succeeded()
