"""The git directory that a sandboxed worktree commits to, and the way back for its commits.

It borrows the repository's objects and has copies of its refs. Nothing inside has to succeed for
the commits to be saved: outside, whatever git could obey is removed, and then they are fetched.
"""

import hashlib
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from routines_runner.models.project import Project
from routines_runner.repo.git import git_dir, git_of
from routines_runner.repo.worktree import Worktree
from routines_runner.sandbox.git_settings import config_text
from routines_runner.sandbox.reach import real
from routines_runner.system.files import remove_tree, walk_unlocking

_DATA = ("HEAD", "objects", "refs", "packed-refs", "reftable", "logs", "shallow", "lfs")
_MOVE = re.compile(r"^\w+ ([0-9a-f]{40,64}) [^\t\n]*\t?([^\0\n]{0,200})", re.MULTILINE)
_HEAD = re.compile(rb"(ref: refs/\S+|[0-9a-f]{40,64})\n?")
_ENOUGH_BYTES = 65_536


def folder_of(worktree: Worktree) -> Path:
    """It goes when the worktree does, and stays if that is kept."""
    return worktree.admin / "sandbox"


def borrowed(project: Project, worktree: Worktree | None) -> list[Path]:
    """What git must be able to read inside."""
    if project.git_dir is None:
        return []
    common = git_dir(project)
    stores = [common / "objects"]
    found = [common / "lfs/objects"] if worktree else [project.top, common]
    if worktree:
        stores += worktree.admin.glob("modules/**/objects")
        found += [worktree.admin / "modules", worktree.admin / "git-crypt"]
        found += worktree.admin.glob("modules/**/git-crypt")
    for store in stores:  # which grows, as a store can borrow in its turn
        if (alternates := store / "info/alternates").exists():
            others = real(store / line for line in os.fsdecode(alternates.read_bytes()).split("\n"))
            stores += [other for other in others if other not in stores]
    return real([*found, *stores])


def lend(worktree: Worktree) -> Path:
    """Have git in the worktree use the private directory, which is made the first time."""
    private = folder_of(worktree)
    if not private.exists():
        draft = private.with_suffix(".new")
        remove_tree(draft)
        _create(worktree, draft)
        draft.rename(private)
    _point(worktree, private)
    return private.resolve()


def take_back(worktree: Worktree) -> None:
    """Make the worktree safe for the runner's git, and bring its commits into the repository.

    Nothing may be running inside. Safe to repeat, and does nothing if there was no sandbox.
    """
    private = folder_of(worktree)
    if not private.exists():
        return
    _point(worktree, worktree.admin)
    for dot_git in _nested(worktree.folder):
        _disarm_nested(worktree, dot_git)
    _disarm(private, keep=("index", "modules"))
    _equip(worktree, private)
    _import_commits(worktree, private)
    _import_large_files(private / "lfs/objects", git_dir(worktree.project) / "lfs/objects")


def _create(worktree: Worktree, private: Path) -> None:
    private.mkdir()
    shown = ("refs/heads", "refs/remotes", "refs/tags")
    refs = worktree.refs("for-each-ref", "--format=%(objectname) %(refname)", *shown)
    (private / "packed-refs").write_bytes(os.fsencode(refs and f"{refs}\n"))
    shutil.copy2(worktree.admin / "index", private)
    _equip(worktree, private)


def _equip(worktree: Worktree, private: Path) -> None:
    """Write the parts that git obeys."""
    common = git_dir(worktree.project)
    hashing = worktree.refs("rev-parse", "--show-object-format")
    (private / "config").write_text(_bare_config(hashing))
    for folder in ("objects/info", "info", "refs"):
        (private / folder).mkdir(parents=True, exist_ok=True)
    if not _HEAD.fullmatch(_start_of(private / "HEAD")):
        _remove(private / "HEAD")
        (private / "HEAD").write_text(worktree.refs("rev-parse", "HEAD") + "\n")
    (private / "objects/info/alternates").write_bytes(bytes(common / "objects"))
    for name in ("shallow", "info/exclude", "info/attributes"):
        _remove(private / name)
        if (common / name).is_file():
            shutil.copyfile(common / name, private / name)
    if (worktree.admin / "git-crypt").exists():
        (private / "git-crypt").symlink_to((worktree.admin / "git-crypt").resolve())


def _bare_config(hashing: str, *, reftable: bool = False) -> str:
    values = {
        "core.repositoryformatversion": "1",
        "core.logallrefupdates": "true",
        "core.fsync": "objects,reference",
        "gc.auto": "0",
        "maintenance.auto": "false",
        "extensions.objectformat": hashing,
    }
    return config_text(values | ({"extensions.refstorage": "reftable"} if reftable else {}))


def _point(worktree: Worktree, target: Path) -> None:
    if worktree.exists():
        _remove(worktree.folder / ".git")
        (worktree.folder / ".git").write_bytes(b"gitdir: " + bytes(target) + b"\n")


def _nested(top: Path) -> Iterator[Path]:
    """Every `.git` below the top, whatever it is."""
    for parent, folders, files in walk_unlocking(top):
        if parent != top:
            yield from (parent / name for name in (*folders, *files) if name.lower() == ".git")
        folders[:] = [name for name in folders if name.lower() != ".git"]


def _disarm_nested(worktree: Worktree, dot_git: Path) -> None:
    target = _pointed_at(dot_git)
    if target and target.is_relative_to((worktree.admin / "modules").resolve()):
        return  # a submodule of the base, whose git directory was read-only
    if target and target.is_relative_to(folder_of(worktree).resolve() / "modules"):
        dot_git.unlink()  # one that was added inside
        shutil.move(target, dot_git)
    if dot_git.is_symlink() or not dot_git.is_dir():
        dot_git.unlink()
        return
    dot_git.chmod(0o700)
    config = dot_git / "config"
    said = _start_of(config).lower()
    hashing = "sha256" if re.search(rb"objectformat\W+sha256", said) else "sha1"
    _disarm(dot_git)
    config.write_text(_bare_config(hashing, reftable=(dot_git / "reftable").is_dir()))
    # A new index, as the old one could name a repository that is somewhere else.
    git_of(worktree.project).within(dot_git.parent, GIT_DIR=str(dot_git)).ask("read-tree", "HEAD")


def _pointed_at(dot_git: Path) -> Path | None:
    found = re.fullmatch(rb"gitdir: ([^\0\r\n]{1,2000})\n?", _start_of(dot_git))
    target = found and Path(os.path.realpath(dot_git.parent / os.fsdecode(found[1])))
    return target if target and target.is_dir() else None


def _disarm(folder: Path, keep: tuple[str, ...] = ()) -> None:
    """Leave only a git directory's objects and refs, as plain files."""
    for parent, folders, files in walk_unlocking(folder):
        for path in (parent / name for name in (*folders, *files)):
            is_data = parent != folder or path.name in (*_DATA, *keep)
            if not is_data or path.is_symlink() or not (path.is_file() or path.is_dir()):
                _remove(path)
    _remove(folder / "objects/info")  # its alternates could name any repository


def _import_commits(worktree: Worktree, private: Path) -> None:
    """Fetch them, and repeat HEAD's moves, by which the snapshot finds every one."""
    inside = git_of(worktree.project).within(private, GIT_DIR=str(private))
    log = private / "logs/HEAD"
    said = log.read_text("utf-8", "replace") if _is_plain(log) else ""
    moves = list(dict.fromkeys(_MOVE.findall(said)))
    tips = (inside.ask("for-each-ref", "--format=%(objectname)") or "").split()
    known = worktree.refs("for-each-ref", "--format=%(objectname)").split()
    moves[:0] = [(tip, "branch: made inside") for tip in {*tips} - {*known, *dict(moves)}]
    if head := inside.resolve("HEAD"):
        moves.append((head, "checkout: leaving the sandbox"))
    if not moves:
        return
    named = "".join(f"{commit}\n" for commit in dict(moves))
    kinds = inside("cat-file", "--batch-check=%(objectname) %(objecttype)", stdin=named)
    commits = {line.split()[0] for line in kinds.splitlines() if line.endswith(" commit")}
    quietly = ("-q", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--stdin")
    local = ("-c", "protocol.file.allow=always", "-c", "protocol.version=2")
    if commits:
        wanted = "".join(f"{commit}\n" for commit in commits)
        worktree.refs(*local, "fetch", *quietly, "--", str(private), stdin=wanted)
    before = worktree.refs.resolve("HEAD")
    for commit, how in moves:
        if commit in commits:
            worktree.refs("update-ref", "--no-deref", "-m", how or "-", "HEAD", commit)
    if worktree.refs.resolve("HEAD") != before:  # for a person who looks at a kept worktree
        worktree.refs.ask("read-tree", "HEAD")


def _import_large_files(source: Path, store: Path) -> None:
    """Git LFS keeps a file's content under its hash, and a commit holds only that."""
    for file in source.glob("??/??/*"):
        target = store / file.relative_to(source)
        if file.is_file() and not target.exists():
            with file.open("rb") as content:
                is_sound = hashlib.file_digest(content, "sha256").hexdigest() == file.name
            if is_sound:
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.move(file, target)


def _start_of(path: Path) -> bytes:
    """Empty for what is no plain file."""
    if not _is_plain(path):
        return b""
    with path.open("rb") as file:
        return file.read(_ENOUGH_BYTES)


def _is_plain(path: Path) -> bool:
    return path.is_file() and not path.is_symlink() and os.access(path, os.R_OK)


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        remove_tree(path)
    elif os.path.lexists(path):
        path.unlink()
