"""Who is asking, and whether the model's policies admit them."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass

from fastapi import Request
from rdflib import RDF
from rdflib.term import Node

from .config import Config
from .errors import Problem
from .vocabulary import ODRL, SEAM, Facts, local

OPERATOR = "operator"
VISITOR_COOKIE = "ultra-visitor"


@dataclass(frozen=True)
class Identity:
    user: str
    roles: frozenset[str]


@dataclass(frozen=True)
class Permission:
    targets: frozenset[str]
    roles: frozenset[str] | None
    """The assignees, by IRI and by local name. None admits any identity."""


@dataclass(frozen=True)
class Policy:
    iri: str
    permissions: tuple[Permission, ...]


Evaluator = Callable[[Identity, Policy, str], bool]
"""Says whether a policy lets an identity use the element with this IRI. Anything but True refuses."""


def by_role(identity: Identity, policy: Policy, target: str) -> bool:
    return any(
        target in permission.targets and (permission.roles is None or bool(permission.roles & identity.roles))
        for permission in policy.permissions
    )


class Guard:
    def __init__(self, config: Config, facts: Facts) -> None:
        self.evaluator: Evaluator = by_role
        self._config = config
        self._policies: dict[str, list[Policy]] = {}
        for subject, node in sorted(facts.subject_objects(SEAM.governedBy), key=str):
            permissions = tuple(_permission(facts, each) for each in facts.all(node, ODRL.permission))
            self._policies.setdefault(str(subject), []).append(Policy(str(node), permissions))

    def identity(self, request: Request) -> Identity | None:
        if self._config.user is not None:
            return Identity(self._config.user, frozenset(self._config.roles))
        users, groups = _headers(request, b"x-forwarded-user"), _headers(request, b"x-forwarded-groups")
        # A header that stands twice may be the client's own, which the proxy added to and didn't replace.
        if not self._config.trust_proxy or len(users) != 1 or len(groups) > 1 or not users[0].strip():
            return None
        return Identity(users[0].strip(), frozenset(role.strip() for role in "".join(groups).split(",")) - {""})

    def owner(self, request: Request) -> str | None:
        """Whose things a request makes and may see. With no identity, that is its browser."""
        if identity := self.identity(request):
            return f"user {identity.user}"
        cookie = request.cookies.get(VISITOR_COOKIE)
        return f"visitor {hashlib.sha256(cookie.encode()).hexdigest()}" if cookie else None

    def require(self, request: Request, roles: list[str] | None = None) -> Identity:
        """`roles` are only for the message."""
        identity = self.identity(request)
        if identity is None:
            needed, option = (f" with {in_words(roles)}", f" --role {roles[0]}") if roles else ("", "")
            how = f"Start the app with --user NAME{option}, or with --trust-proxy."
            raise Problem(401, f"This needs an identity{needed}. {how}")
        return identity

    def is_operator(self, request: Request) -> bool:
        identity = self.identity(request)
        return identity is not None and OPERATOR in identity.roles

    def require_operator(self, request: Request) -> Identity:
        identity = self.require(request, [OPERATOR])
        if OPERATOR not in identity.roles:
            raise _lacks(identity, [OPERATOR])
        return identity

    def needs_a_role(self, *targets: str) -> bool:
        policies = ((target, policy) for target in targets for policy in self._policies.get(target, []))
        return any(not by_role(Identity("", frozenset()), policy, target) for target, policy in policies)

    def missing_roles(self, identity: Identity | None, *targets: str) -> list[str]:
        """Any of these would satisfy the first policy that refuses."""
        for target in targets:
            if policy := self.refusal(identity, target):
                granted = (permission.roles or () for permission in policy.permissions if target in permission.targets)
                return sorted(
                    {local(role) for roles in granted for role in roles} - (identity.roles if identity else set())
                )
        return []

    def refusal(self, identity: Identity | None, *targets: str) -> Policy | None:
        """The first policy on these elements that doesn't admit the identity."""
        for target in targets:
            for policy in self._policies.get(target, []):
                if identity is None or self.evaluator(identity, policy, target) is not True:
                    return policy
        return None

    def enforce(self, request: Request, *targets: str) -> None:
        if any(target in self._policies for target in targets):
            roles = self.missing_roles(self.identity(request), *targets)
            identity = self.require(request, roles)
            if policy := self.refusal(identity, *targets):
                refused = Problem(403, f"The policy :{local(policy.iri)} doesn't admit {identity.user}.")
                raise _lacks(identity, roles) if roles else refused


def in_words(roles: list[str]) -> str:
    return f"the role {' or '.join(f'“{role}”' for role in roles)}"


def _headers(request: Request, name: bytes) -> list[str]:
    """Proxies send names in UTF-8, and Starlette would read them as Latin-1."""
    return [value.decode(errors="backslashreplace") for other, value in request.headers.raw if other == name]


def _lacks(identity: Identity, roles: list[str]) -> Problem:
    has = ", ".join(sorted(identity.roles)) or "none"
    return Problem(403, f"This needs {in_words(roles)}. The roles of {identity.user} are: {has}.")


def _permission(facts: Facts, node: Node) -> Permission:
    parties = facts.all(node, ODRL.assignee)
    anyone = not parties or any((party, RDF.type, ODRL.PartyCollection) in facts for party in parties)
    roles = frozenset(name for party in parties for name in (str(party), local(party)))
    usable = (node, ODRL.action, ODRL.use) in facts
    return Permission(frozenset(map(str, facts.all(node, ODRL.target) if usable else [])), None if anyone else roles)
