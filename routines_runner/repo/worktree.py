"""Create and remove a run's worktree."""

import os
import shutil
from collections.abc import Sequence
from contextlib import suppress

from routines_runner.models.project import Project
from routines_runner.repo import merging
from routines_runner.repo.git import (
    RUNNER_IDENTITY,
    Git,
    GitError,
    git_dir,
    git_of,
    repository_lock,
)
from routines_runner.system import globs, paths
from routines_runner.system.files import remove_tree

_SUBMODULE_SECONDS = 600


class Worktree:
    def __init__(self, project: Project, name: str) -> None:
        self.project = project
        self.folder = paths.state_folder("worktrees").resolve() / name
        self.admin = git_dir(project) / "worktrees" / name
        # Named outright, so that a deleted `.git` file cannot send git to another repository.
        location = {"GIT_DIR": str(self.admin), "GIT_WORK_TREE": str(self.folder)}
        self.git = Git(self.folder, RUNNER_IDENTITY | location)

    def create(self, commit: str) -> None:
        if self.folder.is_relative_to(self.project.root):
            raise GitError(
                f"the state folder {paths.state_dir()} is inside the project; "
                "set ROUTINES_HOME to a folder outside it"
            )
        with repository_lock(self.project):
            # Locked, or the user's `git worktree prune` could drop it.
            flags = ("--detach", "--lock", "--no-checkout", "-q")
            git_of(self.project)("worktree", "add", *flags, str(self.folder), commit)
        # The reflog finds commits that the agent leaves behind, and is kept once it exists.
        (self.admin / "logs").mkdir(exist_ok=True)
        (self.admin / "logs/HEAD").touch()
        (self.admin / "info/sparse-checkout").unlink(missing_ok=True)
        self.reset(commit)

    def reset(self, commit: str) -> None:
        self.git("reset", "--hard", "-q", commit)

    def replay(self, tip: str, onto: str, message: str) -> bool:
        """Rebase the commits of `tip` on `onto`. On a conflict, stay at `onto` and say no.

        A rebase would drop merge commits with what was resolved in them, so those get a merge.
        """
        if self.git.is_ancestor(onto, tip):
            self.reset(tip)
            return True
        if self.git("rev-list", "-1", "--merges", f"{onto}..{tip}"):
            with suppress(merging.ConflictError):
                self.reset(merging.merge(self.git, tip, onto, message))
                return True
            return False
        options = ("-q", "--merge", "--no-autosquash", "--no-update-refs", "--no-fork-point")
        if self.git.ask("rebase", *options, onto, tip) is not None:
            return True
        self.git.ask("rebase", "--abort")
        self.reset(onto)
        return False

    def uncommit(self) -> None:
        """Undo the last commit, and keep its changes in the files."""
        self.git("reset", "--soft", "-q", "HEAD^")

    def exists(self) -> bool:
        return self.folder.is_dir() and not self.folder.is_symlink()

    def head(self) -> str | None:
        return self.git.resolve("HEAD")

    def history(self) -> list[tuple[str, str]]:
        """Each commit that HEAD has been at, with git's words for how it got there."""
        reflog = self.admin / "logs/HEAD"
        lines = reflog.read_bytes().splitlines() if reflog.exists() else []
        entries = (line.decode(errors="replace").partition("\t") for line in lines)
        return [(move.split()[1], how) for move, _, how in entries if " " in move]

    def forget_history(self) -> None:
        (self.admin / "logs/HEAD").write_bytes(b"")

    def init_submodules(self) -> None:
        if (self.folder / ".gitmodules").exists():
            git = Git(self.folder)
            with repository_lock(self.project):  # it writes to the shared config
                git("submodule", "init", "-q")
            git("submodule", "update", "--init", "--recursive", "-q", seconds=_SUBMODULE_SECONDS)

    def copy_ignored(self, patterns: Sequence[str]) -> list[str]:
        """Bring ignored files over from the checkout. Returns their names."""
        found = globs.find_files(self.project.root, patterns) if patterns else []
        names = [name for name in found if not (self.folder / name).exists()]
        if not names:
            return []
        listed = self.git.run("check-ignore", "-z", "--stdin", stdin=os.fsencode("\0".join(names)))
        if exposed := set(names) - set(os.fsdecode(listed.stdout).split("\0")):
            raise GitError(
                f"`copy` names {min(exposed)}, which the base does not ignore; "
                "add it to .gitignore and commit that"
            )
        for name in names:
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(self.project.root / name, self.folder / name)
        return names

    def remove(self) -> None:
        """Only this worktree: `git worktree prune` would take the user's stale ones as well."""
        remove_tree(self.folder)
        with repository_lock(self.project):
            remove_tree(self.admin)
