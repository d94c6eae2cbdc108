"""Show and compare changes, through plumbing, so that no `diff.*` or `color.*` setting applies."""

import os
import re
import tempfile
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

from routines_runner.repo.git import Git
from routines_runner.system.text import hashed

GITLINK, SYMLINK, ABSENT = "160000", "120000", "000000"  # modes

_DIFF = ("diff-tree", "-r", "--ignore-submodules=none")
# Line numbers and blob ids move with the base. A binary file has nothing but its id.
_POSITIONS = re.compile(r"^(@@ .*|index .*(?=\n--- ))$", re.MULTILINE)


class Entry(Struct, frozen=True):
    mode: str
    id: str


Changes = dict[str, tuple[Entry, Entry]]  # each path's entry before and after


def patch(git: Git, base: str, tip: str, *options: str) -> str:
    """Return what `tip` has changed since it left `base`."""
    return between(git, git("merge-base", base, tip), tip, *options)


def between(git: Git, older: str, newer: str, *options: str) -> str:
    """Return the patch from one commit's files to another's."""
    text = git(*_DIFF, "--find-renames", *(options or ["--patch"]), older, newer)
    return os.fsencode(text).decode(errors="replace")


def fingerprint(git: Git, base: str, tip: str) -> str:
    """Return a hash of those changes, which stays the same when they are rebased."""
    text = git(*_DIFF, "--unified=1", "--full-index", git("merge-base", base, tip), tip)
    return hashed(os.fsencode(_POSITIONS.sub("", text)).hex())


def changed_since_fork(git: Git, base: str, tip: str) -> list[str]:
    """Return the files that `patch` shows."""
    return git.changed_files(git("merge-base", base, tip), tip)


def changes(git: Git, older: str, newer: str) -> Changes:
    """Return each changed path, with its entry before and after."""
    fields = git.without_index().names(*_DIFF, older, newer)
    found = {}
    for header, path in zip(fields[::2], fields[1::2], strict=True):
        old_mode, new_mode, old, new, _ = header.removeprefix(":").split()
        found[path] = Entry(old_mode, old), Entry(new_mode, new)
    return found


def size(git: Git, older: str, newer: str) -> int:
    """Return the number of changed files and changed lines, added up."""
    counts = git(*_DIFF, "--shortstat", older, newer)
    return sum(map(int, re.findall(r"\d+", counts)))


def renames(git: Git, older: str, newer: str) -> list[tuple[str, str]]:
    """Return the old and the new name of each file that `patch` shows as renamed."""
    fields = git.names(*_DIFF, "--find-renames", "--diff-filter=R", older, newer)
    return list(zip(fields[1::3], fields[2::3], strict=True))


def tree_with(git: Git, tree: str, entries: Mapping[str, Entry]) -> str:
    """Return a tree that is this one but for those entries."""
    with tempfile.TemporaryDirectory() as folder:
        index = git.within(git.folder, GIT_INDEX_FILE=str(Path(folder, "index")))
        index("read-tree", tree)
        index("update-index", "-z", "--index-info", stdin=index_info(entries))
        return index("write-tree")


def index_info(entries: Mapping[str, Entry]) -> str:
    """Return the input for `git update-index -z --index-info` that sets these entries."""
    removals_first = sorted(entries.items(), key=lambda pair: pair[1].mode != ABSENT)
    return "".join(f"{entry.mode} {entry.id}\t{path}\0" for path, entry in removals_first)
