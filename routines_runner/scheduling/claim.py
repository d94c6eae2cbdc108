"""Mark queued runs as running and launch them. A claim is a transaction, so needs no daemon."""

import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from datetime import datetime, timedelta
from io import FileIO

from msgspec.structs import replace

from routines_runner.errors import RoutinesError
from routines_runner.kinds import tries
from routines_runner.kinds.sessions import session_for
from routines_runner.models.grant import Digests
from routines_runner.models.outcomes import Outcome, Status
from routines_runner.models.plan import RunPlan
from routines_runner.models.routine import Routine
from routines_runner.models.runs import Run
from routines_runner.repo.environment import with_variables
from routines_runner.run import log
from routines_runner.run.folder import AttemptFolder
from routines_runner.scheduling import (
    admit,
    agent_edits,
    breaker,
    budget,
    holds,
    lifecycle,
    lifespan,
    retention,
)
from routines_runner.scheduling.allocate import Conditions, Wait, allocate
from routines_runner.scheduling.end import complete_if_over, end_run
from routines_runner.scheduling.queue import needs_approval, placement
from routines_runner.settings import Settings
from routines_runner.store.context import Context
from routines_runner.store.state import Store
from routines_runner.system import paths

# Starts the supervisor of a claimed run, and hands it the attempt's lock.
Launcher = Callable[[Run, FileIO], None]

_CALLER_SILENCE = 10  # seconds
_UNTIL_THE_NEXT_LOOK = timedelta(minutes=1)


def ready_runs(
    store: Store, settings: Settings, now: datetime, caller: str | None = None
) -> list[Run]:
    """Return the queued runs that can now be started or skipped."""
    conditions, ready = Conditions.read(store, settings, now), []
    free = conditions.free
    if free <= 0 and not conditions.roster.workers:
        return []
    queue = (run for run in store.runs.queue(now) if run.caller == caller or _can_be_started(run))
    for run, verdict in allocate(queue, conditions):
        if not isinstance(verdict, Wait):
            ready.append(run)
            free -= verdict is None and not run.runs_on
        if free <= 0 and not conditions.roster.workers:  # the rest can wait for a free slot
            break
    return ready


def _can_be_started(run: Run) -> bool:
    """A `routines trigger` that was suspended, as by Ctrl-Z, must not keep a slot from others."""
    with suppress(FileNotFoundError):
        if run.caller:
            return time.time() - paths.caller_lock(run.caller).stat().st_mtime < _CALLER_SILENCE
    return True


def start_ready(ctx: Context, launch: Launcher, caller: str | None = None) -> bool:
    """Start a caller's runs, or with none the unattended ones. Says whether any was ready."""
    ready = ready_runs(ctx.store, ctx.settings, ctx.now, caller)
    own = [run for run in ready if run.project == ctx.project.id and run.caller == caller]
    if own:
        retention.read_clock(ctx.store, ctx.now)
        _start([(ctx.in_checkout(run.request.checkout), run) for run in own], launch)
    return bool(own)


def _start(ready: list[tuple[Context, Run]], launch: Launcher) -> None:
    """One transaction claims them all, so that they share one write to the disk."""
    store, claimed = ready[0][0].store, []
    files = [_read_files(ctx, run) for ctx, run in ready]  # now, and not under the write lock
    with ExitStack() as locks:
        with store.transaction():
            running = store.runs.running()
            for (ctx, run), (routine, digests) in zip(ready, files, strict=True):
                conditions = Conditions.read(store, ctx.settings, ctx.now, running)
                if store.runs.get(run.id) == run and _admit(ctx, run, routine, conditions):
                    assert isinstance(routine, Routine)
                    run = _claim(ctx, conditions.choose(run), routine, conditions)
                    store.plans.put(replace(plan_for(ctx, run, routine), digests=digests))
                    running.append(run)
                    # Before the commit, so that a running row with a free lock means a death.
                    claimed.append((run, locks.enter_context(_lock(run))))
        for run, lock in claimed:
            launch(run, lock)
            lock.close()


def _read_files(ctx: Context, run: Run) -> tuple[Routine | Outcome, dict[str, Digests] | None]:
    trial = run.request.trial
    routine = trial.routine if trial else admit.read_routine(ctx, run.routine, run.trigger)
    return routine, agent_edits.snapshot(ctx, routine) if isinstance(routine, Routine) else None


def _lock(run: Run) -> FileIO:
    if lock := AttemptFolder(run).try_lock():
        return lock
    raise RoutinesError(f"another process holds the lock of run {run.id}")


def _admit(ctx: Context, run: Run, routine: Routine | Outcome, conditions: Conditions) -> bool:
    """Return whether the run may start. If not, end it or leave it queued."""
    if isinstance(routine, Routine):  # whose file may have been edited while the run was queued
        if run.kind.automatic and complete_if_over(ctx, routine):
            return False
        place = placement(run, routine)
        if needs_approval(run, routine) or breaker.holds(ctx, run, routine):
            lifecycle.move(ctx, run, Status.WAITING, **place)
            return False
        if replace(run, **place) != run:
            ctx.store.runs.update(run, **place)
            return False
        if lifespan.is_one_too_many(ctx, run, routine):
            ctx.store.runs.update(run, not_before=ctx.now + _UNTIL_THE_NEXT_LOOK)
            return False
    _, verdict = next(allocate([run], conditions))
    if isinstance(verdict, Wait) or tries.must_wait(ctx, run):
        return False
    refusal = verdict or (
        admit.reason_to_skip(ctx, run, routine) if isinstance(routine, Routine) else routine
    )
    if not refusal and (opening := admit.closed_until(ctx, run)):
        refusal = admit.out_of_hours(ctx, run)
        if not refusal:
            ctx.store.runs.update(run, not_before=opening)
            return False
    if refusal:
        _end_unstarted(ctx, run, refusal)
    return not refusal


def _end_unstarted(ctx: Context, run: Run, refusal: Outcome) -> None:
    if setback := run.request.setback:
        summary = f"{setback.outcome.summary} It was not tried again: {refusal.summary}"
        refusal = replace(setback.outcome, summary=summary)
    elif refusal.status is Status.FAILED:
        run = ctx.store.runs.update(run, started_at=ctx.now)
        with suppress(OSError):  # the history says the same
            path = _log_path(ctx, run, ctx.store.runs.running())
            with closing(log.RunLog(ctx.project, path)) as file:
                file.header(log.run_fields(run))
            run = ctx.store.runs.update(run, log=path)
    end_run(ctx, run, refusal)


def _claim(ctx: Context, run: Run, routine: Routine, conditions: Conditions) -> Run:
    worker = conditions.worker_slots().take(run) if run.runs_on else None
    assert not isinstance(worker, str)  # `allocate` found one under the same conditions
    run = lifecycle.move(
        ctx,
        run,
        Status.RUNNING,
        reason=None,
        summary="",
        attempts=run.attempts + 1,
        digest=routine.digest,
        worktree=None,
        started_at=run.started_at or ctx.now,
        log=run.log or _log_path(ctx, run, conditions.running),
        engine=run.engine,
        wanted_model=run.wanted_model,
        model=run.model,
        session_id=run.session_id,
        fallback=run.fallback if run.choices else None,
        worker=worker.name if worker else None,
    )
    if not (run.caller or run.runs_on):
        holds.note_start(ctx, run)
    return run


def plan_for(ctx: Context, run: Run, routine: Routine) -> RunPlan:
    switch = ctx.switch_of(run)
    source = run.request.trial or ctx.library.copy_for(run.trigger, run.routine)
    success = ctx.store.runs.last_success(run.project, run.routine)
    routine = routine.on(run.choice) if run.choice in routine.choices else routine
    session = session_for(ctx, run, routine)
    search_path = switch.search_path if switch else run.request.search_path
    project = with_variables(ctx.project, ctx.settings.env, routine.env)
    return RunPlan(
        run=run,
        project=replace(project, search_path=search_path or ""),
        routine=tries.within_share(ctx, run, routine),
        origin=source.origin if source else "",
        settings=ctx.settings,
        now=ctx.now,
        search_path=search_path,
        last_success_at=success.started_at if success else None,
        is_loop=bool(switch and switch.loop),
        pace=switch.armed.cadence.pace if switch else None,
        resume_session=session,
        lost_session=None if session or not routine.is_agent else run.thread,
        session_cost=ctx.store.spending.of_session(session) if session else 0,
        allowance=budget.allowance_for(ctx, routine),
    )


def _log_path(ctx: Context, run: Run, running: list[Run]) -> str:
    if not run.kind.is_real:
        return str(paths.state_folder("tries") / f"{run.id}.log")
    # A run that was claimed in the same second may not have made its file yet.
    taken = {other.log or "" for other in running}
    return log.choose_path(ctx.project, run.routine, ctx.now, taken)
