from datetime import datetime

from msgspec import Struct

from routines_runner.definition.library import Library
from routines_runner.models.project import Project
from routines_runner.models.switch import Switch
from routines_runner.settings import Settings
from routines_runner.store.state import Store


class Context(Struct, frozen=True):
    """All that a decision rests on: the state, one project's routines, and the time."""

    store: Store
    library: Library
    now: datetime

    @classmethod
    def of(cls, store: Store, project: Project, settings: Settings, now: datetime) -> "Context":
        return cls(store, Library(project, settings), now)

    def at(self, now: datetime) -> "Context":
        """The same project at a later time, with its files read afresh."""
        return Context.of(self.store, self.project, self.settings, now)

    @property
    def project(self) -> Project:
        return self.library.project

    @property
    def settings(self) -> Settings:
        return self.library.settings

    def switch(self, routine: str) -> Switch | None:
        return self.store.switches.get(self.project.id, routine)

    def enabled_switch(self, routine: str) -> Switch | None:
        switch = self.switch(routine)
        return switch if switch and switch.enabled else None
