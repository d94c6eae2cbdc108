"""Create and remove a run's worktree."""

import os
import shutil
from collections.abc import Collection, Sequence
from functools import cached_property
from pathlib import Path

from msgspec import Struct

from routines_runner.models.project import Project
from routines_runner.repo import submodules
from routines_runner.repo.config import Config
from routines_runner.repo.git import Git, GitError, git_dir, git_of, repository_lock
from routines_runner.repo.project import PRIVATE_GIT
from routines_runner.system import globs, paths
from routines_runner.system.files import remove_tree

_A_WORKER_FOR_EACH_CORE = "checkout.workers=0"
_FILTER_FIX = "; make that filter work in your own checkout, and enable the routine from that shell"


class Staged(Struct, frozen=True):
    """The paths at which the agent's index differs from a commit."""

    added: set[str]
    removed: set[str]
    changed: set[str]
    unmerged: set[str]  # a merge, a rebase or the like has left them in conflict


class Worktree:
    """A run's folder. `admin` is git's record of it, and `private` the steps' own git directory."""

    def __init__(self, project: Project, name: str) -> None:
        self.project = project
        self.folder = paths.state_folder("worktrees").resolve() / name
        self.root = self.folder / project.prefix
        self.admin = git_dir(project) / "worktrees" / name
        self.private = self.admin / PRIVATE_GIT
        self._first_commit = self.admin / "routines-first-commit"
        self._first_index = self.admin / "routines-first-index"
        self._private_index = self.admin / "routines-index"

    @cached_property
    def config(self) -> Config:
        """The owner's settings, as they apply in this worktree."""
        return Config(self._in_admin())

    @cached_property
    def refs(self) -> Git:
        """git for this worktree's HEAD and the repository's refs. It needs no folder."""
        # A hook could start a script that nobody has reviewed. git 2.54 has hooks in its config,
        # and can switch those off only by name.
        hooks = self.config.subsections("hook")
        return self._in_admin().with_setting(*(f"hook.{name}.enabled=false" for name in hooks))

    @property
    def git(self) -> Git:
        return self.refs.within(self.folder, GIT_WORK_TREE=str(self.folder))

    @property
    def runs_index(self) -> Path:
        """The index that git uses when it is started in the worktree."""
        return (self.private if self.private.exists() else self.admin) / "index"

    @property
    def git_with_runs_index(self) -> Git:
        return self.git.within(self.folder, GIT_INDEX_FILE=str(self.runs_index))

    def create(self, commit: str, reviewed: str | None = None) -> None:
        """Check the commit out.

        With `reviewed`, only that commit may say where submodules and large files come from.
        """
        if self.folder.is_relative_to(self.project.top):
            raise GitError(
                f"the state folder {paths.state_dir()} is inside the project; "
                "set ROUTINES_HOME to a folder outside it"
            )
        with repository_lock(self.project):
            # The reflog finds commits that the agent leaves behind, and is kept once it exists.
            add = ("-c", "core.logAllRefUpdates=true", "worktree", "add")
            # Locked, or the user's `git worktree prune` could drop it.
            flags = ("--detach", "--lock", "--no-checkout", "-q")
            git_of(self.project)(*add, *flags, str(self.folder), commit)
        (self.admin / "info/sparse-checkout").unlink(missing_ok=True)
        submodules.share_keys(self._checkouts_git_dir(), self.admin)
        git = self._git_for(commit, reviewed).with_setting(_A_WORKER_FOR_EACH_CORE)
        try:
            git("checkout", "--force", "--detach", "-q", commit, "--")
        except GitError as error:
            if "filter" in str(error):
                raise GitError(f"{error}{_FILTER_FIX}") from None
            raise
        self._record_first(commit, self.admin / "index")
        submodules.fill(self.project, self.folder, self.admin, commit, reviewed or commit)

    def stage(self, commit: str, reviewed: str) -> None:
        """Give the files and the index that commit's content, and leave HEAD where it is."""
        self._git_for(commit, reviewed)("read-tree", "--reset", "-u", commit)

    def write_files(self, commit: str, files: Collection[str]) -> None:
        """Give some files the content that they have in a commit, and leave the index as it is."""
        git = self.private_index(self.folder, commit).within(self.folder, GIT_LFS_SKIP_SMUDGE="1")
        git("checkout-index", "-f", "-q", "-z", "--stdin", stdin="\0".join(files))

    def uncommit(self, parent: str) -> None:
        """Put HEAD back on the last commit's parent, and keep the files as they are."""
        self.git("reset", "--soft", "-q", parent)
        self.private_index(self.folder, parent)
        self._record_first(parent, self._private_index)

    def first_commit(self) -> str:
        """Return the commit that HEAD was on before the first step."""
        return self._first_commit.read_text()

    def head(self, otherwise: str) -> str:
        """Return the commit that HEAD is on. If it is on none, put it on `otherwise`."""
        if head := self.refs.resolve("HEAD"):
            return head
        # On a branch with no commit yet, git would not show HEAD's reflog.
        self.refs.ask("update-ref", "--no-deref", "HEAD", otherwise)
        return otherwise

    def exists(self) -> bool:
        return self.folder.is_dir() and not self.folder.is_symlink()

    def history(self) -> list[tuple[str, str]]:
        """Return each commit that HEAD has been at, with git's words for how it got there."""
        walk = ("--no-show-signature", "--walk-reflogs", "--format=%H %gs", "HEAD", "--")
        entries = (line.partition(" ") for line in (self.refs.ask("log", *walk) or "").splitlines())
        return [(commit, how) for commit, _, how in entries]

    def left_out(self) -> set[str]:
        """Return the files that the agent's index does not expect on disk, as when it is sparse."""
        listed = self.git_with_runs_index.ask("ls-files", "-z", "-t") or ""
        return {entry[2:] for entry in listed.split("\0") if entry.startswith("S ")}

    def staged(self, head: str) -> Staged:
        """Compare the agent's index with `head`. One that is wrecked or gone has nothing staged."""
        listed = ""
        if self.runs_index.is_file():
            query = ("diff-index", "--cached", "--name-status", "--ignore-submodules=none", "-z")
            listed = self.git_with_runs_index.ask(*query, head, "--") or ""
        fields = listed.split("\0")
        letters = dict(zip(fields[1::2], fields[::2], strict=False))
        return Staged(
            added={path for path in letters if letters[path] == "A"},
            removed={path for path in letters if letters[path] == "D"},
            changed={path for path in letters if letters[path] in "MT"},
            unmerged={path for path in letters if letters[path] == "U"},
        )

    def private_index(self, folder: Path, commit: str) -> Git:
        """Return git with its own index of the commit, as the agent's may be locked or broken."""
        index = self._private_index
        index.with_suffix(".lock").unlink(missing_ok=True)
        git = self.refs.within(folder, GIT_INDEX_FILE=str(index), GIT_WORK_TREE=str(folder))
        if not self._first_commit.exists():
            git("read-tree", commit)
            return git
        # By its times, git reads only the files that have changed.
        shutil.copy2(self._first_index, index)
        if commit != self.first_commit():
            git("read-tree", "--reset", commit)
        return git

    def copy_ignored(self, patterns: Sequence[str]) -> list[str]:
        """Bring ignored files over from the checkout. Return their paths in the repository."""
        found = globs.find_contents(self.project.root, patterns) if patterns else {}
        wanted = {
            self.project.prefix + name: is_named
            for name, is_named in found.items()
            if not os.path.lexists(self.root / name)
        }
        if not wanted:
            return []
        listed = self.git.run("check-ignore", "-z", "--stdin", stdin=os.fsencode("\0".join(wanted)))
        ignored = set(os.fsdecode(listed.stdout).split("\0"))
        # A stray hidden file in a folder, such as .DS_Store, is left out and is no mistake.
        meant = {name for name, is_named in wanted.items() if is_named or "/." not in name}
        if exposed := meant - ignored:
            raise GitError(
                f"`copy` names {min(exposed)}, which the base does not ignore; "
                "add it to .gitignore and commit that"
            )
        names = [name for name in wanted if name in ignored]
        for name in names:
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(self.project.top / name, self.folder / name, follow_symlinks=wanted[name])
        return names

    def remove(self) -> None:
        """Remove only this worktree: `git worktree prune` would take the user's stale ones too."""
        remove_tree(self.folder)
        with repository_lock(self.project):
            remove_tree(self.admin)

    def _record_first(self, commit: str, index: Path) -> None:
        shutil.copy2(index, self._first_index)
        self._first_commit.write_text(commit)

    def _in_admin(self) -> Git:
        # Named outright, so that a deleted `.git` file cannot send git to another repository.
        return git_of(self.project).within(self.admin, GIT_DIR=str(self.admin))

    def _git_for(self, commit: str, reviewed: str | None) -> Git:
        """Return a git that fetches no large files, if an unreviewed change names their server."""
        if reviewed and ".lfsconfig" in self.refs.changed_files(reviewed, commit):
            return self.git.within(self.folder, GIT_LFS_SKIP_SMUDGE="1")
        return self.git

    def _checkouts_git_dir(self) -> Path:
        if (self.project.top / ".git").is_dir():
            return git_dir(self.project)
        return Path(git_of(self.project)("rev-parse", "--absolute-git-dir"))
