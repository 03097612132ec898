"""Starts processes at a steady rate, and prints a table of what was lost, the latency and the memory.
Then measures an idle app in which many instances wait on timers.

After tests/app/run:  ULTRA_BIN=target/release/ultra target/app-tests/python/bin/python tests/bench/app.py
"""

import argparse
import contextlib
import statistics
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

sys.dont_write_bytecode = True
sys.path.append(str(Path(__file__).resolve().parents[1] / "app"))

import sketches  # noqa: E402
from harness import App  # noqa: E402
from peer import Peer  # noqa: E402

# Each app's route and form, and the state in which an instance waits for a person.
APPS = {
    "orders": ("/orders", {"item": "nut"}, "placed"),
    "triage": ("/tickets", {"subject": "Crash", "details": "It crashes on export."}, "in review"),
}
MOST_MILLISECONDS, MOST_MIB, MOST_IDLE_PERCENT = 100, 300, 2


def watch_memory(app, samples, done):
    """Adds up the resident memory of Ultra, the host and all that they start. A shared page counts each time."""
    while not done.wait(0.25):
        total = 0
        for process in app.processes():
            with contextlib.suppress(psutil.NoSuchProcess):
                total += process.memory_info().rss
        samples.append(total / 2**20)


def measure(app, name, rate, seconds):
    route, form, waiting = APPS[name]
    memory, done = [], threading.Event()
    threading.Thread(target=watch_memory, args=[app, memory, done], daemon=True).start()

    def start(key, due):
        # From when it was due, so that a slow reply can't hide the wait of those behind it.
        return app.post(f"{route}/{key}", **form).status, (time.monotonic() - due) * 1000

    begun, starts = time.monotonic(), []
    with ThreadPoolExecutor(64) as pool:
        for key in range(rate * seconds):
            due = begun + key / rate
            time.sleep(max(0, due - time.monotonic()))
            starts.append(pool.submit(start, key, due))
    statuses, times = zip(*(each.result() for each in starts), strict=True)
    ended = time.monotonic()
    app.settle(patience=1800)
    backlog = time.monotonic() - ended
    done.set()

    app.kill()
    app.start()
    stored = [app.get(f"{route}/{key}").json for key in range(len(starts))]
    lost = 0
    for key, (status, entity) in enumerate(zip(statuses, stored, strict=True)):
        if status != 200 or entity["status"] != waiting:
            lost += 1
            print(f"{route}/{key} was answered with {status}, and is now {entity}", file=sys.stderr)
    median, slow = statistics.median(times), statistics.quantiles(times, n=20)[-1]
    peak = max(memory)
    print(f"| {name} | {len(starts)} | {lost} | {median:.0f} ms | {slow:.0f} ms | {backlog:.1f} s | {peak:.0f} MiB |")
    return lost == 0 and slow < MOST_MILLISECONDS and peak < MOST_MIB


def measure_idle(scratch, peer, count):
    wait = f'<intermediateCatchEvent id="wait">{sketches.timer("Duration", "P1D")}</intermediateCatchEvent>'
    sketches.write(scratch / "timers", main=f'<startEvent id="start"/>{wait}{sketches.flows("start wait")}')
    with App("timers", scratch, peer) as app:
        app.start()
        for key in range(count):
            app.post(f"/cases/{key}", title="Case")
        app.kill()
        assert app.start().settle() == {"waiting": count}

        def used():
            return sum(sum(process.cpu_times()[:2]) for process in app.processes())

        before = used()
        time.sleep(30)
        percent = (used() - before) / 30 * 100
    print(f"\nWith {count} instances waiting on timers, the app uses {percent:.1f}% of a core.")
    return percent < MOST_IDLE_PERCENT


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--app", choices=APPS, action="append")
    parser.add_argument("--rate", type=int, default=25, help="starts a second")
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--timers", type=int, default=10_000)
    options = parser.parse_args()
    print("| App | Starts | Lost | Median | 95th percentile | Backlog | Peak memory |\n|---|---|---|---|---|---|---|")
    met = []
    for name in options.app or APPS:
        with tempfile.TemporaryDirectory() as scratch, Peer() as peer, App(name, Path(scratch), peer) as app:
            met.append(measure(app.start(), name, options.rate, options.seconds))
    with tempfile.TemporaryDirectory() as scratch, Peer() as peer:
        met.append(measure_idle(Path(scratch), peer, options.timers))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
