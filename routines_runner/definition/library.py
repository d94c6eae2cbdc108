"""A project's routines at one moment, and which copy of each counts."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property

from routines_runner.definition.generated import Generated
from routines_runner.definition.loading import Definition, load, read_file
from routines_runner.definition.problems import Place
from routines_runner.definition.sources import Committed, Folder, Personal, Pushed, Source, folded
from routines_runner.errors import UsageError, did_you_mean
from routines_runner.models.project import ROUTINES_FOLDER, Project
from routines_runner.models.routine import Routine
from routines_runner.models.steps import Action, Step, UsageStepError
from routines_runner.models.triggers import TRAITS, Trigger
from routines_runner.repo import branches
from routines_runner.repo.default_branch import UnknownDefaultError, default_branch
from routines_runner.repo.environment import with_variables
from routines_runner.repo.git import GitError
from routines_runner.repo.project import absence
from routines_runner.settings import Settings

_LIKE_A_RUN_ID = re.compile("[0-9a-f]{10}")


class Library:
    """A project's routines. It reads each file once, so make a new one to see later edits."""

    def __init__(
        self, project: Project, settings: Settings, upstreams: Callable[[], dict[str, str]] = dict
    ) -> None:
        """`upstreams` gives the remote's branch of each routine that was enabled to follow one."""
        self.project = with_variables(project, settings.env, dict(project.env))
        self.settings = settings
        self.disk = Folder(project.routines, "the file on disk", ROUTINES_FOLDER)
        self.personal: Folder = Personal(project)
        self.generated = Generated(project)
        self._upstreams = cache(upstreams)
        self._read = cache(read_file)  # many routines may extend one base
        self._pushed: dict[str, Pushed | None] = {}
        self._loaded: dict[tuple[Source, str], Definition | None] = {}

    def names(self) -> list[str]:
        return sorted({*self.written_names(), *self.generated.names()}, key=folded)

    def written_names(self) -> list[str]:
        """List the project's routines, and then the personal ones whose names are free."""
        personal = (name for name in self.personal.names() if not self.disk.routine_files(name))
        return [*self.disk.names(), *personal]

    def folder_of(self, name: str) -> Folder:
        """Return the folder that holds the routine's file, or that would hold a new one."""
        if self.personal.routine_files(name) and not self.disk.routine_files(name):
            return self.personal
        return self.disk

    def is_personal(self, name: str) -> bool:
        """Whether other projects may use its file, as they may the home folder's own."""
        return self.folder_of(name).folder.resolve() == self.personal.folder.resolve()

    def on_disk(self, name: str) -> Definition | None:
        """Return the copy that `trigger` runs. If there is no file, that may be the remote's."""
        for source in (self.folder_of(name), self.generated):
            if definition := self._load(source, name):
                return definition
        if upstream := self.upstream_of(name):
            return self.on_remote(name, upstream)
        return None

    def upstream_of(self, name: str) -> str | None:
        return self._upstreams().get(name)

    def on_remote(self, name: str, upstream: str) -> Definition | None:
        """Return the copy on a remote's branch, as it was last fetched."""
        if upstream not in self._pushed:
            self._pushed[upstream] = Pushed.last_fetched(self.project, upstream)
        source = self._pushed[upstream]
        return self._load(source, name) if source else None

    def automatic(self, name: str) -> Definition | None:
        """Return the copy that automatic runs follow."""
        if upstream := self.upstream_of(name):
            return self.on_remote(name, upstream)
        return self.on_default_branch(name)

    def on_default_branch(self, name: str) -> Definition | None:
        """Return the copy on this clone's default branch, whatever is checked out.

        A routine that the branch never had is read from the disk.
        """
        if self.project.checkout:
            return self._at_home.on_default_branch(name)
        committed = self._default_branch
        if committed is None:
            return self.on_disk(name)
        is_in_checkout = bool(self.disk.routine_files(name))
        if isinstance(committed, UnknownDefaultError):
            if is_in_checkout:
                return self._held(name, str(committed))
            return self.on_disk(name) or self._held(name, str(committed))
        if definition := self._load(committed, name):
            return definition
        if is_in_checkout and committed.once_had(name):  # an old branch must not bring it back
            return self._load(self.personal, name)
        return self.on_disk(name)

    @cached_property
    def absence(self) -> str | None:
        return absence(self.project)

    def lacks_default_branch(self) -> bool:
        with suppress(GitError):  # `doctor` reports a repository that git cannot read
            return isinstance(self._default_branch, UnknownDefaultError)
        return False

    def copy_for(self, trigger: Trigger, name: str) -> Definition | None:
        return self.automatic(name) if TRAITS[trigger].automatic else self.on_disk(name)

    # The same copies, for those to whom a file that is gone and one that is invalid are alike.

    def routine_on_disk(self, name: str) -> Routine | None:
        return _routine_in(self.on_disk(name))

    def automatic_routine(self, name: str) -> Routine | None:
        return _routine_in(self.automatic(name))

    def routine_for(self, trigger: Trigger, name: str) -> Routine | None:
        return _routine_in(self.copy_for(trigger, name))

    def require(self, name: str) -> Definition:
        if definition := self.on_disk(name):
            return definition
        raise self.unknown(name)

    def unknown(self, name: str) -> UsageError:
        if _LIKE_A_RUN_ID.fullmatch(name):
            cause = f"there is no run or routine '{name}'"
            return UsageStepError(Step(cause, "{} lists runs", Action.SEE_HISTORY))
        cause = f"there is no routine '{name}' in {self.project.routines}"
        if hint := did_you_mean(name, self.names()):
            return UsageError(f"{cause}{hint}")
        return UsageStepError(Step(cause, "{} shows them all", Action.SEE_ROUTINES))

    def _load(self, source: Source, name: str) -> Definition | None:
        if (source, name) not in self._loaded:
            self._loaded[source, name] = load(source, name, self.settings, self._read)
        return self._loaded[source, name]

    def _held(self, name: str, cause: str) -> Definition:
        paths = self.disk.routine_files(name) or [f"{name}.md"]
        file = self.disk.shown(paths[0])
        return Definition(name, file, "", None, [Place(file).error(cause)], held=cause)

    @cached_property
    def _at_home(self) -> "Library":
        return Library(self.project.at_home, self.settings)

    @cached_property
    def _default_branch(self) -> Committed | UnknownDefaultError | None:
        """The files on the default branch.

        It is None while that branch is checked out, since the files on disk then stand for it.
        """
        if self.project.git_dir is None:
            return None
        try:
            default = default_branch(self.project)
        except UnknownDefaultError as error:
            return error
        if default is None or default.name == branches.current_branch(self.project):
            return None
        commit = branches.resolve_base(self.project, default.name)
        return Committed(self.project, default.name, commit) if commit else None


def _routine_in(definition: Definition | None) -> Routine | None:
    return definition.routine if definition else None
