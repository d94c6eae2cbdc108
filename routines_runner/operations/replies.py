"""Reply to a run, dismiss its question, and read its thread."""

from pathlib import Path

from msgspec import Struct

from routines_runner.definition.grants import excess
from routines_runner.errors import UsageError, command
from routines_runner.kinds import items
from routines_runner.models.records import ItemState
from routines_runner.models.replies import Speaker
from routines_runner.models.runs import Run
from routines_runner.operations import manual_runs
from routines_runner.operations.authority import require_a_person
from routines_runner.operations.projects import registered
from routines_runner.proposals.branch import pending_proposals, refresh_proposals
from routines_runner.repo import merging
from routines_runner.store.context import Context
from routines_runner.supervisor.caller import Caller
from routines_runner.system.text import one_line
from routines_runner.team.exchange import share
from routines_runner.triggers import reply
from routines_runner.triggers.reply import checked_text
from routines_runner.views.lookup import context_of, routine_name


class Rerun(Struct, frozen=True):
    """What a reply does where the routine has a command, and no agent to talk to."""

    command: str
    subject: str  # what it is run for, such as `for the item 'eu'`; it may be empty

    @property
    def action(self) -> str:
        return f"Run the command again {self.subject}".strip()

    @property
    def sentence(self) -> str:
        command = f"`{self.command}` again {self.subject}".strip()
        return f"A reply runs {command}, with your text in `ROUTINE_REPLY`."


def rerun_by_a_reply(ctx: Context, run: Run) -> Rerun | None:
    """Return None if a reply would go to an agent. It goes by the file that the reply would run."""
    definition = _where_it_ran(ctx, run).library.on_disk(run.routine)
    routine = definition.routine if definition else None
    if routine is None or routine.command is None:
        return None
    subjects = [f"for the item '{one_line(run.item_id, 60)}'"] if run.item_id else []
    if inputs := run.request.inputs:
        pairs = ", ".join(f"{name}={value}" for name, value in inputs.items())
        subjects.append(f"with {one_line(pairs, 60)}")
    if payload := run.request.payload:
        subjects.append(f"on '{one_line(payload, 40)}'")
    return Rerun(one_line(routine.command, 200), " ".join(subjects))


def _where_it_ran(ctx: Context, run: Run) -> Context:
    checkout = run.request.checkout
    return context_of(ctx, run).in_checkout(checkout if Path(checkout or "").is_dir() else None)


def find_run(ctx: Context, name_or_run: str, item: str | None = None) -> Run:
    """A name stands for the routine's open question, or else its proposal, or its latest news."""
    if run := ctx.store.runs.get(name_or_run):
        if item not in (None, run.item_id):
            raise UsageError(f"run {run.id} is not about the item '{item}'; leave out --item")
        return run
    name, runs = routine_name(ctx, name_or_run), ctx.store.runs
    refresh_proposals(ctx, name)
    authors = (reply.author_of(ctx, p) for p in pending_proposals(ctx, name))
    waiting = [*runs.questions(ctx.project.id, name), *filter(None, authors)]
    waiting = [run for run in waiting if item in (None, run.item_id)]
    if len(ids := sorted({run.item_id for run in waiting})) > 1:
        raise UsageError(
            f"{name} has several items; choose one with --item: {merging.some_of(ids)}"
        )
    if run := next(iter(waiting), None) or runs.last_to_answer(ctx.project.id, name, item):
        return run
    if item:
        raise UsageError(f"{name} has no run for the item '{item}'; see {command('history', name)}")
    raise UsageError(f"{name} has not run yet; {command('trigger', name)} runs it now")


def target(ctx: Context, name_or_run: str, item: str | None = None) -> tuple[Context, Run]:
    """The run that a reply would carry on from, with its project. Raises if it cannot."""
    require_a_person(ctx.store, "reply")
    _hear_from_the_team(ctx, name_or_run)
    run = reply.latest_turn(ctx, find_run(ctx, name_or_run, item))
    if not run.kind.is_real:
        fix = f"put your answer in the prompt, and run {command('try', run.routine)} again"
        raise UsageError(f"run {run.id} is a try, and a reply would be a real run; {fix}")
    if not run.as_it_ran.started_at:
        raise UsageError(f"run {run.id} is {run.verdict} and has said nothing to reply to")
    ctx = _where_it_ran(ctx, run)
    routine = ctx.library.require(run.routine).valid()
    # Or an agent could give itself more, and then ask a question to have that used.
    switch = ctx.enabled_switch(run.routine)
    if switch and switch.allowed.agent_edit and (more := excess(switch.allowed, routine)):
        fix = f"look at its file and, if you agree, run {switch.enable_again()}"
        raise UsageError(f"{run.routine} is held ({'; '.join(more)}); {fix}")
    if routine.for_each and not (run.item_id or run.ended):
        raise UsageError(f"run {run.id} has not been given its item yet; try again in a moment")
    return registered(ctx), run


def queue_reply(ctx: Context, to: Run, speaker: Speaker, text: str, caller: Caller) -> Run:
    """`ctx` and `to` come from `target`. The caller then attends the run, or detaches."""
    run = reply.new_reply(ctx, to, speaker, checked_text(text))
    run = manual_runs.queue_for_caller(ctx, run, caller)
    with ctx.store.transaction():
        ctx.store.runs.update(to, unread=False)
        if proposal := reply.pending_proposal(ctx, to):
            ctx.store.follow_ups.update(proposal, in_a_row=0, stopped=False)
    return run


def reply_detached(ctx: Context, to: Run, speaker: Speaker, text: str) -> Run:
    return manual_runs.detached(ctx, lambda caller: queue_reply(ctx, to, speaker, text, caller))


def dismiss(ctx: Context, name_or_run: str, item: str | None = None) -> Run:
    """Close a question unanswered. Its item is set aside, or the next run would ask again."""
    require_a_person(ctx.store, "dismiss a question")
    _hear_from_the_team(ctx, name_or_run)
    thread = ctx.store.runs.thread(find_run(ctx, name_or_run, item))
    run = next((turn for turn in thread if turn.asking), None)
    if run is None:
        raise UsageError(f"{name_or_run} has no open question; `routines inbox` lists them")
    with ctx.store.transaction():
        if (record := items.record_of(ctx, run)) and record.state is ItemState.ASKING:
            ctx.store.items.update(record, state=ItemState.ASIDE, failures=record.failures)
        run = ctx.store.runs.update(run, asking=False, unread=False)
    share(context_of(ctx, run), run.routine)
    return run


def thread(ctx: Context, name_or_run: str, item: str | None = None) -> list[Run]:
    return ctx.store.runs.thread(find_run(ctx, name_or_run, item))


def _hear_from_the_team(ctx: Context, name_or_run: str) -> None:
    if run := ctx.store.runs.get(name_or_run):
        share(context_of(ctx, run), run.routine)
    else:
        share(ctx, routine_name(ctx, name_or_run))
