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
from routines_runner.repo.merging import some_of
from routines_runner.repo.submodules import folders_of, gitlinks
from routines_runner.sandbox.reach import real, runners_own
from routines_runner.sandbox.runtime import SandboxError
from routines_runner.system.environment import matches_any
from routines_runner.system.files import walk_unlocking
from routines_runner.system.paths import expanded, personal_routines

_OBEYED = AGENT_SETTINGS | {
    *(".git", ".gitmodules", ".lfsconfig", ".husky", ".pre-commit-config.yaml"),
    *("lefthook.yml", ".lefthook.yml", "mise.toml", ".mise.toml", ".npmrc", ".env.local"),
    *(".envrc", ".vscode", ".idea", ".cursor", ".zed"),
}
_NOT_SEARCHED = ("node_modules", ".venv", "venv")  # what packages bring is not obeyed

Place = str | int  # a link's target, or the inode of anything else


def settings_in(root: Path) -> dict[str, Place]:
    """Return each settings file or folder at any depth."""
    found: dict[str, Place] = {}
    for parent, folders, files in walk_unlocking(root, access=0o500):
        for name in (*folders, *files):
            if name.lower() in _OBEYED:
                path = parent / name
                found[str(path)] = str(path.readlink()) if path.is_symlink() else path.stat().st_ino
        folders[:] = [f for f in folders if f.lower() not in _OBEYED and f not in _NOT_SEARCHED]
    return found


def protected(
    plan: RunPlan, search_path: str, folders: Sequence[Path], settings: Iterable[str]
) -> list[Path]:
    """Return what must stay read-only in the writable `folders`, whose settings files are given."""
    project = plan.project
    routines = (project.routines, personal_routines())
    found = real(
        [
            *map(Path, settings),
            *runners_own(),
            project.logs,
            project.root / REPORTS_FOLDER,
            *routines,
            *(file for folder in routines for file in folder.rglob("*") if file.is_symlink()),
            *(project.root / expanded(name) for name in plan.routine.mcp_config),
            Path(sys.prefix),
            Path(routines_runner.__file__).parent,
            *(_repositories(project) if project.git_dir else ()),
        ]
    )
    executed = [Path(entry) for entry in search_path.split(os.pathsep) if entry.startswith("/")]
    executed += _named_by_git(project) if project.git_dir else ()
    for path in (Path(os.path.normpath(path)) for path in executed):
        is_open = _is_in(path, folders) and not _is_in(path, found)
        if is_open and real([path]) != [path]:
            raise SandboxError(
                f"your PATH or git's config names {path}, which a run could create or redirect; "
                "make it a real file or folder, or use `worktree: true`"
            )
    return [path for path in (*found, *real(executed)) if _is_in(path, folders)]


def set_aside(root: Path, before: dict[str, Place], attempt: str) -> list[str]:
    """Rename the settings that have appeared, and put back links. Returns what to warn of."""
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
        renamed.append(str(path.rename(f"{path}.sandbox-{attempt}").relative_to(root)))
        if isinstance(then, str):
            path.symlink_to(then)
    warnings = {
        "new settings in the checkout were renamed to {}": renamed,
        "once you had saved {}, the run could write there too; look it over": unguarded,
    }
    return [text.format(some_of(names)) for text, names in warnings.items() if names]


def lacks_repository(root: Path) -> bool:
    """Whether the project is in need of a placeholder for `.git`.

    An empty one, which git passes over, bars one that the runner would obey at once.
    """
    return not os.path.lexists(root / ".git") or _is_empty(root / ".git")


def _is_empty(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink() and not any(path.iterdir())


def _is_in(path: Path, folders: Sequence[Path]) -> bool:
    return any(map(path.is_relative_to, folders))


def _repositories(project: Project) -> Iterator[Path]:
    """Give the git directory, and each empty submodule, where git would enter a new repository."""
    yield git_dir(project)
    if (git := git_of(project)).resolve("HEAD"):
        submodules = gitlinks(folders_of(git, "HEAD"))
        yield from filter(_is_empty, (project.top / path for path in submodules))


def _named_by_git(project: Project) -> Iterator[Path]:
    """Give its folder of hooks, and the files that its config includes."""
    listed = git_of(project)("config", "-z", "--show-origin", "--list").split("\0")
    for origin, setting in zip(listed[::2], listed[1::2], strict=False):
        key, _, value = setting.partition("\n")
        if key == "core.hookspath":
            yield project.top / expanded(value)
        elif matches_any(key, ("include.path", "includeif.*.path")):
            yield (project.top / origin.removeprefix("file:")).parent / expanded(value)
