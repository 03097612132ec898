"""Many requests that are open at once, and the same when the process may not open that many files."""

import re

from .bench import Bench, Server, expect_results
from .measure import MIB, Ended
from .specs import write_fan_out
from .table import Line

MOST_MIB = 300
LOW_LIMIT = 256
# A clear message names the cause and something to do about it, in one line.
CAUSE = re.compile(r"open.files?|files? open", re.IGNORECASE)
REMEDY = re.compile(r"ulimit|concurrency")


def measure(bench: Bench) -> list[Line]:
    requests = 300 if bench.is_quick else 2000
    words = [*write_fan_out(bench, requests), "--concurrency", str(requests), "--format", "envelope"]

    def run(open_files: int) -> tuple[Ended, Server]:
        with bench.server("together", requests) as server:
            return bench.run(bench.workflow(*words, *server.options()), open_files), server

    ended, server = run(open_files=0)
    expect_results(ended, requests)
    is_met = server.most_in_flight == requests and ended.cost.memory < MOST_MIB * MIB
    found, target = f"{server.most_in_flight:,} held at once", f"all held, under {MOST_MIB} MiB"
    held = Line(f"{requests:,} requests in flight", ended.cost, found=found, target=target, is_met=is_met)

    ended, server = run(open_files=LOW_LIMIT)
    said = ended.stderr.splitlines() or [""]
    causes = [line for line in said if CAUSE.search(line)]
    clear = [line for line in causes if REMEDY.search(line)]
    message = (clear or causes or said[-1:])[0].strip()[:300]
    found = f'{server.most_in_flight:,} held at once, exit status {ended.status}: "{message}"'
    work = f"The same with a hard limit of {LOW_LIMIT} open files"
    return [held, Line(work, ended.cost, found=found, target="a clear message", is_met=bool(clear))]
