"""What `ultra app run` tells the host, as one line of JSON."""

import json
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Config:
    ultra: str
    folder: Path
    generated: Path
    database: Path
    host: str
    port: int
    model_hash: str
    allow_stale: bool
    trust_proxy: bool
    user: str | None
    roles: list[str]
    graph: str
    files: dict[str, str]
    run_options: list[str]

    @staticmethod
    def parse(line: bytes) -> "Config":
        given = json.loads(line)
        return Config(
            ultra=given["ultra"],
            folder=Path(given["folder"]).resolve(),
            generated=Path(given["generated"]).resolve(),
            database=Path(given["database"]).resolve(),
            host=given["host"],
            port=given["port"],
            model_hash=given["modelHash"],
            allow_stale=given["allowStale"],
            trust_proxy=given["trustProxy"],
            user=given["user"],
            roles=given["roles"],
            graph=given["graph"],
            files=given["files"],
            run_options=given["runOptions"],
        )
