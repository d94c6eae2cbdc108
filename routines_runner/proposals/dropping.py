"""Take one run's commits out of a proposal, and leave the others as they are."""

from itertools import takewhile

from routines_runner.errors import RoutinesError, UsageError
from routines_runner.models import threads
from routines_runner.models.runs import Run
from routines_runner.proposals.evidence import Evidence, evidence_of
from routines_runner.proposals.open_proposal import OpenProposal, keep_commit
from routines_runner.repo import branches, merging
from routines_runner.repo.commits import Commit, copy_commit, read_commits
from routines_runner.repo.git import Git
from routines_runner.system.text import one_line, some_of

DROPPED = "dropped"  # the last part of the ref that keeps them


def drop(proposal: OpenProposal, git: Git, run: Run) -> None:
    """Rewrite the branch without the run's commits, or change nothing and raise."""
    record = proposal.record
    base_tip, tip = proposal.ends()
    evidence = evidence_of(proposal.ctx, record)
    turns = evidence.turns
    theirs = [commit for turn in turns if turn.run.id == run.id for commit in turn.commits]
    unwanted = [commit for commit in theirs if len(commit.parents) == 1]  # and no merge of the base
    if not unwanted:
        raise UsageError(f"run {run.id} has no commit of its own on {record.branch}")
    _require_only_its_own(proposal, run)
    _require_not_combined(evidence, run)
    branches.require_idle(proposal.project, record.branch)
    new = tip
    for commit in reversed(unwanted):  # so that those still to go keep their ids
        new = _without(git, new, commit, run)
    borrowed = [commit.id for each in evidence.borrowed for commit in each.commits]
    started_from = [git("merge-base", base_tip, new), *borrowed[-1:]]
    if any(git.have_same_files(new, start) for start in started_from):
        raise UsageError(f"{record.branch} has nothing but the work of run {run.id}; reject it")
    keep_commit(proposal.project, run.id, DROPPED, unwanted[-1].id)
    proposal.rewrite(new)
    others = [turn.run for turn in turns if turn.commits and turn.run.id != run.id]
    summary = others[-1].summary if others else record.summary
    proposal.update(dropped_runs=(*record.dropped_runs, run.id), summary=summary)
    proposal.still_counts_as_shown()


def _require_only_its_own(proposal: OpenProposal, run: Run) -> None:
    situation = proposal.ctx.store.situations.get(run.id)
    if situation and situation.start and (files := situation.start.owed_to_the_proposal):
        cause = f"it resolved a conflict, so it holds earlier runs' changes to {some_of(files)}"
        raise _cannot(run, cause)


def _require_not_combined(evidence: Evidence, run: Run) -> None:
    """Raise if its commit stands for earlier ones too, as after `accept --only` or a rebuild."""
    earlier = list(takewhile(lambda turn: turn.run.id != run.id, evidence.turns))
    if any(turn.commits for turn in earlier):  # the combined commit is always the first
        return
    if any(turn.run.commit and threads.is_done(turn.run) for turn in earlier):
        raise _cannot(run, "its changes and those of earlier runs have become one commit")
    if evidence.proposal.edited and not evidence.commits_of_others:
        raise _cannot(run, "its changes and those made by hand have become one commit")


def _without(git: Git, tip: str, unwanted: Commit, run: Run) -> str:
    """Return a copy of the tip, in whose history that commit and its changes never were."""
    [parent] = unwanted.parents
    copies = {unwanted.id: parent}
    for commit in read_commits(git, "--ancestry-path", f"{unwanted.id}..{tip}"):
        try:
            tree = merging.merged_tree(git, commit.id, parent, since=unwanted.id)
        except merging.ConflictError as error:
            subject = one_line(commit.subject)
            later = f"a later commit, {commit.id[:10]} ({subject})"
            raise _cannot(run, f"{later}, builds on it in {some_of(error.files)}") from None
        parents = [copies.get(each, each) for each in commit.parents]
        copies[commit.id] = copy_commit(git, commit, tree, parents)
    return copies[tip]


def _cannot(run: Run, cause: str) -> RoutinesError:
    fix = "reply, and ask for its change to be undone"
    return RoutinesError(f"run {run.id} cannot be dropped, as {cause}; {fix}")
