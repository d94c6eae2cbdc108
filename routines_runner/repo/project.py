"""Find a folder's project from git's own files, so that most commands need no git."""

import os
import re
from pathlib import Path

from msgspec.structs import replace

from routines_runner.errors import UsageError, command
from routines_runner.models.project import ROUTINES_FOLDER, Project
from routines_runner.repo.git import repository_lock
from routines_runner.system import paths
from routines_runner.system.files import identity, write_atomically

# In the git directory of a run's worktree. Kept worktrees have it under this name.
PRIVATE_GIT = "sandbox"
_TOKEN_FILE = "routines/id"
_HOME_FILE = "routines/home"  # only in a repository that has no main checkout


def find_project(folder: Path) -> Project:
    """Return the nearest folder with routines, else the top of the checkout, else the folder."""
    folder = folder.resolve()
    if not folder.is_dir():
        raise UsageError(f"{folder} is not a folder")
    upwards = [folder, *folder.parents]
    top = next((f for f in upwards if _own_git_dir(f)), None)
    within = upwards[: upwards.index(top) + 1] if top else upwards
    if top is None and is_below_home(folder):  # where personal routines would make it home's
        within = upwards[: upwards.index(Path.home().resolve())]
    root = next((f for f in within if (f / ROUTINES_FOLDER).is_dir()), top or folder)
    prefix = "".join(f"{part}/" for part in root.relative_to(top or root).parts)
    return _project_at(top or root, prefix)


def is_below_home(folder: Path) -> bool:
    """Whether it is inside the home folder. That of the personal routines counts as home itself."""
    home = Path.home().resolve()
    return home in folder.parents and not folder.is_relative_to(home / ".claude")


def identified(project: Project) -> Project:
    """Return the project with its token, which is written when anything is first stored."""
    if project.git_dir is None or project.token:
        return project
    file = Path(project.git_dir, _TOKEN_FILE)
    with repository_lock(project, "id"):
        if not file.exists():
            write_atomically(file, os.urandom(16).hex().encode(), durable=True)
    return replace(project, token=_read(file))


def token_inode(project: Project) -> str | None:
    """Return the token file's identity, which a move within one disk keeps and a copy does not."""
    found = project.git_dir and identity(Path(project.git_dir, _TOKEN_FILE), dated=True)
    return str(found) if found else None


def absence(project: Project) -> str | None:
    """Say why a stored project can no longer be used, and what to do about it."""
    home = project.at_home
    try:
        if home.top.is_dir() and _project_at(home.top, home.prefix).id == project.id:
            return None
        cause = "is another repository now" if home.top.is_dir() else "has moved or is gone"
    except OSError as error:
        cause = f"cannot be read ({error.strerror})"
    forget = command("forget", project.path)
    fix = f"`routines enable --moved` where it is now, or delete its history with {forget}"
    if not project.token:  # outside git, nothing tells that another folder is the same project
        fix = f"`routines enable` where it is now, and drop the old entry with {forget}"
    return f"The project at {project.path} {cause}; run {fix}."


def has_only_peers(project: Project) -> bool:
    """Whether no checkout is the main one, as in a bare repository with worktrees."""
    return project.git_dir is not None and _main_checkout(Path(project.git_dir)) is None


def choose_home(project: Project, preferred: list[Path]) -> Project | None:
    """Make one of the peers the project's home, unless one is. None if there is no peer left."""
    common = Path(project.git_dir or "")
    links = sorted(common.glob("worktrees/*/gitdir"), key=lambda file: file.stat().st_mtime)
    linked = [(link.parent / _read(link)).resolve().parent for link in links]
    for top in filter(None, [_recorded_home(common), *preferred, *linked]):
        if _common_dir(top) == common and not _is_a_runs(top):
            if top != _recorded_home(common):
                (common / _HOME_FILE).parent.mkdir(exist_ok=True)
                write_atomically(common / _HOME_FILE, bytes(top), durable=True)
            return _project_at(top, project.prefix)
    return None


def _project_at(top: Path, prefix: str) -> Project:
    common = _common_dir(top)
    if common is None:
        return Project(str(top / prefix))
    home = _recorded_home(common) or _main_checkout(common) or top
    # What a run writes in its worktree must not be what it can trigger.
    checkout = None
    if home != top and not _is_a_runs(top):
        checkout = str(top / prefix)
    token = _read(common / _TOKEN_FILE)
    return Project(str(home / prefix), token, str(common), prefix, checkout=checkout)


def _is_a_runs(top: Path) -> bool:
    return top.parent == (paths.state_dir() / "worktrees").resolve()


def _main_checkout(common: Path) -> Path | None:
    if common.name != ".git":
        return None
    is_bare = re.search(r"^\s*bare\s*=\s*true", _read(common / "config"), re.MULTILINE)
    return None if is_bare else common.parent


def _recorded_home(common: Path) -> Path | None:
    home = _read(common / _HOME_FILE)
    if home and _common_dir(Path(home)) == common:
        return Path(home)
    return None


def _common_dir(top: Path) -> Path | None:
    own = _own_git_dir(top)
    if own is None:
        return None
    if own.name == PRIVATE_GIT and (own.parent / "commondir").exists():
        own = own.parent
    if link := _read(own / "commondir"):  # in a linked worktree
        return (own / link).resolve()
    return own


def _own_git_dir(top: Path) -> Path | None:
    dot_git = top / ".git"
    if dot_git.is_file():
        dot_git = (top / _read(dot_git).removeprefix("gitdir:").strip()).resolve()
    return dot_git if (dot_git / "HEAD").exists() else None


def _read(file: Path) -> str:
    return os.fsdecode(file.read_bytes()).strip() if file.exists() else ""
