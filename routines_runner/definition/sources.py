"""The places that routine files are read from, and which files in them are routines."""

import os
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

from routines_runner.models.project import ROUTINES_FOLDER, Project
from routines_runner.repo.git import git_of
from routines_runner.system.paths import personal_routines
from routines_runner.system.text import clean

SIZE_LIMIT = 1_000_000

Files = Mapping[str, Sequence[str]]


def name_of(path: str) -> str:
    *folders, file = path.split("/")
    parts = folders if folders and file.lower() == "skill.md" else [*folders, file[:-3]]
    return unicodedata.normalize("NFC", clean("-".join(parts)).replace("\n", " "))


def folded(name: str) -> str:
    """Names that a file system may take for one are one."""
    return unicodedata.normalize("NFC", name).casefold()


def is_routine(path: str) -> bool:
    path = f"/{clean(path)}"  # as the name will be, which must never come to ".."
    return not (path.lower().endswith("/readme.md") or "/_" in path or "/." in path)


class Source(ABC):
    origin: str  # for the log
    prefix: str  # for messages
    personal = False

    @abstractmethod
    def paths(self) -> list[str]:
        """Every file, relative to the routines folder."""

    @abstractmethod
    def read(self, path: str) -> bytes:
        """At most one byte more than the size limit. Raises OSError."""

    def shown(self, path: str) -> str:
        return clean(f"{self.prefix}/{path}")

    @cached_property
    def listing(self) -> tuple[str, ...]:
        """`paths`, asked once."""
        return tuple(self.paths())

    @cached_property
    def _index(self) -> "_Index":
        return _index_of(self.listing)

    @property
    def files(self) -> Files:
        """The Markdown files, bases included, by their folded names."""
        return self._index.files

    def routine_files(self, name: str) -> Sequence[str]:
        return self._index.routines.get(folded(name), ())

    def names(self) -> list[str]:
        return list(self._index.names)


class _Index(NamedTuple):
    files: Files
    routines: Files
    names: Sequence[str]


@lru_cache(maxsize=4)  # every claim lists the folder again, and seldom finds other names
def _index_of(paths: tuple[str, ...]) -> _Index:
    files: dict[str, list[str]] = {}
    routines: dict[str, list[str]] = {}
    names: dict[str, str] = {}
    for path in sorted(paths):
        if path.lower().endswith(".md"):
            key = folded(name := name_of(path))
            files.setdefault(key, []).append(path)
            if is_routine(path):
                routines.setdefault(key, []).append(path)
                names.setdefault(key, name)
    return _Index(files, routines, [*names.values()])


class Folder(Source):
    def __init__(self, folder: Path, origin: str, prefix: str) -> None:
        self.folder, self.origin, self.prefix = folder, origin, prefix

    def paths(self) -> list[str]:
        found = []
        for parent, folders, files in os.walk(self.folder):
            folders[:] = [name for name in folders if not name.startswith(".")]
            below = f"{parent}/".removeprefix(f"{self.folder}/")
            found += [below + name for name in files]
        return found

    def read(self, path: str) -> bytes:
        return _read(f"{self.folder}/{path}")


class Personal(Folder):
    """The user's own routines, which any project can enable."""

    personal = True

    def __init__(self, project: Project) -> None:
        super().__init__(personal_routines(), "your personal file", f"~/{ROUTINES_FOLDER}")
        self._project = project

    def paths(self) -> list[str]:
        """None in the home folder's project, whose own routines they are."""
        is_own = os.path.realpath(self.folder) == os.path.realpath(self._project.routines)
        return [] if is_own else super().paths()


class Committed(Source):
    prefix = ROUTINES_FOLDER

    def __init__(self, project: Project, branch: str, commit: str) -> None:
        self._git, self._commit = git_of(project), commit
        self._folder = project.prefix + ROUTINES_FOLDER
        self.origin = f"the copy committed on {branch} at {commit[:10]}"

    def paths(self) -> list[str]:
        return list(self._entries)

    @cached_property
    def _entries(self) -> dict[str, str]:
        """Each file's mode and id."""
        header, _ = self._look_up(self._folder, "--batch-check")
        listed = self._git.names("ls-tree", "-r", header.split()[0]) if " tree " in header else []
        return {path: about for about, _, path in (entry.partition("\t") for entry in listed)}

    def read(self, path: str) -> bytes:
        header, content = self._look_up(f"{self._folder}/{path}", "--batch")
        if header.startswith("symlink "):  # to a file outside the repository, which has one copy
            return self._read_outside(os.fsdecode(content))
        if " blob " not in header:
            raise OSError(0, "it links to a file that is not committed")
        return content[: SIZE_LIMIT + 1]

    def _read_outside(self, path: str) -> bytes:
        return _read(self._git.folder / path)

    def once_had(self, name: str) -> bool:
        return folded(name) in self._past_names

    @cached_property
    def _past_names(self) -> set[str]:
        files = self._git.touched_files(self._commit, f":(literal){self._folder}/")
        paths = (file.removeprefix(f"{self._folder}/") for file in files)
        return {folded(name_of(p)) for p in paths if p.lower().endswith(".md") and is_routine(p)}

    def _look_up(self, path: str, mode: str) -> tuple[str, bytes]:
        wanted = os.fsencode(f"{self._commit}:{path}\n")
        reply = self._git.run("cat-file", mode, "--follow-symlinks", stdin=wanted).stdout
        header, _, content = reply.partition(b"\n")
        return "" if header.endswith(b" missing") else os.fsdecode(header), content[:-1]


class Pushed(Committed):
    """What is on a remote's branch. It takes effect unseen, so it may not lead to this machine."""

    def __init__(self, project: Project, branch: str, commit: str) -> None:
        super().__init__(project, branch, commit)
        self._read = cache(super().read)

    @classmethod
    def at(cls, project: Project, branch: str, commit: str) -> "Pushed":
        """A commit never changes, so a process reads it once, unless it found nothing there."""
        known = _pushed(project, branch, commit)
        return known if known.files else cls(project, branch, commit)

    def read(self, path: str) -> bytes:
        return self._read(path)

    def _read_outside(self, path: str) -> bytes:
        raise OSError(0, "it links to a file outside the repository")


_pushed = lru_cache(maxsize=16)(Pushed)


def _read(path: str | Path) -> bytes:
    # Without O_NONBLOCK, opening a named pipe would wait for ever.
    with os.fdopen(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as file:
        return file.read(min(os.fstat(file.fileno()).st_size, SIZE_LIMIT) + 1) or b""
