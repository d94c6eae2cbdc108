"""Choose the base commit and the pending proposal that a run's worktree starts from."""

from routines_runner.models.outcomes import Reason, skipped
from routines_runner.models.plan import RunPlan, Stop, setup_failed
from routines_runner.models.project import Project
from routines_runner.models.replies import Speaker
from routines_runner.models.routine import Routine, WhenPending
from routines_runner.models.runs import Run
from routines_runner.models.work import Start
from routines_runner.proposals.base import base_and_commit, base_of
from routines_runner.proposals.branch import ProposalBranch
from routines_runner.proposals.fork import Fork
from routines_runner.proposals.unfinished import with_unfinished_work
from routines_runner.repo import branches, remotes
from routines_runner.repo.default_branch import ask_the_remote, is_named_by_a_remote
from routines_runner.repo.git import GitError, git_of
from routines_runner.repo.messages import commit_message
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
    if run.request.start_commit:
        start = at_events_commit(ctx.project, start, run)
    branch = ProposalBranch.of(ctx, run)
    skips = plan.routine.when_pending is WhenPending.SKIP and not run.request.reply
    start = branch.start(run, start, waits_for_review=skips and run.attempts == 1)
    if run.speaker is Speaker.PULL_REQUEST:
        pending = branch.pending()
        if not (pending and pending.pull_request):
            raise Stop(skipped(Reason.SUPERSEDED, "Its pull request is no longer open."))
    return start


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


def at_events_commit(project: Project, start: Start, run: Run) -> Start:
    """Return the start moved to the commit of what fired the run. Raises `Stop` if that is gone."""
    git = git_of(project)
    request = run.request
    commit = request.start_commit or ""
    if request.start_ref and not git.resolve(commit):
        remotes.fetch_refs(project, remotes.remote_for(project, start.base), request.start_ref)
    if not git.resolve(commit):
        raise setup_failed(f"The commit {commit[:10]} that it should start from is gone.")
    remarks = (*start.remarks, f"It starts from {commit[:10]}, the commit of what fired it.")
    base_tip = start.base_commit
    if request.start_base:  # which may be another one, whose commits are no work of this run's
        name, *recorded = request.start_base
        base, _ = base_and_commit(project, name, commit)
        fork = Fork(base, commit, recorded)
        commit = fork.cleaned(commit_message(f"Merge {start.base}", run.routine, run.id))
        base_tip = fork.base_tip
    made_on = git.ask("merge-base", base_tip, commit) or base_tip
    return Start(start.base, commit, remarks=remarks, made_on=made_on)
