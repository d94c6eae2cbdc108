"""Choose past runs, and work out what each was given."""

from collections.abc import Iterator
from itertools import islice

from msgspec import Struct
from msgspec.structs import replace

from routines_runner.errors import UsageError, command
from routines_runner.models.outcomes import Status
from routines_runner.models.plan import Memory
from routines_runner.models.records import Review
from routines_runner.models.routine import Routine, Session
from routines_runner.models.runs import Request, Run
from routines_runner.models.situation import Situation
from routines_runner.models.work import Start
from routines_runner.proposals.base import reviewed_part
from routines_runner.repo import notes
from routines_runner.repo.git import git_of
from routines_runner.scheduling.queue import QUEUE_LIMIT
from routines_runner.store import long_text
from routines_runner.store.context import Context
from routines_runner.views.comparisons import Verdicts
from routines_runner.views.lookup import require_run


class Selection(Struct, frozen=True):
    """Which past runs to replay. With both `rejected` and `failed`, either will do."""

    count: int
    rejected: bool = False
    failed: bool = False
    item: str | None = None


class Replay(Struct, frozen=True):
    original: Run
    request: Request
    situation: Situation
    remarks: tuple[str, ...]  # what is not known, or cannot be as it was


def named_run(ctx: Context, run_id: str) -> Run:
    run = require_run(ctx, run_id)
    if run.project != ctx.project.id:
        raise UsageError(f"run {run.id} is of another project; try it there")
    if run.thread:
        raise UsageError(
            f"run {run.id} is a reply, which needs its session; replay run {run.thread} instead"
        )
    if not run.ended:
        raise UsageError(f"run {run.id} is still {run.status}; wait for it")
    if not run.started_at or (run.digest and not ctx.store.situations.get(run.id)):
        raise UsageError(f"run {run.id} was given nothing to replay: it is {run.verdict}")
    return run


def last_runs(ctx: Context, name: str, wanted: Selection) -> list[Run]:
    """Return the latest that ran, oldest first. Raise if there is none."""
    verdicts = Verdicts(ctx)

    def is_chosen(run: Run) -> bool:
        if wanted.item not in (None, run.item_id):
            return False
        if wanted.failed and run.status is Status.FAILED:
            return True
        return verdicts.on(run) is Review.REJECTED if wanted.rejected else not wanted.failed

    chosen = filter(is_chosen, ctx.store.past.replayable(ctx.project.id, name))
    if runs := list(islice(chosen, min(wanted.count, QUEUE_LIMIT + 1))):
        return runs[::-1]
    asked_for = {"rejected": wanted.rejected, "failed": wanted.failed}
    which = " or ".join(word for word, is_asked in asked_for.items() if is_asked) or "past"
    of_item = f" for the item '{wanted.item}'" if wanted.item else ""
    fix = f"{command('try', name)} tries it on today's work"
    raise UsageError(f"{name} has no {which} run{of_item} to replay; {fix}")


def replay_of(ctx: Context, run: Run, routine: Routine) -> Replay:
    asked = run.request
    situation = ctx.store.situations.get(run.id)
    remarks = list(_differences(run, routine))
    if situation is None:
        situation = _pieced_together(ctx, run, routine)
        remarks += _not_recorded(run, situation)
    elif situation.start is None and run.seen_commit:
        situation = replace(situation, start=Start(run.seen_commit[:10], run.seen_commit))
        remarks.append("It ran in the checkout, of which only the commit was recorded.")
    if long_text.is_cut((asked, situation)):
        remarks.append("Only the start of its long texts is left; the rest went with its log.")
    memory = situation.memory
    if not routine.memory:
        memory = replace(memory, notes=None, last_summary=None, commit_range=None)
    request = Request(
        inputs={name: value for name, value in asked.inputs.items() if name in routine.inputs},
        payload=asked.payload,
        start_commit=asked.start_commit,
        screened=True,
        force=asked.gate_output is None,
        gate_output=asked.gate_output,
        gate_failed=asked.gate_failed,
        cuts=asked.cuts,
        item=asked.item,
        note=asked.note,
    )
    return Replay(run, request, replace(situation, memory=memory), tuple(remarks))


def _differences(run: Run, routine: Routine) -> Iterator[str]:
    if run.routine != routine.name:
        yield f"It is a run of {run.routine}, not of {routine.name}."
    if dropped := sorted(run.request.inputs.keys() - routine.inputs.keys()):
        yield f"It had inputs that the file no longer has: {', '.join(dropped)}."
    if routine.gate and run.request.gate_output is None:
        yield "It ran without a gate, so there is no gate's output."
    if routine.for_each and not run.request.item:
        yield "It had no item."
    if routine.session is Session.CONTINUE:
        yield "It may have continued a session, and a try begins a fresh one."


def _pieced_together(ctx: Context, run: Run, routine: Routine) -> Situation:
    """Work out the situation of a run from 0.1.0, from its request and from git."""
    assert run.started_at
    git = git_of(ctx.project)
    moment = run.started_at
    commit = run.base_commit or git.commit_at("HEAD", moment)
    made_on = reviewed_part(ctx.project, routine, commit) if commit and run.base_commit else commit
    success = ctx.store.past.success_before(run, moment)
    return Situation(
        start=Start(commit[:10], commit, made_on=made_on) if commit else None,
        memory=Memory(
            notes=notes.notes_at(ctx.project, run.routine, moment),
            commit=made_on,
            last_commit=success.covered_commit if success else None,
        ),
        last_success_at=success.started_at if success else None,
    )


def _not_recorded(run: Run, situation: Situation) -> Iterator[str]:
    yield (
        "It is from before runs were recorded: the last summary, the rejections and the pending "
        "proposal that it was told of are not known."
    )
    if situation.start and not run.base_commit:
        yield "Its commit is not known, so the current branch is taken as it was at that time."
