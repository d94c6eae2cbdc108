"""Try a routine: run it in a throwaway worktree, on today's work or on that of past runs."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from routines_runner.definition.loading import Definition
from routines_runner.definition.overrides import Overrides, overridden
from routines_runner.errors import UsageError
from routines_runner.models.routine import Routine, Session
from routines_runner.models.runs import Cost, Item, Request, Run, new_run_id
from routines_runner.models.trial import Original, Trial
from routines_runner.models.triggers import Trigger
from routines_runner.operations import manual_runs
from routines_runner.operations.authority import require_a_person
from routines_runner.operations.projects import registered
from routines_runner.proposals.branch import refresh_proposals
from routines_runner.scheduling.queue import QUEUE_LIMIT, placement
from routines_runner.store.context import Context
from routines_runner.supervisor.caller import Caller
from routines_runner.system import locks, paths
from routines_runner.system.text import clean, counted, dollars, some_of
from routines_runner.views.comparisons import total_cost
from routines_runner.views.replays import Replay, replay_of

_UNSAVED = "the editor's text"
_HEADROOM = 2  # a share of the budget lets a try cost this many times what a run did


class TryOptions(Struct, frozen=True, kw_only=True):
    """What a person asks of a try."""

    like: Sequence[Run] = ()  # with none, it is tried on today's work
    overrides: Overrides = Overrides()
    inputs: Mapping[str, str] = {}
    text: str | None = None
    item: str | None = None
    force: bool = False
    repeat: int = 1
    budget: float | None = None
    jobs: int | None = None
    keeps_downloads: bool = False


class Batch(Struct, frozen=True):
    """Tries that are ready to be queued."""

    tries: list[Run]
    replays: list[Replay]

    @property
    def cost_then(self) -> Cost:
        return total_cost([replay.original for replay in self.replays])


def prepare(ctx: Context, definition: Definition, options: TryOptions) -> Batch:
    """Check the options and build the tries. `ctx` must be registered. Nothing is stored yet."""
    if ctx.project.git_dir is None:
        raise UsageError(f"a try needs a worktree; run `git init` in {ctx.project.root} and commit")
    if max(len(options.like), 1) * options.repeat > QUEUE_LIMIT:
        raise UsageError(f"that is over {QUEUE_LIMIT} tries; ask for fewer at a time")
    if options.overrides.engine or options.overrides.copy:  # with either, it could do or see more
        require_a_person(ctx.store, "give a try another engine or ignored files")
    routine = overridden(definition, options.overrides)
    jobs = options.jobs or ctx.settings.max_parallel
    enough = _enough(options, routine)
    if options.budget and enough:  # or it would be spread so thin that it stopped them all
        jobs = min(jobs, int(options.budget / enough))
    trial = Trial(
        routine=replace(_on_its_own(routine), concurrency=jobs),
        origin=f"{definition.origin}{options.overrides}",
        is_unsaved=definition.origin == _UNSAVED,
        of_checkout=not routine.worktree,
        # Uncommitted files and inputs can steer `setup`, and the cache's name has neither.
        fills_cache=options.keeps_downloads and routine.worktree and not routine.inputs,
        budget=options.budget,
        enough=enough,
    )
    asked = manual_runs.make_request(routine, options.inputs, options.text, force=options.force)
    if options.item is not None:
        asked = _with_item(ctx, routine, asked, options.item)
    asked = manual_runs.nested(ctx, replace(asked, trial=trial))
    refresh_proposals(ctx, routine.name)
    replays = [replay_of(ctx, run, routine) for run in options.like]
    requests = [_like(replay, asked) for replay in replays] or [asked]
    tries = [_new_try(ctx, trial.routine, one) for one in requests for _ in range(options.repeat)]
    return Batch(tries, replays)


def queue(ctx: Context, batch: Batch, caller: Caller) -> Run:
    """Return the first. The caller then attends them, or detaches."""
    situations = {replay.original.id: replay.situation for replay in batch.replays}
    manual_runs.reach_executor(ctx, batch.tries[0])
    with ctx.store.transaction():
        for run in batch.tries:
            ctx.store.runs.add(replace(run, caller=caller.name))
            if run.like:
                ctx.store.situations.put(run.id, situations[run.like.id])
    return batch.tries[0]


def try_detached(ctx: Context, definition: Definition, options: TryOptions) -> Run:
    """Start a try and leave it to a background process. The definition need not be saved."""
    ctx = registered(ctx)
    batch = prepare(ctx, definition, options)
    return manual_runs.detached(ctx, lambda caller: queue(ctx, batch, caller))


def _on_its_own(routine: Routine) -> Routine:
    """Return the routine with no shared folder, session or team record, and no fallback."""
    return replace(routine, worktree=True, session=Session.FRESH, shared=False, fallback=())


def _with_item(ctx: Context, routine: Routine, asked: Request, name: str) -> Request:
    """Add the item as its last run had it. If `for_each` lists it, that takes its place."""
    if run := ctx.store.runs.last_on_item(ctx.project.id, routine.name, name):
        return replace(asked, item=run.request.item)
    if not routine.for_each:
        raise UsageError(f"{routine.name} has no `for_each`, and has had no item '{name}'")
    return replace(asked, item=Item(clean(name), clean(name)))


def _enough(options: TryOptions, routine: Routine) -> float:
    """Return the share of the budget that should let a try finish, or 0 if none applies."""
    if not (options.budget and routine.is_agent):
        return 0
    dearest = max((run.cost_usd or 0 for run in options.like), default=0)
    return min(filter(None, (dearest * _HEADROOM, routine.budget, options.budget)))


def _like(replay: Replay, asked: Request) -> Request:
    """Return what the original was asked, with what the person overrides."""
    then = replay.request
    run = replay.original
    assert asked.trial and run.started_at
    like = run.like or Original(run.id, run.trigger, run.due_at, run.started_at)
    return replace(
        then,
        inputs=then.inputs | asked.inputs,
        payload=asked.payload or then.payload,
        item=asked.item or then.item,
        depth=asked.depth,
        trial=replace(asked.trial, like=replace(like, id=run.id), remarks=replay.remarks),
    )


def _new_try(ctx: Context, routine: Routine, request: Request) -> Run:
    run = Run(
        project=ctx.project.id,
        routine=routine.name,
        trigger=Trigger.TRY,
        occurrence=new_run_id(),
        due_at=ctx.now,
        not_before=ctx.now,
        request=replace(request, checkout=ctx.project.checkout),
    )
    return replace(run, **placement(ctx, run, routine))


def start(ctx: Context, definition: Definition, options: TryOptions) -> Run:
    """Try the editor's text. One runs at a time, so that a double click is not paid twice."""
    with locks.locked(paths.state_folder() / "editor.lock"):
        for run in ctx.store.past.unfinished_tries(ctx.project.id, definition.name):
            if run.trial.is_unsaved:
                raise UsageError(f"its try {run.id} is still {run.status}; wait, or cancel it")
        return try_detached(ctx, replace(definition, origin=_UNSAVED), options)


def introduction(batch: Batch) -> Iterator[str]:
    """Say what is about to be tried, what it may cost, and what the tries will lack."""
    first = batch.tries[0]
    replays = batch.replays
    trial = first.trial
    yield f"Trying {first.routine} ({trial.origin}) on {_work_of(batch)}."
    if trial.routine.is_agent and (replays or trial.budget):
        yield _about_the_cost(batch, trial.budget)
    if trial.of_checkout and not trial.routine.copy:
        yield "Its worktree lacks the checkout's ignored files; --copy brings some along."
    runs_of = defaultdict(list)
    for replay in replays:
        for remark in replay.remarks:
            runs_of[remark].append(replay.original.id)
    for remark, ids in runs_of.items():
        yield f"{some_of(ids)}: {remark}"


def _work_of(batch: Batch) -> str:
    originals = len(batch.replays)
    work = counted(originals, "past run") if originals else "today's work"
    repeat = len(batch.tries) // max(originals, 1)
    if repeat == 1:
        return work
    if originals > 1:
        return f"{work}, {repeat} times each"
    return f"{work}, {repeat} times"


def _about_the_cost(batch: Batch, budget: float | None) -> str:
    cap = f"This stops at {dollars(budget)}." if budget else "--budget sets a cap."
    if not batch.replays:
        return cap
    whose = "The originals" if len(batch.replays) > 1 else "The original"
    cost = batch.cost_then
    amount = "an unknown amount" if cost.usd is None else cost
    return f"{whose} cost {amount}. {cap}"
