"""Turns what a form, a JSON body or an agent gives into a value of a field's datatype."""

import re
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

Value = str | bool | int | Decimal

# Bounds the digits on each side of the point, so that `1e999999999` is never written out.
DIGITS = 100
NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,3})?")
DAY = "[0-9]{4}-[0-9]{2}-[0-9]{2}"
MOMENT = re.compile(DAY + r"T[0-9]{2}:[0-9]{2}(:[0-9]{2}(\.[0-9]+)?)?(Z|[+-][0-9]{2}:[0-9]{2})?")
WIDEST_OFFSET = timedelta(hours=14)
TRUTHS = {"true": True, "1": True, "false": False, "0": False}
EXPECTED = {
    "string": "text",
    "boolean": "true or false",
    "integer": "a whole number, as in 1250",
    "decimal": "a number, as in 1250.50",
    "date": "a date, as in 2030-01-31",
    "dateTime": "a date and a time, as in 2030-01-31T09:30:00+01:00",
}


def convert(given: object, datatype: str) -> Value:
    """Raises ValueError if `given` is no value of the datatype."""
    if datatype in ("integer", "decimal"):
        return _number(given, whole=datatype == "integer")
    if datatype == "boolean" and isinstance(given, bool):
        return given
    if isinstance(given, str):
        if datatype == "string":
            given.encode()  # JSON can spell half a surrogate pair, which is no text.
            return given
        if datatype == "boolean" and given in TRUTHS:
            return TRUTHS[given]
        if datatype == "date" and re.fullmatch(DAY, given):
            return date.fromisoformat(given).isoformat()
        if datatype == "dateTime" and MOMENT.fullmatch(given):
            return datetime.fromisoformat(given).isoformat()
    raise ValueError(datatype)


def compare(left: datetime, right: datetime) -> int | None:
    """None if only one has a time zone, and the order depends on where the other is."""
    first, second = (moment.replace(tzinfo=moment.tzinfo or UTC) for moment in (left, right))
    if (left.tzinfo is None) != (right.tzinfo is None) and abs(first - second) <= WIDEST_OFFSET:
        return None
    return (first > second) - (first < second)


def lexical(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return format(value, "f") if isinstance(value, Decimal) else str(value)


def _number(given: object, whole: bool) -> int | Decimal:
    text = str(given).strip()
    if not NUMBER.fullmatch(text):
        raise ValueError(text)
    number = Decimal(text)
    if len(text) > DIGITS or abs(number.adjusted()) > DIGITS or (whole and number != int(number)):
        raise ValueError(text)
    return int(number) if whole else number
