"""What one element does to an instance's entities and variables, from the graph alone.

Branches share both. Only a round of a multi-instance activity has its own: its item, and what it sets and makes.
"""

import secrets
from collections.abc import Container
from dataclasses import replace
from typing import Any

from .entities import Entities
from .errors import Failure, Invalid
from .exact import Data
from .model import Decision, Element, Model, Operation
from .policy import Guard
from .records import Entity, Instance
from .shapes import Shape
from .tokens import Token
from .values import lexical
from .vocabulary import local


def new_entity(shape: Shape, data: Data, key: str | None) -> Entity:
    """Gives the data its id and its first state. It isn't validated yet."""
    entity = Entity(data.get("id") or secrets.token_hex(8), key, shape.initial, data)
    return in_state(shape, replace(entity, data=data | shape.pick({"id": entity.id})), shape.initial)


def in_state(shape: Shape, entity: Entity, state: str | None) -> Entity:
    return replace(entity, state=state, data=entity.data | shape.pick({"status": state} if state else {}))


def checked_reply(operation: Operation, reply: Any) -> Data:
    if operation.returns is None:
        return {}
    if not isinstance(reply, dict):
        raise Failure(f"the reply must be one object that fits {operation.returns.name}")
    return dict.fromkeys(operation.returns.fields) | _checked(operation.returns, reply, "the reply")


class Step:
    """The instance's data as one token sees it, or with no token as the instance itself does."""

    def __init__(self, model: Model, entities: Entities, instance: Instance, token: Token | None = None) -> None:
        self._model = model
        self._entities = entities
        self._instance = instance
        self._rounds = [each for each in instance.tokens.ancestors(token) if each.round] if token else []

    @property
    def variables(self) -> Data:
        return self._instance.variables | {
            name: it for each in self._rounds[::-1] for name, it in each.variables.items()
        }

    def assign(self, values: Data) -> None:
        (self._rounds[0].variables if self._rounds else self._instance.variables).update(values)

    def named(self, names: list[str]) -> Data:
        """What an expression reads: variables, and entities by the names of their shapes."""
        entities = {shape.name: self.current(shape) for shape in self._model.shapes.values() if shape.name in names}
        known = {name: entity.data for name, entity in entities.items() if entity} | self.variables
        return {name: known[name] for name in names if name in known}

    def text(self, name: str) -> str:
        """Of a variable, or of `SHAPE.FIELD`."""
        start, _, field = name.partition(".")
        value = self.named([start]).get(start)
        value = value.get(field) if field and isinstance(value, dict) else value
        if not value or not isinstance(value, str):
            raise Failure(f"`{name}` has no text")
        return value

    def current(self, shape: Shape) -> Entity | None:
        """The stored entity wins over the instance's copy, since another instance may have changed it."""
        for each in self._rounds:
            if shape.iri in each.held:
                return self._entities.get(shape.iri, each.held[shape.iri])
        entity = self._instance.entities.get(shape.iri)
        return entity and (self._entities.get(shape.iri, entity.id) or entity)

    def held(self) -> dict[str, Entity]:
        return {iri: entity for iri, shape in self._model.shapes.items() if (entity := self.current(shape))}

    def check_states(self, element: Element) -> None:
        for transition in element.fires:
            found = {shape: self.current(shape) for shape in transition.shapes}
            states = {
                shape: it.state if it else shape.initial for shape, it in found.items() if it or shape in element.writes
            }
            if not states:
                raise Failure(f"there is no entity to move to `{transition.target}`")
            for shape, state in states.items():
                if state not in transition.sources:
                    raise Failure(f"{shape.name} is `{state}`, and must be `{'` or `'.join(transition.sources)}`")

    def inputs(self, element: Element, decision: Decision) -> Data:
        inputs: Data = {}
        for name, path, measured in decision.inputs:
            shape = next(shape for shape in element.reads + decision.reads if shape.field_at(path))
            value = self._fields([shape]).get(shape.field_at(path) or "")
            inputs[name] = len(lexical(value)) if measured and value is not None else value
        return inputs

    def request(self, element: Element, operation: Operation, guard: Guard) -> Data:
        """Enforces the operation's policies and its request's shape."""
        actor = self._instance.actor
        if policy := guard.refusal(actor, str(operation.node)):
            who = actor.user if actor else "a request with no identity"
            raise Failure(f"the policy :{local(policy.iri)} doesn't admit {who}")
        if operation.accepts is None:
            return {}
        known = self.variables | self._fields([*element.reads, operation.accepts])
        return _checked(operation.accepts, operation.accepts.pick(known), "the request")

    def apply(self, element: Element, result: Data) -> None:
        """Stores what the element writes and fires its transitions: all of it, or nothing."""
        self.check_states(element)
        changed: dict[Shape, Entity] = {}
        for shape in element.writes:
            entity = self.current(shape) or self._create(element, shape)
            fields = {name: value for name, value in shape.pick(result).items() if name not in shape.reserved}
            changed[shape] = replace(entity, data=entity.data | fields)
        for transition in element.fires:
            for shape in transition.shapes:
                if moved := changed.get(shape) or self.current(shape):
                    changed[shape] = in_state(shape, moved, transition.target)
        checked = {shape: self._checked_change(shape, entity.data) for shape, entity in changed.items()}
        for shape, data in checked.items():
            self._put(shape, replace(changed[shape], data=data))
        self.assign(result)

    def take_error_exits(self) -> list[list[str]]:
        """Gives the shape, the id and the earlier state of each entity that moved."""
        moved = []
        for shape in self._model.shapes.values():
            entity = self.current(shape) if shape.error_exits else None
            if entity and entity.state in shape.error_exits:
                self._put(shape, in_state(shape, entity, shape.error_exits[entity.state]))
                moved.append([shape.iri, entity.id, entity.state])
        return moved

    def undo_error_exits(self, moved: list[list[str]]) -> None:
        for iri, name, state in moved:
            shape, entity = self._model.shapes.get(iri), self._entities.get(iri, name)
            if shape and entity and entity.state == shape.error_exits.get(state):
                self._entities.put(iri, in_state(shape, entity, state))

    def _checked_change(self, shape: Shape, data: Data) -> Data:
        """The shape may have changed since the entity was made. So only what the step changes is judged."""
        before = self.current(shape)
        if before is None:
            return _checked(shape, data, "the entity")
        kept = {name for name in [*shape.fields, *data] if data.get(name) == before.data.get(name)}
        old = {name: value for name, value in before.data.items() if name in kept}
        return _checked(shape, data, "the entity", kept) | old

    def _create(self, element: Element, shape: Shape) -> Entity:
        item = {each: it for token in self._rounds[::-1] for each, it in token.variables.items()}
        read = shape.pick(item | self._fields(element.reads))
        data = {name: value for name, value in read.items() if name not in shape.reserved}
        field = shape.field_at(self._model.processes[self._instance.process].key_property)
        # Each round makes one, so they can't all have the key as their id.
        if field and not (field == "id" and self._rounds):
            data[field] = self._instance.key
        return replace(new_entity(shape, data, self._instance.key), owner=self._instance.owner)

    def _fields(self, shapes: list[Shape]) -> Data:
        entities = [self.current(shape) for shape in shapes]
        return {name: value for entity in entities if entity for name, value in entity.data.items()}

    def _put(self, shape: Shape, entity: Entity) -> None:
        entity = replace(entity, instance=self._instance.id)
        self._entities.put(shape.iri, entity)
        if any(shape.iri in each.held for each in self._rounds):
            return
        if self._rounds and shape.iri not in self._instance.entities:
            self._rounds[0].held[shape.iri] = entity.id
        else:
            self._instance.entities[shape.iri] = entity


def _checked(shape: Shape, data: Data, what: str, excused: Container[str] = ()) -> Data:
    try:
        return shape.validate(data, excused=excused)
    except Invalid as error:
        raise Failure(f"{what} is invalid. {error}") from error
