"""Keep a run with no worktree from writing what git, an agent, an editor or the runner obeys.

What exists is made read-only. A name cannot be barred without putting a file there, so what the run
adds is set aside when it ends.
"""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import routines_runner
from routines_runner.models.plan import RunPlan
from routines_runner.models.project import REPORTS_FOLDER, Project
from routines_runner.repo.git import git_dir, git_of
from routines_runner.repo.masking import AGENT_SETTINGS
from routines_runner.repo.submodules import folders_of, gitlinks
from routines_runner.sandbox.policy import is_in
from routines_runner.sandbox.reach import real, runners_own
from routines_runner.sandbox.runtime import SandboxError
from routines_runner.system.environment import matches_any
from routines_runner.system.files import walk_unlocking
from routines_runner.system.paths import expanded, personal_routines
from routines_runner.system.text import some_of

_OBEYED = AGENT_SETTINGS | {
    *(".git", ".gitmodules", ".lfsconfig", ".husky", ".pre-commit-config.yaml"),
    *("lefthook.yml", ".lefthook.yml", "mise.toml", ".mise.toml", ".npmrc", ".env.local"),
    *(".envrc", ".vscode", ".idea", ".cursor", ".zed"),
}
_NOT_SEARCHED = ("node_modules", ".venv", "venv")  # what packages bring is not obeyed

Place = str | int  # a link's target, or the inode of anything else


def settings_in(root: Path) -> dict[str, Place]:
    """Return each settings file or folder below the root, at any depth."""
    found: dict[str, Place] = {}
    for parent, folders, files in walk_unlocking(root, access=0o500):
        for name in (*folders, *files):
            if name.lower() in _OBEYED:
                found[str(parent / name)] = _place_of(parent / name)
        folders[:] = filter(_is_searched, folders)
    return found


def _is_searched(folder: str) -> bool:
    return folder.lower() not in _OBEYED and folder not in _NOT_SEARCHED


def _place_of(path: Path) -> Place:
    if path.is_symlink():
        return str(path.readlink())
    return path.stat().st_ino


def protected(
    plan: RunPlan, search_path: str, folders: Sequence[Path], settings: Iterable[str]
) -> list[Path]:
    """Return what must stay read-only in the writable `folders`, whose settings files are given."""
    obeyed = real([*map(Path, settings), *_obeyed_by_the_runner(plan)])
    executed = _executed(plan.project, search_path)
    for named in executed:
        path = Path(os.path.normpath(named))
        is_open = is_in(path, folders) and not is_in(path, obeyed)
        is_real = real([path]) == [path]
        if is_open and not is_real:
            raise SandboxError(
                f"your PATH or git's config names {path}, which a run could create or redirect; "
                "make it a real file or folder, or use `worktree: true`"
            )
    return [path for path in (*obeyed, *real(executed)) if is_in(path, folders)]


def _obeyed_by_the_runner(plan: RunPlan) -> Iterator[Path]:
    """Yield the runner's own files and code, the routines, and the repository."""
    project = plan.project
    yield from runners_own()
    yield project.logs
    yield project.root / REPORTS_FOLDER
    for folder in (project.routines, personal_routines()):
        yield folder
        yield from (file for file in folder.rglob("*") if file.is_symlink())
    for name in plan.routine.mcp_config:
        yield project.root / expanded(name)
    yield Path(sys.prefix)
    yield Path(routines_runner.__file__).parent
    if project.git_dir:
        yield from _repositories(project)


def _executed(project: Project, search_path: str) -> list[Path]:
    """Return the folders of the PATH, and what git's config makes git run or read."""
    found = [Path(entry) for entry in search_path.split(os.pathsep) if entry.startswith("/")]
    if project.git_dir:
        found += _named_by_git(project)
    return found


def set_aside(root: Path, before: dict[str, Place], attempt: str) -> list[str]:
    """Rename the settings that have appeared, and put back links. Return the warnings."""
    renamed = []
    unguarded = []
    for name, now in settings_in(root).items():
        path = Path(name)
        then = before.get(name)
        if then == now or _is_empty(path):
            continue
        if isinstance(then, int) and isinstance(now, int):  # an editor's rename ends its mount
            unguarded.append(str(path.relative_to(root)))
            continue
        if not os.access(path.parent, os.W_OK):
            path.parent.chmod(path.parent.stat().st_mode | 0o200)
        aside = path.rename(f"{path}.sandbox-{attempt}")
        renamed.append(str(aside.relative_to(root)))
        if isinstance(then, str):
            path.symlink_to(then)
    warnings = []
    if renamed:
        warnings.append(f"new settings in the checkout were renamed to {some_of(renamed)}")
    if unguarded:
        saved = some_of(unguarded)
        warnings.append(f"once you had saved {saved}, the run could write there too; look it over")
    return warnings


def lacks_repository(root: Path) -> bool:
    """Return whether the root has no `.git`, or only an empty one.

    A run could then create a repository that the runner would obey at once. An empty, read-only
    `.git`, which git passes over, prevents that.
    """
    return not os.path.lexists(root / ".git") or _is_empty(root / ".git")


def _is_empty(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink() and not any(path.iterdir())


def _repositories(project: Project) -> Iterator[Path]:
    """Yield the git directory, and each empty submodule, where git would enter a new one."""
    yield git_dir(project)
    git = git_of(project)
    if git.resolve("HEAD"):
        submodules = gitlinks(folders_of(git, "HEAD"))
        yield from filter(_is_empty, (project.top / path for path in submodules))


def _named_by_git(project: Project) -> Iterator[Path]:
    """Yield git's folder of hooks, and the files that its config includes."""
    listed = git_of(project)("config", "-z", "--show-origin", "--list").split("\0")
    for origin, setting in zip(listed[::2], listed[1::2], strict=False):
        key, _, value = setting.partition("\n")
        if key == "core.hookspath":
            yield project.top / expanded(value)
        elif matches_any(key, ("include.path", "includeif.*.path")):
            including = project.top / origin.removeprefix("file:")
            yield including.parent / expanded(value)
