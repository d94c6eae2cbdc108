"""Reply to a run, or dismiss its question."""

from functools import partial

from routines_runner.definition.grants import excess
from routines_runner.errors import UsageError
from routines_runner.kinds import items, kind_of
from routines_runner.models.records import ItemState
from routines_runner.models.replies import Speaker
from routines_runner.models.runs import LONGEST_TEXT, Run
from routines_runner.models.steps import UsageStepError, not_in_the_inbox
from routines_runner.operations import manual_runs, review
from routines_runner.operations.authority import require_a_person
from routines_runner.operations.projects import registered
from routines_runner.store import long_text
from routines_runner.store.context import Context
from routines_runner.supervisor.caller import Caller
from routines_runner.system.text import clean
from routines_runner.team import team_of_routine
from routines_runner.triggers import reply
from routines_runner.views.lookup import project_and_routine
from routines_runner.views.report import Action, Line, Report, Step
from routines_runner.views.threads import find_run, where_it_ran


def target(ctx: Context, name_or_run: str, item: str | None = None) -> tuple[Context, Run]:
    """Return the run that a reply would carry on from, with its project. Raise if it cannot."""
    require_a_person(ctx.store, "reply")
    its_project, name = project_and_routine(ctx, name_or_run)
    team_of_routine(its_project, name).sync(its_project)
    review.refresh(ctx, name_or_run)
    run = reply.latest_turn(ctx, find_run(ctx, name_or_run, item))
    kind_of(run).check_reply(run)
    if not run.takes_a_reply:
        raise UsageError(f"run {run.id} is {run.verdict} and has said nothing to reply to")
    if long_text.is_cut(run.request):
        cause = f"the history no longer has all that run {run.id} was given"
        raise UsageStepError(Step(cause, "{} starts afresh", Action.TRIGGER, name=run.routine))
    ctx = where_it_ran(ctx, run)
    routine = ctx.library.require(run.routine).valid()
    # Or an agent could give itself more, and then ask a question to have that used.
    switch = ctx.enabled_switch(run.routine)
    if switch and switch.allowed.agent_edit and (more := excess(switch.allowed, routine)):
        cause = f"{run.routine} is held ({'; '.join(more)})"
        raise UsageStepError(switch.enabling(cause, "look at its file and, if you agree, run {}"))
    if routine.for_each and not (run.item_id or run.ended):
        raise UsageError(f"run {run.id} has not been given its item yet; try again in a moment")
    return registered(ctx), run


def queue_reply(
    ctx: Context,
    to: Run,
    speaker: Speaker,
    text: str,
    caller: Caller,
    check_logs: str | None = None,
) -> Run:
    """Queue a reply to the run that `target` found. The caller attends it, or detaches."""
    run = reply.new_reply(ctx, to, speaker, checked_text(text), check_logs)
    run = manual_runs.queue_for_caller(ctx, run, caller)
    if proposal := reply.pending_proposal(ctx, to):
        ctx.store.follow_ups.update(proposal, in_a_row=0, stopped=False)
    return run


def reply_detached(ctx: Context, to: Run, speaker: Speaker, text: str) -> Report[Run]:
    """Reply in the background. `ctx` and `to` come from `target`."""
    queue = partial(queue_reply, ctx, to, speaker, text)
    return manual_runs.started(manual_runs.detached(ctx, queue))


def dismiss(ctx: Context, name_or_run: str, item: str | None = None) -> Report[Run]:
    """Close a question unanswered. Its item is set aside, or the next run would ask again."""
    require_a_person(ctx.store, "dismiss a question")
    its_project, name = project_and_routine(ctx, name_or_run)
    with team_of_routine(its_project, name).synced(its_project):
        review.refresh(ctx, name_or_run)
        run = _close_question(ctx, name_or_run, item)
    lines: list[Line] = [f"The question of run {run.id} is dismissed."]
    if run.commit:
        lines.append(Step("Its changes stay saved", "see {}", Action.SEE_CHANGES, run.id))
    return Report(run, lines)


def _close_question(ctx: Context, name_or_run: str, item: str | None) -> Run:
    thread = ctx.store.runs.thread(find_run(ctx, name_or_run, item))
    run = next((turn for turn in thread if turn.asking), None)
    if run is None:
        raise not_in_the_inbox(f"{name_or_run} has no open question")
    with ctx.store.transaction():
        record = items.record_of(ctx, run)
        if record and record.state is ItemState.ASKING:
            ctx.store.items.update(record, state=ItemState.ASIDE, failures=record.failures)
        return ctx.store.runs.update(run, asking=False, unread=False)


def checked_text(text: str) -> str:
    text = clean(text).strip()
    if not text:
        raise UsageError("the text is empty; say what the routine should do")
    if len(text) > LONGEST_TEXT:
        raise UsageError(f"the text may have {LONGEST_TEXT:,} characters at most")
    return text
