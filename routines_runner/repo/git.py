"""Run git with no hooks, no prompts and nothing of the user's set-up."""

import os
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import ContextVar
from datetime import datetime
from pathlib import Path
from typing import BinaryIO

from routines_runner.errors import RoutinesError
from routines_runner.models.project import Project
from routines_runner.repo.environment import git_variables
from routines_runner.system import locks
from routines_runner.system.leaving import Audience, leaving
from routines_runner.system.text import one_line

OLDEST_GIT = (2, 38)  # for `merge-tree --write-tree`
NETWORK_SECONDS = 60
_LOCAL_SECONDS = 300
_STOP_SECONDS = 2
_TICK_SECONDS = 0.1
OBJECT_ID = re.compile(r"[0-9a-f]{40,64}")
_NO_GIT = "git is not on the PATH; install git 2.38 or newer"

_HOOKS = """
    post-checkout post-index-change reference-transaction post-merge pre-push pre-auto-gc
    pre-commit prepare-commit-msg commit-msg post-commit pre-merge-commit post-rewrite
"""
# The rest of the user's settings do not reach plumbing.
_CONFIG = (
    "core.hooksPath=/dev/null",
    *(f"hook.{event}.enabled=false" for event in _HOOKS.split()),  # those that are in the config
    "core.fsmonitor=false",
    "core.quotePath=false",
    "core.abbrev=auto",
    "core.bigFileThreshold=512m",
    "core.ignoreStat=false",
    "core.trustCtime=true",
    "core.checkStat=default",
    "core.splitIndex=false",
    "core.safecrlf=false",
    "core.fsync=objects,reference",  # a worktree is removed once they are written
    "core.fsyncMethod=batch",
    "core.filesRefLockTimeout=5000",  # a dead supervisor's git may still be syncing the ref
    "push.gpgSign=false",
    "diff.suppressBlankEmpty=false",
    "i18n.commitEncoding=UTF-8",
    "i18n.logOutputEncoding=UTF-8",
    "merge.renormalize=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "submodule.recurse=false",
    "color.ui=false",
)
_ENV = {
    "GIT_TERMINAL_PROMPT": "0",
    "GCM_INTERACTIVE": "never",
    "SSH_ASKPASS_REQUIRE": "never",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_EDITOR": "true",
    "GIT_DIFF_OPTS": "",
    "LC_ALL": "C",
    "LANGUAGE": "en",  # some failures are told apart by their words
}
RUNNER_IDENTITY = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "routines"), ("EMAIL", "routines@localhost"))
}
_check: ContextVar[Callable[[], None]] = ContextVar("check", default=lambda: None)


class GitError(RoutinesError):
    pass


class Git:
    """git in one folder. Calling it gives the output, and raises `GitError` on failure."""

    def __init__(
        self, folder: Path, env: Mapping[str, str], config: Sequence[str] = _CONFIG
    ) -> None:
        self.folder = folder
        self.env = env
        self._config = config

    def within(self, folder: Path, **env: str) -> "Git":
        """Return git in another folder, or with more variables."""
        return Git(folder, {**self.env, **env}, self._config)

    def with_setting(self, *settings: str) -> "Git":
        return Git(self.folder, self.env, (*self._config, *settings))

    def without_index(self) -> "Git":
        """Return git with no index. `diff-tree` would read all of it, and needs none of it."""
        return self.within(self.folder, GIT_INDEX_FILE="")

    def __call__(self, *arguments: str, stdin: str = "", seconds: float = _LOCAL_SECONDS) -> str:
        done = self.run(*arguments, stdin=os.fsencode(stdin), seconds=seconds)
        if done.returncode != 0:
            raise _failure(arguments[0], done)
        return os.fsdecode(done.stdout).removesuffix("\n")

    def ask(self, *arguments: str) -> str | None:
        """Return the output, or None if git answers no with its exit code."""
        done = self.run(*arguments)
        if done.returncode != 0:
            return None
        return os.fsdecode(done.stdout).removesuffix("\n")

    def names(self, command: str, *arguments: str) -> list[str]:
        """Return the file names that a command lists."""
        return [name for name in self(command, "-z", *arguments).split("\0") if name]

    def resolve(self, revision: str) -> str | None:
        return self.ask("rev-parse", "--verify", "-q", "--end-of-options", f"{revision}^{{commit}}")

    def resolve_all(self, *revisions: str, or_raise: bool = False) -> dict[str, str]:
        """Return the commit of each revision that has one.

        git gives up in a broken repository, and at one such as `@{upstream}` where there is none.
        The rest then have no commit, unless `or_raise` is given.
        """
        asked = os.fsencode("".join(f"{revision}^{{commit}}\n" for revision in revisions))
        done = self.run("cat-file", "--batch-check=%(objectname)", stdin=asked)
        if or_raise and done.returncode != 0:
            raise _failure("cat-file", done)
        answers = zip(revisions, os.fsdecode(done.stdout).split("\n"), strict=False)
        return {revision: answer for revision, answer in answers if OBJECT_ID.fullmatch(answer)}

    def commit_at(self, revision: str, moment: datetime) -> str | None:
        """Return the commit that a branch was on at that time, going by the commits' dates."""
        before = f"--min-age={int(moment.timestamp())}"
        return self.ask("rev-list", "-1", "--first-parent", before, revision, "--") or None

    def tree(self, commit: str) -> str:
        return self("rev-parse", f"{commit}^{{tree}}")

    def have_same_files(self, one: str, other: str) -> bool:
        ours, theirs = self("rev-parse", f"{one}^{{tree}}", f"{other}^{{tree}}").split()
        return ours == theirs

    def is_ancestor(self, older: str, newer: str) -> bool:
        if older == newer and OBJECT_ID.fullmatch(older):
            return True
        return self.ask("merge-base", "--is-ancestor", older, newer) is not None

    def changed_files(self, older: str, newer: str) -> list[str]:
        each = ("-r", "--name-only", "--ignore-submodules=none")
        return self.without_index().names("diff-tree", *each, older, newer)

    def touched_files(self, commits: str, *paths: str) -> set[str]:
        """Return every file that one of the commits changed, below `paths` if any are given."""
        listed = self("rev-list", commits, "--", *paths) + "\n"
        each = ("--stdin", "--root", "-r", "-z", "--name-only", "--no-commit-id", "--", *paths)
        return set(self("diff-tree", *each, stdin=listed).split("\0")) - {""}

    def commits(self, fields: str, *revisions: str) -> list[str]:
        """List commits in a `--format`. Unlike `git log`, this obeys no `log.*` setting."""
        listed = self("rev-list", "--no-commit-header", f"--format={fields}%x00", *revisions, "--")
        return [entry.removeprefix("\n") for entry in listed.split("\0")[:-1]]

    def version(self) -> tuple[int, ...]:
        return tuple(map(int, re.findall(r"\d+", self("version"))[:2]))

    def commit(self, tree: str, parents: list[str], message: str) -> str:
        flags = (flag for parent in parents for flag in ("-p", parent))
        return self("commit-tree", tree, *flags, stdin=leaving(message, Audience.PLAIN))

    def run(
        self, *arguments: str, stdin: bytes = b"", seconds: float = _LOCAL_SECONDS
    ) -> subprocess.CompletedProcess[bytes]:
        settings = (word for setting in self._config for word in ("-c", setting))
        argv = ["git", "-C", str(self.folder), *settings, *arguments]
        # A file, since `communicate` stops feeding a pipe once it has timed out.
        with tempfile.TemporaryFile() if stdin else Path(os.devnull).open("wb+") as given:
            given.write(stdin)
            given.seek(0)
            process = _start(argv, given, {**_ENV, **self.env})
        with process:
            try:
                output = _communicate(process, seconds)
            except subprocess.TimeoutExpired:
                raise GitError(f"git {arguments[0]} took over {seconds:.0f} seconds") from None
            finally:
                if process.returncode is None:
                    _stop(process)
        return subprocess.CompletedProcess(argv, process.returncode, *output)


def _failure(command: str, done: "subprocess.CompletedProcess[bytes]") -> GitError:
    complaint = one_line((done.stderr or done.stdout).decode(errors="replace"), 500)
    return GitError(f"git {command} failed: {complaint}")


def _start(argv: list[str], stdin: BinaryIO, env: dict[str, str]) -> "subprocess.Popen[bytes]":
    try:
        return subprocess.Popen(
            argv,
            cwd="/",  # our own folder may have been removed
            env=os.environ | env,
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,  # no terminal to prompt on, and one group to kill
        )
    except (FileNotFoundError, PermissionError) as error:
        raise GitError(_NO_GIT) from error


@contextmanager
def interruptible(check: Callable[[], None]) -> Iterator[None]:
    """Call `check` again and again while git runs. What it raises ends git, and is passed on."""
    token = _check.set(check)
    try:
        yield
    finally:
        _check.reset(token)


def _communicate(process: "subprocess.Popen[bytes]", seconds: float) -> tuple[bytes, bytes]:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(subprocess.TimeoutExpired):
            return process.communicate(timeout=_TICK_SECONDS)
        _check.get()()
    raise subprocess.TimeoutExpired(process.args, seconds)


def _stop(process: "subprocess.Popen[bytes]") -> None:
    """End git and its children. SIGTERM comes first, on which git removes its lock files."""
    with suppress(ProcessLookupError, PermissionError):  # macOS gives the latter for a dead group
        os.killpg(process.pid, signal.SIGTERM)
        with suppress(subprocess.TimeoutExpired):
            process.wait(_STOP_SECONDS)
        os.killpg(process.pid, signal.SIGKILL)


def git_dir(project: Project) -> Path:
    if project.git_dir is None:
        raise GitError(f"{project.path} is not a git repository; run `git init` and commit")
    return Path(project.git_dir)


def git_of(project: Project) -> Git:
    """Return git in the project's checkout, as the runner. Raises if it has no repository."""
    git_dir(project)
    return Git(project.top, RUNNER_IDENTITY | git_variables(project))


def git_trouble(project: Project) -> str | None:
    """Say why the runner's git cannot work in the project, or return None."""
    try:
        git = git_of(project)
        if (version := git.version()) < OLDEST_GIT:
            found = ".".join(map(str, version))
            needed = ".".join(map(str, OLDEST_GIT))
            return f"git {found} is too old; put git {needed} or newer first on your PATH"
        git("rev-parse", "--git-dir")  # an older git refuses a newer repository format
    except GitError as error:
        if "repository extension" in str(error):
            return f"{error}; put a newer git first on your PATH"
        return str(error)
    return None


def repository_lock(project: Project, name: str = "worktrees") -> AbstractContextManager[None]:
    """Take one of the runner's locks. git's commands trip if two add worktrees or fetch at once."""
    folder = git_dir(project) / "routines"
    folder.mkdir(exist_ok=True)
    return locks.locked(folder / f"{name}.lock", check=_check.get())
