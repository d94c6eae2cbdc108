"""Keep a run with no worktree from writing what git, an agent, an editor or the runner obeys.

What exists is made read-only. A name cannot be barred without putting a file there, so what the run
adds is set aside when it ends.
"""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

import routines_runner
from routines_runner.models.plan import RunPlan
from routines_runner.models.project import REPORTS_FOLDER
from routines_runner.repo.git import git_of
from routines_runner.repo.masking import AGENT_SETTINGS
from routines_runner.repo.submodules import gitlinks
from routines_runner.sandbox.reach import runners_own
from routines_runner.system.paths import expanded

_OBEYED = AGENT_SETTINGS | {
    *(".git", ".gitmodules", ".lfsconfig", ".husky", ".pre-commit-config.yaml"),
    *(".envrc", ".vscode", ".idea"),
}
_NOT_SEARCHED = (
    "node_modules",
    ".venv",
    "venv",
)  # what packages bring is not obeyed


def settings_in(root: Path) -> dict[str, str]:
    """Each settings file or folder at any depth, with its target if it is a link."""
    found = {}
    for parent, folders, files in os.walk(root):
        for name in (*folders, *files):
            if name.lower() in _OBEYED:
                path = Path(parent, name)
                found[str(path)] = str(path.readlink()) if path.is_symlink() else ""
        folders[:] = [f for f in folders if f.lower() not in _OBEYED and f not in _NOT_SEARCHED]
    return found


def runners_files(plan: RunPlan, search_path: str) -> list[Path]:
    """What else the runner reads, writes or executes, wherever the project keeps it."""
    project = plan.project
    found = [
        *runners_own(),
        project.logs,
        project.root / REPORTS_FOLDER,
        *(file for file in project.routines.rglob("*") if file.is_symlink()),
        project.routines,
        *(project.root / expanded(name) for name in plan.routine.mcp_config),
        *map(Path, search_path.split(os.pathsep)),
        Path(sys.prefix),
        Path(routines_runner.__file__).parent,
    ]
    return [*found, *(_of_git(plan) if project.git_dir else ())]


def set_aside(root: Path, before: dict[str, str], attempt: str) -> list[str]:
    """Rename the settings that have appeared, and put back links. Returns the new names."""
    renamed = []
    for name, target in settings_in(root).items():
        path = Path(name)
        if before.get(name) != target and not _is_empty(path):
            renamed.append(path.rename(f"{path}.sandbox-{attempt}"))
            if before.get(name):
                path.symlink_to(before[name])
    return [str(path.relative_to(root)) for path in renamed]


def lacks_repository(root: Path) -> bool:
    """Then an empty `.git`, which git passes over, bars one that the runner would obey at once."""
    return not os.path.lexists(root / ".git") or _is_empty(root / ".git")


def _is_empty(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink() and not any(path.iterdir())


def _of_git(plan: RunPlan) -> Iterator[Path]:
    project, git = plan.project, git_of(plan.project)
    yield Path(project.git_dir or "")
    listed = git("config", "-z", "--show-origin", "--list").split("\0")
    for origin, setting in zip(listed[::2], listed[1::2], strict=False):
        key, _, value = setting.partition("\n")
        if origin.startswith("file:"):
            yield project.top / origin.removeprefix("file:")
            if key == "core.hookspath":
                yield project.top / expanded(value)
    if git.resolve("HEAD"):  # git would enter a repository that was made in an empty submodule
        folders = (project.top / path for path in gitlinks(git, "HEAD"))
        yield from filter(_is_empty, folders)
