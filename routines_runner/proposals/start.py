"""Choose the base commit and the pending proposal that a run's worktree starts from."""

from contextlib import suppress

from msgspec.structs import replace

from routines_runner.errors import command
from routines_runner.models.outcomes import Reason, skipped
from routines_runner.models.plan import RunPlan, Stop, setup_failed
from routines_runner.models.project import Project
from routines_runner.models.records import Proposal, Review
from routines_runner.models.replies import Speaker
from routines_runner.models.routine import Routine, WhenPending
from routines_runner.models.runs import Request, Run
from routines_runner.models.work import Start
from routines_runner.proposals import remote_copy, reviews
from routines_runner.proposals.base import Fork, base_of, fork_of
from routines_runner.proposals.unfinished import with_unfinished_work
from routines_runner.repo import branches, remotes
from routines_runner.repo.default_branch import ask_the_remote, is_named_by_a_remote
from routines_runner.repo.git import GitError, git_of
from routines_runner.repo.merging import ConflictError
from routines_runner.repo.messages import commit_message
from routines_runner.repo.names import proposal_branch
from routines_runner.store.context import Context


def choose_start(ctx: Context, plan: RunPlan) -> Start:
    """Raises `Stop` if there is nothing to start from, or a proposal must be reviewed first."""
    run = plan.run
    if run.request.setback and run.request.setback.work:
        return run.request.setback.work.start
    return with_unfinished_work(ctx, run, _base_and_proposal(ctx, plan))


def _base_and_proposal(ctx: Context, plan: RunPlan) -> Start:
    run = plan.run
    start = fresh_base(ctx.project, plan.routine)
    branch = proposal_branch(ctx.project, run.routine, run.item_id)
    if reviews.local_base(ctx.project, start.base) == branch:
        raise setup_failed(f"Its base is its own proposal, {branch}; set `base` to another branch.")
    if run.request.start_commit:
        start = _at_events_commit(ctx.project, start, run.request, _merge_message(run, start))
    with reviews.proposals_lock(ctx.project):
        pending = _pending(ctx, plan, branch, start.base)
        if run.speaker is Speaker.PULL_REQUEST and not (pending and pending.pull_request):
            raise Stop(skipped(Reason.SUPERSEDED, "Its pull request is no longer open."))
        skips = plan.routine.when_pending is WhenPending.SKIP and not run.request.reply
        if pending and skips and run.attempts == 1:
            fix = f"see {command('diff', run.routine)}, then accept or reject it"
            if stale := remote_copy.describe_stale(ctx, pending):
                fix += f". Warning: {stale}"
            raise Stop(skipped(Reason.PENDING_REVIEW, f"{branch} awaits review; {fix}."))
        tip = branches.tip(ctx.project, branch)
    return with_proposal(ctx, run, start, pending, tip) if pending and tip else start


def with_proposal(ctx: Context, run: Run, start: Start, pending: Proposal, tip: str) -> Start:
    """Carry the proposal on to the start's commit, and leave its branch where it is."""
    carried, message = None, _merge_message(run, start)
    with suppress(ConflictError):
        carried = fork_of(ctx, pending, tip).carry(message, onto=start.base_commit)
    return replace(start, proposal_tip=tip, carried=carried)


def fresh_base(project: Project, routine: Routine) -> Start:
    if not (routine.base or is_named_by_a_remote(project)):
        ask_the_remote(project)
    base, remarks = base_of(project, routine), []
    try:
        remotes.fetch_base(project, base)
    except GitError as error:
        if not routine.base and "couldn't find remote ref" in str(error):
            ask_the_remote(project)
        if (renamed := base_of(project, routine)) != base:
            remarks.append(f"The default branch is now {renamed}, and no longer {base}.")
        else:
            remarks.append(f"{base} could not be fetched, so its last known tip is used: {error}")
        base = renamed
    if routine.fetch:
        base = _with_pushed_commits(project, base, remarks)
    commit = branches.resolve_base(project, base)
    if commit is None:
        is_remote = remotes.split_remote(project, base)[0]
        fix = (
            "correct `base`" if routine.base else "push it" if is_remote else "make a first commit"
        )
        raise setup_failed(f"Its base, {base}, has no commit to start from; {fix}.")
    # HEAD would follow the person, even on to the proposal's own branch.
    return Start(commit if base == "HEAD" else base, commit, remarks=tuple(remarks))


def _with_pushed_commits(project: Project, base: str, remarks: list[str]) -> str:
    """The remote's copy of a local branch, unless the local one has all of its commits."""
    local, remote = branches.tip(project, base), remotes.remote_of(project, base)
    if local is None or remote not in remotes.names(project):
        return base
    try:
        remotes.fetch(project, remote, base)
    except GitError as error:
        remarks.append(f"{remote}/{base} could not be fetched, so it may be behind: {error}")
    pushed = remotes.last_known_tip(project, remote, base)
    return f"{remote}/{base}" if pushed and not git_of(project).is_ancestor(pushed, local) else base


def _merge_message(run: Run, start: Start) -> str:
    return commit_message(f"Merge {start.base}", run.routine, run.id)


def _at_events_commit(project: Project, start: Start, request: Request, message: str) -> Start:
    git, commit = git_of(project), request.start_commit or ""
    if request.start_ref and not git.resolve(commit):
        remotes.fetch_refs(project, remotes.remote_for(project, start.base), request.start_ref)
    if not git.resolve(commit):
        raise setup_failed(f"The commit {commit[:10]} that it should start from is gone.")
    remarks = (*start.remarks, f"It starts from {commit[:10]}, the commit of what fired it.")
    base = start.base_commit
    if request.start_base:  # which may be another one, whose commits are no work of this run's
        fork = Fork(project, request.start_base[0], commit, request.start_base[1:])
        commit, base = fork.cleaned(message), fork.base_tip
    made_on = git.ask("merge-base", base, commit) or base
    return Start(start.base, commit, remarks=remarks, made_on=made_on)


def _pending(ctx: Context, plan: RunPlan, branch: str, base: str) -> Proposal | None:
    run, store = plan.run, ctx.store
    latest = store.proposals.latest(run.project, run.routine, run.item_id)
    if latest and latest.state is Review.PENDING and (pending := reviews.reconcile(ctx, latest)):
        return remote_copy.adopt_remote_commits(ctx, pending)
    latest = store.proposals.latest(run.project, run.routine, run.item_id)
    tip = branches.tip(ctx.project, branch)
    if tip is None or reviews.is_left_over(ctx, tip, base, latest):
        return None
    # A branch that the state file does not know is treated as a person's work.
    found = Proposal(
        id=f"{run.id}-{run.attempts}",
        project=run.project,
        routine=run.routine,
        item=run.item_id,
        branch=branch,
        base=base,
        commits=(tip,),
        run=f"before-{run.id}",
        summary=git_of(ctx.project).commits("%s", "-1", tip)[0],
        updated_at=ctx.now,
        edited=True,
    )
    store.proposals.add(found)
    return found
