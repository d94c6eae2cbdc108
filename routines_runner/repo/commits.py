"""Make commits meet a strict remote's rules: their committer, author, sign-off and signature."""

import re
from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from routines_runner.models.project import Project
from routines_runner.models.routine import CommitStyle
from routines_runner.repo.environment import git_variables
from routines_runner.repo.git import Git, GitError, git_of
from routines_runner.system.mentions import defused_plain

_SIGNING_SECONDS = 20  # then it is waiting for a passphrase or a touch
_PERSON = re.compile(r"(.*) <(.*)>")
_RUNNER = "routines <routines@localhost>"


class Commit(Struct, frozen=True):
    id: str
    is_boundary: bool  # it was excluded, and only `--boundary` lists it
    tree: str
    parents: list[str]
    author: str  # as `Name <address>`
    authored_at: str
    committer: str
    committed_at: str
    message: str

    @property
    def subject(self) -> str:
        return self.message.partition("\n")[0]


def read_commits(git: Git, *revisions: str) -> list[Commit]:
    """Return the commits that `rev-list` finds, parents first."""
    fields = "%H%n%m%n%T%n%P%n%an <%ae>%n%aI%n%cn <%ce>%n%cI%n%B"
    entries = git.commits(fields, "--reverse", "--topo-order", *revisions)
    return [
        Commit(commit, mark == "-", tree, parents.split(), *rest)
        for commit, mark, tree, parents, *rest in (entry.split("\n", 8) for entry in entries)
    ]


def identity(project: Project) -> str:
    """Return the user's git identity, or the runner's where there is none."""
    git = Git(project.top, git_variables(project))
    found = git.ask("-c", "user.useConfigOnly=true", "var", "GIT_COMMITTER_IDENT")
    return found.rpartition(">")[0] + ">" if found else _RUNNER


def git_as_user(project: Project) -> Git:
    """Return git with the user as its committer."""
    return git_of(project).within(project.top, **_as("COMMITTER", identity(project)))


def as_author_too(git: Git) -> Git:
    return git.within(git.folder, **_as("AUTHOR", _committer(git)))


def copy_commit(
    git: Git, commit: Commit, tree: str, parents: list[str], *, sign: bool = False
) -> str:
    """Write a commit with this one's author, dates and message. The committer is that of `git`."""
    dates = {"GIT_AUTHOR_DATE": commit.authored_at, "GIT_COMMITTER_DATE": commit.committed_at}
    git = git.within(git.folder, **_as("AUTHOR", commit.author), **dates)
    flags = [*(flag for parent in parents for flag in ("-p", parent)), *(["-S"] if sign else [])]
    return git("commit-tree", tree, *flags, stdin=commit.message, seconds=_SIGNING_SECONDS)


def restyle(git: Git, tip: str, known: list[str], style: CommitStyle, *, all_of_them: bool) -> str:
    """Rewrite the commits after `known` that lack the committer, author or sign-off, or that ping.

    Without `all_of_them`, only those that the runner wrote get the author and the sign-off.
    """
    user = _committer(git)

    def rewrite(commit: Commit, parents: list[str]) -> str:
        wanted = commit
        if all_of_them or commit.author == _RUNNER:
            wanted = _in_style(git, commit, style)
        lacks_the_committer = commit.committer == _RUNNER and user != _RUNNER
        if wanted == commit and parents == commit.parents and not lacks_the_committer:
            return commit.id
        return copy_commit(git, wanted, commit.tree, parents)

    return _rewritten(git, tip, known, rewrite)


def sign(git: Git, tip: str, known: list[str]) -> str:
    """Sign the commits after `known`, if the user's git is set to sign."""
    if git.ask("config", "--type=bool", "commit.gpgSign") != "true":
        return tip

    def rewrite(commit: Commit, parents: list[str]) -> str:
        header = git("cat-file", "commit", commit.id).partition("\n\n")[0]
        if "\ngpgsig" in header and parents == commit.parents:
            return commit.id
        return copy_commit(git, commit, commit.tree, parents, sign=True)

    try:
        return _rewritten(git, tip, known, rewrite)
    except GitError as error:
        fix = "load the key into ssh-agent or gpg-agent, or use one with no passphrase"
        raise GitError(f"its commits are kept unsigned, as {error}; {fix}") from None


def _rewritten(
    git: Git, tip: str, known: list[str], rewrite: Callable[[Commit, list[str]], str]
) -> str:
    new: dict[str, str] = {}
    for commit in read_commits(git, "--ignore-missing", tip, "--not", *known):
        new[commit.id] = rewrite(commit, [new.get(parent, parent) for parent in commit.parents])
    return new.get(tip, tip)


def _in_style(git: Git, commit: Commit, style: CommitStyle) -> Commit:
    message = defused_plain(commit.message)
    if style.sign_off:
        user = _committer(git)
        message = _signed_off(git, message, [style.author or user, user])
    return replace(commit, author=style.author or commit.author, message=message)


def _signed_off(git: Git, message: str, signers: list[str]) -> str:
    lines = [f"Signed-off-by: {signer}" for signer in dict.fromkeys(signers)]
    missing = [f"--trailer={line}" for line in lines if line not in message.splitlines()]
    if not missing:
        return message
    options = ("--no-divider", "--where=end", "--if-exists=add", "--if-missing=add")
    return git("interpret-trailers", *options, *missing, stdin=message) + "\n"


def _committer(git: Git) -> str:
    return f"{git.env['GIT_COMMITTER_NAME']} <{git.env['GIT_COMMITTER_EMAIL']}>"


def _as(role: str, person: str) -> dict[str, str]:
    found = _PERSON.fullmatch(person)
    assert found
    return {f"GIT_{role}_NAME": found[1] or found[2], f"GIT_{role}_EMAIL": found[2]}
