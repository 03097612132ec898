"""Reads a request's form or JSON body, and makes a valid payload of it."""

from collections.abc import Container
from datetime import datetime
from urllib.parse import parse_qsl

from fastapi import Request

from . import exact
from .errors import Invalid, Problem, Violation
from .exact import Data
from .model import Operation
from .records import Entity
from .steps import new_entity

FORM, JSON = "application/x-www-form-urlencoded", "application/json"
LONGEST_VARIABLE = 200


async def read_entity(request: Request, operation: Operation, key: str | None) -> Entity:
    """The body and the path's variables as a new entity of the shape that the operation accepts."""
    given, shape = await _read(request, operation), operation.accepts
    refused = [
        Violation(name, "maxLength", f"must have at most {LONGEST_VARIABLE} characters")
        for name, value in request.path_params.items()
        if len(value) > LONGEST_VARIABLE
    ]
    # A browser takes these out of an address, so the inbox would post somewhere else.
    refused += [
        Violation(name, "pattern", "must not be . or ..")
        for name, value in request.path_params.items()
        if value in (".", "..")
    ]
    if shape is None:
        if refused := refused + [Violation(name, "closed", "is not a field") for name in given]:
            raise Invalid("the operation", refused)
        return Entity("", key, None, {})
    from_path = {
        field: request.path_params[variable]
        for variable, mapped in operation.variables.items()
        if (field := shape.field_at(mapped))
    }
    for name in shape.pick(given):
        unasked = operation.form_fields is not None and name not in operation.form_fields
        if unasked or name in shape.reserved or name in from_path:
            refused.append(Violation(name, "readOnly", "is set by the app"))
            del given[name]
    entity = new_entity(shape, from_path, key)
    entity.data = shape.validate(given | entity.data, refused)
    return entity


async def read_nulls(request: Request, operation: Operation) -> set[str]:
    """The fields that a JSON body empties."""
    return {name for name, value in (await _read(request, operation)).items() if value is None}


def require_zones(operation: Operation, entity: Entity, deadlines: Container[str]) -> None:
    """A timer would otherwise fail on the value, when it is too late to ask for another."""
    fields = operation.accepts.fields.values() if operation.accepts else []
    moments = (it.name for it in fields if it.datatype == "dateTime" and it.name in deadlines)
    local = [name for name in moments if name in entity.data and not datetime.fromisoformat(entity.data[name]).tzinfo]
    if operation.accepts and local:
        message = "must have a time zone, such as Z or +01:00, since a timer waits for it"
        raise Invalid(operation.accepts.name, [Violation(name, "datatype", message) for name in local])


async def refuse_blank(request: Request, operation: Operation, entity: Entity) -> None:
    """A form whose fields are all optional still needs one of them."""
    is_form = request.headers.get("content-type", "").startswith(FORM) and await request.body()
    if is_form and operation.asked and not any(name in entity.data for name in operation.asked):
        raise Problem(422, "Fill in at least one field.")


async def _read(request: Request, operation: Operation) -> Data:
    body = await request.body()
    if not body:
        return {}
    allowed = [operation.media_type] if operation.media_type else [FORM, JSON]
    media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if media_type not in allowed:
        raise Problem(415, f"The body must be {' or '.join(allowed)}.")
    try:
        given = exact.loads(body) if media_type == JSON else _form(body.decode())
    except (ValueError, ArithmeticError, RecursionError) as error:
        raise Problem(400, f"The body can't be read as {media_type}.") from error
    if not isinstance(given, dict):
        raise Problem(400, "The body must be one JSON object.")
    if len(given) > 1000:
        raise Problem(400, "The body has too many fields.")
    return given


def _form(text: str) -> Data:
    """A blank field is absent. One that stands twice becomes a list, which no datatype takes."""
    given: Data = {}
    for name, value in parse_qsl(text, errors="strict", max_num_fields=1000):
        if value.strip():
            given[name] = [value] if name in given else value.replace("\r\n", "\n")
    return given
