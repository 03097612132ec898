"""The app's processes, as their files were when an instance started, joined to the graph as it is now."""

import functools
import re

from rdflib import RDFS, URIRef

from . import diagrams
from .diagrams import Node, closure
from .exact import Data
from .interpreter import Interpreter
from .model import Model
from .store import Store
from .tokens import Token, Tokens
from .vocabulary import ULTRA, local

# A field as it is, or with something added. Inside a function, such as `date`, it may need no zone.
DEADLINE = re.compile(r"=\s*(?:\w+\.)?(\w+)\s*(?:[+-].*)?")


class Edition:
    def __init__(self, name: str, files: dict[str, str], drawn: dict[str, Data], model: Model) -> None:
        """`drawn` has what Ultra read for each process."""
        self.id = name
        self.files = files
        self.drawn = drawn
        self._model = model
        self.roots = {
            iri: diagrams.build(found["process"], iri, model.processes[iri].diagram + "#")
            for iri, found in drawn.items()
        }
        self.nodes = {node.iri: node for root in self.roots.values() for node in root.parts()}
        for node in self.nodes.values():
            node.name = model.facts.text(URIRef(node.iri), RDFS.label) or node.name
            if node.kind == "call":
                node.callee = self._callee(node)
        dates = (node.timer[1].text for node in self.nodes.values() if node.timer and node.timer[0] == "date")
        self.deadlines = {found[1] for text in dates if (found := DEADLINE.fullmatch(text.strip()))}
        """The names of the fields that timers wait for."""

    def starts(self, channel: str) -> list[Node]:
        """For each process that a message on this channel starts, its start event."""
        of_each = ([start for start in root.starts if self._takes(start, channel)] for root in self.roots.values())
        return [starts[0] for starts in of_each if starts]

    def awaits(self, tokens: Tokens, channel: str) -> bool:
        """Whether one of these tokens waits for a message on the channel, or may come to."""

        def entering(node: Node) -> list[Node]:
            return [*leaving(node), *node.boundaries, *node.scope.children]

        def leaving(node: Node) -> list[Node]:
            return [flow.target for flow in node.outgoing]

        def ahead(token: Token) -> list[Node]:
            node = self.nodes[token.element]
            if token.state == "open" and not token.pending:
                return [*leaving(node), *(it for it in node.boundaries + node.event_starts if it.catches_throws)]
            return leaving(node) if token.state == "done" else [node]

        known = (token for token in tokens if token.element in self.nodes)
        return any(
            self._takes(node, channel) for node in closure((it for token in known for it in ahead(token)), entering)
        )

    def fits(self, tokens: Tokens, earlier: "Edition") -> bool:
        """Whether tokens that were placed by an earlier edition can go on in this one."""

        def outline(node: Node | None) -> object:
            around = node and [other and other.iri for other in (node.parent, node.attached_to, node.callee)]
            return node and (node.kind, node.trigger, node.rounds is None, around)

        def has_place(token: Token) -> bool:
            node, before = self.nodes.get(token.element), earlier.nodes.get(token.element)
            if node is None or (before and outline(node) != outline(before)):
                return False
            return token.flow is None or (node.is_join and any(flow.iri == token.flow for flow in node.incoming))

        return all(map(has_place, tokens))

    def _takes(self, node: Node, channel: str) -> bool:
        return self._model.element(node.iri).subscribes == channel

    def _callee(self, call: Node) -> Node | None:
        by_id = [iri for iri, found in self.drawn.items() if found["process"]["id"] == call.called]
        by_id.sort(key=lambda iri: not call.iri.startswith(self._model.processes[iri].diagram + "#"))
        return self.roots.get(self._model.facts.text(URIRef(call.iri), ULTRA.calls) or next(iter(by_id), ""))


class Editions:
    def __init__(self, files: dict[str, str], model: Model, store: Store, interpreter: Interpreter) -> None:
        self._files = files
        self._model = model
        self._store = store
        self._read = functools.cache(interpreter.diagrams)
        self.get = functools.cache(self._load)
        self.current = self.get(store.add_edition(files))

    def for_retry(self, tokens: Tokens, earlier: Edition) -> Edition:
        """Today's files, since the cause may have been mended there. The diagrams stay if the tokens don't fit."""
        if self.current.fits(tokens, earlier):
            return self.current
        kept = {process.file: earlier.files[process.file] for process in self._model.processes.values()}
        return self.get(self._store.add_edition(self._files | kept))

    def _load(self, name: str) -> Edition:
        files = self._files | self._store.edition(name)
        drawn: dict[str, Data] = {}
        for iri, process in self._model.processes.items():
            found = self._read(files[process.file])
            if own := [each for each in found if len(found) == 1 or each["process"]["id"] == local(iri)]:
                drawn[iri] = own[0]
        return Edition(name, files, drawn, self._model)
