"""Prepare a run's worktree; afterwards, save it and remove it."""

from msgspec.structs import replace

from routines_runner.errors import RoutinesError
from routines_runner.models.plan import RunPlan
from routines_runner.models.runs import Outcome, Reason, Status, failed
from routines_runner.models.work import Start, Work
from routines_runner.repo import merging, snapshot
from routines_runner.repo.git import git_of
from routines_runner.repo.messages import commit_message, trailers
from routines_runner.repo.names import run_ref
from routines_runner.repo.worktree import Worktree
from routines_runner.run.folder import AttemptFolder
from routines_runner.system import globs
from routines_runner.system.text import head, one_line


def worktree_of(plan: RunPlan) -> Worktree:
    return Worktree(plan.project, AttemptFolder(plan.run).name)


def prepare(plan: RunPlan, start: Start, folder: AttemptFolder) -> Work:
    worktree, setback = worktree_of(plan), plan.run.request.setback
    if setback and setback.work:
        work = _resume(plan, worktree, setback.work)
    else:
        work = _begin(plan, worktree, start)
    worktree.init_submodules()
    work = replace(work, copied=tuple(worktree.copy_ignored(plan.routine.copy)))
    folder.work.write(work)
    return work


def _begin(plan: RunPlan, worktree: Worktree, start: Start) -> Work:
    worktree.create(start.base_commit)
    tip = start.proposal_tip
    message = commit_message(f"Merge {start.base}", plan.run.routine, plan.run.id)
    continued = bool(tip and worktree.replay(tip, start.base_commit, message))
    worktree.forget_history()  # the steps of the rebase are not the agent's commits
    return Work(start, worktree.head() or start.base_commit, continued)


def _resume(plan: RunPlan, worktree: Worktree, earlier: Work) -> Work:
    worktree.create(earlier.commit or earlier.handed_over)
    # The commit that saved the failed attempt is titled with its failure, so it is made anew.
    message = worktree.git("log", "-1", "--format=%B")
    if earlier.commit and message.endswith(trailers(plan.run.routine, plan.run.id)):
        worktree.uncommit()
    return replace(earlier, commit=None, kept_folder=None)


def describe_pending(plan: RunPlan, work: Work) -> str | None:
    if not work.continued:
        return None
    git, base = git_of(plan.project), work.start.base_commit
    subjects = git("log", "--format=%s", "-20", f"{base}..{work.handed_over}")
    return head(
        f"{subjects}\n{merging.diff(git, base, work.handed_over, '--stat=100,80,50')}", 8192
    )


def save_and_remove(
    plan: RunPlan, folder: AttemptFolder, summary: str
) -> tuple[Work | None, str | None]:
    """Save the worktree and remove it, with a warning if it had to be kept. Safe to repeat."""
    worktree, work, warning = worktree_of(plan), folder.saved.read(), None
    if work is None and (work := folder.work.read()):
        try:
            work = replace(work, commit=_save(plan, worktree, work, summary))
            if submodules := snapshot.changed_submodules(worktree, work, work.commit):
                warning = f"a commit cannot hold the changes in {merging.some_of(submodules)}"
            else:
                folder.saved.write(work)
        except (RoutinesError, OSError) as error:
            warning = f"its changes could not be saved ({one_line(str(error))})"
    if work and warning:
        kept = str(worktree.folder)
        return replace(work, kept_folder=kept), f"{warning}; the worktree is kept at {kept}"
    try:
        ref = run_ref(plan.run.id, plan.run.attempts)
        if work and not work.commit and (left := snapshot.left_behind_refs(worktree, ref)):
            warning = f"it switched away from its commits, which are at {merging.some_of(left)}"
        worktree.remove()
    except (RoutinesError, OSError) as error:
        warning = f"the worktree at {worktree.folder} could not be removed ({error})"
    return work, warning


def _save(plan: RunPlan, worktree: Worktree, work: Work, summary: str) -> str | None:
    run = plan.run
    message = commit_message(summary, run.routine, run.id)
    return snapshot.save(worktree, work, run_ref(run.id, run.attempts), message)


def check_paths(plan: RunPlan, work: Work | None, outcome: Outcome) -> Outcome:
    patterns = plan.routine.paths
    if not (patterns and work and work.commit and outcome.status is Status.SUCCEEDED):
        return outcome
    changed = git_of(plan.project).changed_files(work.handed_over, work.commit)
    if outside := sorted(set(changed) - set(globs.matching(changed, patterns))):
        names = one_line(merging.some_of(outside))
        return failed(Reason.VERIFY, f"It changed {names}, outside `paths: {', '.join(patterns)}`.")
    return outcome
