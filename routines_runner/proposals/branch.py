"""Put a successful run's commit on the proposal's branch. Safe to repeat."""

from msgspec.structs import replace

from routines_runner.errors import RoutinesError
from routines_runner.models.records import Proposal, Review
from routines_runner.models.replies import Speaker
from routines_runner.models.runs import Run
from routines_runner.models.work import Work
from routines_runner.proposals import remote_copy, reviews
from routines_runner.proposals.base import Fork, bases_of, keep_tip, remove_dropped
from routines_runner.repo import branches, merging
from routines_runner.repo.commits import git_as_user
from routines_runner.repo.messages import commit_message
from routines_runner.repo.names import proposal_branch, run_ref
from routines_runner.store.context import Context


def propose(ctx: Context, run: Run, work: Work, summary: str) -> None:
    with reviews.proposals_lock(ctx.project):
        latest = ctx.store.proposals.latest(run.project, run.routine, run.item_id)
        if not work.commit or (latest and latest.run == run.id):
            return
        if latest and latest.state is Review.PENDING:
            reviews.reconcile(ctx, latest)  # it may have been reviewed while the run went on
        _Update(ctx, run, work, work.commit, summary).apply()


class _Update:
    """Puts one run's commit on its branch, whatever has happened there since the run began."""

    def __init__(self, ctx: Context, run: Run, work: Work, commit: str, summary: str) -> None:
        self.ctx, self.run, self.work, self.commit, self.summary = ctx, run, work, commit, summary
        self.git, self.start = git_as_user(ctx.project), work.start
        self.branch = proposal_branch(ctx.project, run.routine, run.item_id)
        self.latest = latest = ctx.store.proposals.latest(run.project, run.routine, run.item_id)
        self.pending = latest if latest and latest.state is Review.PENDING else None
        self.tip = tip = branches.tip(ctx.project, self.branch)
        spent = tip and not self.pending and reviews.is_left_over(ctx, tip, work.start.base, latest)
        self.unreviewed = None if spent else tip
        self.edited = self.pending.edited if self.pending else self.unreviewed not in (None, commit)
        self.bases = (*(bases_of(ctx, self.pending) if self.pending else ()), self.start.on_base)
        self.builds_on_pending = work.continued

    def apply(self) -> None:
        try:
            new = self._next_tip()
            carried = self._move(new)
        except RoutinesError as error:
            where = run_ref(self.run.id, self.run.attempts)
            message = f"{self.branch} was not moved: {error}. The work is at {where}"
            raise RoutinesError(message) from None
        if new:
            self._record(new, carried)
        elif self.pending:
            self.ctx.store.proposals.remove(self.pending)
            remote_copy.withdraw(self.ctx, self.pending)

    def _next_tip(self) -> str | None:
        """Return where the branch belongs now, or None if the run has undone all that it held."""
        git, tip, began_at = self.git, self.unreviewed, self.start.proposal_tip
        if tip and git.is_ancestor(self.commit, tip):  # moved just before a crash
            return tip
        commit = self._continuation() if self.work.continued else self.commit
        undone = git.have_same_files(commit, self.start.base_commit)
        commit = self._without_dropped(commit)
        if tip and tip != began_at:
            rewound = began_at and git.is_ancestor(tip, began_at)
            if git.is_ancestor(tip, commit) and not rewound:
                return commit
            message = self._message("Merge what was added while the routine ran")
            since = began_at if self.work.continued else None
            return self._without_dropped(merging.merge(git, commit, tip, message, since))
        if self.edited and not self.work.continued:
            if self.pending:
                remove_dropped(self.ctx, self.pending)  # which names the fix, if that is the cause
            raise RoutinesError(
                f"it holds your commits and conflicts with {self.start.base}; "
                f"merge {self.start.base} into it, or reject it"
            )
        return None if undone and not self.edited else commit

    def _continuation(self) -> str:
        """Return the run's commit, made to agree with what has become of the proposal."""
        git, commit, handed_over = self.git, self.commit, self.work.handed_over
        review = self._review_of_start()
        if review is Review.REJECTED:
            raise RoutinesError("the proposal that this run built on was rejected meanwhile")
        if not git.is_ancestor(handed_over, commit):  # the agent went to another branch
            try:
                commit = merging.merge(git, handed_over, commit, self._message(self.summary))
            except merging.ConflictError:
                self.builds_on_pending = False
                if self.edited:
                    raise
        base = branches.resolve_base(self.ctx.project, self.start.base)
        if review is Review.PENDING or not base or git.is_ancestor(handed_over, base):
            return commit
        accepted = self.start.proposal_tip or handed_over
        local = reviews.local_base(self.ctx.project, self.start.base)
        if local != self.start.base and not merging.is_merged(git, accepted, base):
            return commit  # it was accepted here, and the remote's base does not have it yet
        # It was accepted as other commits, or dropped again since. Only what is new is proposed.
        return merging.carry(git, commit, base, [handed_over], self._message(self.summary))

    def _fork(self, commit: str) -> Fork:
        own = (self.commit, *(self.pending.commits if self.pending else ()))
        return Fork(self.ctx.project, self.start.base, commit, self.bases, own)

    def _without_dropped(self, commit: str) -> str:
        fork = self._fork(commit)
        try:
            commit = fork.cleaned(self._message(self.summary))
        except merging.ConflictError as error:
            cause = f"{self.start.base} has dropped {fork.dropped[0][:10]}, which the run built on"
            raise RoutinesError(f"{cause}, and {error}") from None
        self.bases = fork.to_record()
        return commit

    def _review_of_start(self) -> Review:
        for proposal in reversed(self.ctx.store.proposals.of_project(self.run.project)):
            if proposal.branch == self.branch and self.start.proposal_tip in proposal.commits:
                return proposal.state
        return self.latest.state if self.latest else Review.PENDING

    def _move(self, new: str | None) -> bool:
        """Move the branch, and return whether it still has the changes that awaited review."""
        tip = self.unreviewed
        kept = not tip or bool(new and self.git.is_ancestor(tip, new))
        rebased = bool(new and self.builds_on_pending)
        if tip and not kept and (self.edited or not rebased):
            keep_tip(self.ctx.project, self.run.id, "before", tip)
        if new != self.tip:
            branches.move(self.ctx.project, self.branch, old=self.tip, new=new)
        return kept or rebased

    def _record(self, new: str, carried: bool) -> None:
        run, earlier = self.run, self.pending.commits if self.pending else ()
        first = Proposal(
            id=run.id,
            project=run.project,
            routine=run.routine,
            item=run.item_id,
            branch=self.branch,
            base=self.start.base,
            commits=(),
            run=run.id,
            summary=self.summary,
            updated_at=self.ctx.now,
        )
        # What a follow-up says is about a remark on the proposal, and not about the whole of it.
        described = self.pending if self.pending and run.speaker is Speaker.PULL_REQUEST else first
        proposal = replace(
            self.pending or first,
            base=self.start.base,
            bases=self.bases,
            commits=(*earlier, *dict.fromkeys([self.commit, new])),
            superseded=self.pending.superseded if self.pending and carried else len(earlier),
            run=run.id,
            summary=described.summary,
            updated_at=self.ctx.now,
            edited=self.edited,
        )
        self.ctx.store.proposals.put(proposal)

    def _message(self, summary: str) -> str:
        return commit_message(summary, self.run.routine, self.run.id)
