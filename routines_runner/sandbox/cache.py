"""The folder that a sandboxed routine keeps from one run to the next."""

from contextlib import suppress
from datetime import datetime
from pathlib import Path

from routines_runner.models.project import Project
from routines_runner.system import paths
from routines_runner.system.files import remove_tree

_AREA = "sandbox-caches"


def use(project: Project, routine: str) -> Path:
    """Return the routine's cache, which is created if need be, and note that it is in use."""
    folder = paths.state_folder(_AREA).resolve() / project.id / routine
    folder.mkdir(parents=True, exist_ok=True)
    folder.touch()
    return folder


def rename(project: Project, old: str, new: str) -> None:
    folder = _caches_of(project)
    with suppress(OSError):  # it has none, or has one by the new name already
        (folder / old).rename(folder / new)


def move_all(former: Project, project: Project) -> None:
    """Give a project the caches that it had before it moved, unless it has new ones already."""
    with suppress(OSError):
        _caches_of(former).rename(_caches_of(project))
    remove_all(former)


def remove_all(project: Project) -> None:
    remove_tree(_caches_of(project))


def _caches_of(project: Project) -> Path:
    return paths.state_dir() / _AREA / project.id


def remove_unused(since: datetime) -> None:
    for folder in (paths.state_dir() / _AREA).glob("*/*"):
        with suppress(OSError):
            if folder.stat().st_mtime < since.timestamp():
                remove_tree(folder)
