"""Tell a proposal's own commits from its base's, and take out those that the base has dropped."""

import re
import shlex
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress

from routines_runner.errors import RoutinesError, UsageError
from routines_runner.models.project import Project
from routines_runner.models.records import Proposal
from routines_runner.models.routine import Deliver, Routine
from routines_runner.repo import branches, merging, remotes
from routines_runner.repo.commits import git_as_user
from routines_runner.repo.default_branch import default_branch
from routines_runner.repo.git import GitError, git_dir, git_of
from routines_runner.repo.messages import commit_message
from routines_runner.repo.names import run_ref
from routines_runner.store.context import Context

_MERGE_OF_A_BRANCH = re.compile(r"Merge (?:remote-tracking )?branch '([^']+)'")


class DroppedCommitError(RoutinesError):
    pass


class Fork:
    """Where a commit leaves what is, or once was, on a base."""

    def __init__(
        self,
        project: Project,
        base: str,
        tip: str,
        recorded: Iterable[str],
        own: Collection[str] = (),
    ) -> None:
        self._project, self._git, self.tip = project, git_of(project), tip
        git, now = self._git, branches.resolve_base(project, base)
        known = list(dict.fromkeys(filter(None, (now, *recorded))))
        if known != [now]:  # a rewritten commit may have been collected since
            listing = ("rev-list", "--no-walk=unsorted", "--ignore-missing", "--stdin")
            known = git(*listing, stdin="".join(f"{commit}\n" for commit in known)).split()
        if not known:
            raise GitError(f"its base, {base}, is gone; restore it")
        self.base_tip = now or known[-1]
        # These cover a base that a person has merged in or rebased on by hand.
        by_hand = (*self._merged_in(base, known), *branches.former_tips(project, base))
        self.points = self._common(*known, *by_hand)
        if not set(own).isdisjoint(self._only_in(self.points, known)):
            self.points = self._common(*known)  # they merged the proposal, and then undid that
        self.dropped = [c for c in self.points if not git.is_ancestor(c, self.base_tip)]
        self._known = known

    def carry(self, message: str, onto: str | None = None) -> str:
        """Return the tip's own work on top of the base, or of `onto`. Raises on a conflict."""
        git = git_as_user(self._project)
        return merging.carry(git, self.tip, onto or self.base_tip, self.points, message)

    def cleaned(self, message: str) -> str:
        return self.carry(message) if self.dropped else self.tip

    def to_record(self) -> tuple[str, ...]:
        """Return the cleaned tip's `bases`. What was dropped stays: a remote may still have it."""
        gone = self._only_in(self._known, [self.base_tip])
        gone = [commit for commit in self._known if commit in gone]
        on = [self.base_tip] if self.dropped else self.points
        return tuple(dict.fromkeys([*gone, *self.dropped, *on]))

    def only_undoes_what_was_dropped(self) -> bool:
        """Whether its own work is nothing without those commits, as when it deletes their files."""
        git = self._git
        own = {file for point in self.dropped for file in git.changed_files(point, self.tip)}
        left = (git.changed_files(kept, self.tip) for kept in self._common(self.base_tip))
        return bool(own) and all(map(own.isdisjoint, left))

    def _merged_in(self, base: str, known: list[str]) -> Iterator[str]:
        """Give what was merged in as the base, going by the messages of git and of the forges."""
        names = {base, remotes.split_remote(self._project, base)[1]}
        for merge in self._git.commits("%P%n%s", "--merges", self.tip, "--not", *known):
            parents, _, subject = merge.partition("\n")
            if (merged := _MERGE_OF_A_BRANCH.match(subject)) and merged[1] in names:
                yield parents.split()[1]

    def _only_in(self, tips: list[str], others: list[str]) -> list[str]:
        tips = [tip for tip in tips if tip not in others]
        return self._git("rev-list", *tips, "--not", *others).split() if tips else []

    def _common(self, *others: str) -> list[str]:
        return (self._git.ask("merge-base", "--all", self.tip, *others) or "").split()


def base_of(project: Project, routine: Routine) -> str:
    """Return the name of the routine's base. It is `HEAD` in a repository with no branch."""
    git_dir(project)
    if routine.base:
        return routine.base
    default = default_branch(project)
    is_remote = bool(routine.follow) or routine.deliver is not Deliver.BRANCH
    return (is_remote and default.upstream) or default.name if default else "HEAD"


def reviewed_part(project: Project, routine: Routine | None, commit: str) -> str:
    """The last commit whose agent settings count. The rest may be a run's or a stranger's."""
    base = base_of(project, routine) if routine and routine.worktree else "HEAD"
    tip = branches.resolve_base(project, base)
    if tip is None:
        raise UsageError(f"the base, {base}, has no commit; correct `base` in the routine's file")
    return git_of(project).ask("merge-base", tip, commit) or tip


def follow_base(ctx: Context, proposal: Proposal) -> Proposal:
    """If its base is gone, move it to the new name, or else to its routine's present base."""
    project = ctx.project
    if branches.resolve_base(project, proposal.base):
        return proposal
    base = branches.new_name(project, proposal.base)
    with suppress(GitError):  # the default branch may be unknown
        definition = ctx.library.automatic(proposal.routine)
        if not base and definition and definition.routine:
            base = base_of(project, definition.routine)
    if not (base and branches.resolve_base(project, base)):
        return proposal
    return ctx.store.proposals.update(proposal, base=base, bases=bases_of(ctx, proposal))


def fork_of(ctx: Context, proposal: Proposal, tip: str) -> Fork:
    return Fork(ctx.project, proposal.base, tip, bases_of(ctx, proposal), proposal.commits)


def bases_of(ctx: Context, proposal: Proposal) -> tuple[str, ...]:
    """0.1.0 recorded none. There it is the parent of the first commit, however often rebased."""
    if proposal.bases:
        return proposal.bases
    git, commits = git_of(ctx.project), proposal.commits[proposal.superseded :]
    first = commits and ctx.store.runs.that_saved(proposal.project, proposal.routine, commits[0])
    if not (first and first.base_commit and git.resolve(commits[0]) and git.resolve(commits[-1])):
        return ()
    fields = "%P%n%at %ae %s"  # what a rebase leaves as it was
    oldest = git.commits(fields, "--first-parent", f"{first.base_commit}..{commits[0]}")[-1:]
    copies = git.commits(fields, "--first-parent", f"{first.base_commit}..{commits[-1]}")
    mark = [entry.partition("\n")[2] for entry in oldest]
    parents = [entry.split()[0] for entry in copies if entry.partition("\n")[2] in mark]
    # Those of its merges with the base.
    merged = git.commits("%P%n%ce %s", "--merges", f"{first.base_commit}..{commits[-1]}")
    parents = [e.split()[1] for e in merged if e.endswith(f" Merge {proposal.base}")] + parents[-1:]
    return (first.base_commit, *parents[::-1])


def remove_dropped(ctx: Context, proposal: Proposal) -> Proposal:
    """Rebuild the branch without what its base has dropped. Raises if it cannot be rebuilt."""
    tip = branches.tip(ctx.project, proposal.branch)
    if tip is None or not branches.resolve_base(ctx.project, proposal.base):
        return proposal
    fork = fork_of(ctx, proposal, tip)
    try:
        new = fork.cleaned(commit_message(proposal.summary, proposal.routine, proposal.run))
        if new == fork.base_tip and fork.only_undoes_what_was_dropped():
            raise GitError("nothing else would be left of it")  # and it would pass for merged
        proposal = rewrite_branch(ctx, proposal, tip, new)
    except GitError as error:
        raise DroppedCommitError(f"{error}, so {describe_dropped(proposal, fork)}") from None
    bases = fork.to_record()
    return (
        proposal if bases == proposal.bases else ctx.store.proposals.update(proposal, bases=bases)
    )


def describe_dropped(proposal: Proposal, fork: Fork) -> str:
    commit = fork.dropped[0][:10]
    rebase = shlex.join(["git", "rebase", "--onto", proposal.base, commit, proposal.branch])
    fix = f"run `{rebase}`, or reject it"
    return f"{proposal.branch} still holds {commit}, which {proposal.base} has dropped; {fix}"


def rewrite_branch(ctx: Context, proposal: Proposal, tip: str, new: str) -> Proposal:
    """Move the branch to other commits with the same work. A person's stay on a ref."""
    if new == tip:
        return proposal
    edited = proposal.edited or tip not in proposal.commits
    if edited:
        keep_tip(ctx.project, proposal.run, f"before-{tip[:10]}", tip)
    # Recorded first, or after a crash the new commit would pass for a person's.
    proposal = ctx.store.proposals.update(proposal, commits=(*proposal.commits, new), edited=edited)
    try:
        branches.move(ctx.project, proposal.branch, old=tip, new=new)
    except GitError:
        ctx.store.proposals.update(proposal, commits=proposal.commits[:-1])
        raise
    return proposal


def keep_tip(project: Project, run_id: str, label: str, tip: str) -> None:
    git_of(project)("update-ref", run_ref(run_id, label), tip)
