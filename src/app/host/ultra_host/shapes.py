"""Entity types: their fields, their lifecycles, and validation by pySHACL."""

import operator
import re
from collections.abc import Container
from dataclasses import dataclass
from datetime import datetime

import pyshacl
from rdflib import RDF, RDFS, SH, XSD, Graph, Literal, URIRef
from rdflib.term import Node

from . import values
from .errors import Invalid, StartError, Violation
from .exact import Data
from .vocabulary import SEAM, STATE, ULTRA, Facts, local

PAYLOAD = URIRef("urn:ultra:app:payload")
MESSAGES = {
    "minCount": "is required",
    "minLength": "must have at least {} characters",
    "maxLength": "must have at most {} characters",
    "minInclusive": "must be at least {}",
    "maxInclusive": "must be at most {}",
    "minExclusive": "must be more than {}",
    "maxExclusive": "must be less than {}",
    "pattern": "must match {}",
    "in": "must be one of {}",
}
BOUNDS = {
    "minInclusive": operator.ge,
    "maxInclusive": operator.le,
    "minExclusive": operator.gt,
    "maxExclusive": operator.lt,
}


@dataclass(frozen=True)
class Field:
    name: str
    path: Node
    datatype: str
    default: str | None
    max_length: int | None


class Shape:
    def __init__(self, facts: Facts, node: Node) -> None:
        self.iri = str(node)
        self.name = local(node)
        self.private = facts.text(node, ULTRA.private) == "true"
        self.fields: dict[str, Field] = {}
        for rule in sorted(facts.all(node, SH.property), key=lambda rule: _order(facts, rule)):
            path, default = facts.one(rule, SH.path), facts.one(rule, SH.defaultValue)
            assert path is not None
            name = facts.text(rule, SH.name) or local(path)
            datatype = local(facts.one(rule, SH.datatype) or XSD.string)
            limit = int(facts.text(rule, SH.maxLength) or 0) or None
            self.fields[name] = Field(name, path, datatype, None if default is None else str(default), limit)
            try:
                re.compile(facts.text(rule, SH.pattern))
            except re.error as error:
                raise StartError(f"Python can't read the `sh:pattern` of `{name}` in :{self.name}: {error}") from error

        machine = facts.one(node, SEAM.lifecycle)
        self.initial = facts.text(machine, STATE.initial, RDFS.label) or None
        self.error_exits = {
            facts.label(source): facts.text(move, STATE.to, RDFS.label)
            for move in facts.all(machine, STATE.hasTransition)
            if facts.text(move, STATE.trigger) == "error"
            for source in facts.all(move, STATE["from"])
        }
        self.reserved = {"id", "status"} if self.initial else {"id"}

        self._rules = Facts()
        for part in [node, *facts.all(node, SH.property)]:
            self._rules += facts.cbd(part)
        # A shape with no target accepts everything.
        self._rules.add((node, SH.targetNode, PAYLOAD))
        # pySHACL would put each moment with no time zone before all that have one.
        self._moments: list[tuple[str, str, datetime, str]] = []
        for rule in list(self._rules.subjects(SH.datatype, XSD.dateTime)):
            for constraint in BOUNDS:
                self._take_bound(rule, constraint)

    def field_at(self, path: Node | None) -> str | None:
        return next((field.name for field in self.fields.values() if field.path == path), None)

    def pick(self, data: Data) -> Data:
        return {name: data[name] for name in self.fields if name in data}

    def validate(self, given: Data, refused: list[Violation] | None = None, excused: Container[str] = ()) -> Data:
        """Gives the payload with typed values and defaults, or raises with all that is wrong, `refused` included."""
        violations = list(refused or [])
        violations += [Violation(name, "closed", "is not a field") for name in given if name not in self.fields]
        data: Data = {}
        graph = Graph(bind_namespaces="none")
        for name, field in self.fields.items():
            value = field.default if given.get(name) is None else given[name]
            if value is None:
                continue
            try:
                data[name] = values.convert(value, field.datatype)
            except ValueError:
                violations.append(Violation(name, "datatype", f"must be {values.EXPECTED[field.datatype]}"))
                continue
            # SHACL compares terms, and to rdflib "a" and "a"^^xsd:string are two.
            datatype = None if field.datatype == "string" else XSD[field.datatype]
            graph.add((PAYLOAD, field.path, Literal(values.lexical(data[name]), datatype=datatype)))

        violations += self._check_moments(data)
        unread = {violation.field for violation in violations}
        conforms, report, _ = pyshacl.validate(graph, shacl_graph=self._rules, inplace=True)
        if not conforms:
            assert isinstance(report, Graph)
            found = [self._violation(report, result) for result in report.subjects(SH.resultSeverity, SH.Violation)]
            violations += [violation for violation in found if violation.field not in unread]
        if violations := [violation for violation in violations if violation.field not in excused]:
            raise Invalid(self.name, sorted(violations, key=lambda each: (each.field, each.constraint)))
        return data

    def _take_bound(self, rule: Node, constraint: str) -> None:
        rules = self._rules
        if (bound := rules.text(rule, SH[constraint])) and rules.one(rule, SH.severity) in (None, SH.Violation):
            name = self.field_at(rules.one(rule, SH.path)) or ""
            message = rules.text(rule, SH.message) or MESSAGES[constraint].format(bound)
            try:
                self._moments.append((name, constraint, datetime.fromisoformat(bound), message))
            except ValueError as error:
                raise StartError(f"the `sh:{constraint}` of `{name}` in :{self.name} is no xsd:dateTime") from error
            rules.remove((rule, SH[constraint], None))

    def _check_moments(self, data: Data) -> list[Violation]:
        found = []
        for name, constraint, bound, message in self._moments:
            value = datetime.fromisoformat(data[name]) if name in data else None
            if value and (order := values.compare(value, bound)) is None:
                need = "must have a time zone" if bound.tzinfo else "must have no time zone"
                found.append(Violation(name, constraint, f"{need}, since its limit is {bound.isoformat()}"))
            elif value and not BOUNDS[constraint](order or 0, 0):
                found.append(Violation(name, constraint, message))
        return found

    def _violation(self, report: Graph, result: Node) -> Violation:
        component = local(report.value(result, SH.sourceConstraintComponent)).removesuffix("ConstraintComponent")
        constraint = component[0].lower() + component[1:]
        path = report.value(result, SH.resultPath)
        rule = next(self._rules.subjects(SH.path, path), None)
        bound = self._rules.one(rule, URIRef(f"{SH}{constraint}"))
        listed = self._rules.items(bound) if bound is not None and self._rules.one(bound, RDF.rest) else [bound]
        wording = MESSAGES.get(constraint, f"breaks sh:{constraint}").format(", ".join(map(str, listed)))
        return Violation(self.field_at(path) or "", constraint, self._rules.text(rule, SH.message) or wording)


def _order(facts: Facts, rule: Node) -> tuple[float, str]:
    return float(facts.text(rule, SH.order) or "inf"), facts.text(rule, SH.path)
