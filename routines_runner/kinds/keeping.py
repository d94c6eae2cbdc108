"""Keep what a successful run leaves in the repository: its notes and its proposal."""

from collections.abc import Iterator
from contextlib import contextmanager

from msgspec.structs import replace

from routines_runner.errors import RoutinesError, StoreError
from routines_runner.kinds.memory import keep_notes
from routines_runner.models.outcomes import Reason, Status
from routines_runner.models.plan import RunPlan, RunResult
from routines_runner.models.records import DeliveryTerms
from routines_runner.models.replies import Speaker
from routines_runner.models.runs import Run
from routines_runner.models.work import Work
from routines_runner.proposals import conflicts
from routines_runner.proposals.branch import ProposalBranch
from routines_runner.proposals.debts import UndeliveredError
from routines_runner.proposals.open_proposal import keep_commit
from routines_runner.proposals.paying import deliver
from routines_runner.proposals.rejections import same_as_rejected
from routines_runner.repo.git import git_of
from routines_runner.repo.names import run_ref
from routines_runner.store.context import Context
from routines_runner.system import clock


def keep_results(ctx: Context, plan: RunPlan, result: RunResult) -> RunResult:
    """Keep them. It is safe to repeat, and a step that fails only adds a warning."""
    if result.outcome.status is not Status.SUCCEEDED:
        return result
    warnings: list[RoutinesError | OSError] = []
    with _as_warning(warnings):
        keep_notes(ctx, plan, result)
    # The work of a run that only asked stays on its ref, for the reply.
    work = result.work
    if work and result.outcome.is_done:
        branch = ProposalBranch.of(ctx, plan.run)
        if work.commit:
            work = _propose(ctx, branch, plan, work, result.outcome.summary, warnings)
            result = replace(result, work=work)
        else:
            with _as_warning(warnings):
                warnings += map(RoutinesError, _about_conflicts(ctx, plan.run, work))
        if plan.routine.verify:
            with _as_warning(warnings):
                branch.note_pass(plan.run, work, plan.routine.verify)
        with _as_warning(warnings):
            deliver(ctx, _with_its_words(plan.run, result), DeliveryTerms.of(plan.routine))
    result = replace(result, outcome=replace(result.outcome, reason=_reason(result, warnings)))
    for warning in warnings:
        result = result.with_warning(str(warning).strip().rstrip("."))
    return result


def _propose(
    ctx: Context,
    branch: ProposalBranch,
    plan: RunPlan,
    work: Work,
    summary: str,
    warnings: list[RoutinesError | OSError],
) -> Work:
    """Add the work to the proposal, unless a person has turned down the same change."""
    run = plan.run
    with _as_warning(warnings):
        work = branch.restyle(run, work, plan.routine.commit)
        is_asked_for = run.speaker is Speaker.OWNER
        is_verified = bool(plan.routine.verify)
        if not is_asked_for and (rejected := same_as_rejected(ctx, run, work, is_verified)):
            work = replace(work, was_rejected=True)
            when = clock.stamp_to_keep(rejected.updated_at)
            raise RoutinesError(
                f"the same change was rejected on {when}, so it is "
                f"not proposed again; it is at {run_ref(run.id, run.attempts)}"
            )
        # What a follow-up says is about a remark on the proposal, and not the whole of it.
        keeps_summary = run.speaker is Speaker.PULL_REQUEST
        branch.add(run, work, summary, DeliveryTerms.of(plan.routine), keeps_summary=keeps_summary)
        warnings += map(RoutinesError, _about_conflicts(ctx, run, work))
    return work


def _about_conflicts(ctx: Context, run: Run, work: Work) -> Iterator[str]:
    """Name the files in which only one side of a conflict is left, and say where the other is."""
    base = work.start.base
    for sides in conflicts.one_sided(git_of(ctx.project), work):
        is_the_proposal = sides.commit == work.start.proposal_tip
        if is_the_proposal and not work.commit:
            continue  # the branch has not moved
        label = conflicts.LEFT_OUT if is_the_proposal else "unfinished"
        if sides.lost:
            keep_commit(ctx.project, run.id, label, sides.commit)
            yield (
                f"the earlier changes to {conflicts.names_of(sides.lost)} conflict with {base}, "
                f"and are left out; they are at {run_ref(run.id, label)}"
            )
        if sides.overruled:
            names = conflicts.names_of(sides.overruled)
            yield f"to settle a conflict, it has undone what {base} did to {names}"


def _with_its_words(run: Run, result: RunResult) -> Run:
    """Return the run with the words, the commit and the cost that are about to be stored."""
    assert result.work
    cost = run.cost_usd
    if result.usage.cost_usd is not None:
        cost = result.usage.cost_usd + (cost or 0)
    return replace(
        run,
        status=result.outcome.status,
        summary=result.outcome.summary,
        answer=result.answer,
        warnings=result.with_warning(run.fallback_warning).warnings,
        base_commit=result.work.handed_over,
        commit=result.work.commit,
        cost_usd=cost,
        cost_estimated=run.cost_estimated or result.usage.estimated,
    )


def _reason(result: RunResult, warnings: list[RoutinesError | OSError]) -> Reason | None:
    if any(isinstance(warning, UndeliveredError) for warning in warnings):
        return Reason.UNDELIVERED
    # A change that awaits review is news, whatever the agent called it.
    is_news = warnings or (result.work and result.work.commit)
    if is_news and result.outcome.is_done:
        return None
    return result.outcome.reason


@contextmanager
def _as_warning(warnings: list[RoutinesError | OSError]) -> Iterator[None]:
    try:
        yield
    except StoreError:
        raise
    except (RoutinesError, OSError) as error:
        warnings.append(error)
