"""The engine on a BPMN file, with tasks that only wait and conditions that the test decides."""

import functools

from harness import ULTRA
from ultra_host import diagrams, exact
from ultra_host.engine import Engine
from ultra_host.interpreter import Interpreter
from ultra_host.tokens import Token, Tokens


@functools.cache
def interpreter():
    return Interpreter(str(ULTRA))


def read(xml):
    return [each["process"] for each in interpreter().diagrams(xml)]


class Stubbed:
    def __init__(self, processes, holds, which=0, start=0):
        roots = {process["id"]: diagrams.build(process, process["id"], "") for process in processes}
        self.nodes = {node.iri: node for root in roots.values() for node in root.parts()}
        for node in self.nodes.values():
            node.callee = roots.get(node.called)
        self.tokens, self._holds, self.visited = Tokens(), holds, set()
        self.engine = Engine(self.nodes, self.tokens, self)
        self.engine.start(list(roots.values())[which].starts[start])
        self.run()

    def run(self):
        assert self.engine.run(self.engine.moves + 10_000)

    def restore(self):
        """As after a restart."""
        self.tokens = Tokens(Token(**exact.loads(exact.dumps(vars(token)))) for token in self.tokens)
        self.engine = Engine(self.nodes, self.tokens, self)

    def waiting(self):
        return [token for token in self.tokens if token.state == "waiting"]

    def errors(self):
        return [token.error for token in self.tokens if token.state == "failed"]

    def complete(self, token):
        self.engine.fire(token, again=not self.nodes[token.element].interrupts)
        self.run()

    def holds(self, _, formula):
        return self._holds(formula.text)

    def work(self, token, node):
        self.visited.add(node.iri)
        is_instant = node.kind in ("start", "end", "throw") or node.trigger == "link"
        return "done" if is_instant and not token.listens else "waiting"

    def rounds(self, *_):
        return [{}, {}]

    def collect(self, token, _):
        token.results.clear()

    def failed(self, _):
        pass

    def recovered(self, _):
        pass
