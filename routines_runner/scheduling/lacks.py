"""What this machine lacks, such that a routine's runs are sure to fail. Only git is started."""

import os
from collections.abc import Iterator
from functools import cache

from routines_runner.engines import ENGINES
from routines_runner.errors import UsageError
from routines_runner.models.routine import Routine
from routines_runner.models.switch import Switch
from routines_runner.sandbox import runtime
from routines_runner.scheduling.workplaces import Workplaces
from routines_runner.store.context import Context
from routines_runner.system.secrets import describe_unset, secrets_by_name


class Lacks:
    """Looks for each program and secret once, however many routines need it."""

    def __init__(self, ctx: Context) -> None:
        self._settings = ctx.settings
        self._workplaces = Workplaces(ctx.project)
        self._secrets = cache(secrets_by_name)
        self._sandbox = cache(_sandbox_lack)
        self._has_engine = cache(self._finds_engine)

    def of(self, routine: Routine, switch: Switch) -> list[str]:
        """Say what its automatic runs lack, each with its fix."""
        if routine.runs_on:  # a worker has its own
            return []
        search_path = self._settings.env.get("PATH") or switch.search_path or os.defpath
        found = [*self._workplaces.gone(routine), *self._secret_lacks(routine)]
        if routine.sandbox and (lack := self._sandbox(search_path)):
            found.append(lack)
        has_an_engine = any(self._has_engine(name, search_path) for name in routine.engines)
        if routine.is_agent and not has_an_engine:
            found.append(ENGINES[routine.engine].not_found(self._settings))
        return found

    def _secret_lacks(self, routine: Routine) -> Iterator[str]:
        try:
            known = self._secrets()
        except UsageError as error:  # every run reads that file
            yield str(error)
            return
        yield from (describe_unset(name) for name in routine.secrets if name not in known)

    def _finds_engine(self, name: str, search_path: str) -> bool:
        return ENGINES[name].find(self._settings, search_path) is not None


def _sandbox_lack(search_path: str) -> str | None:
    try:
        runtime.find(search_path)
    except runtime.SandboxError as error:
        return str(error)
    return None
