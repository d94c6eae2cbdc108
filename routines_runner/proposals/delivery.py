"""Sign a proposal, push it, and keep its pull request up to date."""

import re
from contextlib import suppress

from msgspec.structs import replace

from routines_runner.errors import RoutinesError
from routines_runner.messages import outbox
from routines_runner.models import threads
from routines_runner.models.plan import RunPlan
from routines_runner.models.records import Delivery, MessageKind, Proposal, Review
from routines_runner.models.replies import Speaker
from routines_runner.models.routine import Deliver
from routines_runner.models.runs import Run
from routines_runner.proposals import remote_copy, reviews
from routines_runner.proposals.base import fork_of, remove_dropped, rewrite_branch
from routines_runner.proposals.pull_options import shape_pull_request
from routines_runner.repo import branches, remotes
from routines_runner.repo.commits import restyle, sign
from routines_runner.repo.forge import body_of
from routines_runner.repo.git import GitError, git_of
from routines_runner.repo.messages import commit_message, trailers
from routines_runner.store.context import Context
from routines_runner.system import clock
from routines_runner.system.text import one_line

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


def deliver(ctx: Context, plan: RunPlan, answer: str) -> None:
    """Sign the proposal and bring the remote up to date, also where an earlier run failed to."""
    run, how = plan.run, plan.routine.deliver
    with reviews.proposals_lock(ctx.project):
        proposal = ctx.store.proposals.latest(run.project, run.routine, run.item_id)
        if not (proposal and proposal.state is Review.PENDING):
            return
        tip = branches.tip(ctx.project, proposal.branch)
        is_described = proposal.pull_request and not _new_description(run, answer)
        if not tip or (tip == proposal.pushed and (how is not Deliver.PR or is_described)):
            return
        delivery, failure = _Delivery(ctx, plan, proposal), None
        if how is Deliver.BRANCH or not ctx.settings.outbound:
            delivery.conform()
        else:
            try:
                delivery.push()
                if how is Deliver.PR:
                    delivery.put_pull_request(answer)
            except RoutinesError as error:
                failure = error
    if how is not Deliver.BRANCH:
        _report(ctx, plan, delivery, failure)
    if delivery.remarks:
        raise RoutinesError("; ".join(delivery.remarks))


def _new_description(run: Run, answer: str) -> str | None:
    """Return the one that an answer to a person's reply gives, if it gives one."""
    if run.speaker in (Speaker.OWNER, Speaker.AGENT):
        return threads.draft_in(answer)
    return None


def _report(
    ctx: Context, plan: RunPlan, delivery: "_Delivery", failure: RoutinesError | None
) -> None:
    run, proposal = plan.run, delivery.proposal
    state, error = (Delivery.FAILED, str(failure)) if failure else (Delivery.SENT, None)
    if not ctx.settings.outbound:
        state, error = Delivery.REFUSED, outbox.OUTBOUND_OFF
    where = proposal.pull_request or proposal.remote_branch
    message = outbox.new_message(ctx, run, MessageKind.PUSH, where, plan.routine.deliver, "")
    earlier = ctx.store.messages.latest_push(run)
    ctx.store.messages.add(replace(message, state=state, error=error))
    if error is None:
        return
    problem = "; ".join([f"{proposal.branch} was not delivered: {error}", *delivery.remarks])
    again = failure and earlier and earlier.state is Delivery.FAILED
    if not (again or isinstance(failure, remotes.RefusedError)):
        raise RoutinesError(problem)
    if isinstance(failure, GitError):  # the other errors name their own fix
        fix = next(fix for words, fix in _FIXES.items() if re.search(words, error, re.IGNORECASE))
        problem += f"; {fix}"
    incident = f"undelivered {run.project} {run.routine} {clock.start_of_day(ctx.now).isoformat()}"
    outbox.alert(ctx, run, incident, f"{run.routine} cannot deliver its proposal", f"{problem}.")
    raise UndeliveredError(problem)


class _Delivery:
    def __init__(self, ctx: Context, plan: RunPlan, proposal: Proposal) -> None:
        self.ctx, self.plan, self.proposal = ctx, plan, proposal
        self.project, self.git = ctx.project, git_of(ctx.project)
        self.remote = remotes.remote_for(ctx.project, proposal.base)
        self.remarks: list[str] = []

    def conform(self) -> str:
        """Give the commits that no remote has their style and signature. Return the new tip."""
        tip = self.git("rev-parse", "--verify", branches.HEADS + self.proposal.branch)
        new = self._conformed(tip)
        try:
            self.proposal = rewrite_branch(self.ctx, self.proposal, tip, new)
        except GitError:  # a person is on it, and the next run tries again
            return tip
        return new

    def push(self) -> None:
        with suppress(GitError):  # it may have been force-pushed while the run went on
            remotes.fetch_base(self.project, self.proposal.base)
        theirs = remotes.fetch_tip(self.project, self.remote, self.proposal.remote_branch)
        with suppress(RoutinesError):  # they are then refused below
            self.proposal = remote_copy.adopt(self.ctx, self.proposal, theirs)
        self.proposal = remove_dropped(self.ctx, self.proposal)
        tip = self.conform()
        is_forced = theirs and not self.git.is_ancestor(theirs, tip)
        if theirs and is_forced and not self._may_replace(theirs):
            fix = f"merge {self.remote}/{self.proposal.remote_branch} into it, or delete that"
            raise RoutinesError(f"it has someone else's commits on {self.remote}; {fix}")
        try:
            if theirs != tip:
                remotes.push(
                    self.project, self.remote, self.proposal.remote_branch, old=theirs, new=tip
                )
        except remotes.RefusedError:
            if not (theirs and is_forced):
                raise
            tip = self._push_without_force(theirs, tip)
        self.proposal = self.ctx.store.proposals.update(self.proposal, pushed=tip)

    def put_pull_request(self, answer: str) -> None:
        """Open it, or bring its title and description up to date."""
        proposal = self.proposal
        forge = self.ctx.forge()
        author = self.plan.run
        if proposal.run != author.id and not _new_description(author, answer):
            earlier = self.ctx.store.runs.get(proposal.run)
            if earlier:
                author = earlier
                answer = earlier.answer
        text = threads.text_for_others(author, answer, self.ctx.store.runs.thread(author))
        title = one_line(f"{proposal.routine}: {proposal.summary}", 120)
        base = reviews.local_base(self.project, proposal.base)
        options = self.plan.routine.pull_request
        url = known = forge.find(proposal.remote_branch)
        if url is None:
            body = self._body(self._first_text() if text is None else text)
            url = forge.create(proposal.remote_branch, base, title, body, draft=options.draft)
        elif author.speaker is not Speaker.PULL_REQUEST:
            forge.edit(url, title, None if text is None else self._body(text))
        self.proposal = self.ctx.store.proposals.update(proposal, pull_request=url)
        if known is None:
            self.remarks += shape_pull_request(self.ctx, self.proposal, url, options)
        if proposal.pull_request not in (None, url):  # that of its earlier name
            with suppress(RoutinesError):
                forge.close(proposal.pull_request or "")

    def _body(self, text: str) -> str:
        proposal = self.proposal
        return body_of(text or proposal.summary, trailers(proposal.routine, proposal.run))

    def _first_text(self) -> str:
        """Return what the run that opened the proposal had for its description."""
        runs = self.ctx.store.runs
        first = runs.get(self.proposal.id)
        if first is None:
            return ""
        return threads.text_for_others(first, first.answer, runs.thread(first)) or ""

    def _conformed(self, tip: str) -> str:
        request, proposal = self.plan.run.request, self.proposal
        base, of_a_pull = (
            branches.resolve_base(self.project, proposal.base),
            request.start_ref and request.start_commit,
        )
        known = ["--remotes", *proposal.bases, *filter(None, [base, of_a_pull, proposal.pushed])]
        new = restyle(self.project, tip, known, self.plan.routine.commit, all_of_them=False)
        try:
            return new if self.remarks else sign(self.project, new, known)
        except GitError as error:
            self.remarks.append(str(error))
            return new

    def _may_replace(self, theirs: str) -> bool:
        proposals = self.ctx.store.proposals.of_project(self.proposal.project)
        ours = (p for p in proposals if p.branch == self.proposal.branch)
        known = any(theirs in (*earlier.commits, earlier.pushed) for earlier in ours)
        return known or reviews.is_merged(self.project, theirs, self.proposal.base)

    def _push_without_force(self, theirs: str, tip: str) -> str:
        """Push a merge with the remote's copy, or a new name if that copy must not come along."""
        proposal, name = self.proposal, self.proposal.remote_branch
        if theirs == proposal.pushed and not fork_of(self.ctx, proposal, theirs).dropped:
            message = commit_message(f"Merge {proposal.base}", proposal.routine, proposal.run)
            merged = self._conformed(self.git.commit(self.git.tree(tip), [theirs, tip], message))
            remotes.push(self.project, self.remote, name, old=theirs, new=merged)
            with suppress(GitError):  # a person is on it
                self.proposal = rewrite_branch(self.ctx, proposal, tip, merged)
            return merged
        new_name = f"{proposal.branch}-{tip[:7]}"
        remotes.push(self.project, self.remote, new_name, old=None, new=tip)
        self.proposal = self.ctx.store.proposals.update(proposal, renamed_to=new_name)
        self.remarks.append(
            f"{self.remote} refuses to replace {name}, so the proposal is pushed as {new_name}; "
            "have the old branch deleted there"
        )
        return tip
