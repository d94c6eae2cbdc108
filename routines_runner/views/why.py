"""Why a routine did or did not run, what happens next, and what to do."""

from collections.abc import Callable, Iterable, Iterator

from msgspec import Struct

from routines_runner.daemon import health
from routines_runner.models.decisions import Wait
from routines_runner.models.holds import about_hold
from routines_runner.models.lifespan import Lifespan
from routines_runner.models.outcomes import Reason, Status, warning_lines
from routines_runner.models.records import Delivery, Refusal
from routines_runner.models.runs import Run
from routines_runner.models.steps import Action, Line, Step
from routines_runner.models.switch import OffReason, Switch
from routines_runner.proposals.branch import ProposalBranch, pending_proposals
from routines_runner.scheduling.allocate import about_pause
from routines_runner.scheduling.decide import decide
from routines_runner.scheduling.end import STRIKES
from routines_runner.scheduling.facts import FactFinder
from routines_runner.scheduling.gate_faults import describe_gate_folder
from routines_runner.scheduling.overview import Consent, Overview, State
from routines_runner.store.context import Context
from routines_runner.store.key_values import StateKey
from routines_runner.system import clock, daemon_ipc
from routines_runner.system.text import counted
from routines_runner.views import teams
from routines_runner.views.next_run import is_stopped, stop_of
from routines_runner.views.runs import about_waiting, waiting_for
from routines_runner.views.status import has_a_broken_base, show

_LISTED_RUNS = 3
_WAITS_FOR_A_PERSON = (Reason.PENDING_REVIEW, Reason.BUDGET, Reason.UNPRICED)
_NEEDS = {
    Consent.APPROVAL: "Each run waits for your approval.",
    Consent.REVIEW: "Its runs are skipped until you have reviewed its proposal.",
}


class Why(Struct, frozen=True):
    last: list[str]
    next: list[str]
    fix: list[str]
    team: list[str]


def why(ctx: Context, name: str, word: Callable[[Step], str] = str) -> Why:
    """Explain a routine, with each next step as `word` puts it. That may leave one out."""

    def worded(lines: Iterable[Line]) -> list[str]:
        texts = (word(line) if isinstance(line, Step) else line for line in lines)
        return list(dict.fromkeys(filter(None, texts)))

    overview = show(ctx, name)
    last = ctx.store.runs.last_automatic(ctx.project.id, overview.name) or overview.last_run
    return Why(
        last=list(_last(ctx, overview, last.as_shown if last else None)),
        next=worded([*_queue(ctx, overview), *_next(ctx, overview)]),
        fix=worded(_fixes(ctx, overview, last)),
        team=list(teams.describe(ctx, overview.name)),
    )


def _last(ctx: Context, overview: Overview, run: Run | None) -> Iterator[str]:
    switch = overview.switch
    if switch and switch.next_turn and switch.next_turn < ctx.now and not daemon_ipc.daemon_runs():
        yield f"It was due {clock.stamp(switch.next_turn)} and did not run: no daemon was running."
    elif run is None:
        yield "It has never run."
    if run:
        yield from _how_it_went(ctx, run)
    latest = overview.last_run
    if run and latest and latest.ended and latest.id != run.id and latest.at >= run.at:
        yield from _how_it_went(ctx, latest.as_shown)
    if switch and (refusal := ctx.store.key_values.get(StateKey.REFUSED, Refusal, switch)):
        events = counted(refusal.count, "event")
        yield f"It refused {events}, last on {clock.stamp(refusal.at)}, as {refusal.message}."


def _how_it_went(ctx: Context, run: Run) -> Iterator[str]:
    when = min(run.due_at, run.at)  # one that was called off never came to its due time
    yield f"{clock.stamp(when)}, {run.trigger}: {run.verdict}. {run.summary}".strip()
    yield from warning_lines(run.warnings)
    for message in ctx.store.messages.of_run(run.id):
        if message.error and message.state is not Delivery.DRAFT:
            yield f"Its {message.kind} {message.miss}: {message.error}."


def _queue(ctx: Context, overview: Overview) -> Iterator[Line]:
    unfinished = ctx.store.runs.unfinished(ctx.project.id, overview.name)
    for run in unfinished[:_LISTED_RUNS]:
        yield _progress(ctx, run, overview)
    if len(unfinished) > _LISTED_RUNS:
        yield f"{len(unfinished) - _LISTED_RUNS} more are queued."
    last = overview.last_run
    if last and (left := ctx.store.key_values.get(StateKey.ITEMS_LEFT, int, last)):
        yield (
            f"The queue had no room for {counted(left, 'more item')}, which must wait until "
            "`for_each` is next asked."
        )


def _what_it_needs(overview: Overview, consent: Consent) -> str:
    routine = overview.routine
    if consent is Consent.REVIEW and routine and routine.for_each:
        limit = f"`max_pending: {routine.max_pending}`"
        return f"No new item starts until you have reviewed some of its proposals ({limit})."
    return _NEEDS[consent]


def _next(ctx: Context, overview: Overview) -> Iterator[str]:
    if overview.routine is None and overview.file:
        where = "base" if has_a_broken_base(ctx, overview) else "file"
        yield f"Its {where} has an error, so it cannot run."
    switch = overview.switch
    if not (switch and switch.enabled):
        yield _why_off(overview)
        return
    lifespan = overview.lifespan
    if switch.next_turn and switch.next_turn > ctx.now and lifespan.includes(switch.next_turn):
        what = "Its gate is next checked" if overview.is_gated else "It is next due"
        yield f"{what} {clock.stamp(overview.next_due or switch.next_turn)}."
    if events := switch.armed.events:
        yield f"It fires {'; '.join(events)}."
    if end := lifespan.describe():
        yield end
    if (skip := overview.skip) and skip.until:
        yield f"Its runs are skipped ({skip.reason}) until {clock.stamp(skip.until)}."
    if overview.next_run_needs:
        yield _what_it_needs(overview, overview.next_run_needs)
    if overview.state is not State.ON:
        yield f"It will not start while it is {overview.state} ({overview.reason})."
    elif not daemon_ipc.daemon_runs():
        yield "Nothing starts until the daemon runs."
    if switch.strikes:
        yield f"It switches itself off after {counted(STRIKES - switch.strikes, 'more failure')}."


def _why_off(overview: Overview) -> str:
    if overview.reason == OffReason.TOO_MANY_FAILURES:
        return f"It is off after {STRIKES} failures in a row, so nothing is due."
    if overview.reason != OffReason.COMPLETED:
        return "It is off, so nothing is due."
    if end := overview.lifespan.describe_end():
        return f"It has completed, and is off: {end}."
    return "It has completed, and is off."


def _progress(ctx: Context, run: Run, overview: Overview) -> Line:
    routine = overview.routine
    subject = f"Run {run.id} ({run.trigger})"
    if run.status is Status.RUNNING:
        return f"{subject} is running."
    if run.status is Status.WAITING:
        return Step(f"{subject} awaits approval", "{} gives it", Action.APPROVE, run.id)
    if routine and (routine.max_pending or run.traits.is_owed):
        decision = decide(FactFinder(ctx).about(run, routine, ctx.switch_of(run)))
        if isinstance(decision, Wait) and decision.reason in _WAITS_FOR_A_PERSON:
            return f"{subject} is waiting for {decision.cause.rstrip('.')}."
    if run.not_before > ctx.now and not run.request.put_off:
        if is_stopped(run, stop_of(overview)):
            return f"{subject} is set for {clock.stamp(run.not_before)}, but is held back."
        verb = "is retried" if run.attempts else "starts"
        return f"{subject} {verb} {clock.stamp(run.not_before)}."
    return f"{subject} is waiting for {(waiting_for(ctx, run) or 'its turn').rstrip('.')}."


def _fixes(ctx: Context, overview: Overview, last: Run | None) -> Iterator[Line]:
    yield from overview.faults
    yield from map(about_hold, overview.holds)
    yield overview.about_fallback or ""
    for asked in ctx.store.runs.questions(ctx.project.id, overview.name)[:_LISTED_RUNS]:
        yield f"It asks: {asked.as_shown.summary}"
        yield Step("", "Answer with {}", Action.REPLY, asked.id)
    waiting = ctx.store.messages.waiting_in(ctx.project.id).get(overview.name, [])
    yield from map(about_waiting, waiting[:_LISTED_RUNS])
    for proposal in pending_proposals(ctx, overview.name)[:_LISTED_RUNS]:
        review = f"Review its proposal, {proposal.pull_request or proposal.branch}"
        yield ProposalBranch.holding(ctx, proposal).seeing(review, "see {}")
    found_no_work = last and last.reason is Reason.GATE
    if found_no_work and overview.routine and (folder := describe_gate_folder(overview.routine)):
        yield folder
    if last and last.status is Status.FAILED and last.log:
        yield Step("", "See what went wrong with {}", Action.SEE_LOG, last.id)
    if overview.enabled:
        yield from _how_to_let_it_run(ctx, overview, last)
    else:
        yield from _how_to_switch_on(ctx, overview)


def _how_to_let_it_run(ctx: Context, overview: Overview, last: Run | None) -> Iterator[Line]:
    if not daemon_ipc.daemon_runs():
        yield Step("", "Run {}; `routines daemon install` outlasts a reboot", Action.START_DAEMON)
    elif trouble := health.trouble():
        yield f"The daemon is running, but {trouble}."
    if pause := about_pause(ctx.store):
        yield pause
    skip = overview.skip
    if skip and not (last and last.reason is skip.reason):  # or its summary has said so
        yield skip.outcome.summary


def _how_to_switch_on(ctx: Context, overview: Overview) -> Iterator[Step]:
    name = overview.name
    switch = overview.switch
    triggers = overview.triggers
    if switch is None:
        has_token = ctx.store.tokens.of_routine(ctx.project.id, name) is not None
        if triggers and triggers.is_on_demand(has_token=has_token):
            yield Step("It has no cadence", "run it with {}", Action.TRIGGER, name=name)
        elif triggers:
            yield Step("", "Switch it on with {}", Action.ENABLE, name=name)
    elif triggers and not switch.is_spent(ctx.now):
        yield switch.enabling("", "Switch it on with {}")
    elif not switch.loop:
        yield from _how_to_go_on(ctx, overview.lifespan, switch)


def _how_to_go_on(ctx: Context, lifespan: Lifespan, switch: Switch) -> Iterator[Step]:
    if lifespan.max_runs and lifespan.includes(ctx.now):
        more = counted(lifespan.runs_left or lifespan.max_runs, "more run")
        yield switch.enabling("", f"{{}} gives it {more}")
    elif lifespan.last_day:
        yield switch.enabling("To go on, give it a later `until`", "then run {}")
