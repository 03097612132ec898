"""BPMN's rules for scopes, boundaries, events and rounds. It knows no clock, no store and no data.

SpiffWorkflow 3.2 gets boundaries, errors and event subprocesses wrong, so it sees one scope's flows at a time.
"""

from collections import deque
from collections.abc import Mapping
from typing import Protocol

from . import flows
from .diagrams import Formula, Node
from .errors import Failure, TaskError
from .exact import Data
from .tokens import State, Token, Tokens

MOST_TOKENS = 10_000


class Host(Protocol):
    """Each of the first four may raise `Failure`."""

    def holds(self, token: Token, formula: Formula) -> bool: ...

    def work(self, token: Token, node: Node) -> State:
        """Begins a task or an event, and says whether it is `done`, `running` or `waiting`."""

    def rounds(self, token: Token, node: Node) -> list[Data]:
        """The `variables` and the `held` entities of each round."""

    def collect(self, token: Token, node: Node) -> None:
        """Takes the results of the rounds, which have all ended."""

    def failed(self, token: Token) -> None: ...

    def recovered(self, token: Token) -> None:
        """A failed token is retried, or an event has taken it away."""


class Engine:
    def __init__(self, nodes: Mapping[str, Node], tokens: Tokens, host: Host) -> None:
        self._nodes = nodes
        self._tokens = tokens
        self._host = host
        self._queue = deque(token for token in tokens if token.state in ("ready", "done"))
        self._unsettled = {token.id: token for token in tokens if token.state == "open"}
        self.moves = 0

    def start(self, event: Node) -> None:
        """Of a process, at one of its start events."""
        assert event.parent is not None
        self._open(self._tokens.add(Token(event.parent.iri, None)), event, "ready")

    def run(self, most_moves: int) -> bool:
        """Tells whether every token has come to rest."""
        while self._queue or self._unsettled:
            if self._queue and self.moves >= most_moves:
                return False
            token = self._queue.popleft() if self._queue else self._unsettled.popitem()[1]
            if not self._tokens.get(token.id):
                continue
            try:
                self._step(token, self._nodes[token.element])
            except Failure as failure:
                self.fail(token, failure)
        return True

    def complete(self, token: Token) -> None:
        for listener in self._tokens.children(token):
            self._remove(listener)
        token.state = "done"
        self._queue.append(token)

    def fire(self, token: Token, again: bool) -> None:
        """The event that a token waits for has come. `again` says whether it can come once more."""
        if not token.listens:
            return self.complete(token)
        owner, event = self._tokens.parent(token), self._nodes[token.element]
        if again and len(self._tokens) > MOST_TOKENS:
            return self.fail(token, _too_many())
        if not again:
            self._remove(token)
        return self._take(owner, event)

    def throw(self, token: Token, code: str, trigger: str = "error") -> bool:
        """The nearest event that catches an error or an escalation takes it, and there a code beats a catch-all."""
        is_interrupted = False
        for owner in self._tokens.ancestors(token):
            node = self._nodes[owner.element]
            is_inside = owner is not token and not is_interrupted and (node.rounds is None or owner.round)
            for events in (node.event_starts if is_inside else [], [] if owner.round else node.boundaries):
                catchers = {event.error_code: event for event in reversed(events) if event.trigger == trigger}
                if catcher := catchers.get(code) or catchers.get(None):
                    self._take(owner, catcher)
                    return True
            # What an event subprocess throws doesn't start it again, nor another in a scope that it has interrupted.
            is_interrupted = node.kind == "eventSubprocess" and (
                node.starts[0].interrupts or node.starts[0].catches_throws
            )
        return False

    def fail(self, token: Token, error: Failure | TaskError) -> None:
        """The token stays where it is, and the others go on. Work mustn't outrun a failed deadline or message."""
        _suspend(token, "failed")
        token.error, token.hint = str(error), error.hint
        for watched in self._tokens.under(self._tokens.parent(token)) if token.listens else []:
            if watched.state not in ("failed", "held", "joining"):
                _suspend(watched, "held")
        self._host.failed(token)

    def retry(self) -> None:
        for token in self._tokens:
            if token.state == "failed":
                self._host.recovered(token)
                token.state, token.error, token.hint = token.retry or "ready", None, None
                self._queue.append(token)
        self._release()

    def _release(self) -> None:
        owners = (self._tokens.parent(token) for token in self._tokens if token.listens and token.state == "failed")
        still_held = {token.id for owner in owners for token in self._tokens.under(owner)}
        for token in self._tokens:
            if token.state == "held" and token.id not in still_held:
                token.state = token.retry or "ready"
                self._queue.append(token)

    def _step(self, token: Token, node: Node) -> None:
        self.moves += 1
        has_rounds = node.rounds is not None and token.round is None
        if token.state == "ready":
            self._enter(token, node, has_rounds)
        elif token.state == "done":
            self._leave(token, node)
        elif token.state == "open" and has_rounds:
            self._settle_rounds(token, node)
        elif token.state == "open" and node.kind != "eventGateway":
            self._settle_scope(token)

    def _enter(self, token: Token, node: Node, has_rounds: bool) -> None:
        if len(self._tokens) > MOST_TOKENS:
            raise _too_many()
        if token.round is None:
            self._listen(token, node.boundaries)
        if has_rounds:
            rounds = self._host.rounds(token, node)
            token.pending = [each | {"round": number} for number, each in enumerate(rounds, 1)]
            token.state, self._unsettled[token.id] = "open", token
        elif node.kind == "eventGateway":
            self._listen(token, [flow.target for flow in node.outgoing])
            token.state = "open"
        elif node.kind in ("subprocess", "call"):
            if node.kind == "call" and not node.plain_start:
                raise Failure("the model has no such process to call")
            self._open(token, node.plain_start, "done")
        else:
            token.state = self._host.work(token, node)
            if token.state == "done":
                self.complete(token)

    def _leave(self, token: Token, node: Node) -> None:
        if token.parent is None:
            self._remove(token)
        elif token.round:
            self._end_round(token, node)
        elif node.kind == "end" and node.trigger == "error":
            if not self.throw(token, node.error_code or ""):
                raise Failure(f"it ended with the error `{node.error_code or node.name}`, which nothing catches")
        elif node.kind == "end" and node.trigger == "terminate":
            self.complete(self._tokens.parent(token))
        else:
            if node.trigger == "escalation" and node.kind in ("throw", "end"):
                self.throw(token, node.error_code or "", "escalation")
            if not self._tokens.get(token.id):
                return
            scope = self._tokens.parent(token)
            self._remove(token)
            self._move(scope, node)
            self._unsettled[scope.id] = scope

    def _open(self, scope: Token, start: Node | None, state: State) -> None:
        scope.state, self._unsettled[scope.id] = "open", scope
        self._listen(scope, self._nodes[scope.element].event_starts)
        if start:
            self._add(Token(start.iri, scope.id, state))

    def _listen(self, owner: Token, events: list[Node]) -> None:
        armed = {token.element for token in self._tokens.children(owner)}
        for event in events:
            if not event.catches_throws and event.iri not in armed:
                self._add(Token(event.iri, owner.id, listens=True))

    def _take(self, owner: Token, event: Node) -> None:
        """Leaves by a boundary or an event-based gateway, or starts an event subprocess."""
        if event.kind != "start":
            if event.interrupts:
                self._remove(owner)
            self._add(Token(event.iri, owner.parent, "done"))
            return
        assert event.parent is not None
        for token in self._tokens.children(owner) if event.interrupts else []:
            # The scope's own boundaries still watch over it.
            if not (token.listens and self._nodes[token.element].attached_to):
                self._remove(token)
        self._open(self._tokens.add(Token(event.parent.iri, owner.id)), event, "done")

    def _move(self, scope: Token, leaving: Node | None) -> None:
        others = self._tokens.working(scope)
        resting = [token.flow or "" if token.state == "joining" else token.element for token in others]
        moved = flows.move(self._nodes[scope.element].scope, resting, leaving, lambda it: self._host.holds(scope, it))
        for token in others:
            if token.state == "joining":
                self._remove(token)
        for flow in moved.joining:
            self._tokens.add(Token(flow.target.iri, scope.id, "joining", flow=flow.iri))
        for node in moved.arrived:
            self._add(Token(node.iri, scope.id))
        for node, failure in moved.failed:
            self.fail(self._tokens.add(Token(node.iri, scope.id, "done")), failure)

    def _settle_scope(self, scope: Token) -> None:
        if any(token.state == "joining" for token in self._tokens.working(scope)):
            self._move(scope, None)
        working = self._tokens.working(scope)
        if not working:
            self.complete(scope)
        elif all(token.state == "joining" for token in working):
            self.fail(working[0], Failure("it waits for a token that can no longer come"))

    def _settle_rounds(self, activity: Token, node: Node) -> None:
        assert node.rounds is not None
        if self._tokens.working(activity):
            return
        if not activity.pending:
            self._host.collect(activity, node)
            self.complete(activity)
        count = 1 if node.rounds.sequential else len(activity.pending)
        for given in activity.pending[:count]:
            token = Token(node.iri, activity.id, **given)
            token.variables = token.variables | {"loopCounter": token.round}
            self._add(token)
        del activity.pending[:count]

    def _end_round(self, token: Token, node: Node) -> None:
        activity = self._tokens.parent(token)
        is_enough = False
        if node.rounds and node.rounds.until:
            ended, active = len(activity.results) + 1, len(self._tokens.working(activity)) - 1
            token.variables["numberOfInstances"] = ended + active + len(activity.pending)
            token.variables |= {"numberOfCompletedInstances": ended, "numberOfActiveInstances": active}
            is_enough = self._host.holds(token, node.rounds.until)
        activity.results.append(token.variables)
        for each in self._tokens.working(activity) if is_enough else [token]:
            self._remove(each)
        if is_enough:
            activity.pending.clear()
        self._unsettled[activity.id] = activity

    def _add(self, token: Token) -> None:
        self._queue.append(self._tokens.add(token))

    def _remove(self, token: Token) -> None:
        for removed in self._tokens.remove(token):
            if removed.state == "failed":
                self._host.recovered(removed)
        if token.listens and token.state == "failed":
            self._release()


def _suspend(token: Token, state: State) -> None:
    token.state, token.retry = state, "ready" if token.state == "running" else token.state


def _too_many() -> Failure:
    return Failure(f"an instance has at most {MOST_TOKENS:,} tokens at once")
