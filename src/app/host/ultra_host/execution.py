"""One instance while it moves: what each element does when the engine comes to it, and what has come from outside."""

import logging
from collections.abc import Callable
from decimal import Decimal

from .diagrams import Formula, Node
from .engine import Engine
from .entities import Query
from .errors import Failure, Problem, TaskError
from .exact import Data
from .model import Channel, Decision, Element
from .records import Entity, Instance, now
from .services import Services
from .shapes import Shape
from .tokens import State, Token
from .vocabulary import local

log = logging.getLogger(__name__)
MOST_ROUNDS = 1000
# Then the instance is saved, and others get their turn.
MOVES_AT_ONCE = 200
Send = Callable[[Channel, Data, dict[str, Entity]], object]


class Execution:
    def __init__(self, app: Services, instance: Instance, send: Send) -> None:
        self._app = app
        self._send = send
        self.instance = instance
        self._edition = app.editions.get(instance.edition)
        self.engine = Engine(self._edition.nodes, instance.tokens, self)
        self.posted: list[int] = []
        """Messages whose sender is still there to hear that they can't be taken."""

    def advance(self) -> None:
        """Moves the tokens, and gives them the timers that are due and the messages that have come."""
        while self.engine.run(MOVES_AT_ONCE) and (self._fire_timer() or self._deliver_message()):
            pass

    def finish(self, token: Token, result: Data) -> None:
        """Ends a task with its result, or raises `Failure` and changes nothing."""
        self._apply(token, self._edition.nodes[token.element], result)
        self.engine.complete(token)

    def end_call(self, token: Token, outcome: Data | TaskError | Failure) -> None:
        try:
            if isinstance(outcome, Exception):
                raise outcome
            self.finish(token, outcome)
        except TaskError as error:
            if not self.engine.throw(token, error.code):
                return self.engine.fail(token, error)
            log.warning("%s took an error boundary: %s", self._place(token), error)
            self._note(token, "raised an error, which was caught", {"error": str(error)})
            if error.hint:
                self.instance.skipped = self.name(token)
        except Failure as failure:
            self.engine.fail(token, failure)

    def name(self, token: Token) -> str:
        node = self._edition.nodes.get(token.element)
        return node.name if node else local(token.element)

    def summarise(self) -> None:
        """Sets the instance's status from its tokens."""
        instance = self.instance
        leaves = [token for token in instance.tokens if token.state == "failed" or self._is_in_front(token)]
        failed = [token for token in leaves if token.state == "failed"]
        running = [token for token in instance.tokens if token.state in ("ready", "running", "done")]
        instance.status = "failed" if failed else "running" if running else "waiting" if instance.tokens else "finished"
        instance.place = ", ".join(dict.fromkeys(map(self.name, failed or running or leaves))) or None
        instance.error, instance.hint = (failed[0].error, failed[0].hint) if failed else (None, None)

    def holds(self, token: Token, formula: Formula) -> bool:
        return self._evaluate(token, formula) is True

    def work(self, token: Token, node: Node) -> State:
        element, step = self._app.model.element(node.iri), self._app.step(self.instance, token)
        starts_process = node.kind == "start" and not token.listens
        if node.timer and not starts_process:
            kind, formula = node.timer
            token.due, token.cycle = self._app.interpreter.tick(kind, formula.text, step.named(formula.names))
            return "waiting"
        if element.subscribes and not starts_process:
            return "waiting"
        step.check_states(element)
        if element.assignee:
            token.assignee = step.text(element.assignee)
        if element.form or (element.invokes and element.invokes.implementation):
            return "waiting" if element.form else "running"
        if node.kind in ("userTask", "receiveTask", "catch") and node.trigger != "link":
            raise Failure("the model no longer says what this waits for")
        if node.kind == "ruleTask" and not element.decision:
            raise Failure("the model no longer says how to do this task")
        if element.invokes:
            step.request(element, element.invokes, self._app.guard)
        result = self._decide(token, element, element.decision) if element.decision else {}
        if starts_process:
            result = {name: value for name, value in step.variables.items() if name in element.results}
        self._apply(token, node, result)
        return "done"

    def rounds(self, token: Token, node: Node) -> list[Data]:
        element = self._app.model.element(node.iri)
        if isinstance(element.for_each, Shape):
            found = self._app.entities.find(Query(element.for_each.iri, {"key": self.instance.key}))
            mine = [each for each in found if not element.for_each.private or each.owner == self.instance.owner]
            rounds: list[Data] = [{"held": {element.for_each.iri: entity.id}} for entity in mine]
        elif element.for_each:
            items = self._app.step(self.instance, token).variables.get(element.for_each)
            if not isinstance(items, list):
                raise Failure(f"`{element.for_each}` is no list")
            rounds = [{"variables": {element.item: item}} for item in items]
        else:
            count = self._evaluate(token, node.rounds.count) if node.rounds and node.rounds.count else None
            if isinstance(count, bool) or not isinstance(count, int | Decimal) or count < 0 or count != int(count):
                raise Failure(
                    f"the number of rounds must be a whole number, and is {'null' if count is None else count}"
                )
            rounds = [{} for _ in range(min(int(count), MOST_ROUNDS + 1))]
        if len(rounds) > MOST_ROUNDS:
            raise Failure(f"a multi-instance task has at most {MOST_ROUNDS:,} rounds")
        return rounds

    def collect(self, token: Token, node: Node) -> None:
        results = sorted(token.results, key=lambda each: each["loopCounter"])
        names = {name for part in node.parts() for name in self._app.model.element(part.iri).results}
        self._app.step(self.instance, token).assign(
            {name: [each.get(name) for each in results] for name in sorted(names)}
        )
        token.results = []

    def failed(self, token: Token) -> None:
        log.error("%s failed: %s", self._place(token), token.error)
        self._note(token, "failed", {"error": token.error})
        token.exits = self._app.step(self.instance, token).take_error_exits()

    def recovered(self, token: Token) -> None:
        self._app.step(self.instance).undo_error_exits(token.exits)
        token.exits = []

    def _evaluate(self, token: Token, formula: Formula) -> object:
        return self._app.interpreter.evaluate(formula.text, self._app.step(self.instance, token).named(formula.names))

    def _decide(self, token: Token, element: Element, decision: Decision) -> Data:
        inputs = self._app.step(self.instance, token).inputs(element, decision)
        found = self._app.interpreter.decide(self._edition.files[decision.file], decision.id, inputs)
        if found is None:
            raise Failure(f"no rule of the table `{decision.id}` matches")
        return {
            variable: [row.get(column) for row in found] if isinstance(found, list) else found.get(column)
            for column, variable in decision.outputs.items()
        }

    def _apply(self, token: Token, node: Node, result: Data) -> None:
        element, step = self._app.model.element(node.iri), self._app.step(self.instance, token)
        channels = element.channels if node.kind in ("throw", "end", "sendTask") else []
        for shape in (channel.accepts for channel in channels):
            if shape and shape not in element.writes and not step.current(shape):
                raise Failure(f"there is no {shape.name} to publish")
        step.apply(element, result)
        for channel in channels:
            entity = channel.accepts and step.current(channel.accepts)
            self._app.streams.publish(self.instance, channel, "done", entity.data if entity else {})
            self._send(channel, entity.data if entity else {}, step.held())

    def _fire_timer(self) -> bool:
        timed = [token for token in self.instance.tokens if token.state == "waiting" and token.due is not None]
        token = min(timed, key=lambda each: each.due or 0, default=None)
        if token is None or (token.due or 0) > now():
            return False
        self._note(token, "was due")
        token.due, token.cycle = self._app.interpreter.tick("cycle", token.cycle, {}) if token.cycle else (None, None)
        self.engine.fire(token, again=token.due is not None)
        return True

    def _deliver_message(self) -> bool:
        """Of several tokens that wait for one message, the last to arrive takes it."""
        model, store = self._app.model, self._app.store
        takers = {model.element(it.element).subscribes: it for it in self.instance.tokens if it.state == "waiting"}
        messages = store.messages(self.instance.id) if takers.keys() - {None} else []
        for number, channel in messages:
            if token := takers.get(channel):
                node, data = self._edition.nodes[token.element], store.message(number)
                try:
                    self._apply(token, node, data)
                except Failure as failure:
                    if number in self.posted:
                        raise Problem(409, f"“{node.name}” can't take this message: {failure}.") from failure
                    self.engine.fail(token, failure)
                    return True
                store.remove_message(number)
                self._note(token, "got its message", data)
                self.engine.fire(token, again=not node.interrupts)
                return True
        return False

    def _is_in_front(self, token: Token) -> bool:
        """Whether people would say that the instance waits there."""
        if token.listens:
            gateway = self._edition.nodes.get(self.instance.tokens.parent(token).element)
            return gateway is not None and gateway.kind == "eventGateway"
        return token.state == "waiting"

    def _note(self, token: Token, what: str, data: Data | None = None) -> None:
        self._app.store.note(self.instance.id, f"“{self.name(token)}” {what}.", data)

    def _place(self, token: Token) -> str:
        instance = self.instance
        return f"instance {instance.id} ({local(instance.process)} {instance.key!r}), at {local(token.element)},"
