"""The branch on which one piece of work waits for review."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cached_property
from typing import Self

from msgspec.structs import replace

from routines_runner.errors import RoutinesError
from routines_runner.models.outcomes import Reason, skipped
from routines_runner.models.plan import RunPlan, Stop, setup_failed
from routines_runner.models.project import Project
from routines_runner.models.records import DeliveryTerms, Proposal, Review
from routines_runner.models.routine import CommitStyle
from routines_runner.models.runs import Run
from routines_runner.models.steps import Action, Step, StepError
from routines_runner.models.work import Start, Work
from routines_runner.proposals import (
    borrowed,
    conflicts,
    dropping,
    passes,
    refreshing,
    remote_copy,
    teammates,
    unfinished,
    verdicts,
)
from routines_runner.proposals.adding import Addition
from routines_runner.proposals.news import News
from routines_runner.proposals.open_proposal import OpenProposal
from routines_runner.proposals.verdicts import Reviewed, Terms
from routines_runner.repo import branches, remotes
from routines_runner.repo.commits import git_as_user, restyle
from routines_runner.repo.forge import Forge
from routines_runner.repo.git import Git, GitError, git_of, repository_lock
from routines_runner.repo.names import proposal_branch, run_ref
from routines_runner.store.context import Context


def pending_proposals(ctx: Context, routine: str | None = None) -> list[Proposal]:
    """Return the project's pending proposals, or one routine's, as they were last recorded."""
    pending = ctx.store.proposals.pending(ctx.project.id)
    return [proposal for proposal in pending if routine in (None, proposal.routine)]


def refresh_proposals(ctx: Context, routine: str | None = None, news: News | None = None) -> None:
    """Refresh each of those. This may move their branches, and ask their remote."""
    pending = pending_proposals(ctx, routine)
    news = news or News(ctx)
    news.ask_about(pending)
    unchanged = refreshing.surely_unchanged(ctx, pending) if pending else set()
    for proposal in pending:
        if news.verdict_on(proposal) or proposal.id not in unchanged:
            ProposalBranch.holding(ctx, proposal).refresh(news)


def locked(project: Project) -> AbstractContextManager[None]:
    """Take the lock under which a proposal's branch is read and then moved.

    A repository has only one, since `rename` and `gc` act on many branches at once.
    """
    return repository_lock(project, "proposals")


class ProposalBranch:
    """A routine's branch for one item, or for no item, and the proposals that it has held."""

    def __init__(self, ctx: Context, routine: str, item: str = "") -> None:
        self.name = proposal_branch(ctx.project, routine, item)
        self._ctx = ctx
        self._key = (ctx.project.id, routine, item)

    @classmethod
    def of(cls, ctx: Context, run: Run) -> Self:
        return cls(ctx, run.routine, run.item_id)

    @classmethod
    def holding(cls, ctx: Context, proposal: Proposal) -> Self:
        return cls(ctx, proposal.routine, proposal.item)

    # Reading. None of this moves the branch, changes its record or asks the remote.

    def pending(self) -> Proposal | None:
        return self._ctx.store.proposals.pending_for(*self._key)

    def latest(self) -> Proposal | None:
        """Return the newest proposal, whether or not it has been reviewed."""
        return self._ctx.store.proposals.latest(*self._key)

    def tip(self) -> str | None:
        return branches.tip(self._ctx.project, self.name)

    def diff(self, *options: str) -> str:
        """Return the pending proposal against its base. Raises if it cannot be shown."""
        return self._open().diff(*options)

    def preview(self, plan: RunPlan, start: Start) -> Start:
        """Return `start` with the pending proposal on top, as that was last recorded."""
        pending = self.pending()
        if pending is None:
            return start
        return self._on_top(OpenProposal(self._ctx, pending), plan, start)

    def with_unfinished(self, plan: RunPlan, start: Start, earlier: Run) -> Start:
        """Return `start` with what that run changed and did not propose on top."""
        situation = self._ctx.store.situations.get(earlier.id)
        its_start = situation.start if situation else None
        resolves = plan.routine.resolves_conflicts
        return unfinished.on_top(self._git, start, earlier, its_start, resolves=resolves)

    # Changing. Each of these takes the lock, once it has heard from the remote.

    @contextmanager
    def held(self, news: News | None = None) -> Iterator[OpenProposal | None]:
        """Hold the lock, and give the proposal once it is refreshed, if it is still pending."""
        news = self._heard(news)
        with locked(self._ctx.project):
            yield self._refreshed(news)

    def refresh(self, news: News | None = None) -> Proposal | None:
        """Record what has happened to the proposal by other means. Return it if still pending."""
        with self.held(news) as proposal:
            return proposal.record if proposal else None

    def start(self, plan: RunPlan, start: Start, *, waits_for_review: bool = False) -> Start:
        """Refresh, and return `start` with the pending proposal on top.

        With `waits_for_review`, a pending proposal skips the run instead. Raises `Stop`.
        """
        if remotes.local_name(self._ctx.project, start.base) == self.name:
            fix = "set `base` to another branch"
            raise setup_failed(f"Its base is its own proposal, {self.name}; {fix}.")
        news = self._heard()
        before = self.pending()
        theirs = self._fetch_copy(before)
        with locked(self._ctx.project):
            proposal = self._refreshed(news)
            if proposal is None:
                proposal = refreshing.record_unknown_branch(
                    self._ctx, plan.run, self.name, start.base
                )
            elif before and before.pushed == proposal.record.pushed:  # so the fetch still holds
                with suppress(RoutinesError):  # the lease still guards their commits
                    remote_copy.adopt(proposal, theirs)
        if proposal is None:
            return start
        if waits_for_review:
            raise _awaits_review(proposal)
        return self._on_top(proposal, plan, start)

    def restyle(self, run: Run, work: Work, style: CommitStyle) -> Work:
        """Give the run's commits their author, committer and sign-off, before they are added.

        This is not part of saving them, since a fleet worker does not have the user's identity.
        """
        assert work.commit
        known = [work.handed_over, "--remotes", *branches.readings_of(work.start.base)]
        commit = restyle(self._git, work.commit, known, style, all_of_them=True)
        if commit != work.commit:
            self._git("update-ref", run_ref(run.id, run.attempts), commit)
        return replace(work, commit=commit)

    def add(
        self, run: Run, work: Work, summary: str, terms: DeliveryTerms, *, keeps_summary: bool
    ) -> None:
        """Put a run's commit on the branch. Safe to repeat.

        With `keeps_summary`, `summary` is about that commit alone, and not the whole proposal.
        """
        news = self._heard()
        with locked(self._ctx.project):
            latest = self.pending() or self.latest()
            if not work.commit or (latest and latest.run == run.id):
                return
            addition = self._addition(run, work, summary, news)
            try:
                addition.apply(terms, keeps_summary=keeps_summary)
            except GitError:
                if self.tip() == addition.tip_before:
                    raise
                # The lock holds back neither a person nor the git of a supervisor that has died.
                self._addition(run, work, summary, news).apply(terms, keeps_summary=keeps_summary)

    def note_pass(self, run: Run, work: Work, command: str) -> None:
        """Record that the run's `verify` passed, if it was given the proposal. Safe to repeat."""
        with locked(self._ctx.project):
            pending = self.pending()
            if pending is None:
                return
            only_tested_it = work.continued and not work.commit
            tree = passes.verified_tree(git_of(self._ctx.project), work)
            if tree and (pending.run == run.id or only_tested_it):
                passes.record_pass(self._ctx, pending, tree, command)

    def show(self, *options: str) -> str:
        """Return the diff, and record that a person has seen it. `accept` then takes no more."""
        with locked(self._ctx.project):
            proposal = self._open()
            proposal.update(shown=proposal.fingerprint())
        return proposal.diff(*options)

    def accept(self, chosen: Proposal, seen: str | None, terms: Terms) -> Reviewed:
        """Merge the proposal into its local base.

        `seen` is the tip that the person looked at. Without it, the last `show` counts.
        """
        with locked(self._ctx.project):
            proposal = self._open_unchanged(chosen, seen)
            if not seen and proposal.record.shown not in (None, proposal.fingerprint()):
                raise self.look_again(f"{self.name} has changed since you looked")
            return verdicts.accept(proposal, self._git, terms)

    def reject(
        self, chosen: Proposal, *, seen: str | None, reason: str | None, is_relayed: bool
    ) -> Reviewed:
        """Drop the proposal, and owe its withdrawal. `is_relayed` says that an agent typed this."""
        with locked(self._ctx.project):
            proposal = self._open_unchanged(chosen, seen)
            return verdicts.reject(proposal, reason, is_relayed=is_relayed)

    def drop(self, chosen: Proposal, run: Run, seen: str | None) -> None:
        """Take one run's commits out of the proposal."""
        with locked(self._ctx.project):
            dropping.drop(self._open_unchanged(chosen, seen), self._git, run)

    def take_in(self, theirs: Proposal, known: Proposal | None, forge: Forge | None) -> bool:
        """Store another clone's record in place of `known`, and move the branch to match.

        Return whether that could be done. With a forge, its pull request is looked up.
        """
        with locked(self._ctx.project):
            if self._ctx.store.proposals.get(theirs.id) != known:
                return False
            if theirs.state is Review.PENDING:
                return teammates.take_in_pending(self._ctx, theirs, forge)
            return teammates.take_in_reviewed(self._ctx, theirs, known)

    def forget_if_withdrawn(self, known: Proposal) -> bool:
        """Remove a proposal that another clone has taken off the remote, and say if it was."""
        with locked(self._ctx.project):
            if self._ctx.store.proposals.get(known.id) != known:
                return False
            return teammates.forget_if_withdrawn(self._ctx, known)

    def look_again(self, cause: str) -> StepError:
        """Return the refusal for a person whose view of the proposal is out of date."""
        return StepError(self.seeing(cause, "look again with {}"))

    def seeing(self, situation: str, advice: str) -> Step:
        """Return the step of looking at its changes."""
        _, routine, item = self._key
        pending = self.pending()
        run = pending.run if pending else ""
        return Step(situation, advice, Action.SEE_CHANGES, run, routine, item)

    @cached_property
    def _git(self) -> Git:
        return git_as_user(self._ctx.project)

    def _on_top(self, proposal: OpenProposal, plan: RunPlan, start: Start) -> Start:
        """Carry the proposal on to the start's commit, and leave its branch where it is."""
        if proposal.tip is None:
            return start
        resolves = plan.routine.resolves_conflicts
        fork = borrowed.fork_for(proposal, plan.run)
        return conflicts.with_proposal(self._git, start, fork, plan.run, resolves=resolves)

    def _addition(self, run: Run, work: Work, summary: str, news: News) -> Addition:
        pending = self._refreshed(news)  # it may have been reviewed while the run went on
        return Addition(self._ctx, self._git, run, work, summary, pending)

    def _heard(self, news: News | None = None) -> News:
        news = news or News(self._ctx)
        if pending := self.pending():
            news.ask_about([pending])
        return news

    def _refreshed(self, news: News) -> OpenProposal | None:
        pending = self.pending()
        if pending is None:
            return None
        return refreshing.refresh(self._ctx, pending, news.verdict_on(pending))

    def _fetch_copy(self, record: Proposal | None) -> str | None:
        """Return where the remote's copy is, if it has been pushed and the remote answers."""
        if record and record.pushed:
            with suppress(RoutinesError):
                return remote_copy.fetch_tip(self._ctx.project, record)
        return None

    def _open(self) -> OpenProposal:
        pending = self.pending()
        if pending is None:
            raise self._has_just_changed()
        return OpenProposal(self._ctx, pending)

    def _open_unchanged(self, chosen: Proposal, seen: str | None) -> OpenProposal:
        proposal = self._open()
        has_grown = proposal.tip != seen if seen else proposal.record.run != chosen.run
        if proposal.record.id != chosen.id or has_grown or not proposal.tip:
            raise self._has_just_changed()
        return proposal

    def _has_just_changed(self) -> RoutinesError:
        return self.look_again(f"{self.name} has just changed")


def _awaits_review(proposal: OpenProposal) -> Stop:
    summary = f"{proposal.record.branch} awaits review; accept or reject it."
    stop = Stop(skipped(Reason.PENDING_REVIEW, summary))
    stop.result = stop.result.with_warning(remote_copy.describe_stale(proposal))
    return stop
