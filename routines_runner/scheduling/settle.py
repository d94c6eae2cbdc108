"""Record an attempt's result, then queue the run again or end it. Safe to repeat."""

from datetime import timedelta
from typing import TypeVar

from msgspec.structs import replace

from routines_runner.cadence.durations import format_duration
from routines_runner.models.outcomes import Reason, Status, cancelled
from routines_runner.models.plan import RunPlan, RunResult
from routines_runner.models.routine import Routine
from routines_runner.models.runs import Run, Setback
from routines_runner.proposals.results import keep_results
from routines_runner.run import log
from routines_runner.scheduling import admit, agent_edits, fallback, holds, lifecycle, tries
from routines_runner.scheduling.end import Attempt, end_run
from routines_runner.store.context import Context

Amount = TypeVar("Amount", int, float)

_MAY_PASS = (Reason.ERROR, Reason.STALLED, Reason.VERIFY, Reason.MACHINE)
_WHEN_HELD: dict[Reason | None, str] = {
    Reason.USAGE_LIMIT: "when the limit resets",
    Reason.MACHINE: "when that is fixed",
    Reason.KEYCHAIN: "when the keychain opens",
}
_USE_NO_RETRY = (Reason.USAGE_LIMIT, Reason.KEYCHAIN)
_AFTER_DECLINING = timedelta(seconds=5)


def settle(ctx: Context, plan: RunPlan, result: RunResult) -> None:
    if not _still_running(ctx, plan):
        return
    agent_edits.hold_changed(ctx, plan)
    is_real = plan.run.kind.is_real
    result = keep_results(ctx, plan, result) if is_real else tries.blame_share(plan, result)
    if plan.routine.until or plan.routine.max_runs:
        admit.read_routine(ctx, plan.run.routine, plan.run.trigger)  # not under the write lock
    with ctx.store.transaction():
        if not (run := _still_running(ctx, plan)):
            return
        ctx.store.plans.remove(run.id)
        run = _record(ctx, run, result)
        if is_real:
            holds.update_hold(ctx, plan, run, result)
        outcome = result.outcome
        if run.cancelling and outcome.status in (Status.FAILED, Status.QUEUED):
            outcome = cancelled(None, "Cancelled while it ran.")
        elif outcome.status is Status.QUEUED:  # it never started, through no fault of its own
            if not run.kind.automatic or _is_wanted(ctx, run):
                _put_back(ctx, run, result)
                return
            outcome = cancelled(Reason.DISABLED, "The routine was switched off.")
        elif _falls_back(ctx, plan, run, result) or _retries(ctx, plan, run, result):
            return
        end_run(ctx, run, fallback.noted_in(outcome, run), Attempt(plan.routine, result))


def retry_delay(run: Run, routine: Routine, result: RunResult) -> float | None:
    """Return the seconds to wait, or None if another attempt cannot help or is not allowed."""
    if _has_reached_a_cap(run, routine):
        return None
    if result.outcome.reason in _USE_NO_RETRY:
        return 0  # the hold keeps it back
    if result.outcome.reason not in _MAY_PASS or result.permanent:
        return None
    if run.retries_used >= routine.retries:
        return None
    held = result.outcome.reason is Reason.MACHINE
    return 0 if held else routine.retry_delay * 2.0**run.retries_used


def _has_reached_a_cap(run: Run, routine: Routine) -> bool:
    out_of_money = routine.budget and (run.cost_usd or 0) >= routine.budget
    return bool(out_of_money or (routine.max_turns and run.turns >= routine.max_turns))


def _still_running(ctx: Context, plan: RunPlan) -> Run | None:
    run = ctx.store.runs.get(plan.run.id)
    current = run and run.status is Status.RUNNING and run.attempts == plan.run.attempts
    return run if current else None


def _is_wanted(ctx: Context, run: Run) -> bool:
    return run.kind.automatic and ctx.enabled_switch(run.routine) is not None


def _put_back(ctx: Context, run: Run, result: RunResult) -> None:
    summary, wait = result.outcome.summary, _AFTER_DECLINING
    if result.put_off is not None:
        request, attempts = replace(run.request, put_off=summary), run.attempts - 1
        started_at = run.started_at if attempts else None
        run = ctx.store.runs.update(run, request=request, attempts=attempts, started_at=started_at)
        summary, wait = f"Waiting for {summary}.", timedelta(seconds=result.put_off)
    lifecycle.move(ctx, run, Status.QUEUED, worker=None, summary=summary, not_before=ctx.now + wait)


def _record(ctx: Context, run: Run, result: RunResult) -> Run:
    usage, work = result.usage, result.work
    ctx.store.spending.book(run, ctx.now, usage)
    if result.outcome.status is Status.SKIPPED:
        run = ctx.store.runs.update(run, attempts=0, started_at=None)
    return ctx.store.runs.update(
        run,
        log=run.log if log.file_of(run) else None,
        exit_code=result.exit_code,
        cost_usd=_sum(run.cost_usd, usage.cost_usd),
        cost_estimated=run.cost_estimated or usage.estimated,
        tokens=_sum(run.tokens, usage.tokens),
        turns=run.turns + usage.turns,
        model=usage.model or run.model,
        session_id=usage.session_id or run.session_id,
        base_commit=work.handed_over if work else run.base_commit,
        commit=work.commit if work else None,
        checkout_changes=result.checkout_changes or run.checkout_changes,
        answer=result.answer,
        diagnostics=result.diagnostics or run.diagnostics,
    )


def _sum(earlier: Amount | None, more: Amount | None) -> Amount | None:
    return earlier if more is None else more + (earlier or 0)


def _falls_back(ctx: Context, plan: RunPlan, run: Run, result: RunResult) -> bool:
    """Queue the run for another engine or model. Unlike a retry, this serves a person's run too."""
    if not run.choices:
        return False
    is_called_off = run.kind.automatic and not _is_wanted(ctx, run)
    is_stuck = _has_reached_a_cap(run, plan.routine) or (result.work and result.work.kept_folder)
    noted = None if is_called_off or is_stuck else fallback.record(ctx, plan, run, result)
    if noted is None or (delay := fallback.wait_for_another(ctx, plan, noted)) is None:
        return False
    # The work was sound as far as it went, and has been paid for.
    work = result.work if result.work and result.work.commit else None
    setback: Setback | None = Setback(result.outcome, result.diagnostics or "", work)
    if result.outcome.reason is Reason.ENGINE_MISSING:  # nothing ran
        setback = run.request.setback
    _queue_again(ctx, noted, result, setback, delay, "with another engine or model")
    return True


def _retries(ctx: Context, plan: RunPlan, run: Run, result: RunResult) -> bool:
    delay, outcome = retry_delay(run, plan.routine, result), result.outcome
    if delay is None or not _is_wanted(ctx, run):
        return False
    # Work that only failed its check is worth mending. After any other failure, start clean.
    work = result.work if outcome.reason is Reason.VERIFY else None
    setback: Setback | None = Setback(outcome, result.diagnostics or "", work)
    if outcome.reason is Reason.KEYCHAIN:  # nothing ran, so the agent has nothing new to hear
        setback = run.request.setback
    run = ctx.store.runs.fresh(run)
    if outcome.reason not in _USE_NO_RETRY:
        run = replace(
            run, retries_used=run.retries_used + 1, request=fallback.for_a_retry(run.request)
        )
    when = _WHEN_HELD.get(outcome.reason) or f"in {format_duration(delay)}"
    _queue_again(ctx, run, result, setback, delay, when)
    return True


def _queue_again(
    ctx: Context, run: Run, result: RunResult, setback: Setback | None, delay: float, how: str
) -> None:
    outcome = result.outcome
    summary = f"Attempt {run.attempts} failed ({outcome.reason}): {outcome.summary}"
    log.append_note(run, f"{summary}\nIt is tried again {how}.")
    lifecycle.move(
        ctx,
        run,
        Status.QUEUED,
        summary=summary,
        not_before=ctx.now + timedelta(seconds=delay),
        retries_used=run.retries_used,
        request=replace(run.request, setback=setback),
    )
