"""The ways in which starting, a request or a task goes wrong."""

from dataclasses import dataclass


class StartError(Exception):
    """The host can't start. The operator sees the message."""


@dataclass(frozen=True)
class Violation:
    field: str
    constraint: str
    message: str


class Problem(Exception):
    """A request is refused, with an RFC 9457 body."""

    def __init__(self, status: int, detail: str, violations: list[Violation] | None = None) -> None:
        super().__init__(detail)
        self.status = status
        self.detail = detail
        self.violations = violations or []


class Invalid(Problem):
    """A payload doesn't fit its shape."""

    def __init__(self, shape: str, violations: list[Violation]) -> None:
        found = "; ".join(f"{each.field} {each.message}" for each in violations)
        super().__init__(422, f"The data doesn't fit {shape}: {found}.", violations)


class TaskError(Exception):
    """A BPMN error, which a boundary event with this code may catch."""

    hint: str | None = None
    """The cause, in words that anyone may read."""

    def __init__(self, code: str, message: str = "") -> None:
        super().__init__(f"{code}: {message}" if message else code)
        self.code = code


class Failure(Exception):
    """A token can't go on until someone retries it. No boundary event catches this."""

    hint: str | None = None
