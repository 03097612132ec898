"""Says for each BPMN file whether its control flow runs, with stubs for its tasks, conditions and events.

After tests/app/run:  target/app-tests/python/bin/python tests/bench/miwg.py FOLDER/*.bpmn
"""

import json
import random
import re
import subprocess
import sys
from pathlib import Path

from lxml import etree

sys.dont_write_bytecode = True
sys.path += [str(Path(__file__).resolve().parents[2] / folder) for folder in ("tests/app", "src/app/host")]

from harness import ULTRA  # noqa: E402
from stubs import Stubbed, read  # noqa: E402

WALKS, MOST_STEPS = 200, 500
# These wire a task to data and to people, which stubs don't need.
WIRING = re.compile("potentialOwner|.*erformer|transformation|assignment|loopData.*|.*putDataItem")


def missing(path, processes):
    """The constructs that Ultra refuses."""
    said = json.loads(subprocess.run([ULTRA, "app", "check", path, "--format", "json"], capture_output=True).stdout)
    names = {
        found[1] for each in said if (found := re.match("Ultra (?:can't run the|runs only) `(\\w+)", each["message"]))
    }
    is_whole = all(
        element["kind"] != "unsupported" for process in processes for element in process["elements"].values()
    )
    return sorted(name for name in names if not WIRING.fullmatch(name)) or (
        [] if is_whole else ["a part of a pool that isn't executable"]
    )


def stub(processes):
    """Each choice gets conditions and a default, and what has no content in the file becomes a task."""
    for process in processes:
        for name, element in process["elements"].items():
            exits = [flow for flow in process["flows"] if flow["source"] == name]
            if element["kind"] in ("exclusive", "inclusive") or any(flow["condition"] for flow in exits):
                element["default_flow"] = element["default_flow"] or exits[-1]["id"]
                for flow in exits:
                    flow["condition"] = {"text": flow["id"], "names": []}
            is_outside = element["kind"] == "call" and all(other["id"] != element["called"] for other in processes)
            is_empty = element["kind"] == "subprocess" and all(
                it["parent"] != name for it in process["elements"].values()
            )
            if is_outside or is_empty:
                element["kind"] = "task"
    return processes


def walk(processes, which, start, seed, visited):
    """Gives what went wrong, if anything did. An error that a caller would catch is an end."""
    dice = random.Random(seed)
    stubbed = Stubbed(processes, lambda _: dice.random() < 0.5, which, start)
    for _ in range(MOST_STEPS):
        if stubbed.errors() or not stubbed.tokens:
            visited |= stubbed.visited
            return next((error for error in stubbed.errors() if "nothing catches" not in error), None)
        token = dice.choice(stubbed.waiting())
        thrown = [(node.error_code or "", node.trigger) for node in stubbed.nodes.values() if node.catches_throws]
        may_throw = thrown and not token.listens and dice.random() < 0.2
        if may_throw and stubbed.engine.throw(token, *dice.choice(thrown)):
            stubbed.run()
        else:
            stubbed.complete(token)
    return "it doesn't end"


def verdict(path):
    processes = stub(read(etree.tostring(etree.parse(path), encoding="unicode")))
    if lacking := missing(path, processes):
        return "No: " + ", ".join(f"`{name}`" for name in lacking)
    visited, faults = set(), set()
    for which, process in enumerate(processes):
        starts = [it for it in process["elements"].values() if it["kind"] == "start" and not it["parent"]]
        faults |= {
            walk(processes, which, start, seed, visited) for start in range(len(starts)) for seed in range(WALKS)
        }
    elements = {
        name
        for process in processes
        for name, it in process["elements"].items()
        if it["kind"] in ("end", "task", "userTask", "serviceTask")
    }
    faults |= {f"`{name}` is never reached" for name in elements - visited}
    return "No: " + "; ".join(sorted(faults - {None})) if faults - {None} else "Yes"


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        print(f"| {Path(argument).stem} | {verdict(argument)} |")
