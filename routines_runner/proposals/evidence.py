"""Gather what a person needs to judge a proposal. `description.py` puts it into words.

This moves no branch, changes no record and asks no remote.
"""

from collections.abc import Mapping, Sequence

from msgspec import Struct

from routines_runner.errors import RoutinesError
from routines_runner.models.records import Pass, Proposal
from routines_runner.models.runs import Cost, Run
from routines_runner.proposals import passes
from routines_runner.proposals.base import Base
from routines_runner.proposals.passes import Verified
from routines_runner.proposals.positions import Position, plain_positions, position_of
from routines_runner.proposals.second_look import Finding, is_an_edited_test, second_look
from routines_runner.proposals.turns import Turn, runs_of, turns_of
from routines_runner.repo import comparing, merging
from routines_runner.repo.commits import Commit, read_commits
from routines_runner.repo.comparing import FileChange
from routines_runner.repo.git import Git, git_of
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
    files: tuple[FileChange, ...] = ()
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
    return _Inquiry(ctx, [proposal], ending, as_pushed).evidence()[0]


def evidence_of_all(ctx: Context, proposals: Sequence[Proposal]) -> list[Evidence]:
    """Return the evidence of each, in far fewer calls of git than one by one."""
    if not proposals:
        return []
    return _Inquiry(ctx, proposals, None, as_pushed=False).evidence()


class _Inquiry:
    def __init__(
        self, ctx: Context, proposals: Sequence[Proposal], ending: Run | None, as_pushed: bool
    ) -> None:
        self._ctx = ctx
        self._proposals = proposals
        self._as_pushed = as_pushed
        self._runs = {each.id: runs_of(ctx, each, ending) for each in proposals}
        self._targets: dict[Base, str] = {}

    def evidence(self) -> list[Evidence]:
        try:
            found = self._read_branches()
        except RoutinesError as error:
            return [self._unreadable(proposal, error) for proposal in self._proposals]
        return [found[proposal.id] for proposal in self._proposals]

    def _read_branches(self) -> dict[str, Evidence]:
        found = {}
        positions = plain_positions(self._ctx, self._proposals)
        for proposal in self._proposals:
            try:
                if proposal.id not in positions:
                    positions[proposal.id] = position_of(self._ctx, proposal)
            except RoutinesError as error:
                found[proposal.id] = self._unreadable(proposal, error)
        readable = [proposal for proposal in self._proposals if proposal.id in positions]
        git = git_of(self._ctx.project)
        spans = [(positions[each.id].fork, positions[each.id].tip) for each in readable]
        changes = comparing.files_of(git, spans)
        tests = {file for files in changes for file in files if is_an_edited_test(file)}
        hunks = comparing.hunks_of(git, spans, tests)
        as_saved = self._commits_as_saved(git, positions)
        with merging.leaving_no_objects(self._ctx.project) as scratch:
            for proposal, files in zip(readable, changes, strict=True):
                position = positions[proposal.id]
                runs = self._runs[proposal.id]
                tree, conflicts = self._merge(scratch, position)
                verified, last_pass = passes.standing(proposal, tree)
                found[proposal.id] = Evidence(
                    proposal=proposal,
                    turns=turns_of(self._ctx, proposal, runs, position.commits, as_saved),
                    verified=verified,
                    last_pass=last_pass,
                    conflicts=conflicts,
                    second_look=second_look(files, hunks),
                    tip=position.tip,
                    commits=position.commits,
                    files=tuple(files),
                )
        return found

    def _unreadable(self, proposal: Proposal, error: RoutinesError) -> Evidence:
        verified, last_pass = passes.standing(proposal, None)
        return Evidence(
            proposal=proposal,
            turns=turns_of(self._ctx, proposal, self._runs[proposal.id], (), {}),
            verified=verified,
            last_pass=last_pass,
            trouble=str(error),
        )

    def _commits_as_saved(self, git: Git, positions: Mapping[str, Position]) -> dict[str, Commit]:
        saved = {run.commit for runs in self._runs.values() for run in runs if run.commit}
        bases = {position.base.tip for position in positions.values() if position.base.tip}
        if not (saved and bases):
            return {}
        return {
            each.id: each for each in read_commits(git, "--ignore-missing", *saved, "--not", *bases)
        }

    def _merge(self, git: Git, position: Position) -> tuple[str | None, tuple[str, ...]]:
        """Return the tree that accepting it would give, or else the files that conflict."""
        if position.base not in self._targets:
            self._targets[position.base] = self._target(git, position.base)
        into = self._targets[position.base]
        if into == position.fork and position.commits:
            return position.commits[-1].tree, ()
        try:
            return merging.merged_tree(git, into, position.tip), ()
        except merging.ConflictError as error:
            return None, tuple(error.files)

    def _target(self, git: Git, base: Base) -> str:
        """Return the base's tip, or its local twin's if that has more. `accept` merges there."""
        assert base.tip
        if self._as_pushed or not base.local_tip or git.is_ancestor(base.local_tip, base.tip):
            return base.tip
        return base.local_tip
