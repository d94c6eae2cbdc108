"""Read every version of a file that some commits add, and rewrite them without certain ones."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from routines_runner.models.project import Project
from routines_runner.repo import diffs
from routines_runner.repo.commits import copy_commit, read_commits
from routines_runner.repo.git import Git, GitError, git_dir, git_of

_BATCH_BYTES = 50_000_000
_OVERLAP_BYTES = 100_000  # between the pieces of a large file; no secret is longer
_LFS_POINTER = re.compile(rb"version https://git-lfs\S+\noid sha256:((\w\w)(\w\w)\w{60})\n")


class Blob(Struct, frozen=True):
    id: str
    size: int
    path: str  # one of those at which it is found


def added_blobs(git: Git, tip: str, known: Sequence[str]) -> list[Blob]:
    """Return what is in any of the commits after `known`, though the last may no longer have it."""
    objects = git("rev-list", "--objects", tip, "--not", *known, "--")
    if not objects:
        return []
    fields = "--batch-check=%(objecttype) %(objectname) %(objectsize) %(rest)"
    lines = git("cat-file", fields, stdin=f"{objects}\n").split("\n")
    entries = (line.split(" ", 3) for line in lines if line.startswith("blob "))
    return [Blob(id, int(size), path) for _, id, size, path in entries]


def contents(project: Project, blobs: Sequence[Blob]) -> Iterator[tuple[Blob, bytes]]:
    """Give each blob's content. For a pointer of Git LFS, give what it points at too, in pieces."""
    git = git_of(project)
    for batch in _batches(blobs):
        done = git.run("cat-file", "--batch=", stdin="".join(f"{b.id}\n" for b in batch).encode())
        if done.returncode != 0:
            raise GitError(f"git cat-file failed: {done.stderr.decode(errors='replace')}")
        position = 0
        for blob in batch:
            content = done.stdout[position + 1 : position + 1 + blob.size]
            position += blob.size + 2  # an empty heading before it, and a newline after
            yield blob, content
            yield from ((blob, piece) for piece in _large_file(project, content))


def has_text(git: Git, commit: str, text: str) -> bool:
    """Whether any of the commit's files has that line of text, which is kept out of `ps`."""
    search = ("grep", "--quiet", "--fixed-strings", "--no-textconv", "-f", "-", commit, "--", ":/")
    return git.run(*search, stdin=text.encode(errors="replace")).returncode == 0


def changed_files_with(git: Git, older: str, newer: str, text: str) -> list[str]:
    """Return the files in which the text now stands more often, or less."""
    search = ("-r", "--name-only", "--find-renames", "--no-textconv", f"-S{text}")
    return git.without_index().names("diff-tree", *search, older, newer)


def arrivals(
    git: Git, folder: str, tip: str, since: str | None
) -> Iterator[tuple[str | None, str]]:
    """Yield the old and the new path of each file that was added or renamed, the latest first.

    An added file has no old path.
    """
    listing = ("--format=", "--name-status", "--find-renames", "--diff-filter=AR", "--topo-order")
    plain = ("--no-show-signature", "--no-follow", "--ignore-missing")
    commits = (tip, f"^{since}") if since else (tip,)
    fields = iter(git.names("log", *listing, *plain, *commits, "--", f":(literal){folder}"))
    for status in fields:
        old = next(fields) if status.startswith("R") else None
        yield old, next(fields)


def rewrite(
    git: Git,
    tip: str,
    known: Sequence[str],
    unwanted: Collection[str],
    reword: Callable[[str], str],
) -> dict[str, str]:
    """Copy the commits after `known`, and return the copy of each.

    Where one has an `unwanted` blob, that file stays as it was in the commit before.
    """
    copies: dict[str, str] = {}
    for commit in read_commits(git, tip, "--not", *known):
        parents = [copies.get(parent, parent) for parent in commit.parents]
        tree = _without(git, commit.tree, parents[0] if parents else _empty_tree(git), unwanted)
        reworded = replace(commit, message=reword(commit.message))
        if (reworded, tree, parents) == (commit, commit.tree, commit.parents):
            copies[commit.id] = commit.id
        elif len(parents) == 1 and tree == git.tree(parents[0]):  # nothing else was in it
            copies[commit.id] = parents[0]
        else:
            copies[commit.id] = copy_commit(git, reworded, tree, parents)
    return copies


def _without(git: Git, tree: str, parent: str, unwanted: Collection[str]) -> str:
    changes = diffs.changes(git, parent, tree)
    earlier = {path: old for path, (old, new) in changes.items() if new.id in unwanted}
    if not earlier:
        return tree
    return diffs.tree_with(git, tree, earlier)


def _empty_tree(git: Git) -> str:
    return git("mktree")


def _batches(blobs: Sequence[Blob]) -> Iterator[list[Blob]]:
    batch: list[Blob] = []
    size = 0
    for blob in blobs:
        batch.append(blob)
        size += blob.size
        if size > _BATCH_BYTES:
            yield batch
            batch = []
            size = 0
    if batch:
        yield batch


def _large_file(project: Project, pointer: bytes) -> Iterator[bytes]:
    if not (found := _LFS_POINTER.match(pointer)):
        return
    name, first, second = (part.decode() for part in found.groups())
    stored = git_dir(project) / "lfs/objects" / first / second / name
    if stored.is_file():
        with stored.open("rb") as file:
            for start in range(0, stored.stat().st_size, _BATCH_BYTES):
                file.seek(start)
                yield file.read(_BATCH_BYTES + _OVERLAP_BYTES)
