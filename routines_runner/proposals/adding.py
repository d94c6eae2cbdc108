"""Put a run's commit on the proposal's branch, whatever has happened there since the run began."""

from msgspec.structs import replace

from routines_runner.errors import RoutinesError
from routines_runner.models.records import DeliveryTerms, Proposal, Review
from routines_runner.models.runs import Run
from routines_runner.models.work import Work
from routines_runner.proposals import debts, refreshing
from routines_runner.proposals.base import Base, base_and_commit
from routines_runner.proposals.fork import Fork, bases_of
from routines_runner.proposals.open_proposal import OpenProposal, keep_commit
from routines_runner.repo import branches, merging
from routines_runner.repo.branches import HEADS
from routines_runner.repo.git import Git, GitError
from routines_runner.repo.messages import commit_message
from routines_runner.repo.names import proposal_branch, run_ref
from routines_runner.store.context import Context


class Addition:
    """One run's commit on its way to the branch. `pending` has just been refreshed."""

    def __init__(
        self,
        ctx: Context,
        git: Git,
        run: Run,
        work: Work,
        summary: str,
        pending: OpenProposal | None,
    ) -> None:
        assert work.commit
        self._ctx = ctx
        self._git = git
        self._run = run
        self._work = work
        self._start = work.start
        self._commit = work.commit
        self._summary = summary
        self._pending = pending
        self._branch = proposal_branch(ctx.project, run.routine, run.item_id)
        self._base, self.tip_before = self._read_tips()
        self._began_at = work.start.proposal_tip if work.continued else None
        self._unreviewed = self.tip_before  # unless it only remains from a reviewed proposal
        self._bases: tuple[str, ...] = (work.start.on_base,)
        self._earlier_commits: tuple[str, ...] = ()
        if pending:
            self._edited = pending.record.edited
            self._bases = (*bases_of(ctx, pending.record), *self._bases)
            self._earlier_commits = pending.record.commits
        else:
            if self.tip_before and refreshing.is_left_over(ctx, run, self.tip_before, self._base):
                self._unreviewed = None
            self._edited = self._unreviewed not in (None, work.commit)

    def apply(self, terms: DeliveryTerms, *, keeps_summary: bool) -> None:
        try:
            new = self._next_tip()
            self._move(new)
        except RoutinesError as error:
            where = run_ref(self._run.id, self._run.attempts)
            message = f"{self._branch} was not moved: {error}. The work is at {where}"
            raise GitError(message) from None
        store = self._ctx.store
        with store.transaction():
            if new:
                record = self._record(new)
                summary = record.summary if keeps_summary else self._summary
                store.proposals.put(replace(record, summary=summary, terms=terms))
                if terms.pushes:
                    debts.owe_delivery(self._ctx, record, self._run.id)
            elif self._pending:
                store.proposals.remove(self._pending.record)
                debts.owe_withdrawal(self._ctx, self._pending.record, emptied_by=self._run)

    def _read_tips(self) -> tuple[Base, str | None]:
        """Return the run's base, which need not be the pending proposal's, and the branch's tip."""
        if self._pending and self._pending.base.name == self._start.base:
            return self._pending.base, self._pending.tip
        return base_and_commit(self._ctx.project, self._start.base, HEADS + self._branch)

    def _next_tip(self) -> str | None:
        """Return where the branch belongs now, or None if the run has undone all that it held."""
        tip = self._unreviewed
        has_moved = tip != self._began_at
        if tip and has_moved and self._git.is_ancestor(self._commit, tip):
            return tip  # this was done already, just before a crash
        if self._edited and any(c.commit == self._began_at for c in self._start.left_out):
            raise self._conflicts_with_the_base()  # no run can do a person's work again
        commit = self._continuation() if self._work.continued else self._commit
        is_undone = self._git.have_same_files(commit, self._start.base_commit)
        commit = self._without_dropped(commit)
        if tip and has_moved:
            return self._joined_with(tip, commit)
        if is_undone and not self._edited:
            return None
        return commit

    def _joined_with(self, tip: str, commit: str) -> str:
        """Return the run's commit together with what was done to the branch while it ran."""
        began_at = self._began_at
        was_rewound = began_at and self._git.is_ancestor(tip, began_at)
        if self._git.is_ancestor(tip, commit) and not was_rewound:
            return commit
        message = self._message("Merge what was added while the routine ran")
        return self._without_dropped(merging.merge(self._git, commit, tip, message, began_at))

    def _conflicts_with_the_base(self) -> RoutinesError:
        if self._pending:
            self._pending.remove_dropped()  # which names the fix, if that is the cause
        base = self._start.base
        fix = f"merge {base} into it, or reject it"
        return RoutinesError(f"it holds your commits and conflicts with {base}; {fix}")

    def _continuation(self) -> str:
        """Return the run's commit, made to agree with what has become of the proposal."""
        review = self._review_of_start()
        if review is Review.REJECTED:
            raise RoutinesError("the proposal that this run built on was rejected meanwhile")
        commit = self._with_what_was_handed_over()
        if review is Review.PENDING:
            return commit
        return self._without_what_was_accepted(commit)

    def _review_of_start(self) -> Review:
        """Return what has become of the proposal that the run built on."""
        run = self._run
        of_routine = self._ctx.store.proposals.of_routine(run.project, run.routine)
        newest_first = [p for p in reversed(of_routine) if p.item == run.item_id]
        for proposal in newest_first:
            if self._start.proposal_tip in proposal.commits:
                return proposal.state
        if self._pending or not newest_first:
            return Review.PENDING
        return newest_first[0].state

    def _with_what_was_handed_over(self) -> str:
        """Return the run's commit, merged with its start if the agent went to another branch."""
        handed_over = self._work.handed_over
        if self._git.is_ancestor(handed_over, self._commit):
            return self._commit
        return merging.merge(self._git, handed_over, self._commit, self._message(self._summary))

    def _without_what_was_accepted(self, commit: str) -> str:
        base = self._base
        handed_over = self._work.handed_over
        if base.tip is None or self._git.is_ancestor(handed_over, base.tip):
            return commit
        accepted = self._start.proposal_tip or handed_over
        if base.local_name != base.name and not merging.is_merged(self._git, accepted, base.tip):
            return commit  # it was accepted here, and the remote's base does not have it yet
        # It was accepted as other commits, or dropped again since. Only what is new is proposed.
        message = self._message(self._summary)
        return merging.carry(self._git, commit, base.tip, [handed_over], message)

    def _without_dropped(self, commit: str) -> str:
        fork = Fork(self._base, commit, self._bases, own=(self._commit, *self._earlier_commits))
        try:
            commit = fork.cleaned(self._message(self._summary))
        except merging.ConflictError as error:
            cause = f"{self._base.name} has dropped {fork.dropped[0][:10]}, which the run built on"
            raise RoutinesError(f"{cause}, and {error}") from None
        self._bases = fork.to_record()
        return commit

    def _move(self, new: str | None) -> None:
        """Move the branch. What it held stays on a ref, unless the runner has only rebased that."""
        tip = self._unreviewed
        may_lose_commits = self._edited or new is None
        if tip and may_lose_commits and not (new and self._git.is_ancestor(tip, new)):
            keep_commit(self._ctx.project, self._run.id, "before", tip)
        if new != self.tip_before:
            branches.move(self._ctx.project, self._branch, old=self.tip_before, new=new)

    def _record(self, new: str) -> Proposal:
        before = self._pending.record if self._pending else self._empty_proposal()
        return replace(
            before,
            base=self._start.base,
            bases=self._bases,
            commits=(*before.commits, *dict.fromkeys([self._commit, new])),
            run=self._run.id,
            updated_at=self._ctx.now,
            edited=self._edited,
        )

    def _empty_proposal(self) -> Proposal:
        run = self._run
        return Proposal(
            id=run.id,
            project=run.project,
            routine=run.routine,
            item=run.item_id,
            branch=self._branch,
            base=self._start.base,
            commits=(),
            run=run.id,
            summary=self._summary,
            updated_at=self._ctx.now,
        )

    def _message(self, summary: str) -> str:
        return commit_message(summary, self._run.routine, self._run.id)
