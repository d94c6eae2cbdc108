"""The store, one project's routines and the time, as one value that every decision is given."""

import os
from datetime import datetime
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from routines_runner.definition.library import Library
from routines_runner.models.project import Project
from routines_runner.models.routine import Routine
from routines_runner.models.runs import Run
from routines_runner.models.switch import Switch
from routines_runner.repo.environment import git_variables, with_variables
from routines_runner.repo.forge import Forge
from routines_runner.settings import Settings
from routines_runner.store.state import Store


class Context(Struct, frozen=True):
    store: Store
    library: Library
    now: datetime

    @classmethod
    def of(cls, store: Store, project: Project, settings: Settings, now: datetime) -> "Context":
        upstreams = partial(store.switches.upstreams, project.id)
        return cls(store, Library(project, settings, upstreams), now)

    @classmethod
    def by_id(cls, store: Store, id: str, settings: Settings, now: datetime) -> "Context | None":
        project = store.projects.get(id)
        return cls.of(store, project, settings, now) if project else None

    def at(self, now: datetime) -> "Context":
        """Return the same project at a later time, with its files read afresh."""
        return Context.of(self.store, self.project, self.settings, now)

    def in_checkout(self, checkout: str | None) -> "Context":
        """Return the project as it is in another worktree, or with None at its home."""
        if checkout == self.project.checkout:
            return self
        return Context.of(
            self.store, replace(self.project, checkout=checkout), self.settings, self.now
        )

    @property
    def project(self) -> Project:
        return self.library.project

    @property
    def settings(self) -> Settings:
        return self.library.settings

    def forge(self, routine: Routine | None = None) -> Forge:
        """Return the project's forge.

        A daemon's own PATH may lack `gh`, so the one that `enable` saved is searched too.
        """
        stored = self.store.projects.get(self.project.id) or self.project
        project = with_variables(
            self.project, dict(self.project.env), routine.env if routine else {}
        )
        env = git_variables(replace(project, search_path=stored.search_path))
        return Forge(self.project, os.environ | self.settings.env | env)

    def switch(self, routine: str) -> Switch | None:
        return self.store.switches.get(self.project.id, routine)

    def enabled_switch(self, routine: str) -> Switch | None:
        switch = self.switch(routine)
        if switch and switch.enabled:
            return switch
        return None

    def switch_of(self, run: Run) -> Switch | None:
        """Return the switch that started the run, or None if a person did."""
        return self.switch(run.routine) if run.traits.automatic else None
