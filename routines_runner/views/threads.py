"""A run and its replies, and what another reply would do."""

import heapq
from pathlib import Path

from msgspec import Struct

from routines_runner.errors import UsageError, command
from routines_runner.models.runs import Run
from routines_runner.proposals.branch import ProposalBranch, pending_proposals
from routines_runner.proposals.turns import runs_of
from routines_runner.store.context import Context
from routines_runner.system.text import one_line, script_on_one_line, some_of
from routines_runner.triggers import reply
from routines_runner.views.changes import changes_of
from routines_runner.views.descriptions import SPEAKERS
from routines_runner.views.lookup import context_of, routine_name, run_by_id


class Turn(Struct, frozen=True):
    """A run as part of a thread."""

    run: Run
    speaker: str | None  # whose reply started it, if one did
    changes: str | None


def thread(ctx: Context, run: Run) -> list[Turn]:
    """Return the thread that a run is in, oldest first."""
    return [turn_of(ctx, each) for each in ctx.store.runs.thread(run)]


def conversation(ctx: Context, given: str, item: str | None = None) -> list[Turn]:
    """Return a run's thread. A routine's name or an entry's id brings in its proposal's runs."""
    run = find_run(ctx, given, item)
    where = context_of(ctx, run)
    runs = ctx.store.runs.thread(run)
    proposal = ProposalBranch.of(where, run).pending()
    if proposal and given != run.id:
        own = {each.id for each in runs}
        others = [each for each in runs_of(where, proposal) if each.id not in own]
        stored = map(ctx.store.runs.fresh, others)  # `runs_of` gives a teammate's as it ran
        runs = list(heapq.merge(stored, runs, key=lambda each: each.at))
    return [turn_of(ctx, each) for each in runs]


def turn_of(ctx: Context, run: Run) -> Turn:
    speaker = SPEAKERS[run.speaker] if run.speaker else None
    return Turn(run, speaker, changes_of(ctx, run))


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
    routine = where_it_ran(ctx, run).library.routine_on_disk(run.routine)
    if routine is None or routine.command is None:
        return None
    subjects = [f"for the item '{one_line(run.item_id, 60)}'"] if run.item_id else []
    if inputs := run.request.inputs:
        pairs = ", ".join(f"{name}={value}" for name, value in inputs.items())
        subjects.append(f"with {one_line(pairs, 60)}")
    if payload := run.request.payload:
        subjects.append(f"on '{one_line(payload, 40)}'")
    return Rerun(script_on_one_line(routine.command, 200), " ".join(subjects))


def where_it_ran(ctx: Context, run: Run) -> Context:
    """Return the run's project, in the checkout that the run came from if that is still there."""
    checkout = run.request.checkout
    if checkout and not Path(checkout).is_dir():
        checkout = None
    return context_of(ctx, run).in_checkout(checkout)


def find_run(ctx: Context, name_or_run: str, item: str | None = None) -> Run:
    """Find a run by its id, or a routine's open question, proposal or latest news."""
    if run := run_by_id(ctx, name_or_run):
        if item not in (None, run.item_id):
            raise UsageError(f"run {run.id} is not about the item '{item}'; leave out --item")
        return run
    name = routine_name(ctx, name_or_run)
    runs = ctx.store.runs
    authors = (reply.author_of(ctx, p) for p in pending_proposals(ctx, name))
    waiting = [*runs.questions(ctx.project.id, name), *filter(None, authors)]
    waiting = [run for run in waiting if item in (None, run.item_id)]
    if len(ids := sorted({run.item_id for run in waiting})) > 1:
        by_id = f"or give a run's id: {some_of([run.id for run in waiting])}"
        fix = f"choose one with --item: {some_of(ids)}; {by_id}"
        raise UsageError(f"{name} has several items; {fix}")
    if run := next(iter(waiting), None) or runs.last_to_answer(ctx.project.id, name, item):
        return run
    if item:
        raise UsageError(f"{name} has no run for the item '{item}'; see {command('history', name)}")
    raise UsageError(f"{name} has not run yet; {command('trigger', name)} runs it now")
