"""Find the commit that a run's worktree starts from, under its proposal."""

from routines_runner.models.plan import setup_failed
from routines_runner.models.project import Project
from routines_runner.models.routine import Routine
from routines_runner.models.runs import Run
from routines_runner.models.work import Start
from routines_runner.proposals.base import base_and_commit, base_of
from routines_runner.proposals.fork import Fork
from routines_runner.repo import branches, remotes
from routines_runner.repo.default_branch import ask_the_remote
from routines_runner.repo.git import GitError, git_of
from routines_runner.repo.messages import commit_message


def fresh_base(project: Project, routine: Routine) -> Start:
    """Fetch the routine's base, and return its tip. Raises `Stop` if it has none."""
    remarks: list[str] = []
    base = _fetched_base(project, routine, remarks)
    if routine.fetch:
        base = _with_pushed_commits(project, base, remarks)
    commit = branches.resolve_base(project, base)
    if commit is None:
        fix = _how_to_get_a_commit(project, routine, base)
        raise setup_failed(f"Its base, {base}, has no commit to start from; {fix}.")
    if base == "HEAD":  # which would follow the person, even on to the proposal's own branch
        base = commit
    return Start(base, commit, remarks=tuple(remarks))


def _fetched_base(project: Project, routine: Routine, remarks: list[str]) -> str:
    base = base_of(project, routine, may_ask=True)
    try:
        remotes.fetch_base(project, base)
    except GitError as error:
        if not routine.base and "couldn't find remote ref" in str(error):
            ask_the_remote(project)
        renamed = base_of(project, routine)
        if renamed != base:
            remarks.append(f"The default branch is now {renamed}, and no longer {base}.")
            return renamed
        remarks.append(f"{base} could not be fetched, so its last known tip is used: {error}")
    return base


def _how_to_get_a_commit(project: Project, routine: Routine, base: str) -> str:
    if routine.base:
        return "correct `base`"
    remote, _ = remotes.split_remote(project, base)
    return "push it" if remote else "make a first commit"


def _with_pushed_commits(project: Project, base: str, remarks: list[str]) -> str:
    """Return the remote's copy of a local branch, unless the local one has all of its commits."""
    local = branches.tip(project, base)
    remote = remotes.remote_of(project, base)
    if local is None or remote not in remotes.names(project):
        return base
    try:
        remotes.fetch(project, remote, base)
    except GitError as error:
        remarks.append(f"{remote}/{base} could not be fetched, so it may be behind: {error}")
    pushed = remotes.last_known_tip(project, remote, base)
    if pushed and not git_of(project).is_ancestor(pushed, local):
        return f"{remote}/{base}"
    return base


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
