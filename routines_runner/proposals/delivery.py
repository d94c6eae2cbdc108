"""Sign a proposal, push it and put up its pull request."""

from collections.abc import Sequence
from contextlib import suppress

from routines_runner.errors import RoutinesError
from routines_runner.models import threads
from routines_runner.models.records import Debt, DeliveryTerms, Proposal
from routines_runner.models.routine import Deliver
from routines_runner.models.runs import Run
from routines_runner.proposals import debts, pull_requests, remote_copy
from routines_runner.proposals.open_proposal import OpenProposal
from routines_runner.repo import remotes
from routines_runner.repo.commits import git_as_user, restyle, sign
from routines_runner.repo.git import GitError


def is_due(proposal: OpenProposal, run: Run, terms: DeliveryTerms) -> bool:
    """Whether the run that is ending leaves anything to sign, or to tell the remote."""
    record = proposal.record
    if proposal.tip != record.pushed or proposal.ctx.store.debts.get(record.id):
        return True
    if terms.deliver is not Deliver.PR:
        return False
    return not record.pull_request or threads.gives_a_description(run, run.answer)


def still_stands(debt: Debt, record: Proposal, terms: DeliveryTerms | None) -> bool:
    """Whether the debt still stands. Raises if nothing says that the routine may push."""
    if debts.is_a_withdrawal(debt, record):
        return True
    if terms is None:
        fix = f"run {record.routine} by hand, or enable it"
        raise RoutinesError(f"its routine's file is gone, or has not been approved; {fix}")
    return terms.pushes


def deliver(proposal: OpenProposal, debt: Debt, terms: DeliveryTerms, run: Run | None) -> list[str]:
    """Push it, put up its pull request and clear the debt. Return remarks, or raise."""
    ctx = proposal.ctx
    stored = filter(None, map(ctx.store.runs.get, debt.runs))
    runs = [run if run and run.id == each.id else each for each in stored]
    ctx.store.debts.update(debt, may_have_arrived=True)
    delivery = _Delivery(proposal, terms, runs)
    try:
        delivery.send(is_a_retry=debt.may_have_arrived)
    except GitError as error:  # which an unsigned commit may have caused
        raise type(error)("; ".join([str(error), *delivery.remarks])) from None
    debts.note_delivery(ctx, debt, proposal.record)
    return delivery.remarks


def conform(proposal: OpenProposal, terms: DeliveryTerms, run: Run) -> list[str]:
    """Sign it, and push nothing. Return remarks."""
    delivery = _Delivery(proposal, terms, [run])
    delivery.conform()
    return delivery.remarks


class _Delivery:
    """One try at bringing a proposal to where the routine's `deliver` wants it."""

    def __init__(self, proposal: OpenProposal, terms: DeliveryTerms, runs: Sequence[Run]) -> None:
        """`runs` are those whose work or words the remote lacks, the latest last."""
        self.remarks: list[str] = []
        self._proposal = proposal
        self._ctx = proposal.ctx
        self._git = git_as_user(proposal.project)
        self._terms = terms
        self._runs = runs

    def send(self, *, is_a_retry: bool) -> None:
        """Bring the remote up to date. Its base has just been fetched. Raises."""
        options = self._terms.pull_request
        latest = self._runs[-1] if self._runs else None
        about_merging = pull_requests.guard_auto_merge(self._proposal, options, latest)
        self._push()
        self.remarks += about_merging
        if self._terms.deliver is Deliver.PR:
            self.remarks += pull_requests.put(
                self._proposal, options, latest, is_a_retry=is_a_retry
            )

    def conform(self) -> str:
        """Give the commits that no remote has their style and signature. Return the new tip."""
        new = self._conformed(self._proposal.require_tip())
        with suppress(GitError):  # a person is on it, and the next run tries again
            self._proposal.rewrite(new)
        return self._proposal.require_tip()

    def _conformed(self, tip: str) -> str:
        record = self._proposal.record
        of_others = [*record.bases, self._proposal.base.tip, record.pushed]
        for run in self._runs:
            if run.request.start_ref:  # a pull request fired it
                of_others.append(run.request.start_commit)
        known = ["--remotes", *filter(None, of_others)]
        new = restyle(self._git, tip, known, self._terms.commit, all_of_them=False)
        if self.remarks:  # signing has failed already
            return new
        try:
            return sign(self._git, new, known)
        except GitError as error:
            self.remarks.append(str(error))
            return new

    def _push(self) -> None:
        proposal = self._proposal
        project = proposal.project
        remote = proposal.base.remote
        name = proposal.record.remote_branch
        theirs = remotes.fetch_tip(project, remote, name)
        with suppress(RoutinesError):  # their commits are then refused below
            remote_copy.adopt(proposal, theirs)
        proposal.remove_dropped()
        tip = self.conform()
        if theirs and not self._git.is_ancestor(theirs, tip):
            tip = self._replace(remote, theirs, tip)
        elif theirs != tip:
            remotes.push(project, remote, name, old=theirs, new=tip)
        proposal.update(pushed=tip)

    def _replace(self, remote: str, theirs: str, tip: str) -> str:
        """Push over a copy whose commits the tip lacks. Return the commit that was pushed."""
        name = self._proposal.record.remote_branch
        if not self._may_replace(theirs):
            fix = f"merge {remote}/{name} into it, or delete that"
            raise RoutinesError(f"it has someone else's commits on {remote}; {fix}")
        try:
            remotes.push(self._proposal.project, remote, name, old=theirs, new=tip)
        except remotes.RefusedError:
            if theirs == self._proposal.record.pushed and not self._holds_dropped_commits(theirs):
                return self._push_a_merge(remote, theirs, tip)
            self._push_under_a_new_name(remote, tip)
        return tip

    def _may_replace(self, theirs: str) -> bool:
        record = self._proposal.record
        store = self._ctx.store
        owed = store.debts.of_routine(record.project, record.routine)
        emptied = [debt.emptied for debt in owed if debt.emptied]
        for earlier in (*store.proposals.of_project(record.project), *emptied):
            if earlier.branch == record.branch and theirs in (*earlier.commits, earlier.pushed):
                return True
        return self._proposal.base.has_merged(theirs)

    def _holds_dropped_commits(self, commit: str) -> bool:
        return bool(self._proposal.fork_at(commit).dropped)

    def _push_a_merge(self, remote: str, theirs: str, tip: str) -> str:
        proposal = self._proposal
        message = proposal.message(f"Merge {proposal.record.base}")
        merged = self._conformed(self._git.commit(self._git.tree(tip), [theirs, tip], message))
        name = proposal.record.remote_branch
        remotes.push(proposal.project, remote, name, old=theirs, new=merged)
        with suppress(GitError):  # a person is on it
            proposal.rewrite(merged)
        return merged

    def _push_under_a_new_name(self, remote: str, tip: str) -> None:
        proposal = self._proposal
        name = proposal.record.remote_branch
        new_name = f"{proposal.record.branch}-{tip[:7]}"
        remotes.push(proposal.project, remote, new_name, old=None, new=tip)
        proposal.update(renamed_to=new_name)
        self.remarks.append(
            f"{remote} refuses to replace {name}, so the proposal is pushed as {new_name}; "
            "have the old branch deleted there"
        )
