"""A project's routines at one moment, and which copy of each counts."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property

from routines_runner.definition.generated import Generated
from routines_runner.definition.loading import Definition, load
from routines_runner.definition.problems import Place
from routines_runner.definition.sources import Committed, Folder, Personal, Pushed, Source, folded
from routines_runner.errors import UsageError, did_you_mean
from routines_runner.models.project import ROUTINES_FOLDER, Project
from routines_runner.models.triggers import KINDS, Trigger
from routines_runner.repo import branches
from routines_runner.repo.default_branch import UnknownDefaultError, default_branch
from routines_runner.repo.environment import with_variables
from routines_runner.repo.git import GitError, git_of
from routines_runner.repo.project import absence
from routines_runner.settings import Settings

_LIKE_A_RUN_ID = re.compile("[0-9a-f]{10}")


class Library:
    """It reads each file once, so make a new one to see later edits."""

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
        self._pushed: dict[str, Pushed | None] = {}
        self._loaded: dict[tuple[Source, str], Definition | None] = {}

    def names(self) -> list[str]:
        return sorted({*self.written_names(), *self.generated.names()}, key=folded)

    def written_names(self) -> list[str]:
        """Of the project's files, and then of the personal ones that those leave free."""
        personal = (name for name in self.personal.names() if not self.disk.routine_files(name))
        return [*self.disk.names(), *personal]

    def folder_of(self, name: str) -> Folder:
        """The one that holds the routine's file, or would hold a new one."""
        only_personal = not self.disk.routine_files(name) and self.personal.routine_files(name)
        return self.personal if only_personal else self.disk

    def is_personal(self, name: str) -> bool:
        """Whether other projects may use its file, as they may the home folder's own."""
        return self.folder_of(name).folder.resolve() == self.personal.folder.resolve()

    def on_disk(self, name: str) -> Definition | None:
        """The copy that `trigger` runs."""
        found = self._load(self.folder_of(name), name) or self._load(self.generated, name)
        upstream = None if found else self.upstream_of(name)
        return self.on_remote(name, upstream) if upstream else found

    def upstream_of(self, name: str) -> str | None:
        return self._upstreams().get(name)

    def on_remote(self, name: str, upstream: str) -> Definition | None:
        """The copy on a remote's branch, as it was last fetched."""
        if upstream not in self._pushed:
            commit = git_of(self.project).resolve(f"refs/remotes/{upstream}")
            self._pushed[upstream] = Pushed.at(self.project, upstream, commit) if commit else None
        source = self._pushed[upstream]
        return self._load(source, name) if source else None

    def automatic(self, name: str) -> Definition | None:
        """The copy that automatic runs follow."""
        upstream = self.upstream_of(name)
        return self.on_remote(name, upstream) if upstream else self.on_default_branch(name)

    def on_default_branch(self, name: str) -> Definition | None:
        """This clone's own copy, whatever is checked out."""
        if self.project.checkout:
            return self._at_home.on_default_branch(name)
        committed = self._default_branch
        if committed is None:
            return self.on_disk(name)
        if isinstance(committed, UnknownDefaultError):
            elsewhere = None if self.disk.routine_files(name) else self.on_disk(name)
            return elsewhere or self._held(name, str(committed))
        if definition := self._load(committed, name):
            return definition
        removed = self.disk.routine_files(name) and committed.once_had(name)
        return self._load(self.personal, name) if removed else self.on_disk(name)

    @cached_property
    def absence(self) -> str | None:
        return absence(self.project)

    def lacks_default_branch(self) -> bool:
        with suppress(GitError):  # `doctor` reports a repository that git cannot read
            return isinstance(self._default_branch, UnknownDefaultError)
        return False

    def copy_for(self, trigger: Trigger, name: str) -> Definition | None:
        return self.automatic(name) if KINDS[trigger].automatic else self.on_disk(name)

    def require(self, name: str) -> Definition:
        if definition := self.on_disk(name):
            return definition
        raise self.unknown(name)

    def unknown(self, name: str) -> UsageError:
        hint = did_you_mean(name, self.names()) or "; `routines list` shows them all"
        if _LIKE_A_RUN_ID.fullmatch(name):
            return UsageError(f"there is no run or routine '{name}'; `routines history` lists runs")
        return UsageError(f"there is no routine '{name}' in {self.project.routines}{hint}")

    def _load(self, source: Source, name: str) -> Definition | None:
        if (source, name) not in self._loaded:
            self._loaded[source, name] = load(source, name, self.settings)
        return self._loaded[source, name]

    def _held(self, name: str, cause: str) -> Definition:
        file = self.disk.shown(next(iter(self.disk.routine_files(name)), f"{name}.md"))
        return Definition(name, file, "", None, [Place(file).error(cause)], held=cause)

    @cached_property
    def _at_home(self) -> "Library":
        return Library(self.project.at_home, self.settings)

    @cached_property
    def _default_branch(self) -> Committed | UnknownDefaultError | None:
        """None while the checkout is on it, since the files on disk then stand for it."""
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
