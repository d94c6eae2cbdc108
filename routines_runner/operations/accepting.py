"""Merge proposals into their base, but never so that its `verify` fails."""

from collections.abc import Callable, Sequence
from functools import partial
from threading import Event

from msgspec import Struct

from routines_runner.debts.paying import pay_now
from routines_runner.definition.grants import complaint
from routines_runner.definition.loading import Definition
from routines_runner.errors import RoutinesError, StoreError, command
from routines_runner.models.outcomes import Status
from routines_runner.models.records import Proposal
from routines_runner.models.runs import Run
from routines_runner.operations import manual_runs, tries, verifying
from routines_runner.operations.authority import require_a_person
from routines_runner.operations.projects import registered
from routines_runner.proposals import passes
from routines_runner.proposals.borrowed import needing_a_look
from routines_runner.proposals.branch import ProposalBranch, pending_proposals, refresh_proposals
from routines_runner.proposals.evidence import evidence_of
from routines_runner.proposals.second_look import Concern
from routines_runner.proposals.verdicts import (
    InConflictError,
    Reviewed,
    Terms,
    UnverifiedError,
    describe_refusal,
)
from routines_runner.repo import remotes
from routines_runner.repo.git import git_of
from routines_runner.store.context import Context
from routines_runner.system.hiding import revealed
from routines_runner.system.text import counted, some_of
from routines_runner.team import team_of_routine
from routines_runner.views.lookup import routine_name
from routines_runner.views.report import Action, Line, Report, Step, StepError
from routines_runner.views.under_way import replies_to, require_no_reply


class Progress:
    """Where a front end shows what takes a while. This one shows nothing."""

    def say(self, *lines: Line) -> None:
        pass

    def attend(self, ctx: Context, queue: manual_runs.Queue) -> Run:
        """Stay with the run of `verify` until it is over."""
        [run] = manual_runs.attended(ctx, queue, lambda _: None, Event())
        return run


class AcceptOptions(Struct, frozen=True, kw_only=True):
    squash: bool = False
    only: Sequence[str] = ()
    seen: str | None = None  # the tip that was shown; without it, the last `diff` counts
    skips_verify: bool = False
    progress: Progress = Progress()


def accept(
    ctx: Context, name: str, choose: Callable[[], Proposal], options: AcceptOptions
) -> Report[Reviewed | None]:
    """Merge the proposal that is chosen once the team has been heard.

    If it conflicts, or `verify` fails on the merge, the report has failed and has the next step.
    """
    return _Acceptance(ctx, name, options).of(choose)


def accept_all(ctx: Context, name: str | None, options: AcceptOptions) -> Report[list[Reviewed]]:
    """Merge a routine's proposals or the project's, oldest first, and list those that are left."""
    require_a_person(ctx.store, "accept a proposal")
    name = name and routine_name(ctx, name)
    if name:
        team_of_routine(ctx, name).sync(ctx)
    refresh_proposals(ctx, name)
    waiting = pending_proposals(ctx, name)
    if not waiting:
        return Report([], ["No proposal waits."])
    # All files are read first, so that every merge is judged by the same ones.
    names = {proposal.routine for proposal in waiting}
    acceptances = {each: _Acceptance(ctx, each, options) for each in names}
    merged = []
    left: list[Line] = []
    for proposal in waiting:
        report = acceptances[proposal.routine].in_turn(proposal)
        options.progress.say(*report.lines)
        left += report.warnings
        if report.result:
            merged.append(report.result)
    line = f"Merged {len(merged)} of {counted(len(waiting), 'proposal')}."
    return Report(merged, [line], warnings=left, failed=len(merged) < len(waiting))


class _Acceptance:
    """Accepts a routine's proposals, by its file as that is now."""

    def __init__(self, ctx: Context, name: str, options: AcceptOptions) -> None:
        self._ctx = ctx
        self._name = name
        self._options = options
        self._team = team_of_routine(ctx, name)
        self._switch = ctx.enabled_switch(name)
        library = ctx.library
        self._definition = library.automatic(name) if self._switch else library.on_disk(name)
        self._routine = self._definition.routine if self._definition else None

    def of(self, choose: Callable[[], Proposal]) -> Report[Reviewed | None]:
        with self._team.synced(self._ctx) as warnings:
            proposal = choose()
            if look := self._look_that_is_due(proposal):
                return _refusal(look)
            try:
                merged = self._merge(proposal)
            except InConflictError as error:
                return _refusal(self._about_conflict(proposal, error))
        if not isinstance(merged, Reviewed):
            return _refusal(merged)
        debts = pay_now(self._ctx, self._name)
        return Report(merged, [*_describe(merged), *merged.remarks, *warnings, *debts])

    def in_turn(self, proposal: Proposal) -> Report[Reviewed | None]:
        """Accept one of many, so that whatever stops it stops no other."""
        try:
            return self.of(partial(self._fit_to_merge_unseen, proposal))
        except StoreError:
            raise
        except RoutinesError as error:
            cause = str(error)
            if not cause.startswith(proposal.branch):
                cause = f"{proposal.branch} was not merged: {cause}"
            return _refusal(f"{cause}.")

    def _fit_to_merge_unseen(self, proposal: Proposal) -> Proposal:
        current = ProposalBranch.holding(self._ctx, proposal).refresh()
        if current is None:
            raise RoutinesError(f"{proposal.branch} has no changes left to merge")
        require_no_reply(replies_to(self._ctx, current))
        for finding in evidence_of(self._ctx, current).second_look:
            if finding.concern is Concern.ROUTINES:  # which say how all later work is checked
                fix = f"if you agree, run {command('accept', current.entry_id)}"
                files = some_of(list(finding.files))
                raise RoutinesError(f"it changes routines ({files}); {fix}")
        return current

    def _look_that_is_due(self, proposal: Proposal) -> Step | None:
        """Return that step if it would merge others' commits, and nobody has been shown them."""
        if self._options.seen or proposal.shown:
            return None
        ctx = self._ctx
        others = needing_a_look(ctx, proposal, evidence_of(ctx, proposal).borrowed)
        if not others:
            return None
        into = remotes.local_name(ctx.project, proposal.base)
        refusal = describe_refusal(proposal, into, f"it would also merge {some_of(others)}")
        advice = "read {}, and then accept it again"
        return Step(refusal, advice, Action.SEE_CHANGES, proposal.run, proposal.entry_id)

    def _merge(self, proposal: Proposal) -> Reviewed | Line:
        """Return the merge, or how `verify` has failed on it. No lock is held while that runs."""
        branch = ProposalBranch.holding(self._ctx, proposal)
        options = self._options
        verify = self._command_to_pass(proposal)
        terms = Terms(squash=options.squash, only=options.only, verify=verify)
        try:
            return branch.accept(proposal, options.seen, terms)
        except UnverifiedError as error:
            unverified = error
        run = self._verify(proposal, unverified)
        if not run.succeeded:
            return self._about_failure(proposal, unverified, run)
        ctx = self._ctx = self._ctx.at(max(self._ctx.now, run.finished_at or self._ctx.now))
        assert verify and unverified.start.carried
        tree = git_of(ctx.project).tree(unverified.start.carried)
        passes.record_pass(ctx, proposal, tree, verify)
        self._team.sync(ctx)
        branch = ProposalBranch.holding(ctx, proposal)
        branch.refresh()
        return branch.accept(proposal, unverified.tip, terms)

    def _command_to_pass(self, proposal: Proposal) -> str | None:
        if self._options.skips_verify:
            return None
        if self._routine and self._routine.verify:
            return self._routine.verify
        if not self._had_verify(proposal):
            return None
        if proposal.passes:
            return revealed(proposal.passes[-1].command)
        into = remotes.local_name(self._ctx.project, proposal.base)
        raise _cannot_verify(proposal, into, *self._about_lost_verify())

    def _had_verify(self, proposal: Proposal) -> bool:
        """Whether the owner can count on a check that the file no longer gives."""
        if self._switch is None:
            return bool(proposal.passes)
        if "verify" in self._switch.allowed.values:
            return True
        # It was enabled without one, so a pass counts only if the file cannot say otherwise.
        return bool(proposal.passes) and self._routine is None

    def _about_lost_verify(self) -> tuple[str, str]:
        """Return the cause and its fix."""
        if self._definition is None or self._definition.routine is None:
            return "its file is gone or cannot be used", f"see {command('check', self._name)}"
        cause = f"it has been taken out of {self._definition.file}"
        if self._switch:
            return cause, f"if you agree, run {self._switch.enable_again()}"
        return cause, "put it back"

    def _verify(self, proposal: Proposal, merge: UnverifiedError) -> Run:
        definition = self._approved(proposal, merge)
        ctx = registered(self._ctx)
        progress = self._options.progress
        on = f" on the merge of {proposal.branch} into {merge.into}"
        progress.say(verifying.introduction(definition, on))
        batch = verifying.prepare_on_merge(ctx, definition, proposal, merge.start)
        return progress.attend(ctx, partial(tries.queue, ctx, batch))

    def _approved(self, proposal: Proposal, merge: UnverifiedError) -> Definition:
        """Return the file whose commands are run. Raise unless that is the owner's own."""
        definition = self._definition
        if definition is None or definition.routine is None or not definition.routine.verify:
            raise _cannot_verify(proposal, merge.into, *self._about_lost_verify())
        if self._switch and (more := complaint(self._switch.allowed, definition.routine)):
            cause = more
            fix = f"if you agree, run {self._switch.enable_again()}"
        elif not self._switch and git_of(self._ctx.project).is_ancestor(merge.tip, "HEAD"):
            cause = "the proposal is checked out, and its copy of the file is not obeyed"
            fix = f"switch to {merge.into}"
        else:
            return definition
        raise _cannot_verify(proposal, merge.into, cause, fix)

    def _about_conflict(self, proposal: Proposal, error: InConflictError) -> Line:
        if self._routine and self._routine.resolves_conflicts:
            return _mend(proposal, str(error), "{} has the agent resolve that")
        advice = f"merge {error.into} into it, or take the other files with {{}}"
        return Step(str(error), advice, Action.ACCEPT_A_PART)

    def _about_failure(self, proposal: Proposal, merge: UnverifiedError, run: Run) -> Line:
        cause = f"on the merge, {run.summary.rstrip('.')}"
        if run.status is not Status.FAILED:
            cause = f"the run of `verify` was {run.verdict}"
        refusal = describe_refusal(proposal, merge.into, cause)
        can_mend = self._routine and self._routine.resolves_conflicts and merge.start.proposal_tip
        if can_mend and run.status is Status.FAILED:
            advice = "{} hands that to the agent, and --no-verify merges it all the same"
            return _mend(proposal, refusal, advice)
        log = f"see {command('logs', run.id)}, or " if run.log else ""
        return Step(refusal, f"{log}add {{}} to merge it all the same", Action.SKIP_VERIFY)


def _cannot_verify(proposal: Proposal, into: str, cause: str, fix: str) -> StepError:
    refusal = describe_refusal(proposal, into, f"`verify` cannot be run, as {cause}")
    return StepError(Step(refusal, f"{fix}, or add {{}}", Action.SKIP_VERIFY))


def _mend(proposal: Proposal, situation: str, advice: str) -> Step:
    return Step(situation, advice, Action.MEND, proposal.run, name=proposal.entry_id)


def _refusal(line: Line) -> Report[None]:
    return Report(None, warnings=[line], failed=True)


def _describe(accepted: Reviewed) -> list[str]:
    branch = accepted.proposal.branch
    into = f"into {accepted.into}, which is now at {accepted.commit[:10]}"
    part = accepted.part
    if part is None:
        return [f"Merged {branch} {into}."]
    return [
        f"Merged {some_of(part.taken_files)} of {branch} {into}.",
        f"Still proposed: {some_of(part.left_files)}.",
    ]
