"""Measures the rows that were asked for, and prints their table."""

import argparse
import os
import platform
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from . import (
    agents,
    cache,
    cap,
    check,
    checkpoint,
    embedded,
    fan_out,
    in_flight,
    limits,
    models,
    outage,
    review,
    scaling,
    tables,
)
from .bench import Bench
from .measure import WORK, Failed
from .table import HEAD, Line

ROWS: dict[str, Callable[[Bench], list[Line]]] = {
    "check": check.measure,
    "fan-out": fan_out.over_http,
    "dry-run": fan_out.as_dry_run,
    "scaling": scaling.measure,
    "in-flight": in_flight.measure,
    "review": review.measure,
    "limits": limits.measure,
    "outage": outage.measure,
    "cap": cap.measure,
    "cache": cache.measure,
    "checkpoint": checkpoint.measure,
    "tables": tables.measure,
    "agents": agents.measure,
    "embedded": embedded.readme,
    "embedded-shared": embedded.shared_start,
    "models": models.measure,
}


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="tests/bench/run", epilog="The exit status is 1 if a row couldn't be measured, but 0 for a missed target."
    )
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"{', '.join(ROWS)}; default: all")
    parser.add_argument("--quick", action="store_true", help="small sizes and the 135M model, to try the benchmark")
    parser.add_argument("--ultra", type=Path, required=True, help=argparse.SUPPRESS)
    options = parser.parse_intermixed_args()
    if unknown := [name for name in options.rows if name not in ROWS]:
        parser.error(f"there is no row `{unknown[0]}`; the rows are {', '.join(ROWS)}")

    lines: list[Line] = []
    status = 0
    for name in options.rows or ROWS:
        print(f"{name}: ", end="", file=sys.stderr, flush=True)
        start = time.monotonic()
        # Not in the system's temporary folder, which may be in memory, where a journal's sync would be free.
        with tempfile.TemporaryDirectory(prefix="scratch-", dir=WORK) as folder:
            bench = Bench(options.ultra.resolve(), WORK / "programs/bin", Path(folder), options.quick)
            try:
                lines += ROWS[name](bench)
            except (Failed, OSError) as failure:
                print(failure, file=sys.stderr)
                lines.append(Line(f"`{name}` couldn't be measured", is_met=False))
                status = 1
        print(f"{time.monotonic() - start:.0f} s", file=sys.stderr)

    print(HEAD, *lines, sep="\n")
    print("\nEach ratio is the other's figure over Ultra's, so above 1 Ultra needs less.", end=" ")
    print(f"{platform.system()} on {platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}.")
    if options.quick:
        print("The targets are meant for the full sizes, and not for those of `--quick`.")
    return status


if __name__ == "__main__":
    sys.exit(main())
