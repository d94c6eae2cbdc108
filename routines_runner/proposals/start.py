"""Choose the base commit and the pending proposal that a run's worktree starts from."""

from msgspec.structs import replace

from routines_runner.context import Context
from routines_runner.errors import command
from routines_runner.models.plan import RunPlan, Stop, setup_failed
from routines_runner.models.project import Project
from routines_runner.models.records import Proposal, Review
from routines_runner.models.routine import Deliver, Routine, WhenPending
from routines_runner.models.runs import Reason, skipped
from routines_runner.models.work import Start
from routines_runner.proposals import remote_copy, reviews
from routines_runner.repo import branches, remotes
from routines_runner.repo.git import GitError, git_dir, git_of
from routines_runner.repo.names import proposal_branch


def base_of(project: Project, routine: Routine) -> str:
    git_dir(project)
    if routine.base:
        return routine.base
    branch = branches.default_branch(project) or "HEAD"
    upstream = f"{remotes.remote_of(project, branch)}/{branch}"
    pushes = routine.deliver is not Deliver.BRANCH and remotes.split_remote(project, upstream)[0]
    return upstream if pushes else branch


def choose_start(ctx: Context, plan: RunPlan) -> Start:
    """Raises `Stop` if there is nothing to start from, or a proposal must be reviewed first."""
    run = plan.run
    if run.request.setback and run.request.setback.work:
        return run.request.setback.work.start
    start = _fresh_base(ctx.project, plan.routine)
    branch = proposal_branch(run.routine, run.item_id)
    if reviews.local_base(ctx.project, start.base) == branch:
        raise setup_failed(f"Its base is its own proposal, {branch}; set `base` to another branch.")
    if run.request.start_commit:
        _fetch_commit(ctx.project, start.base, run.request.start_commit, run.request.start_ref)
        remark = f"It starts from {run.request.start_commit[:10]}, the commit of what fired it."
        remarks = (*start.remarks, remark)
        start = replace(start, base_commit=run.request.start_commit, remarks=remarks)
    with reviews.proposals_lock(ctx.project):
        pending = _pending(ctx, plan, branch, start.base)
        if pending and plan.routine.when_pending is WhenPending.SKIP and run.attempts == 1:
            fix = f"see {command('diff', run.routine)}, then accept or reject it"
            raise Stop(skipped(Reason.PENDING_REVIEW, f"{branch} awaits review; {fix}."))
        return replace(start, proposal_tip=branches.tip(ctx.project, branch) if pending else None)


def _fresh_base(project: Project, routine: Routine) -> Start:
    base, remarks = base_of(project, routine), []
    remote, branch = remotes.split_remote(project, base)
    if remote:
        try:
            remotes.fetch(project, remote, branch)
        except GitError as error:
            remarks.append(f"{base} could not be fetched, so its last known tip is used: {error}")
    commit = branches.resolve_base(project, base)
    if commit is None:
        fix = "correct `base`" if routine.base else "push it" if remote else "make a first commit"
        raise setup_failed(f"Its base, {base}, has no commit to start from; {fix}.")
    if base == "HEAD":  # which would follow the person, even on to the proposal's own branch
        base = branches.current_branch(project) or commit
    return Start(base, commit, remarks=tuple(remarks))


def _fetch_commit(project: Project, base: str, commit: str, ref: str | None) -> None:
    if ref and not git_of(project).resolve(commit):
        remotes.fetch_refs(project, remotes.remote_for(project, base), ref)
    if not git_of(project).resolve(commit):
        raise setup_failed(f"The commit {commit[:10]} that it should start from is gone.")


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
        summary=git_of(ctx.project)("log", "-1", "--format=%s", tip),
        updated_at=ctx.now,
        edited=True,
    )
    store.proposals.add(found)
    return found
