"""A project's routines at one moment, and which copy of each counts."""

from functools import cached_property

from routines_runner.definition.generated import Generated
from routines_runner.definition.loading import Definition, load
from routines_runner.definition.sources import Committed, Folder, Source, folded
from routines_runner.errors import UsageError, did_you_mean
from routines_runner.models.project import ROUTINES_FOLDER, Project
from routines_runner.models.triggers import KINDS, Trigger
from routines_runner.repo import branches
from routines_runner.settings import Settings


class Library:
    """It reads each file once, so make a new one to see later edits."""

    def __init__(self, project: Project, settings: Settings) -> None:
        self.project, self.settings = project, settings
        self.disk = Folder(project.routines, "the file on disk", ROUTINES_FOLDER)
        self.generated = Generated(project)
        self._loaded: dict[tuple[Source, str], Definition | None] = {}

    def names(self) -> list[str]:
        return sorted({*self.disk.names(), *self.generated.names()}, key=folded)

    def on_disk(self, name: str) -> Definition | None:
        """The copy that `trigger` runs."""
        return self._load(self.disk, name) or self._load(self.generated, name)

    def automatic(self, name: str) -> Definition | None:
        """The copy that automatic runs follow: the default branch's, whatever is checked out."""
        committed = self._default_branch
        if committed is None:
            return self.on_disk(name)
        if definition := self._load(committed, name):
            return definition
        removed = self.disk.routine_files(name) and committed.once_had(name)
        return None if removed else self.on_disk(name)

    def copy_for(self, trigger: Trigger, name: str) -> Definition | None:
        return self.automatic(name) if KINDS[trigger].automatic else self.on_disk(name)

    def require(self, name: str) -> Definition:
        if definition := self.on_disk(name):
            return definition
        raise self.unknown(name)

    def unknown(self, name: str) -> UsageError:
        hint = did_you_mean(name, self.names()) or "; `routines list` shows them all"
        return UsageError(f"there is no routine '{name}' in {self.project.routines}{hint}")

    def _load(self, source: Source, name: str) -> Definition | None:
        if (source, name) not in self._loaded:
            self._loaded[source, name] = load(source, name, self.settings)
        return self._loaded[source, name]

    @cached_property
    def _default_branch(self) -> Committed | None:
        """None while the checkout is on it, since the files on disk then stand for it."""
        if self.project.git_dir is None or branches.is_plainly_on_default(self.project):
            return None
        branch = branches.default_branch(self.project)
        if branch is None or branch == branches.current_branch(self.project):
            return None
        commit = branches.tip(self.project, branch)
        return Committed(self.project, branch, commit) if commit else None
