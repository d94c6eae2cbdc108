"""Find a folder's project from git's own files, since importing GitPython takes 150 ms."""

import os
from pathlib import Path

from routines_runner.errors import UsageError
from routines_runner.models.project import ROUTINES_FOLDER, Project
from routines_runner.repo.git import repository_lock
from routines_runner.system.files import write_atomically

_TOKEN_FILE = "routines/id"


def find_project(folder: Path) -> Project:
    """The enclosing repository, else the nearest folder with routines, else the folder itself."""
    folder = folder.resolve()
    if not folder.is_dir():
        raise UsageError(f"{folder} is not a folder")
    upwards = (folder, *folder.parents)
    root = next((f for f in upwards if _git_dir(f)), None)
    root = root or next((f for f in upwards if (f / ROUTINES_FOLDER).is_dir()), folder)
    return _project_at(root)


def identified(project: Project) -> Project:
    """The project with its token, which is written the first time that anything is stored."""
    if project.git_dir is None or project.token:
        return project
    file = Path(project.git_dir, _TOKEN_FILE)
    with repository_lock(project, "id"):
        if not file.exists():
            write_atomically(file, os.urandom(16).hex().encode(), durable=True)
    return _project_at(project.root)


def absence(project: Project) -> str | None:
    """Why a stored project can no longer be used, and what to do about it."""
    try:
        if project.root.is_dir() and _project_at(project.root).id == project.id:
            return None
        cause = "is another repository now" if project.root.is_dir() else "has moved or is gone"
    except OSError as error:
        cause = f"cannot be read ({error.strerror})"
    return (
        f"The project at {project.path} {cause}; run `routines enable` where it is now, "
        f"and drop the old entry with `routines forget {project.path}`."
    )


def _project_at(root: Path) -> Project:
    git_dir = _git_dir(root)
    if git_dir is None:
        return Project(str(root))
    if (git_dir / "commondir").exists():  # a linked worktree
        git_dir = (git_dir / (git_dir / "commondir").read_text().strip()).resolve()
        root = git_dir.parent if git_dir.name == ".git" else root
    token_file = git_dir / _TOKEN_FILE
    token = token_file.read_text().strip() if token_file.exists() else ""
    return Project(str(root), token, str(git_dir))


def _git_dir(root: Path) -> Path | None:
    dot_git = root / ".git"
    if dot_git.is_file():
        dot_git = (root / dot_git.read_text().removeprefix("gitdir:").strip()).resolve()
    return dot_git if (dot_git / "HEAD").exists() else None
