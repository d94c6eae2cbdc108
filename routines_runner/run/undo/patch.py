"""Show what a run changed in the checkout, as git would. No repository of the owner's is used."""

import tempfile
from collections.abc import Mapping
from pathlib import Path

from routines_runner.errors import RoutinesError
from routines_runner.repo import diffs
from routines_runner.repo.git import RUNNER_IDENTITY, Git
from routines_runner.run.undo.files import stamp_of
from routines_runner.run.undo.record import folder_of, records_of

_AS_THEY_ARE = "* -text -filter -ident -working-tree-encoding\n"


def checkout_patch(run_id: str, *options: str) -> str:
    """Return the difference from before each file's first change to after its last."""
    before: dict[str, Path] = {}
    after: dict[str, Path] = {}
    for record in records_of(run_id):
        changes = record.changes()
        for path in set(changes.files).difference(changes.unkept):
            before.setdefault(path, record.before)
            after[path] = record.after
    if not folder_of(run_id).is_dir():
        raise RoutinesError(f"the copies of what run {run_id} changed are gone")
    # Beside the copies, which are private.
    with tempfile.TemporaryDirectory(dir=folder_of(run_id)) as folder:
        git = Git(Path(folder), RUNNER_IDENTITY | {"GIT_DIR": folder})
        git("init", "-q", "--bare", "--template=")
        Path(folder, "info").mkdir()
        Path(folder, "info/attributes").write_text(_AS_THEY_ARE)
        old = git.commit(_tree(git, before), [], "Before")
        new = git.commit(_tree(git, after), [old], "After")
        return diffs.patch(git, old, new, "--no-renames", *(options or ["--patch"]))


def _tree(git: Git, files: Mapping[str, Path]) -> str:
    """Write a tree that has each path as the given folder has it."""
    git("read-tree", "--empty")
    for folder in set(files.values()):
        if names := [p for p, source in files.items() if source == folder and stamp_of(folder, p)]:
            there = git.within(folder, GIT_WORK_TREE=str(folder))
            there("update-index", "--add", "--replace", "-z", "--stdin", stdin="\0".join(names))
    return git("write-tree")
