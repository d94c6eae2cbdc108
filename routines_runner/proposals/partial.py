"""Split a proposal in two by its files, for `accept --only`."""

import os
from collections.abc import Collection, Sequence
from pathlib import Path

from msgspec import Struct

from routines_runner.errors import UsageError
from routines_runner.proposals.open_proposal import OpenProposal
from routines_runner.repo import diffs
from routines_runner.repo.diffs import Entry
from routines_runner.repo.git import Git
from routines_runner.system.text import some_of


class Split(Struct, frozen=True):
    """Two commits, each straight on the one at which the proposal leaves its base."""

    taken: str
    left: str
    taken_files: list[str]
    left_files: list[str]


def split(proposal: OpenProposal, git: Git, paths: Sequence[str]) -> Split | None:
    """Part the files at these paths from the rest. Return None if there is no rest."""
    base, tip = proposal.ends()
    fork = git("merge-base", base, tip)
    changes = diffs.changes(git, fork, tip)
    chosen = {file for path in paths for file in _files_at(proposal, changes.keys(), path)}
    for pair in diffs.renames(git, fork, tip):  # `diff` shows the two names as one file
        if chosen.intersection(pair):
            chosen.update(pair)
    taken = {file: new for file, (_, new) in changes.items() if file in chosen}
    left = {file: new for file, (_, new) in changes.items() if file not in chosen}
    if not left:
        return None
    return Split(
        taken=_commit_of(git, fork, taken, proposal.message()),
        left=_commit_of(git, fork, left, proposal.message()),
        taken_files=sorted(taken),
        left_files=sorted(left),
    )


def _files_at(proposal: OpenProposal, changed: Collection[str], path: str) -> list[str]:
    """Return the changed files at or below a path.

    It is read from the current folder, else as `diff` shows it, else from the project's folder.
    """
    top = proposal.project.top
    for start in (Path.cwd(), top, proposal.project.root):
        wanted = os.path.normpath(start / path)
        found = [file for file in changed if (top / file).is_relative_to(wanted)]
        found = found or _file_shown_as(wanted, top, changed)
        if found and start.is_relative_to(top):
            return found
    held = some_of(list(changed))
    raise UsageError(f"{proposal.record.branch} does not change '{path}'; it changes {held}")


def _file_shown_as(wanted: str, top: Path, changed: Collection[str]) -> list[str]:
    """Return a file whose name is not UTF-8, by how a diff shows that, unless two look alike."""
    alike = [file for file in changed if os.fsencode(top / file).decode(errors="replace") == wanted]
    return alike if len(alike) == 1 else []


def _commit_of(git: Git, fork: str, entries: dict[str, Entry], message: str) -> str:
    tree = diffs.tree_with(git, fork, entries)
    if others := sorted(diffs.changes(git, fork, tree).keys() ^ entries.keys()):
        names = some_of(others)
        raise UsageError(f"a file and a folder take each other's place at {names}; take both")
    return git.commit(tree, [fork], message)
