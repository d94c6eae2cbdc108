"""Prepare a run's worktree; afterwards, save it and remove it."""

import posixpath
from collections.abc import Callable

from msgspec.structs import replace

from routines_runner.errors import RoutinesError
from routines_runner.models.outcomes import Outcome, Reason, failed
from routines_runner.models.plan import RunPlan
from routines_runner.models.work import Start, Work
from routines_runner.repo import diffs, merging, snapshot
from routines_runner.repo.git import git_of
from routines_runner.repo.masking import mask_settings
from routines_runner.repo.messages import commit_message, trailers
from routines_runner.repo.names import run_ref
from routines_runner.repo.worktree import Worktree
from routines_runner.run.folder import AttemptFolder
from routines_runner.sandbox import git_settings, private_git
from routines_runner.system import globs
from routines_runner.system.text import head, one_line


def worktree_of(plan: RunPlan) -> Worktree:
    worktree = Worktree(plan.project, plan.run.worktree or AttemptFolder(plan.run).name)
    return git_settings.for_outside(worktree) if plan.routine.sandbox else worktree


def in_own_folder(plan: RunPlan) -> RunPlan:
    """Give up the folder in which the plan's session was, for one that no other run has had."""
    run = replace(plan.run, worktree=AttemptFolder(plan.run).name)
    return replace(plan, run=run, session_moved=True)


def prepare(
    plan: RunPlan, start: Start, folder: AttemptFolder, note: Callable[[str], None]
) -> Work:
    worktree, setback, routine = worktree_of(plan), plan.run.request.setback, plan.routine
    reviewed = start.on_base if routine.sandbox else None
    if setback and setback.work:
        work, commit = _resume(plan, worktree, setback.work, reviewed)
    else:
        commit = start.carried or start.base_commit
        work = Work(start, commit, continued=start.carried is not None)
        worktree.create(commit, reviewed)
        if start.unfinished:
            commit = start.unfinished
            worktree.stage(commit, start.on_base)
    if routine.is_agent and commit != start.on_base:
        named = (posixpath.normpath(plan.project.prefix + file) for file in routine.mcp_config)
        work = replace(work, masked=mask_settings(worktree, start.on_base, commit, named))
    if work.masked:
        note(
            f"Until they are reviewed, the changes to {merging.some_of([*work.masked])} are hidden."
        )
    for pattern in routine.copy:
        if not globs.find_contents(plan.project.root, [pattern]):
            note(f"`copy` names {pattern}, which matches nothing in {plan.project.root}.")
    work = replace(work, copied=tuple(worktree.copy_ignored(routine.copy)))
    folder.work.write(work)
    return work


def _resume(
    plan: RunPlan, worktree: Worktree, earlier: Work, reviewed: str | None
) -> tuple[Work, str]:
    commit = earlier.commit or earlier.handed_over
    worktree.create(commit, reviewed)
    # The commit that saved the failed attempt is titled with its failure, so it is made anew.
    [message] = worktree.git.commits("%B", "-1", commit)
    if earlier.commit and message.endswith(trailers(plan.run.routine, plan.run.id)):
        worktree.uncommit()
    return replace(earlier, commit=None, kept_folder=None, masked={}), commit


def note_setup(plan: RunPlan, folder: AttemptFolder) -> None:
    """Record what `setup` has left, which is no reason for a proposal if nothing else changes."""
    work = folder.work.read()
    if work and work.after_setup is None and not work.start.unfinished:
        private_git.take_back(worktree_of(plan))
        tree = snapshot.write_tree(worktree_of(plan), work)
        folder.work.write(replace(work, after_setup=tree))


def describe_pending(plan: RunPlan, work: Work) -> str | None:
    if not work.continued:
        return None
    git, base = git_of(plan.project), work.start.base_commit
    lines = git.commits("%s", "-20", f"{base}..{work.handed_over}")
    lines.append(diffs.patch(git, base, work.handed_over, "--stat=100,80,50"))
    if work.masked:
        lines.append(
            f"Its changes to {', '.join(work.masked)} are kept, but hidden until reviewed."
        )
    return head("\n".join(lines), 8192)


def save_and_remove(
    plan: RunPlan, folder: AttemptFolder, summary: str
) -> tuple[Work | None, str | None]:
    """Save the worktree and remove it, with a warning if it had to be kept. Safe to repeat."""
    worktree, work, warning, must_stay = worktree_of(plan), folder.saved.read(), None, None
    if work is None and (work := folder.work.read()):
        try:
            message = commit_message(summary, plan.run.routine, plan.run.id)
            private_git.take_back(worktree)
            saved = snapshot.save(worktree, work, _ref_of(plan), message)
            work = replace(work, commit=saved.commit)
            warning = _warning_about(plan, work, saved)
            if saved.unsaved:
                must_stay = f"a commit cannot hold the changes in {merging.some_of(saved.unsaved)}"
            else:
                folder.saved.write(work)
        except (RoutinesError, OSError) as error:
            must_stay = f"its changes could not be saved ({one_line(str(error))})"
    if must_stay and not plan.run.kind.is_real:
        warning = f"{must_stay}, so a real run would keep its worktree"
    elif work and must_stay:
        kept = str(worktree.folder)
        return replace(work, kept_folder=kept), f"{must_stay}; the worktree is kept at {kept}"
    try:
        worktree.remove()
    except (RoutinesError, OSError) as error:
        warning = f"the worktree at {worktree.folder} could not be removed ({error})"
    return work, warning


def _warning_about(plan: RunPlan, work: Work, saved: snapshot.Saved) -> str | None:
    if saved.abandoned and not saved.commit:
        refs = merging.some_of(saved.abandoned)
        return f"it switched away from its commits, which are at {refs}"
    if saved.commit and work.masked:
        changed = git_of(plan.project).changed_files(work.handed_over, saved.commit)
        if replaced := [path for path in changed if path in work.masked]:
            return (
                f"it replaced the unreviewed changes to {merging.some_of(replaced)}, which were "
                f"hidden from it; they are in {work.handed_over[:10]}"
            )
    return None


def _ref_of(plan: RunPlan) -> str:
    return run_ref(plan.run.id, plan.run.attempts)


def check_paths(plan: RunPlan, work: Work | None, outcome: Outcome) -> Outcome:
    patterns = plan.routine.paths
    if not (patterns and work and work.commit and outcome.is_done):
        return outcome
    changed = git_of(plan.project).changed_files(work.handed_over, work.commit)
    allowed = globs.matching(changed, patterns, below=plan.project.prefix)
    if outside := sorted(set(changed) - set(allowed)):
        names = one_line(merging.some_of(outside))
        return failed(Reason.VERIFY, f"It changed {names}, outside `paths: {', '.join(patterns)}`.")
    return outcome
