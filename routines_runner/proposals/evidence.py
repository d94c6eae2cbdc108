"""Gather what a person needs to judge a proposal. `description.py` puts it into words.

This moves no branch, changes no record and asks no remote.
"""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from routines_runner.models.records import Pass, Proposal
from routines_runner.models.runs import Cost, Run
from routines_runner.proposals import passes
from routines_runner.proposals.borrowed import Borrowed, borrowed_by, runs_with_a_start
from routines_runner.proposals.passes import Verified
from routines_runner.proposals.second_look import Finding
from routines_runner.proposals.survey import Survey
from routines_runner.proposals.turns import Turn, runs_of, turns_of
from routines_runner.repo import comparing
from routines_runner.repo.commits import Commit
from routines_runner.repo.comparing import FileChange
from routines_runner.store.context import Context


class Evidence(Struct, frozen=True, kw_only=True):
    proposal: Proposal
    turns: tuple[Turn, ...]  # oldest first; none if its runs are no longer in the history
    verified: Verified
    last_pass: Pass | None = None
    conflicts: tuple[str, ...] = ()  # the files that no longer merge
    second_look: tuple[Finding, ...] = ()
    tip: str | None = None
    commits: tuple[Commit, ...] = ()  # all of the branch's, a person's too, parents first
    borrowed: tuple[Borrowed, ...] = ()  # those of them that its runs only started from
    files: tuple[FileChange, ...] = ()
    stale_copy: str | None = None  # says so, if the remote's copy has a dropped commit
    trouble: str | None = None  # why the branch cannot be read; then only the turns are known

    @property
    def cost(self) -> Cost | None:
        """What its runs have cost together, or None if they were all commands."""
        paid = [turn.run for turn in self.turns if turn.run.has_a_cost]
        if not paid:
            return None
        amounts = [run.cost_usd for run in paid if run.cost_usd is not None]
        if not amounts:
            return Cost(None)
        is_partial = len(amounts) < len(paid)
        return Cost(sum(amounts), is_partial or any(run.cost_estimated for run in paid))

    @property
    def diffstat(self) -> str:
        return self.trouble or comparing.diffstat(self.files)

    @property
    def commits_of_others(self) -> tuple[Commit, ...]:
        """Those of a person, of a run that is not known here, and the borrowed ones."""
        known = {commit.id for turn in self.turns for commit in turn.commits}
        return tuple(commit for commit in self.commits if commit.id not in known)

    @property
    def verdicts(self) -> tuple[Run, ...]:
        """The latest word of each later routine."""
        latest = {run.routine: run for turn in self.turns for run in turn.verdicts}
        return tuple(latest.values())


def evidence_of(
    ctx: Context, proposal: Proposal, ending: Run | None = None, *, as_pushed: bool = False
) -> Evidence:
    """Return one pending proposal's evidence.

    `ending` is the run that is ending in this process, with what is about to be stored of it.
    With `as_pushed`, it is judged without the local base's commits that the remote lacks.
    """
    [evidence] = _gather(ctx, [proposal], ending, as_pushed=as_pushed)
    return evidence


def evidence_of_all(ctx: Context, proposals: Sequence[Proposal]) -> list[Evidence]:
    """Return the evidence of each, in far fewer calls of git than one by one."""
    return _gather(ctx, proposals, None, as_pushed=False)


def _gather(
    ctx: Context, proposals: Sequence[Proposal], ending: Run | None, *, as_pushed: bool
) -> list[Evidence]:
    runs = {proposal.id: runs_of(ctx, proposal, ending) for proposal in proposals}
    fired = {each.id: runs_with_a_start(ctx, each, runs[each.id]) for each in proposals}
    saved = {run.commit for of_one in runs.values() for run in of_one}
    starts = {run.request.start_commit for of_one in fired.values() for run in of_one}
    survey = Survey(ctx, proposals, as_pushed=as_pushed)
    as_saved = survey.commits_off_the_base(set(filter(None, saved | starts)))
    found = []
    for proposal in proposals:
        branch = survey.branches[proposal.id]
        verified, last_pass = passes.standing(proposal, branch.merged_tree)
        evidence = Evidence(
            proposal=proposal,
            turns=turns_of(ctx, proposal, runs[proposal.id], branch.commits, as_saved),
            verified=verified,
            last_pass=last_pass,
            conflicts=branch.conflicts,
            second_look=branch.second_look,
            tip=branch.tip,
            commits=branch.commits,
            files=branch.files,
            stale_copy=branch.stale_copy,
            trouble=branch.trouble,
        )
        borrowed = borrowed_by(ctx, fired[proposal.id], evidence.commits_of_others, as_saved)
        found.append(replace(evidence, borrowed=borrowed))
    return found
