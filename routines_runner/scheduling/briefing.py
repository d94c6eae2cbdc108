"""What an attempt is told before it starts: where its worktree begins, and what it remembers."""

from msgspec.structs import replace

from routines_runner.errors import command
from routines_runner.models.plan import Memory, RunPlan
from routines_runner.models.project import Project
from routines_runner.models.records import Proposal, Review
from routines_runner.models.routine import Deliver, Routine, WhenPending
from routines_runner.models.runs import Reason, skipped
from routines_runner.models.work import Start
from routines_runner.repo import branches, notes, remotes
from routines_runner.repo.git import GitError, git_dir, git_of
from routines_runner.repo.names import proposal_branch
from routines_runner.run.stops import Stop, setup_failed
from routines_runner.scheduling import proposals, pushing
from routines_runner.scheduling.context import Context
from routines_runner.system.text import one_line

_REJECTIONS = 5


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
    if proposals.local_base(ctx.project, start.base) == branch:
        raise setup_failed(f"Its base is its own proposal, {branch}; set `base` to another branch.")
    if run.request.start_commit:
        _obtain(ctx.project, start.base, run.request.start_commit, run.request.start_ref)
        remark = f"It starts from {run.request.start_commit[:10]}, the commit of what fired it."
        remarks = (*start.remarks, remark)
        start = replace(start, base_commit=run.request.start_commit, remarks=remarks)
    with proposals.proposals_lock(ctx.project):
        pending = _pending(ctx, plan, branch, start.base)
        if pending and plan.routine.when_pending is WhenPending.SKIP and run.attempts == 1:
            fix = f"see {command('diff', run.routine)}, then accept or reject it"
            raise Stop(skipped(Reason.PENDING_REVIEW, f"{branch} awaits review; {fix}."))
        return replace(start, proposal_tip=branches.tip(ctx.project, branch) if pending else None)


def recall(ctx: Context, plan: RunPlan) -> Memory:
    project, run = ctx.project, plan.run
    rejections = tuple(
        one_line(f"- {proposal.summary} (reason: {proposal.reason or 'none given'})", 2000)
        for proposal in ctx.store.proposals.rejected(run.project, run.routine, _REJECTIONS)
    )
    if not plan.routine.memory:
        return Memory(rejections)
    last = ctx.store.runs.last_completed(run.project, run.routine)
    success = ctx.store.runs.last_success(run.project, run.routine)
    return Memory(
        rejections,
        notes=notes.read_notes(project, run.routine),
        last_summary=f"{last.verdict}: {last.summary}" if last else None,
        commit_range=_commits_since(plan, success.base_commit if success else None),
    )


def current_commit(plan: RunPlan) -> str | None:
    return plan.start.base_commit if plan.start else git_of(plan.project).resolve("HEAD")


def _commits_since(plan: RunPlan, then: str | None) -> str | None:
    git, now = git_of(plan.project), current_commit(plan)
    # `then` may have a pending proposal on top, which is no part of the base.
    fork = then and now and git.ask("merge-base", then, now)
    return fork and ("none" if fork == git.resolve(now or "") else f"{fork}..{now}")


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


def _obtain(project: Project, base: str, commit: str, ref: str | None) -> None:
    if ref and not git_of(project).resolve(commit):
        remotes.fetch_objects(project, remotes.remote_for(project, base), ref)
    if not git_of(project).resolve(commit):
        raise setup_failed(f"The commit {commit[:10]} that it should start from is gone.")


def _pending(ctx: Context, plan: RunPlan, branch: str, base: str) -> Proposal | None:
    run, store = plan.run, ctx.store
    latest = store.proposals.latest(run.project, run.routine, run.item_id)
    if latest and latest.state is Review.PENDING and (pending := proposals.reconcile(ctx, latest)):
        return pushing.adopt_remote_commits(ctx, pending)
    latest = store.proposals.latest(run.project, run.routine, run.item_id)
    tip = branches.tip(ctx.project, branch)
    if tip is None or proposals.is_spent(ctx, tip, base, latest):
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
