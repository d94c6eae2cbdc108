"""Mark queued runs as running and launch them. A claim is a transaction, so needs no daemon."""

import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from datetime import datetime
from io import FileIO

from msgspec import Struct
from msgspec.structs import replace

from routines_runner.errors import RoutinesError
from routines_runner.kinds import kind_of
from routines_runner.messages import waiting
from routines_runner.models.decisions import RUNAWAY, End, Go, NeedsApproval, Obstacle, Wait
from routines_runner.models.grant import Digests
from routines_runner.models.outcomes import Outcome, Reason, Status
from routines_runner.models.plan import RunPlan
from routines_runner.models.routine import Routine
from routines_runner.models.runs import Run
from routines_runner.models.switch import OffReason
from routines_runner.repo.environment import with_variables
from routines_runner.run import log
from routines_runner.run.folder import AttemptFolder
from routines_runner.scheduling import agent_edits, breaker, budget, holds, lifecycle, retention
from routines_runner.scheduling.allocate import Conditions, ready_among
from routines_runner.scheduling.decide import Facts, decide
from routines_runner.scheduling.end import end_run, switch_off
from routines_runner.scheduling.facts import FactFinder
from routines_runner.scheduling.queue import placement
from routines_runner.scheduling.routine_file import complete_grant, read_routine
from routines_runner.settings import Settings
from routines_runner.store.context import Context
from routines_runner.store.state import Store
from routines_runner.system import paths

# Starts the supervisor of a claimed run, and hands it the attempt's lock.
Launcher = Callable[[Run, FileIO], None]

_CALLER_SILENCE = 10  # seconds


def ready_runs(
    store: Store, settings: Settings, now: datetime, caller: str | None = None
) -> list[Run]:
    """Return the queued runs that can now be started or skipped."""
    conditions = Conditions.read(store, settings, now)
    queue = (run for run in store.runs.queue(now) if run.caller == caller or _can_be_started(run))
    return list(ready_among(queue, conditions))


def _can_be_started(run: Run) -> bool:
    """Whether its caller is awake. One suspended by Ctrl-Z must not keep a slot from others."""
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
        _start(ctx.store, [_read_files(ctx, run) for run in own], launch)
    return bool(own)


class _Candidate(Struct, frozen=True):
    """A ready run, with what was read for it before the write lock was taken."""

    ctx: Context
    run: Run
    routine: Routine | Outcome
    digests: dict[str, Digests] | None = None


def _read_files(ctx: Context, run: Run) -> _Candidate:
    ctx = ctx.in_checkout(run.request.checkout)
    routine = kind_of(run).own_routine() or read_routine(ctx, run.routine, run.trigger)
    if isinstance(routine, Outcome):
        return _Candidate(ctx, run, routine)
    return _Candidate(ctx, run, routine, agent_edits.snapshot(ctx, routine))


def _start(store: Store, candidates: list[_Candidate], launch: Launcher) -> None:
    """Claim and launch those that may start. They share a transaction, and so a disk write."""
    claimed = []
    with ExitStack() as locks:
        with store.transaction():
            running = store.runs.running()
            for candidate in candidates:
                if run := _claim_if_it_may_start(candidate, running):
                    running.append(run)
                    # Before the commit, so that a running row with a free lock means a death.
                    claimed.append((run, locks.enter_context(_lock(run))))
        for run, lock in claimed:
            launch(run, lock)
            lock.close()


def _claim_if_it_may_start(candidate: _Candidate, running: list[Run]) -> Run | None:
    """Act on the decision about one run, and return the run if that was to start it."""
    ctx = candidate.ctx
    run = candidate.run
    routine = candidate.routine
    if ctx.store.runs.get(run.id) != run:
        return None  # another process has dealt with it
    if AttemptFolder(replace(run, attempts=run.attempts + 1)).is_attended():
        return None  # it was put off, and that supervisor has yet to leave the attempt's folder
    if isinstance(routine, Routine):
        run = _catch_up_with_file(ctx, run, routine)
    facts = FactFinder(ctx, running).about(run, routine, ctx.switch_of(run))
    decision = decide(facts)
    if not isinstance(decision, Go):
        _keep_back(ctx, facts, decision)
        return None
    assert isinstance(routine, Routine)  # a file that cannot be used is an obstacle
    run = _claim(ctx, run, routine, facts.conditions)
    ctx.store.plans.put(replace(plan_for(ctx, run, routine), digests=candidate.digests))
    return run


def _catch_up_with_file(ctx: Context, run: Run, routine: Routine) -> Run:
    """Update the run's row and its grant, since the file may have been edited while it waited."""
    place = placement(ctx, run, routine)
    if replace(run, **place) != run:
        run = ctx.store.runs.update(run, **place)
    if switch := ctx.switch_of(run):
        agent_edits.review(ctx, complete_grant(ctx, switch))
    else:
        agent_edits.review(ctx, run)
    return ctx.store.runs.fresh(run)


def _keep_back(ctx: Context, facts: Facts, obstacle: Obstacle) -> None:
    run = facts.run
    match obstacle:
        case Wait(until=until):
            if until:
                ctx.store.runs.update(run, not_before=until)
        case NeedsApproval():
            if facts.switch and obstacle.reason == RUNAWAY:
                breaker.trip(ctx, facts.switch, run)
            else:
                waiting.alert_about_approval(ctx, run)
            lifecycle.move(ctx, run, Status.WAITING)
        case End(reason=Reason.DISABLED) if facts.switch:
            switch_off(ctx, facts.switch, OffReason.COMPLETED)  # which ends its queued runs
        case End():
            _end_unstarted(ctx, run, obstacle.outcome)


def _lock(run: Run) -> FileIO:
    if lock := AttemptFolder(run).try_lock():
        return lock
    raise RoutinesError(f"another process holds the lock of run {run.id}")


def _end_unstarted(ctx: Context, run: Run, outcome: Outcome) -> None:
    if previous := run.request.previous:
        summary = f"{previous.outcome.summary} It was not tried again: {outcome.summary}"
        outcome = replace(previous.outcome, summary=summary)
    elif outcome.status is Status.FAILED:  # every failure has a log
        run = ctx.store.runs.update(run, started_at=ctx.now)
        with suppress(OSError):  # the history says the same
            path = kind_of(run).log_path(ctx, run, ctx.store.runs.running())
            with closing(log.RunLog(ctx.project, path)) as file:
                file.header(log.run_fields(run))
            run = ctx.store.runs.update(run, log=path)
    end_run(ctx, run, outcome)


def _claim(ctx: Context, run: Run, routine: Routine, conditions: Conditions) -> Run:
    """Mark the run as running, on the engine, model and worker that it is to have."""
    run = conditions.choose(run)
    run = lifecycle.move(
        ctx,
        run,
        Status.RUNNING,
        reason=None,
        summary="",
        warnings=(),
        attempts=run.attempts + 1,
        digest=routine.digest,
        worktree=None,
        started_at=run.started_at or ctx.now,
        log=run.log or kind_of(run).log_path(ctx, run, conditions.running),
        engine=run.engine,
        wanted_model=run.wanted_model,
        model=run.model,
        session_id=run.session_id,
        fallback=run.fallback if run.choices else None,
        worker=conditions.worker_for(run),
    )
    holds.note_start(ctx, run)
    return run


def plan_for(ctx: Context, run: Run, routine: Routine) -> RunPlan:
    """Return the plan of the run's present attempt, as far as the store can tell it."""
    kind = kind_of(run)
    switch = ctx.switch_of(run)
    if run.choice in routine.choices:
        routine = routine.on(run.choice)
    session = kind.session(ctx, run, routine)
    success = ctx.store.runs.last_success(run.project, run.routine)
    search_path = switch.search_path if switch else run.request.search_path
    project = with_variables(ctx.project, ctx.settings.env, routine.env)
    plan = RunPlan(
        run=run,
        project=replace(project, search_path=search_path or ""),
        routine=routine,
        origin=_origin(ctx, run),
        settings=ctx.settings,
        now=ctx.now,
        search_path=search_path,
        last_success_at=success.started_at if success else None,
        is_loop=bool(switch and switch.loop),
        pace=switch.armed.cadence.pace if switch else None,
        resume_session=session,
        session_cost=ctx.store.spending.of_session(session) if session else 0,
        allowance=budget.allowance_for(ctx, routine),
        prices=ctx.settings.prices,
    )
    if session and _model_refused_in(ctx, run, session):
        plan = plan.with_fresh_session()
    return kind.adjust(ctx, plan)


def _model_refused_in(ctx: Context, run: Run, session: str) -> bool:
    last = ctx.store.runs.last_with_session(run, session)
    return last is not None and last.reason is Reason.REFUSED


def _origin(ctx: Context, run: Run) -> str:
    """Say which copy of the file was read. A kind that brings its own routine says so itself."""
    if kind_of(run).own_routine():
        return ""
    definition = ctx.library.copy_for(run.trigger, run.routine)
    return definition.origin if definition else ""
