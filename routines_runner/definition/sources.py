"""The places that routine files are read from, and which files in them are routines."""

import os
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache
from io import BytesIO
from pathlib import Path
from subprocess import CompletedProcess

from routines_runner.errors import UsageError
from routines_runner.models.project import ROUTINES_FOLDER, Project
from routines_runner.repo.git import git_of
from routines_runner.system.paths import personal_routines
from routines_runner.system.text import clean, one_line

SIZE_LIMIT = 1_000_000
_LONGEST_NAME = 200  # in bytes; it is also the name of a folder of logs
_LINK_MODE = "120000"
_FEW_FILES = 4

Files = Mapping[str, Sequence[str]]
_Answer = tuple[str, bytes]  # the header and the content that `git cat-file` gives
_MISSING: _Answer = ("", b"")


def name_of(path: str) -> str:
    """Return the name of the routine in a file: `team-review` for team/review.md."""
    *parts, file = path.split("/")
    is_named_by_its_folder = bool(parts) and file.lower() == "skill.md"
    if not is_named_by_its_folder:
        parts.append(file[: -len(".md")])
    return unicodedata.normalize("NFC", clean("-".join(parts)).replace("\n", " "))


def path_for(name: str) -> str:
    """Return the file for a new routine, relative to the routines folder, or refuse the name."""
    stem = name.removesuffix(".md")
    path = f"{stem}.md"
    is_plain = all(map(_is_plain, stem.split("/")))
    is_short = len(path.encode(errors="replace")) <= _LONGEST_NAME
    if not (is_plain and is_short and is_routine(path)):
        raise UsageError(
            f"'{one_line(name, 60)}' cannot name a routine; use a short name such as "
            "nightly-review, not README and not starting with -, _ or ."
        )
    return path


def _is_plain(part: str) -> bool:
    return part[:1] not in ("", "-") and part == one_line(part)


def folded(name: str) -> str:
    """Return the name in a form to compare, since file systems may ignore case and composition."""
    return unicodedata.normalize("NFC", name).casefold()


def is_routine(path: str) -> bool:
    """Whether a Markdown file is a routine, and not a README, a base or a hidden file."""
    path = f"/{clean(path)}"  # as the name will be, which must never come to ".."
    return not (path.lower().endswith("/readme.md") or "/_" in path or "/." in path)


def _is_markdown(path: str) -> bool:
    return path.lower().endswith(".md")


class Source(ABC):
    """A routines folder, on disk or in a commit. It is listed once."""

    origin: str  # for the log
    prefix: str  # for messages
    personal = False

    @abstractmethod
    def paths(self) -> list[str]:
        """List every file, relative to the routines folder."""

    @abstractmethod
    def read(self, path: str) -> bytes:
        """Read a file, up to one byte past the size limit. Raises OSError."""

    def shown(self, path: str) -> str:
        return clean(f"{self.prefix}/{path}")

    @cached_property
    def files(self) -> Files:
        """The Markdown files, bases included, by their folded names."""
        files: dict[str, list[str]] = {}
        for path in sorted(filter(_is_markdown, self.paths())):
            files.setdefault(folded(name_of(path)), []).append(path)
        return files

    def routine_files(self, name: str) -> Sequence[str]:
        """List the files of the routine of that name. More than one is an error."""
        return self._routines.get(folded(name), ())

    def names(self) -> list[str]:
        return [name_of(paths[0]) for paths in self._routines.values() if paths]

    @cached_property
    def _routines(self) -> Files:
        return {name: list(filter(is_routine, paths)) for name, paths in self.files.items()}


class Folder(Source):
    def __init__(self, folder: Path, origin: str, prefix: str) -> None:
        self.folder = folder
        self.origin = origin
        self.prefix = prefix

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
        """List the files, except in the home folder's project, whose own routines they are."""
        is_own = os.path.realpath(self.folder) == os.path.realpath(self._project.routines)
        return [] if is_own else super().paths()


class Committed(Source):
    """The routines folder as a commit has it."""

    prefix = ROUTINES_FOLDER

    def __init__(self, project: Project, branch: str, commit: str) -> None:
        self._git = git_of(project)
        self._commit = commit
        self._folder = project.prefix + ROUTINES_FOLDER
        self.origin = f"the copy committed on {branch} at {commit[:10]}"
        self._answers: dict[str, _Answer] = {}  # by path

    def paths(self) -> list[str]:
        return list(self._objects)

    def read(self, path: str) -> bytes:
        header, content = self._answer(path)
        if header.startswith("symlink "):  # to a file outside the repository, which has one copy
            return self._read_outside(os.fsdecode(content))
        if " blob " not in header:
            raise OSError(0, "it links to a file that is not committed")
        return content

    def _read_outside(self, path: str) -> bytes:
        return _read(self._git.folder / path)

    def once_had(self, name: str) -> bool:
        """Whether this commit or an earlier one has a routine of that name."""
        return folded(name) in self._past_names

    @cached_property
    def _past_names(self) -> set[str]:
        names = set()
        for file in self._git.touched_files(self._commit, f":(literal){self._folder}/"):
            path = file.removeprefix(f"{self._folder}/")
            if _is_markdown(path) and is_routine(path):
                names.add(folded(name_of(path)))
        return names

    @cached_property
    def _objects(self) -> dict[str, str]:
        """What to ask git for to get each file. It follows a link only when given a path."""
        reply = self._cat_file([f"{self._commit}:{self._folder}"]).stdout
        header, _ = _next_answer(BytesIO(reply))
        if " tree " not in header:
            return {}
        objects = {}
        for entry in self._git.names("ls-tree", "-r", header.split()[0]):
            details, _, path = entry.partition("\t")
            mode, _, object_id = details.split()
            if mode == _LINK_MODE and "\n" not in path:  # git takes one name a line
                objects[path] = f"{self._commit}:{self._folder}/{path}"
            else:
                objects[path] = object_id
        return objects

    def _answer(self, path: str) -> _Answer:
        """Ask git for a file. A run needs only a few; a reader that wants more gets all at once."""
        if path not in self._answers:
            if len(self._answers) < _FEW_FILES:
                self._ask_for([path])
            else:
                self._ask_for(list(filter(_is_markdown, self._objects)))
        return self._answers.get(path, _MISSING)

    def _ask_for(self, paths: Sequence[str]) -> None:
        done = self._cat_file([self._objects[path] for path in paths])
        if done.returncode != 0:
            raise OSError(0, f"git failed: {one_line(os.fsdecode(done.stderr))}")
        reply = BytesIO(done.stdout)
        for path in paths:
            answer = _next_answer(reply)
            if answer != _MISSING:  # a partial clone may get it later
                self._answers[path] = answer

    def _cat_file(self, names: Sequence[str]) -> CompletedProcess[bytes]:
        wanted = os.fsencode("".join(f"{name}\n" for name in names))
        return self._git.run("cat-file", "--batch", "--follow-symlinks", stdin=wanted)


class Pushed(Committed):
    """The routines folder on a remote's branch.

    What is pushed there takes effect unseen, so its links may not lead to this machine's files.
    """

    @classmethod
    def last_fetched(cls, project: Project, branch: str) -> "Pushed | None":
        """Return the folder as it was last fetched, or None if the branch never was.

        A commit never changes, so a process reads it once, unless it found nothing there.
        """
        commit = git_of(project).resolve(f"refs/remotes/{branch}")
        if not commit:
            return None
        known = _pushed(project, branch, commit)
        if known.files:
            return known
        return cls(project, branch, commit)

    def _read_outside(self, path: str) -> bytes:
        raise OSError(0, "it links to a file outside the repository")


_pushed = lru_cache(maxsize=16)(Pushed)


def _next_answer(reply: BytesIO) -> _Answer:
    """Take one answer from what `git cat-file --batch` has printed."""
    header = os.fsdecode(reply.readline()).removesuffix("\n")
    size = header.rpartition(" ")[2]
    if not size.isdecimal():
        return _MISSING
    content = reply.read(int(size))
    reply.readline()
    return header, content[: SIZE_LIMIT + 1]


def _read(path: str | Path) -> bytes:
    # Without O_NONBLOCK, opening a named pipe would wait for ever.
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    try:
        size = min(os.fstat(descriptor).st_size, SIZE_LIMIT)
        return os.read(descriptor, size + 1)
    except BlockingIOError:  # a pipe that has a writer, and nothing in it
        return b""
    finally:
        os.close(descriptor)
