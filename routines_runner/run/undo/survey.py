"""Find the files of a checkout that git could not give back, without writing to it.

A run in the sandbox may have written what is surveyed. So git starts no filter here but those that
are known to execute nothing of the checkout's, and never reaches for a remote.
"""

import os
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from routines_runner.models.project import Project
from routines_runner.repo.config import as_variables, is_known_filter, read_config
from routines_runner.repo.diffs import GITLINK
from routines_runner.repo.environment import git_variables
from routines_runner.repo.git import Git, GitError
from routines_runner.system import paths
from routines_runner.system.files import start_of

# A folder outside git has no list of what to ignore.
_IGNORED_OUTSIDE_GIT = ".*/\n!/.claude/\nnode_modules/\nvenv/\n__pycache__/\n/Library/\n"
_STATUS = ("--porcelain", "--no-renames", "-uall", "--ignored=matching", "--ignore-submodules=all")


class Repository(Struct, frozen=True):
    git_dir: str
    head: str | None
    branch: str | None = None


class Survey(Struct, frozen=True):
    """Paths start from the top of the checkout. A folder's ends in a slash, or is empty."""

    repositories: dict[str, Repository] = {}  # the checkout's own, and those inside it, by folder
    uncommitted: set[str] = set()  # deleted files too
    ignored_folders: set[str] = set()

    def ignores(self, path: str) -> bool:
        return not self.ignored_folders.isdisjoint(_folders_above(path))

    def folder_of_repository(self, path: str) -> str | None:
        """Return the folder of the innermost repository that the path is in."""
        return next((f for f in _folders_above(path) if f in self.repositories), None)


class Surveyor:
    def __init__(self, project: Project, scratch: Path) -> None:
        self._project = project
        self._scratch = scratch

    def survey(self) -> Survey:
        survey = Survey()
        top = self._project.top
        if paths.state_dir().resolve().is_relative_to(top):
            survey.ignored_folders.add(f"{paths.state_dir().resolve().relative_to(top)}/")
        self._add(survey, "", top / ".git" if self._project.git_dir else self._stand_in())
        return survey

    def files_between(
        self, folder: str, old: Repository | None, new: Repository | None
    ) -> set[str]:
        """Return the files that differ between a repository's commit then and its commit now."""
        if old == new:
            return set()
        if old and new and old.head and new.head:
            with suppress(GitError):  # another repository may have taken its place
                changed = self._git(folder, new.git_dir).changed_files(old.head, new.head)
                return {folder + name for name in changed}
        return {*self._committed(folder, old), *self._committed(folder, new)}

    def switched_to(self, folder: str, repository: Repository) -> Repository:
        """Return the repository as it was just after its last switch of branch."""
        git = self._git(folder, repository.git_dir)
        last = ("--walk-reflogs", "-1", "--grep-reflog=^checkout: moving", "HEAD", "--")
        return replace(repository, head=git.ask("rev-list", *last) or repository.head)

    def copy_committed(
        self, folder: str, repository: Repository, wanted: Collection[str], target: Path
    ) -> None:
        """Write those files below `target` as they were committed. Others are passed over."""
        names = [p.removeprefix(folder) for p in self._committed(folder, repository) if p in wanted]
        if not (names and repository.head):
            return
        (target / folder).mkdir(parents=True, exist_ok=True)
        git = self._git(folder, repository.git_dir)
        git = _without_filters(git, _unsafe_filters(git, folder))
        index = self._scratch / "index"
        git = git.within(
            target / folder, GIT_WORK_TREE=str(target / folder), GIT_INDEX_FILE=str(index)
        )
        git("read-tree", repository.head)
        git("checkout-index", "--force", "-z", "--stdin", stdin="\0".join(names))

    def _add(self, survey: Survey, folder: str, dot_git: Path) -> None:
        git_dir = self._git(folder, str(dot_git))("rev-parse", "--absolute-git-dir")
        git = self._git(folder, git_dir)
        branch = git.ask("symbolic-ref", "-q", "--short", "HEAD")
        survey.repositories[folder] = Repository(git_dir, git.resolve("HEAD"), branch)
        changed, ignored = _status(git)
        survey.ignored_folders.update(folder + name for name in ignored if name.endswith("/"))
        found = [*changed, *_outside_caches(git, ignored), *_hidden_from_status(git, folder)]
        for path in (folder + name for name in found):
            if survey.ignores(path):
                continue
            if not path.endswith("/"):
                survey.uncommitted.add(path)
            elif self._is_a_repository(path):
                try:
                    self._add(survey, path, self._project.top / path / ".git")
                except GitError:  # it is broken, and git passes over it too
                    survey.ignored_folders.add(path)

    def _is_a_repository(self, folder: str) -> bool:
        dot_git = self._project.top / folder / ".git"
        return dot_git.exists() and Path(os.path.realpath(dot_git.parent)) == dot_git.parent

    def _committed(self, folder: str, repository: Repository | None) -> list[str]:
        if not (repository and repository.head):
            return []
        listed = self._git(folder, repository.git_dir).names("ls-tree", "-r", repository.head)
        entries = (entry.partition("\t") for entry in listed)
        return [folder + name for about, _, name in entries if not about.startswith(GITLINK)]

    def _git(self, folder: str, git_dir: str) -> Git:
        """Return a git for a repository inside the checkout, whose folder may have gone."""
        place = self._project.top / folder
        place = place if place.is_dir() else self._scratch
        where = {"GIT_DIR": git_dir, "GIT_WORK_TREE": str(place), "GIT_ALLOW_PROTOCOL": "none"}
        return Git(place, git_variables(self._project) | where)

    def _stand_in(self) -> Path:
        """Return an empty repository, through which git lists a folder that is in none."""
        git_dir = self._scratch / "stand-in"
        Git(self._scratch, git_variables(self._project))(
            "init", "-q", "--bare", "--template=", str(git_dir)
        )
        (git_dir / "info").mkdir(exist_ok=True)
        (git_dir / "info/exclude").write_text(_IGNORED_OUTSIDE_GIT)
        return git_dir


def _status(git: Git) -> tuple[list[str], list[str]]:
    """Return what is changed or untracked, and what is ignored."""
    entries = _without_filters(git, _filters(git).keys()).names("status", *_STATUS)
    changed = [entry[3:] for entry in entries if not entry.startswith("!!")]
    ignored = [entry[3:] for entry in entries if entry.startswith("!!")]
    return changed, ignored


def _outside_caches(git: Git, ignored: list[str]) -> list[str]:
    """Leave out the files of caches, virtual environments and the runner's logs.

    Such a folder ignores all of itself with a file of its own, so git lists its files one by one.
    """
    folders = (name.removesuffix(".gitignore") for name in ignored if name.endswith("/.gitignore"))
    caches = {f for f in folders if b"*" in start_of(git.folder / f / ".gitignore").split()}
    if caches:
        for tracked in git.names("ls-files", "--", *(f":(literal){cache}" for cache in caches)):
            caches.difference_update(_folders_above(tracked))
    return [name for name in ignored if caches.isdisjoint(_folders_above(name))]


def _hidden_from_status(git: Git, folder: str) -> Iterator[str]:
    """Give the submodules, and the tracked files that may differ from their commit unseen."""
    for entry in git.names("ls-files", "-v", "--stage"):
        about, _, name = entry.partition("\t")
        if about[2:].startswith(GITLINK):
            yield f"{name}/"
        elif about[0] != "H" and os.path.lexists(git.folder / name):  # as with --assume-unchanged
            yield name
    # A filter may keep part of a file out of git, as those for notebooks do.
    if filtered := [f":(attr:filter={name})" for name in _unsafe_filters(git, folder)]:
        yield from git.names("ls-files", "--", *filtered)


def _filters(git: Git) -> dict[str, list[str]]:
    """Return each filter's commands, by its name."""
    filters: dict[str, list[str]] = {}
    for key, command in read_config(git):
        if key.startswith("filter.") and key.endswith((".clean", ".smudge", ".process")):
            name = key.removeprefix("filter.").rpartition(".")[0]
            filters.setdefault(name, []).append(command)
    return filters


def _unsafe_filters(git: Git, folder: str) -> list[str]:
    """Return the filters that must not be run.

    A repository inside the checkout may have a config that a run wrote.
    """
    filters = _filters(git)
    return [name for name in filters if folder or not all(map(is_known_filter, filters[name]))]


def _without_filters(git: Git, names: Collection[str]) -> Git:
    """Return a git with those filters switched off.

    Variables are used, as `-c` cannot name a filter with `=` in its name.
    """
    off = {"clean": "", "smudge": "", "process": "", "required": "false"}
    settings = [(f"filter.{name}.{key}", value) for name in names for key, value in off.items()]
    return git.within(git.folder, **as_variables(settings))


def _folders_above(path: str) -> Iterator[str]:
    """Give the folders that hold the path, the innermost first and the top last."""
    while path:
        parent, slash, _ = path.rpartition("/")
        yield parent + slash
        path = parent
    yield ""
