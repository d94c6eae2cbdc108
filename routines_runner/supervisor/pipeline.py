"""One run, from its claim to its footer.

`scheduling/claim.py` has marked the run as running, stored its plan and launched this process,
which outlives whoever started it. All that differs between runs is behind `roles_for`.
"""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from routines_runner.debts.paying import pay_after
from routines_runner.errors import RoutinesError
from routines_runner.kinds import kind_of
from routines_runner.models.plan import PutOff, RunPlan, RunResult, Stop, setup_failed
from routines_runner.repo.git import interruptible
from routines_runner.run import attempt, log
from routines_runner.run.folder import AttemptFolder
from routines_runner.scheduling import registry, retention
from routines_runner.scheduling.budget import BookingMeter
from routines_runner.scheduling.settle import is_still_running, put_back, settle
from routines_runner.settings import reload_settings
from routines_runner.store.context import Context
from routines_runner.store.database import StoreUnavailableError
from routines_runner.store.state import Store
from routines_runner.supervisor import preparation
from routines_runner.supervisor.roles import Roles, roles_for
from routines_runner.system import (
    clock,
    daemon_ipc,
    daemon_log,
    machine,
    paths,
    process_sessions,
    processes,
    trash,
)
from routines_runner.system.keep_awake import keep_awake

_log = logging.getLogger(__name__)


def supervise(run_id: str) -> None:
    """See one attempt of a claimed run through. This process holds the attempt's lock."""
    daemon_log.to_stderr()
    store = Store()
    plan = store.plans.get(run_id)
    assert plan, f"run {run_id} was not claimed"
    folder = AttemptFolder(plan.run)
    folder.catch_signals()
    keep_awake(plan.routine.name, at_once=plan.routine.is_agent)

    try:
        processes.carry_mark(plan.run.mark)
        ctx = Context.of(store, plan.project, plan.settings, plan.now)
        roles = roles_for(ctx, plan)
        plan, obstacle = _prepare(ctx, plan, folder, roles)
        ending = _execute(store, plan, folder, roles, obstacle)
    except Exception as error:  # it would come again, and so must not pass for a crash
        ending = _blame_the_runner(plan, folder, error)

    if isinstance(ending, PutOff):
        note = partial(folder.put_off.write, ending.cause)
        _record_for_certain(plan, folder, note, partial(put_off, store, plan, folder, ending))
    elif ending:  # or the executor has handed it on, and `finish` is called there
        note = partial(folder.result.write, ending)
        _record_for_certain(plan, folder, note, partial(finish, store, plan, folder, ending))
    trash.empty()


def _prepare(
    ctx: Context, plan: RunPlan, folder: AttemptFolder, roles: Roles
) -> tuple[RunPlan, Stop | PutOff | None]:
    """Complete the plan. Return it as far as it got, and what kept it from getting further."""
    kind, team, executor = roles
    try:
        with _preparing(folder):
            preparation.require_secrets(plan)
            plan = team.claim(ctx.at(clock.now()), plan)  # the machine may have slept
            if kind.looks_for_work(plan.run):
                plan = preparation.find_work(ctx, plan, folder, roles)
                team.claim_item(ctx.at(clock.now()), plan)
            plan = preparation.complete(ctx, plan, kind)
            executor.prepare(plan, folder)
    except (Stop, PutOff) as obstacle:
        return plan, obstacle
    return plan, None


def _execute(
    store: Store, plan: RunPlan, folder: AttemptFolder, roles: Roles, obstacle: Stop | PutOff | None
) -> RunResult | PutOff | None:
    if isinstance(obstacle, PutOff):
        return obstacle
    if obstacle:
        return attempt.end_unbegun(plan, folder, obstacle)
    return roles.executor.execute(plan, folder, BookingMeter(store, plan))


def _record_for_certain(
    plan: RunPlan, folder: AttemptFolder, leave_note: Callable[[], None], record: Callable[[], None]
) -> None:
    """Record the ending, or leave a note for recovery. Keep trying while the disk is too full."""
    has_said_so = False
    while True:
        is_left_behind = False
        with suppress(OSError):  # the state file may still have room
            leave_note()
            is_left_behind = True
        try:
            return record()
        except StoreUnavailableError as error:
            if is_left_behind or folder.is_signalled:
                raise
            if not has_said_so:
                log.append_note(plan.run, f"Its result is recorded once there is room: {error}.")
                has_said_so = True
        time.sleep(machine.ROOM_RECHECK_SECONDS)


def finish(store: Store, plan: RunPlan, folder: AttemptFolder, result: RunResult) -> None:
    """Keep and record the result. If the store cannot be used now, recovery does this again."""
    ctx = _present(store, plan)
    kind, team, _ = roles_for(ctx, plan)
    result = team.check(ctx, plan, result)
    if is_still_running(ctx, plan):  # and was not settled just before a crash
        settle(ctx, plan, kind.keep(ctx, plan, result))  # another attempt, or the footer
    with _clearing_away(plan, folder):
        team.finish(ctx, plan, result)
        _tidy_up(ctx, plan)


def put_off(store: Store, plan: RunPlan, folder: AttemptFolder, wait: PutOff) -> None:
    """Queue a run again that could not begin. If the store cannot be used, recovery does so."""
    processes.sweep(plan.run.mark)  # what its gate left running
    ctx = _present(store, plan)
    put_back(ctx, plan, wait)
    with _clearing_away(plan, folder):
        _tidy_up(ctx, plan)


@contextmanager
def _preparing(folder: AttemptFolder) -> Iterator[None]:
    """Let a cancel interrupt git, and turn the errors that can be expected into endings."""
    try:
        with interruptible(folder.stop_if_interrupted):
            yield
    except StoreUnavailableError as error:
        raise PutOff(f"the state file ({error})") from None
    except (RoutinesError, OSError) as error:
        raise setup_failed(f"It could not start: {error}") from None


def _blame_the_runner(plan: RunPlan, folder: AttemptFolder, error: Exception) -> RunResult:
    _log.error("run %s met a fault in the runner", plan.run.id, exc_info=error)
    fault = f"The runner met a fault ({type(error).__name__}); see {paths.daemon_log()}."
    return attempt.conclude(plan, folder, setup_failed(fault).result)


def _present(store: Store, plan: RunPlan) -> Context:
    """Return the time and the settings as they are now, which may be hours after the claim."""
    return Context.of(store, plan.project, reload_settings(plan.settings), clock.now())


def _tidy_up(ctx: Context, plan: RunPlan) -> None:
    log.keep_copy(plan.run.log)
    retention.trim_logs(ctx, plan.run)
    if kind_of(plan.run).reaches_out:
        pay_after(ctx, plan)
    if not daemon_ipc.daemon_runs():  # which writes it once for many runs
        registry.catch_up(ctx.store)


@contextmanager
def _clearing_away(plan: RunPlan, folder: AttemptFolder) -> Iterator[None]:
    """Remove the attempt's files last, since a caller waits for as long as they are locked."""
    try:
        yield
    finally:
        process_sessions.forget(plan.run.mark)
        folder.remove()
