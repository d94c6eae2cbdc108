"""What carries over from a routine's earlier runs: rejections, notes and the last outcome."""

from routines_runner.context import Context
from routines_runner.errors import RoutinesError
from routines_runner.models.plan import Memory, RunPlan, RunResult
from routines_runner.repo import notes
from routines_runner.repo.git import git_of
from routines_runner.repo.messages import commit_message
from routines_runner.system.text import one_line

_REJECTIONS = 5


def keep_notes(ctx: Context, plan: RunPlan, result: RunResult) -> None:
    if result.notes is None:
        return
    if len(result.notes.encode()) > notes.LIMIT:
        raise RoutinesError("its notes are over 16 KB, so the earlier ones were kept")
    message = commit_message("Replace the notes", plan.run.routine, plan.run.id)
    notes.write_notes(ctx.project, plan.run.routine, result.notes, message)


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
