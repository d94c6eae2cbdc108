"""Sign a proposal and push it, and report how that went."""

import re
from contextlib import suppress

from msgspec.structs import replace

from routines_runner.errors import RoutinesError
from routines_runner.messages import outbox
from routines_runner.models import records, threads
from routines_runner.models.plan import RunPlan, RunResult
from routines_runner.models.records import MessageKind
from routines_runner.models.routine import Deliver
from routines_runner.proposals import pull_requests, remote_copy
from routines_runner.proposals.open_proposal import OpenProposal
from routines_runner.repo import remotes
from routines_runner.repo.commits import restyle, sign
from routines_runner.repo.git import Git, GitError
from routines_runner.system import clock

# For a push that fails, by the first pattern that git's words match.
_FIXES = {
    r"sign(ed)?.?off|\bDCO\b": "add `commit: {sign_off: true}` to the routine",
    r"\b(un)?sign": "set `commit.gpgSign` in your git config, with a key that works unattended",
    r"\bauthor\b|committer|e-?mail": "set git's `user.email`, and `commit: {author: ...}`",
    r"remote rejected": (
        "meet the remote's rules with git's `commit.gpgSign` or the routine's "
        "`commit: {author: ..., sign_off: true}`, or have it allow branches under routines/"
    ),
    r"": "check that `git push` works with no prompt, and see `routines doctor`",
}


class UndeliveredError(RoutinesError):
    """The delivery failed, and will go on failing until a person changes something."""


class Delivery:
    """One try at bringing a proposal to where the routine's `deliver` wants it."""

    def __init__(self, proposal: OpenProposal, git: Git, plan: RunPlan, result: RunResult) -> None:
        self._proposal = proposal
        self._ctx = proposal.ctx
        self._git = git
        self._plan = plan
        self._how = plan.routine.deliver
        self._result = result
        self._failure: RoutinesError | None = None
        self._remarks: list[str] = []

    def is_due(self) -> bool:
        record = self._proposal.record
        if self._proposal.tip is None:
            return False
        if self._proposal.tip != record.pushed:
            return True
        if self._how is not Deliver.PR:
            return False
        if not record.pull_request:
            return True
        return threads.gives_a_description(self._plan.run, self._result.answer)

    def attempt(self) -> None:
        """Deliver it. A failure to push is kept for `report`."""
        if not (self._how.pushes and self._ctx.settings.outbound):
            self._conform()
            return
        try:
            self._push()
            if self._how is Deliver.PR:
                self._remarks += pull_requests.put(self._proposal, self._plan, self._result)
        except RoutinesError as error:
            self._failure = error

    def report(self) -> None:
        """Record the push, and raise if there is anything to tell the owner."""
        if self._how.pushes:
            self._report_push()
        if self._remarks:
            raise RoutinesError("; ".join(self._remarks))

    def _conform(self) -> str:
        """Give the commits that no remote has their style and signature. Return the new tip."""
        new = self._conformed(self._proposal.require_tip())
        with suppress(GitError):  # a person is on it, and the next run tries again
            self._proposal.rewrite(new)
        return self._proposal.require_tip()

    def _conformed(self, tip: str) -> str:
        request = self._plan.run.request
        record = self._proposal.record
        of_others = [*record.bases, self._proposal.base.tip, record.pushed]
        if request.start_ref:  # a pull request fired the run
            of_others.append(request.start_commit)
        known = ["--remotes", *filter(None, of_others)]
        new = restyle(self._git, tip, known, self._plan.routine.commit, all_of_them=False)
        if self._remarks:  # signing has failed already
            return new
        try:
            return sign(self._git, new, known)
        except GitError as error:
            self._remarks.append(str(error))
            return new

    def _push(self) -> None:
        proposal = self._proposal
        project = proposal.project
        remote = proposal.base.remote
        name = proposal.record.remote_branch
        with suppress(GitError):  # it may have been force-pushed while the run went on
            remotes.fetch_base(project, proposal.record.base)
        theirs = remotes.fetch_tip(project, remote, name)
        proposal.read_tips()
        with suppress(RoutinesError):  # their commits are then refused below
            remote_copy.adopt(proposal, theirs)
        proposal.remove_dropped()
        tip = self._conform()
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
        for earlier in self._ctx.store.proposals.of_project(record.project):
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
        self._remarks.append(
            f"{remote} refuses to replace {name}, so the proposal is pushed as {new_name}; "
            "have the old branch deleted there"
        )

    def _report_push(self) -> None:
        failure = self._failure
        if not self._ctx.settings.outbound:
            self._record_push(records.Delivery.REFUSED, outbox.OUTBOUND_OFF)
            raise RoutinesError(self._problem(outbox.OUTBOUND_OFF))
        if failure is None:
            self._record_push(records.Delivery.SENT, None)
            return
        earlier = self._ctx.store.messages.latest_push(self._plan.run)
        self._record_push(records.Delivery.FAILED, str(failure))
        failed_before = earlier and earlier.state is records.Delivery.FAILED
        if failed_before or isinstance(failure, remotes.RefusedError):
            raise self._alert(failure)
        raise RoutinesError(self._problem(str(failure)))

    def _record_push(self, state: records.Delivery, error: str | None) -> None:
        record = self._proposal.record
        where = record.pull_request or record.remote_branch
        run = self._plan.run
        message = outbox.new_message(self._ctx, run, MessageKind.PUSH, where, self._how, "")
        self._ctx.store.messages.add(replace(message, state=state, error=error))

    def _problem(self, error: str) -> str:
        branch = self._proposal.record.branch
        return "; ".join([f"{branch} was not delivered: {error}", *self._remarks])

    def _alert(self, failure: RoutinesError) -> UndeliveredError:
        """Tell the owner, at most once a day, and return the error to raise."""
        run = self._plan.run
        problem = self._problem(str(failure))
        if isinstance(failure, GitError):  # the other errors name their own fix
            problem += f"; {_fix_for(str(failure))}"
        today = clock.start_of_day(self._ctx.now).isoformat()
        incident = f"undelivered {run.project} {run.routine} {today}"
        title = f"{run.routine} cannot deliver its proposal"
        outbox.alert(self._ctx, run, incident, title, f"{problem}.")
        return UndeliveredError(problem)


def _fix_for(error: str) -> str:
    return next(fix for words, fix in _FIXES.items() if re.search(words, error, re.IGNORECASE))
