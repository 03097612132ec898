"""What one element does to an instance's entities and variables, from the graph alone."""

import secrets
from dataclasses import replace
from typing import Any

from .errors import Failure, Invalid
from .exact import Data
from .feel import Feel
from .model import Decision, Element, Model, Operation
from .policy import Guard
from .shapes import Shape
from .store import Entity, Instance, Store
from .values import lexical
from .vocabulary import local


def new_entity(shape: Shape, data: Data, key: str | None) -> Entity:
    """Gives the data its id and its first state. It isn't validated yet."""
    entity = Entity(data.get("id") or secrets.token_hex(8), key, shape.initial, data)
    return in_state(shape, replace(entity, data=data | shape.pick({"id": entity.id})), shape.initial)


def in_state(shape: Shape, entity: Entity, state: str | None) -> Entity:
    return replace(entity, state=state, data=entity.data | shape.pick({"status": state} if state else {}))


class Steps:
    def __init__(self, model: Model, store: Store, feel: Feel, guard: Guard) -> None:
        self._model = model
        self._store = store
        self._feel = feel
        self._guard = guard

    def current(self, instance: Instance, shape: Shape) -> Entity | None:
        """The stored entity wins over the instance's copy, since another instance may have changed it."""
        entity = instance.entities.get(shape.iri)
        return entity and (self._store.get(shape.iri, entity.id) or entity)

    def check_states(self, instance: Instance, element: Element) -> None:
        for transition in element.fires:
            shapes = [shape for shape in transition.shapes if shape.iri in instance.entities or shape in element.writes]
            if not shapes:
                raise Failure(f"there is no entity to move to `{transition.target}`")
            for shape in shapes:
                entity = self.current(instance, shape)
                state = entity.state if entity else shape.initial
                if state != transition.source:
                    raise Failure(f"{shape.name} is `{state}`, and must be `{transition.source}`")

    def decide(self, instance: Instance, element: Element, decision: Decision, dmn: str) -> Data:
        inputs: Data = {}
        for name, path, measured in decision.inputs:
            shape = next(shape for shape in element.reads + decision.reads if shape.field_at(path))
            value = self._fields(instance, [shape]).get(shape.field_at(path) or "")
            inputs[name] = len(lexical(value)) if measured and value is not None else value
        found = self._feel.decide(dmn, decision.id, inputs)
        if found is None:
            raise Failure(f"no rule of `{decision.id}` matches")
        return {
            variable: [row.get(column) for row in found] if isinstance(found, list) else found.get(column)
            for column, variable in decision.outputs.items()
        }

    def request(self, instance: Instance, element: Element, operation: Operation) -> Data:
        """Enforces the operation's policies and its request's shape."""
        if policy := self._guard.refusal(instance.actor, str(operation.node)):
            who = instance.actor.user if instance.actor else "a request with no identity"
            raise Failure(f"the policy :{local(policy.iri)} doesn't admit {who}")
        if operation.accepts is None:
            return {}
        known = instance.variables | self._fields(instance, [*element.reads, operation.accepts])
        return _checked(operation.accepts, operation.accepts.pick(known), "the request")

    def reply(self, operation: Operation, reply: Any) -> Data:
        if operation.returns is None:
            return {}
        if not isinstance(reply, dict):
            raise Failure(f"the reply must be one object that fits {operation.returns.name}")
        return dict.fromkeys(operation.returns.fields) | _checked(operation.returns, reply, "the reply")

    def apply(self, instance: Instance, element: Element, result: Data) -> None:
        """Stores what the element writes and fires its transitions: all of it, or nothing."""
        self.check_states(instance, element)
        changed: dict[Shape, Entity] = {}
        for shape in element.writes:
            entity = self.current(instance, shape) or self._create(instance, element, shape)
            fields = {name: value for name, value in shape.pick(result).items() if name not in shape.reserved}
            changed[shape] = replace(entity, data=entity.data | fields)
        for transition in element.fires:
            for shape in transition.shapes:
                if moved := changed.get(shape) or self.current(instance, shape):
                    changed[shape] = in_state(shape, moved, transition.target)
        checked = {shape: _checked(shape, entity.data, "the entity") for shape, entity in changed.items()}
        for shape, data in checked.items():
            self._put(instance, shape, replace(changed[shape], data=data))
        instance.variables |= result

    def take_error_exits(self, instance: Instance) -> None:
        for shape in self._model.shapes.values():
            entity = self.current(instance, shape)
            if entity and entity.state in shape.error_exits:
                self._put(instance, shape, in_state(shape, entity, shape.error_exits[entity.state]))

    def _create(self, instance: Instance, element: Element, shape: Shape) -> Entity:
        read = shape.pick(self._fields(instance, element.reads))
        data = {name: value for name, value in read.items() if name not in shape.reserved}
        if field := shape.field_at(self._model.processes[instance.process].key_property):
            data[field] = instance.key
        return new_entity(shape, data, instance.key)

    def _fields(self, instance: Instance, shapes: list[Shape]) -> Data:
        entities = [self.current(instance, shape) for shape in shapes]
        return {name: value for entity in entities if entity for name, value in entity.data.items()}

    def _put(self, instance: Instance, shape: Shape, entity: Entity) -> None:
        instance.entities[shape.iri] = replace(entity, instance=instance.id)
        self._store.put(shape.iri, instance.entities[shape.iri])


def _checked(shape: Shape, data: Data, what: str) -> Data:
    try:
        return shape.validate(data)
    except Invalid as error:
        raise Failure(f"{what} is invalid. {error}") from error
