"""Keep the files of a large worktree for the next one, which then writes only what differs.

A spare is no worktree: git has no record of it. It is a folder of tracked files, with the stamps
and the index that they had before any run saw them. Each worktree's git directory is new.
"""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Thread

import msgspec
from msgspec import Struct

from routines_runner.models.project import Project
from routines_runner.repo import stamps
from routines_runner.repo.git import Git, GitError, git_dir
from routines_runner.repo.stamps import Stamps
from routines_runner.system import paths
from routines_runner.system.files import identity, remove_tree, write_atomically
from routines_runner.system.text import hashed

FEWEST_FILES = 1000  # with fewer, a new checkout is as quick
MOST_SPARES = 4
_ROOM_TO_LEAVE = 2**30
_UNUSED_SECONDS = 7 * 86_400
_CRASHED_SECONDS = 3600
_LOANS = "spares-in-use"
_SETTINGS = (
    r"^(core\.(autocrlf|eol|symlinks|filemode|ignorecase|precomposeunicode)$|filter\.|attr\.)"
)


class _Record(Struct, frozen=True):
    kind: str
    stamps: Stamps


class Loan:
    """What is known of one worktree's files while a run has them. It is kept out of its reach."""

    def __init__(self, project: Project, folder: Path) -> None:
        self._project, self._folder = project, folder
        self._own = paths.state_dir() / _LOANS / folder.name
        self._record, self._files = self._own / "record", self._own / "files"
        self._index, self._commit = self._own / "index", self._own / "commit"
        self._kind: str | None = None
        self._known = Stamps()
        self._inspected: _Record | None = None

    def borrow(self, git: Git, commit: str, index: Path) -> None:
        """Move a spare's files to the empty worktree, and its index to `index`.

        By that index, the checkout finds a file that was edited while no run had it.
        """
        self.cancel()
        self._kind = _kind(self._project, git) if of(self._project) else None
        if not (self._kind and any(map(self._claim, _spares(f"{self._kind}-*")))):
            return
        known = Stamps()
        with suppress(OSError, msgspec.DecodeError):
            if _have_same_attributes(git, self._commit.read_text(), commit):
                found = self._read().stamps
                stamps.remove_others(bytes(self._files), found)
                shutil.copy2(self._index, index)
                known = found
        for name in map(os.fsdecode, known.folders):  # moving a file would change its stamp
            (self._files / name).rename(self._folder / name)
        self._known = Stamps(folders=known.folders)
        self.cancel()

    def note_checkout(self, git: Git, commit: str, index: Path) -> None:
        """Call it before anything else writes to the worktree."""
        # What a filter wrote, it may write differently the next time.
        unfiltered = git.run("ls-files", "-z", "--", ":(attr:!filter)").stdout.split(b"\0")[:-1]
        if len(unfiltered) < FEWEST_FILES:
            return
        kind = self._kind or _kind(self._project, git)
        with suppress(OSError):  # the worktree is then removed like a small one
            self._own.mkdir(parents=True)
            self._commit.write_text(commit)
            shutil.copy2(index, self._own / "new")
            now = (self._own / "new").rename(self._index).stat().st_ctime_ns
            self._write(_Record(kind, stamps.take(self._folder, set(unfiltered), self._known, now)))

    def copy_index(self, target: Path) -> str | None:
        """Copy the index as the checkout left it, if that was kept, and return its commit."""
        with suppress(FileNotFoundError):
            commit = self._commit.read_text()
            shutil.copy2(self._index, target)
            return commit
        return None

    @contextmanager
    def inspected_meanwhile(self) -> Iterator[None]:
        """Do the slow part of `give_back` beside a block that changes no tracked file."""
        thread = Thread(target=self._inspect)
        thread.start()
        try:
            yield
        finally:
            thread.join()

    def give_back(self) -> None:
        """Make a spare of the worktree's files, if they are worth it. Its work must be saved."""
        with suppress(OSError):
            record = self._inspected or self._inspect()
            if record and shutil.disk_usage(self._own).free > _ROOM_TO_LEAVE:
                stamps.remove_others(bytes(self._folder), record.stamps)
                self._write(record)
                self._folder.rename(self._files)
                self._own.rename(paths.state_folder("spares") / f"{record.kind}-{_unique()}")
                trim()
        self.cancel()

    def cancel(self) -> None:
        self._inspected = None
        remove_tree(self._own)

    def _inspect(self) -> _Record | None:
        with suppress(OSError, msgspec.DecodeError):
            record = self._read()
            stamps.drop_touched(bytes(self._folder), record.stamps)
            self._inspected = record
        return self._inspected

    def _claim(self, spare: Path) -> bool:
        """Of two runs that try at once, the move works for one."""
        with suppress(OSError):
            spare.rename(_loans() / self._folder.name)
            return True
        return False

    def _read(self) -> _Record:
        return msgspec.msgpack.decode(self._record.read_bytes(), type=_Record)

    def _write(self, record: _Record) -> None:
        write_atomically(self._record, msgspec.msgpack.encode(record))


def of(project: Project) -> list[Path]:
    return _spares(f"{_repository(project)}-*")


def remove(spare: Path) -> None:
    with suppress(FileNotFoundError):  # a run has just taken it
        remove_tree(spare.rename(_loans() / _unique()))


def trim() -> None:
    """Remove the spares that are too many or long unused, and what a crash left of a loan."""
    for number, spare in enumerate(_spares("*")):
        if number >= MOST_SPARES or _age(spare) > _UNUSED_SECONDS:
            remove(spare)
    for loan in _loans().glob("*"):
        has_a_worktree = (paths.state_dir() / "worktrees" / loan.name).exists()
        if not has_a_worktree and _age(loan) > _CRASHED_SECONDS:
            remove_tree(loan)


def _spares(pattern: str) -> list[Path]:
    """The latest first."""
    return sorted((paths.state_dir() / "spares").glob(pattern), key=_age)


def _loans() -> Path:
    return paths.state_folder(_LOANS)


def _age(folder: Path) -> float:
    with suppress(FileNotFoundError):
        return time.time() - folder.stat().st_mtime
    return 0


def _unique() -> str:
    return os.urandom(4).hex()


def _repository(project: Project) -> str:
    return hashed(str(git_dir(project)))[:12]


def _have_same_attributes(git: Git, one: str, other: str) -> bool:
    with suppress(GitError):  # one of the commits has been collected
        return not any(f.lower().endswith(".gitattributes") for f in git.changed_files(one, other))
    return False


def _kind(project: Project, git: Git) -> str:
    """A name for all outside the commit that decides how git writes a file."""
    import psutil

    named = git.ask("config", "--type=path", "core.attributesFile")
    default = paths.expanded(os.environ.get("XDG_CONFIG_HOME") or "~/.config") / "git/attributes"
    files = (git_dir(project) / "info/attributes", project.top / named if named else default)
    umask = os.umask(0o077)
    os.umask(umask)
    facts = (
        [identity(file, dated=True) for file in (*files, Path("/etc/gitattributes"))],
        git.ask("config", "--get-regexp", _SETTINGS),
        umask,
        psutil.boot_time() // 60,  # the files were never synced, so a power cut may have hurt them
    )
    return f"{_repository(project)}-{hashed(repr(facts))[:12]}"
