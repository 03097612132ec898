"""The stored entities."""

from dataclasses import dataclass, field

from . import exact
from .database import Database
from .exact import Data
from .records import Entity, Page

COLUMNS = "id, key, state, data, instance, owner"


@dataclass
class Query:
    shape: str
    columns: dict[str, str] = field(default_factory=dict)
    fields: Data = field(default_factory=dict)
    having: str | None = None
    """A field that must have a value."""
    states: set[str] = field(default_factory=set)
    owners: list[str | None] | None = None
    pending_of: str | None = None
    """An owner whose pending entities count too."""
    first_of_each_key: bool = False

    def source(self) -> tuple[str, list[object]]:
        tests: list[tuple[str, list[object]]] = [("shape = ?", [self.shape])]
        tests.append(("(NOT pending OR owner = ?)", [self.pending_of]))
        tests += [(f"{column} = ?", [value]) for column, value in self.columns.items()]
        tests += [("json_extract(data, ?) = ?", [f'$."{name}"', value]) for name, value in self.fields.items()]
        if self.having:
            tests.append(("json_extract(data, ?) IS NOT NULL", [f'$."{self.having}"']))
        if self.states:
            tests.append((f"state IN ({', '.join('?' * len(self.states))})", list(self.states)))
        if self.owners is not None:
            tests.append((f"({' OR '.join(['owner IS ?'] * len(self.owners)) or 0})", list(self.owners)))
        rows = f"FROM entities WHERE {' AND '.join(test for test, _ in tests)}"
        if self.first_of_each_key:
            groups = f"SELECT min(rowid) AS first, max(rowid) AS place {rows} GROUP BY coalesce(key, id)"
            source = f"SELECT {COLUMNS}, place FROM entities JOIN ({groups}) ON entities.rowid = first"
        else:
            source = f"SELECT {COLUMNS}, rowid AS place {rows}"
        return f"({source})", [value for _, values in tests for value in values]


class Entities:
    def __init__(self, database: Database) -> None:
        self._execute = database.execute

    def put(self, shape: str, it: Entity, pending: bool = False) -> None:
        self._execute(
            f"INSERT INTO entities (shape, {COLUMNS}, pending) VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (shape, id)"
            " DO UPDATE SET (state, data, instance, pending)"
            " = (excluded.state, excluded.data, excluded.instance, excluded.pending)",
            (shape, it.id, it.key, it.state, exact.dumps(it.data), it.instance, it.owner, pending),
        )

    def remove_pending(self, shape: str, entity: str) -> None:
        self._execute("DELETE FROM entities WHERE shape = ? AND id = ? AND pending", (shape, entity))

    def get(self, shape: str, entity: str) -> Entity | None:
        return next(iter(self.find(Query(shape, {"id": entity}))), None)

    def find(self, query: Query, page: Page | None = None) -> list[Entity]:
        """The first page has the newest. On a page, the oldest come first."""
        source, values = query.source()
        limits = (page.size, page.offset) if page else (-1, 0)
        rows = self._execute(f"SELECT {COLUMNS} FROM {source} ORDER BY place DESC LIMIT ? OFFSET ?", (*values, *limits))
        return [Entity(name, key, state, exact.loads(data), *rest) for name, key, state, data, *rest in rows][::-1]

    def count(self, query: Query) -> int:
        source, values = query.source()
        return int(self._execute(f"SELECT count(*) FROM {source}", values).fetchone()[0])
