"""Record an attempt's result, then queue the run again or end it. Safe to repeat."""

from datetime import timedelta
from typing import TypeVar

from msgspec.structs import replace

from routines_runner.cadence.durations import format_duration
from routines_runner.executors import executor_of
from routines_runner.kinds import kind_of
from routines_runner.models.outcomes import Reason, Status, cancelled, warning_lines
from routines_runner.models.plan import PutOff, RunPlan, RunResult
from routines_runner.models.routine import Routine
from routines_runner.models.runs import PreviousAttempt, Run
from routines_runner.models.work import Work
from routines_runner.run import log
from routines_runner.run.folder import AttemptFolder
from routines_runner.run.variables import cuts_of
from routines_runner.scheduling import agent_edits, fallback, holds, lifecycle
from routines_runner.scheduling.end import LastAttempt, end_run
from routines_runner.scheduling.routine_file import read_routine
from routines_runner.store.context import Context

Amount = TypeVar("Amount", int, float)

_MAY_PASS = (Reason.ERROR, Reason.STALLED, Reason.VERIFY, Reason.MACHINE)
_WHEN_HELD: dict[Reason | None, str] = {
    Reason.USAGE_LIMIT: "when the limit resets",
    Reason.MACHINE: "when that is fixed",
    Reason.KEYCHAIN: "when the keychain opens",
}
_USE_NO_RETRY = (Reason.USAGE_LIMIT, Reason.KEYCHAIN)
_RAN_NOTHING = (Reason.ENGINE_MISSING, Reason.KEYCHAIN)
_CANCELLED = cancelled(None, "Cancelled while it ran.")


def is_still_running(ctx: Context, plan: RunPlan) -> bool:
    """Whether the plan's attempt has yet to be settled."""
    return _running(ctx, plan) is not None


def settle(ctx: Context, plan: RunPlan, result: RunResult) -> None:
    """Record the result. Then queue another attempt if one may help, or else end the run."""
    agent_edits.hold_changed(ctx, plan)
    kind = kind_of(plan.run)
    result = kind.explain(plan, result)
    result = result.with_warning(plan.run.fallback_warning)
    if result.outcome.status is not Status.SKIPPED:
        result = result.with_warnings(cuts_of(plan))
    if plan.routine.until or plan.routine.max_runs:
        read_routine(ctx, plan.run.routine, plan.run.trigger)  # not under the write lock
    with ctx.store.transaction():
        run = _running(ctx, plan)
        if run is None:
            return
        log.take_back_ending(run)
        ctx.store.plans.remove(run.id)
        run = _record(ctx, run, result)
        if kind.sets_holds:
            holds.update_hold(ctx, plan, run, result)
        outcome = result.outcome
        if run.cancelling and outcome.status is Status.FAILED:
            outcome = _CANCELLED
        elif _falls_back(ctx, plan, run, result) or _retries(ctx, plan, run, result):
            return
        end_run(ctx, run, outcome, LastAttempt(plan.routine, result))


def put_back(ctx: Context, plan: RunPlan, wait: PutOff) -> None:
    """Queue a run again whose attempt could not begin, unless it is no longer wanted."""
    with ctx.store.transaction():
        run = _running(ctx, plan)
        if run is None:
            return
        ctx.store.plans.remove(run.id)
        if not log.file_of(run):
            run = ctx.store.runs.update(run, log=None)
        if run.cancelling:
            end_run(ctx, run, _CANCELLED)
            return
        if _is_switched_off(ctx, run):
            end_run(ctx, run, cancelled(Reason.DISABLED, "The routine was switched off."))
            return
        attempts = run.attempts
        if not executor_of(run).has_used_its_number(AttemptFolder(run)):
            attempts -= 1
        lifecycle.move(
            ctx,
            run,
            Status.QUEUED,
            summary=f"Waiting for {wait.cause}.",
            not_before=ctx.now + timedelta(seconds=wait.seconds),
            attempts=attempts,
            started_at=run.started_at if attempts else None,
            worker=None,
            request=replace(run.request, put_off=wait.cause),
        )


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
    if result.outcome.reason is Reason.MACHINE:
        return 0  # the hold keeps it back
    return routine.retry_delay * 2.0**run.retries_used


def _has_reached_a_cap(run: Run, routine: Routine) -> bool:
    if routine.budget and (run.cost_usd or 0) >= routine.budget:
        return True
    return bool(routine.max_turns and run.turns >= routine.max_turns)


def _running(ctx: Context, plan: RunPlan) -> Run | None:
    """Return the run as it is stored, if it is still at the plan's attempt."""
    run = ctx.store.runs.get(plan.run.id)
    if run and run.status is Status.RUNNING and run.attempts == plan.run.attempts:
        return run
    return None


def _is_switched_off(ctx: Context, run: Run) -> bool:
    """Whether a switch started it that is now off."""
    return run.traits.automatic and ctx.enabled_switch(run.routine) is None


def _record(ctx: Context, run: Run, result: RunResult) -> Run:
    usage = result.usage
    work = result.work
    ctx.store.spending.book(run, ctx.now, usage)
    if result.outcome.status is Status.SKIPPED:
        run = ctx.store.runs.update(run, attempts=0, started_at=None)
    return ctx.store.runs.update(
        run,
        log=run.log if log.file_of(run) else None,
        request=replace(run.request, slept=result.slept),
        warnings=result.warnings,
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
    work = result.work
    if not run.choices or _is_switched_off(ctx, run):
        return False
    if _has_reached_a_cap(run, plan.routine) or (work and work.kept_folder):
        return False
    noted = fallback.record(ctx, plan, run, result)
    if noted is None:
        return False
    delay = fallback.wait_for_another(ctx, plan, noted)
    if delay is None:
        return False
    # The work was sound as far as it went, and has been paid for.
    resumed = work if work and work.commit else None
    _queue_again(ctx, noted, result, resumed, delay, "with another engine or model")
    return True


def _retries(ctx: Context, plan: RunPlan, run: Run, result: RunResult) -> bool:
    """Queue an automatic run for another attempt, if one is allowed."""
    delay = retry_delay(run, plan.routine, result)
    if delay is None or not run.traits.automatic or _is_switched_off(ctx, run):
        return False
    reason = result.outcome.reason
    run = ctx.store.runs.fresh(run)
    if reason not in _USE_NO_RETRY:
        run = replace(
            run, retries_used=run.retries_used + 1, request=fallback.for_a_retry(run.request)
        )
    # Work that only failed its check is worth mending. After any other failure, start clean.
    resumed = result.work if reason is Reason.VERIFY else None
    when = _WHEN_HELD.get(reason) or f"in {format_duration(delay)}"
    _queue_again(ctx, run, result, resumed, delay, when)
    return True


def _queue_again(
    ctx: Context, run: Run, result: RunResult, resumed: Work | None, delay: float, how: str
) -> None:
    outcome = result.outcome
    request = replace(run.request, put_off=None)
    if outcome.reason not in _RAN_NOTHING:  # or the agent has nothing new to hear
        previous = PreviousAttempt(outcome, result.diagnostics or "", resumed, result.fails_on_base)
        request = replace(request, previous=previous)
    summary = f"Attempt {run.attempts} failed ({outcome.reason}): {outcome.summary}"
    lines = [summary, *warning_lines(result.warnings), f"It is tried again {how}."]
    log.append_note(run, "\n".join(lines))
    lifecycle.move(
        ctx,
        run,
        Status.QUEUED,
        summary=summary,
        not_before=ctx.now + timedelta(seconds=delay),
        retries_used=run.retries_used,
        request=request,
    )
