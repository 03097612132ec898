"""An instance's diagrams as shapes for a template to draw, with its tokens on them."""

import textwrap
from collections import Counter

from .diagrams import Node
from .editions import Edition
from .exact import Data
from .records import Instance

MARGIN = 30
CHARACTER_WIDTH = 6.6
LINE_HEIGHT = 14
GATEWAYS = {"exclusive": "\N{MULTIPLICATION SIGN}", "parallel": "+", "inclusive": "○", "eventGateway": "◎"}
TRIGGERS = {"message": "✉", "timer": "◷", "error": "!", "escalation": "▲", "terminate": "●", "link": "→"}
EVENTS = ("start", "end", "catch", "throw", "boundary")


def draw(edition: Edition, instance: Instance) -> list[Data]:
    """Its process, each that it is calling now, and their collapsed subprocesses."""
    called = (edition.nodes[token.element].callee for token in instance.tokens if token.element in edition.nodes)
    roots = dict.fromkeys(root for root in [edition.roots.get(instance.process), *called] if root)
    return [_plane(edition, instance, root, plane) for root in roots for plane in edition.drawn[root.iri]["planes"]]


def _plane(edition: Edition, instance: Instance, root: Node, plane: Data) -> Data:
    prefix = root.children[0].iri.rpartition("#")[0] + "#"
    # A multi-instance activity counts by its rounds.
    around = {token.parent for token in instance.tokens if token.round}
    counts = Counter(token.element for token in instance.tokens if not token.listens and token.id not in around)
    marks = {token.element: "armed" if token.listens else "active" for token in instance.tokens}
    marks |= {token.element: "failed" for token in instance.tokens if token.state == "failed"}
    shapes: list[Data] = []
    for name, box in plane["shapes"].items():
        node = edition.nodes[prefix + name]
        is_expanded = any(child.iri.removeprefix(prefix) in plane["shapes"] for child in node.children)
        label = plane["labels"].get(name)
        shape = _shape(
            node, "" if node.name == name and node.kind in (*EVENTS, *GATEWAYS) else node.name, box, label, is_expanded
        )
        shapes.append(shape | {"id": name, "mark": marks.get(node.iri, ""), "count": counts[node.iri]})
    # What is larger may be around the others.
    shapes.sort(key=lambda shape: -shape["width"] * shape["height"])
    edges = [[(float(x), float(y)) for x, y in points] for points in plane["edges"].values()]
    corners = [corner for shape in shapes for corner in shape["corners"]] + [point for edge in edges for point in edge]
    left, top = (min(corner[axis] for corner in corners) - MARGIN for axis in (0, 1))
    right, bottom = (max(corner[axis] for corner in corners) + MARGIN for axis in (0, 1))
    title = edition.nodes[prefix + plane["subprocess"]].name if plane["subprocess"] else root.name
    return {"title": title, "box": (left, top, right - left, bottom - top), "shapes": shapes, "edges": edges}


def _shape(node: Node, name: str, box: list[float], label: list[float] | None, is_expanded: bool) -> Data:
    x, y, width, height = map(float, box)
    form = "event" if node.kind in EVENTS else "gateway" if node.kind in GATEWAYS else "activity"
    room = width - 8 if form == "activity" else 100
    lines = textwrap.wrap(name, max(int(room / CHARACTER_WIDTH), 4), max_lines=4, placeholder="…")
    middle, first = x + width / 2, y + height + LINE_HEIGHT
    if form == "activity":
        first = y + LINE_HEIGHT + 4 if is_expanded else y + (height - LINE_HEIGHT * (len(lines) - 1)) / 2 + 4
    elif label:
        middle, first = float(label[0] + label[2] / 2), float(label[1]) + LINE_HEIGHT - 3
    rounds = "" if node.rounds is None else "≡" if node.rounds.sequential else "|||"
    return {
        "form": form,
        "kind": node.kind,
        "is_dashed": not node.interrupts or node.kind == "eventSubprocess",
        "sign": GATEWAYS.get(node.kind) or (TRIGGERS.get(node.trigger or "", "") if form == "event" else rounds),
        "x": x,
        "y": y,
        "width": width,
        "height": height,
        "lines": [(middle, first + LINE_HEIGHT * number, line) for number, line in enumerate(lines)],
        "corners": [
            (min(x, middle - 25), min(y, first)),
            (max(x + width, middle + 25), max(y + height, first + LINE_HEIGHT * len(lines))),
        ],
    }
