"""A routine's text before it is saved. `check` itself judges it, as if it were on disk."""

from pathlib import Path

from msgspec import Struct

from routines_runner.definition.loading import Definition
from routines_runner.definition.problems import Level, Problem
from routines_runner.definition.sources import Folder, name_of
from routines_runner.errors import UsageError
from routines_runner.store.context import Context
from routines_runner.views import checks
from routines_runner.views.readiness import Readiness


class Checked(Struct, frozen=True):
    ctx: Context  # the project as it would be
    definition: Definition
    problems: list[Problem]

    @property
    def errors(self) -> list[Problem]:
        return [problem for problem in self.problems if problem.level is Level.ERROR]

    def require_valid(self) -> None:
        if self.errors:
            raise UsageError("\n".join(map(str, self.problems)))


def review(ctx: Context, file: Path, text: str, *, quick: bool = False) -> Checked:
    """Find a text's problems, and the errors that it would cause in routines that extend it."""
    changed, name = with_text(ctx, file, text)
    readiness = Readiness(changed, quick=quick)
    problems = checks.faults(changed, [name], readiness)
    if others := [other for other in checks.extenders(changed.library) if other != name]:
        known = checks.faults(ctx, others, readiness)
        caused = (p for p in checks.faults(changed, others, readiness) if p not in known)
        problems += [p for p in caused if p.level is Level.ERROR and p not in problems]
    return Checked(changed, changed.library.require(name), problems)


def definition_of(ctx: Context, file: Path, text: str) -> Definition:
    changed, name = with_text(ctx, file, text)
    return changed.library.require(name)


def with_text(ctx: Context, file: Path, text: str | None) -> tuple[Context, str]:
    """Return the project as it would be with this text in the file, or without the file."""
    ctx = ctx.at(ctx.now)
    library = ctx.library
    if file.is_relative_to(library.disk.folder):
        library.disk = draft = _Draft(library.disk, file, text)
    else:
        library.personal = draft = _Draft(library.personal, file, text)
    return ctx, name_of(draft.path)


class _Draft(Folder):
    def __init__(self, disk: Folder, file: Path, text: str | None) -> None:
        super().__init__(disk.folder, disk.origin, disk.prefix)
        self.personal = disk.personal
        self.path = str(file.relative_to(disk.folder))
        self._text = text

    def paths(self) -> list[str]:
        others = [path for path in super().paths() if path != self.path]
        return others if self._text is None else [*others, self.path]

    def read(self, path: str) -> bytes:
        return (self._text or "").encode() if path == self.path else super().read(path)
