"""The process that looks after one attempt. It outlives whoever started it."""

import logging
from contextlib import suppress

from msgspec.structs import replace

from routines_runner import situations
from routines_runner.errors import RoutinesError
from routines_runner.memory import recall, with_commits
from routines_runner.messages import outbox
from routines_runner.models.outcomes import Outcome, Reason, Status, skipped
from routines_runner.models.plan import RunPlan, RunResult, Stop, put_off, setup_failed
from routines_runner.proposals.gate_commit import commit_for_gate
from routines_runner.proposals.start import choose_start
from routines_runner.proposals.try_start import start_of_try
from routines_runner.repo.git import interruptible
from routines_runner.reports.registry import show_in_registry
from routines_runner.run import attempt, gates, log
from routines_runner.run.folder import AttemptFolder
from routines_runner.scheduling import gate_faults, items, retention, workers
from routines_runner.scheduling.budget import BookingMeter
from routines_runner.scheduling.sessions import choose_folder
from routines_runner.scheduling.settle import settle
from routines_runner.settings import reload_settings
from routines_runner.store.context import Context
from routines_runner.store.database import StoreUnavailableError
from routines_runner.store.state import Store
from routines_runner.supervisor.handover import hand_over
from routines_runner.system import (
    clock,
    daemon_ipc,
    daemon_log,
    keychain,
    paths,
    process_sessions,
    processes,
)
from routines_runner.system.hiding import require_revealable
from routines_runner.system.keep_awake import keep_awake
from routines_runner.team import attempts as team

_log = logging.getLogger(__name__)


def supervise(run_id: str) -> None:
    daemon_log.to_stderr()
    store = Store()
    plan = store.plans.get(run_id)
    assert plan, f"run {run_id} was not claimed"
    folder = AttemptFolder(plan.run)
    folder.catch_signals()
    keep_awake(plan.routine.name)
    _see_through(store, plan, folder)


def _see_through(store: Store, plan: RunPlan, folder: AttemptFolder) -> None:
    try:
        processes.carry_mark(plan.run.mark)
        ctx = Context.of(store, plan.project, plan.settings, plan.now)
        with interruptible(folder.stop_if_interrupted):
            plan, obstacle = _prepare(ctx, plan, folder)
        if plan.run.runs_on and obstacle is None:
            return  # the fleet's coordinator takes it from here
        if obstacle and obstacle.result.outcome.status is not Status.FAILED:
            result = attempt.conclude(plan, folder, obstacle.result)
        else:
            result = attempt.execute(plan, folder, BookingMeter(store, plan), obstacle)
    except Exception as error:  # it would come again, and so must not pass for a crash
        _log.exception("run %s met a fault in the runner", plan.run.id)
        fault = f"The runner met a fault ({type(error).__name__}); see {paths.daemon_log()}."
        result = attempt.conclude(plan, folder, setup_failed(fault).result)
    if result.put_off is None:  # or its next attempt, which has the same folder, might find this
        with suppress(OSError):  # with the disk full, the state file may still have room
            folder.result.write(result)
    finish(store, plan, folder, result)


def finish(store: Store, plan: RunPlan, folder: AttemptFolder, result: RunResult) -> None:
    """Settle, and tidy up. If the store cannot be used now, recovery does this again later."""
    ctx = Context.of(store, plan.project, reload_settings(plan.settings), clock.now())
    result = team.unless_too_late(ctx, plan, result)
    settle(ctx, plan, result)
    try:
        team.end(ctx, plan, result)
        log.keep_copy(plan.run.log)
        retention.trim_logs(ctx, plan.run)
        outbox.deliver_pending(store, ctx.settings)
        if plan.run.kind.is_real and not daemon_ipc.daemon_runs():
            show_in_registry(ctx)
    finally:
        process_sessions.forget(plan.run.mark)
        folder.remove()


def _prepare(ctx: Context, plan: RunPlan, folder: AttemptFolder) -> tuple[RunPlan, Stop | None]:
    """Find out whether there is work, and complete the plan with what needs git or the network."""
    routine = plan.routine
    try:
        _wait_for_the_keychain(plan)
        plan = team.begin(ctx, plan)
        if not (plan.run.request.screened or plan.run.request.reply):
            plan = _run_gates(ctx, plan, folder)
            team.claim_item(ctx, plan)
        plan = choose_folder(ctx, plan)
        plan = situations.give_again(ctx, plan) if plan.run.like else _as_things_are(ctx, plan)
        _wait_for_the_keychain(plan)  # now for its memory
        situations.record(ctx, plan)
        if routine.worktree or routine.for_each:
            ctx.store.plans.put(plan)  # recovery needs the start and the item
        if plan.run.runs_on:
            processes.sweep(plan.run.mark)  # what the gate left running
            _refuse_older_worker(ctx, plan)
            hand_over(plan, folder)
    except Stop as stop:
        return plan, stop
    except StoreUnavailableError as error:
        return plan, Stop(Outcome(Status.QUEUED, None, f"It is queued again: {error}"))
    except (RoutinesError, OSError) as error:
        return plan, setup_failed(f"It could not start: {error}")
    return plan, None


def _wait_for_the_keychain(plan: RunPlan) -> None:
    """Put the run off if its text holds a secret that only the locked keychain can give back."""
    try:
        require_revealable(plan)
    except keychain.KeychainError as error:
        cause = f"the keychain, as its text holds a secret from there ({error})"
        raise put_off(cause, keychain.RECHECK_SECONDS) from None


def _as_things_are(ctx: Context, plan: RunPlan) -> RunPlan:
    if plan.routine.worktree:
        choose = choose_start if plan.run.kind.is_real else start_of_try
        plan = replace(plan, start=choose(ctx, plan))
    return replace(plan, memory=recall(ctx, plan))


def _refuse_older_worker(ctx: Context, plan: RunPlan) -> None:
    lacks = "has no sandbox" if plan.routine.sandbox else plan.run.request.trial and "runs no tries"
    if lacks and not workers.knows_sandbox(ctx.store, plan.run.worker):  # both came with 0.2.0
        raise setup_failed(f"{plan.run.worker} {lacks}, or has just left; upgrade it.")


def _with_gate_commit(ctx: Context, plan: RunPlan) -> RunPlan:
    commit = plan.run.request.gate_commit or commit_for_gate(plan)
    run = ctx.store.runs.update(plan.run, request=replace(plan.run.request, gate_commit=commit))
    return replace(plan, run=run, memory=with_commits(ctx, plan.memory, run, commit))


def _run_gates(ctx: Context, plan: RunPlan, folder: AttemptFolder) -> RunPlan:
    routine, runs = plan.routine, ctx.store.runs
    asks_gate = not plan.run.request.force and plan.run.request.gate_output is None
    if (routine.gate and asks_gate) or routine.for_each:
        plan = _with_gate_commit(ctx, plan)
    if routine.gate and asks_gate:
        check = gates.ask_gate(plan, folder, routine.gate)
        gate_faults.record(ctx, plan, check)
        output, doubt = gates.pass_gate(plan, check)
        request = replace(plan.run.request, gate_output=output)
        plan = replace(plan, run=runs.update(plan.run, request=request, diagnostics=doubt))
    if routine.for_each:
        listed = team.without_older_items(
            ctx, plan, gates.list_items(plan, folder, routine.for_each)
        )
        take = items.claim_items if plan.run.kind.is_real else items.look_at_items
        run = take(ctx, runs.fresh(plan.run), listed)
        if run is None:
            raise Stop(skipped(Reason.GATE, "No work: `for_each` listed no new item."))
        plan = replace(plan, run=run)
    return plan
