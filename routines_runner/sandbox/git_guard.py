"""Say what git may read inside the sandbox, and keep the runner's git from obeying a run."""

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from routines_runner.models.project import Project
from routines_runner.repo import private_git
from routines_runner.repo.config import write_config
from routines_runner.repo.git import git_dir, git_of
from routines_runner.repo.worktree import Worktree
from routines_runner.sandbox.reach import real
from routines_runner.system.files import remove_path, start_of, walk_unlocking

_DATA = ("HEAD", "objects", "refs", "packed-refs", "reftable", "logs", "shallow", "lfs")


def borrowed(project: Project, worktree: Worktree | None) -> list[Path]:
    """Return what git must be able to read inside."""
    if project.git_dir is None:
        return []
    common = git_dir(project)
    stores = [common / "objects"]
    if worktree:
        stores += worktree.admin.glob("modules/**/objects")
        found = [common / "lfs/objects", worktree.admin / "modules", worktree.admin / "git-crypt"]
        found += worktree.admin.glob("modules/**/git-crypt")
    else:
        found = [project.top, common]
    for store in stores:  # which grows, as a store can borrow in its turn
        stores += [other for other in _alternates_of(store) if other not in stores]
    return real([*found, *stores])


def _alternates_of(store: Path) -> list[Path]:
    """Return the object stores that this one borrows from."""
    file = store / "info/alternates"
    if not file.exists():
        return []
    lines = os.fsdecode(file.read_bytes()).splitlines()
    return real(store / line for line in lines)


def disarm(worktree: Worktree) -> None:
    """Remove all that git could obey from the worktree's repositories. Safe to repeat.

    Nothing may be running inside.
    """
    if not worktree.private.exists():
        return
    for dot_git in _nested(worktree.folder):
        _disarm_nested(worktree, dot_git)
    _strip(worktree.private, keep=("index", "modules"))
    private_git.equip(worktree, worktree.private)


def _nested(top: Path) -> Iterator[Path]:
    """Yield every `.git` below the top, be it a folder, a file or a link."""
    for parent, folders, files in walk_unlocking(top):
        if parent != top:
            yield from (parent / name for name in (*folders, *files) if name.lower() == ".git")
        folders[:] = [name for name in folders if name.lower() != ".git"]


def _disarm_nested(worktree: Worktree, dot_git: Path) -> None:
    target = _pointed_at(dot_git)
    if target and target.is_relative_to((worktree.admin / "modules").resolve()):
        return  # a submodule of the base, whose git directory was read-only
    if target and target.is_relative_to(worktree.private.resolve() / "modules"):
        dot_git.unlink()  # one that was added inside
        shutil.move(target, dot_git)
    if dot_git.is_symlink() or not dot_git.is_dir():
        dot_git.unlink()
        return
    dot_git.chmod(0o700)
    old_config = start_of(dot_git / "config").lower()
    hashing = "sha256" if re.search(rb"objectformat\W+sha256", old_config) else "sha1"
    _strip(dot_git)
    settings = private_git.plain_settings(hashing)
    if (dot_git / "reftable").is_dir():
        settings.append(("extensions.refstorage", "reftable"))
    write_config(dot_git / "config", settings)
    # A new index, as the old one could name a repository that is somewhere else.
    git = git_of(worktree.project).within(dot_git.parent, GIT_DIR=str(dot_git))
    git.ask("read-tree", "HEAD")


def _pointed_at(dot_git: Path) -> Path | None:
    """Return the folder that a `.git` file names, if it is such a file and that exists."""
    found = re.fullmatch(rb"gitdir: ([^\0\r\n]{1,2000})\n?", start_of(dot_git))
    if found is None:
        return None
    target = Path(os.path.realpath(dot_git.parent / os.fsdecode(found[1])))
    return target if target.is_dir() else None


def _strip(folder: Path, keep: tuple[str, ...] = ()) -> None:
    """Leave only a git directory's objects and refs, as plain files that can be read."""
    for parent, folders, files in walk_unlocking(folder):
        for path in (parent / name for name in (*folders, *files)):
            is_data = parent != folder or path.name in (*_DATA, *keep)
            is_plain = path.is_dir() or (path.is_file() and os.access(path, os.R_OK))
            if path.is_symlink() or not (is_data and is_plain):
                remove_path(path)
    remove_path(folder / "objects/info")  # its alternates could name any repository
