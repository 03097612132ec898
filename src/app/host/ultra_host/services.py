"""The parts of a running app that the others share."""

from .config import Config
from .database import Database
from .editions import Editions
from .entities import Entities
from .interpreter import Interpreter
from .model import Model
from .policy import Guard
from .records import Instance, Summary
from .steps import Step
from .store import Store
from .streams import Streams
from .tokens import Token


class Services:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.model = Model(config.graph)
        self.database = Database(config.database, self.model)
        self.store = Store(self.database)
        self.entities = Entities(self.database)
        self.guard = Guard(config, self.model.facts)
        self.interpreter = Interpreter(config.ultra)
        self.editions = Editions(config.files, self.model, self.store, self.interpreter)
        self.streams = Streams(self.store)

    def step(self, instance: Instance, token: Token | None = None) -> Step:
        return Step(self.model, self.entities, instance, token)

    def is_hidden(self, summary: Summary, viewer: str | None) -> bool:
        """Whether an instance holds something private of someone else."""
        instance = None if summary.owner in (None, viewer) else self.store.load(summary.id)
        return instance is not None and self.model.is_private(instance.entities)

    def may_stop(self, instance: Summary, viewer: str | None) -> bool:
        process = self.model.processes.get(instance.process)
        return process is not None and process.stoppable and viewer is not None and viewer == instance.owner
