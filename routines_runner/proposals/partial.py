"""Split a proposal in two by its files, for `accept --only`."""

import os
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from routines_runner.errors import UsageError
from routines_runner.models.records import Proposal
from routines_runner.repo import diffs, merging
from routines_runner.repo.commits import git_as_user
from routines_runner.repo.diffs import Entry
from routines_runner.repo.git import Git
from routines_runner.repo.messages import commit_message
from routines_runner.store.context import Context

Changes = Mapping[str, tuple[Entry, Entry]]


class Split(Struct, frozen=True):
    """Two commits, each straight on the one at which the proposal leaves its base."""

    taken: str
    left: str
    taken_files: list[str]
    left_files: list[str]


def split(
    ctx: Context, proposal: Proposal, base: str, tip: str, paths: Sequence[str]
) -> Split | None:
    """Return None if the paths cover all of it."""
    git = git_as_user(ctx.project)
    fork = git("merge-base", base, tip)
    changes = diffs.changes(git, fork, tip)
    chosen = {file for path in paths for file in _files_at(ctx, proposal, changes, path)}
    for pair in diffs.renames(git, fork, tip):  # `diff` shows the two names as one file
        if chosen.intersection(pair):
            chosen.update(pair)
    taken, left = sorted(chosen), sorted(changes.keys() - chosen)
    if not left:
        return None
    message = commit_message(proposal.summary, proposal.routine, proposal.run)
    one, other = (_commit_of(git, fork, changes, files, message) for files in (taken, left))
    return Split(one, other, taken, left)


def _files_at(ctx: Context, proposal: Proposal, changes: Changes, path: str) -> list[str]:
    """A path is read from the current folder, else as `diff` shows it, else from the project's."""
    project = ctx.project
    starts = (Path.cwd(), project.top, project.root)
    for start in (folder for folder in starts if folder.is_relative_to(project.top)):
        wanted = os.path.normpath(start / path)
        if found := [file for file in changes if (project.top / file).is_relative_to(wanted)]:
            return found
    held = merging.some_of(list(changes))
    raise UsageError(f"{proposal.branch} does not change '{path}'; it changes {held}")


def _commit_of(git: Git, fork: str, changes: Changes, files: list[str], message: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        index = git.within(git.folder, GIT_INDEX_FILE=str(Path(folder, "index")))
        index("read-tree", fork)
        lines = diffs.index_info({file: changes[file][1] for file in files})
        index("update-index", "-z", "--index-info", stdin=lines)
        tree = index("write-tree")
    if others := sorted(diffs.changes(git, fork, tree).keys() ^ files):
        names = merging.some_of(others)
        raise UsageError(f"a file and a folder take each other's place at {names}; take both")
    return git.commit(tree, [fork], message)
