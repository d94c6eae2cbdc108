"""`after`: queue the routines that follow a run that has ended."""

from msgspec.structs import replace

from routines_runner.definition.chains import follows
from routines_runner.engines.command import ANSWER_IS_CUT
from routines_runner.models.outcomes import Status
from routines_runner.models.plan import as_warning
from routines_runner.models.routine import Ending
from routines_runner.models.runs import Request, Run
from routines_runner.models.switch import Switch
from routines_runner.models.triggers import Trigger
from routines_runner.models.work import Work
from routines_runner.run import log
from routines_runner.scheduling.queue import queue_event
from routines_runner.store.context import Context
from routines_runner.system.hiding import revealed
from routines_runner.system.text import describe_cut, first_lines

_ANSWER_BYTES = 65_536
_LOG_BYTES = 8192


def queue_followers(ctx: Context, run: Run, ending: Ending, work: Work | None) -> list[Run]:
    """Queue them. Return the runs that they replace, which the caller is to end."""
    endings = {ending}
    if ending is not Ending.DISABLED:
        endings.add(Ending.FINISHED)
    # The failure that switches a routine off is an event, and so is the switching off.
    occurrence = f"{run.id} {ending}"
    replaced = []
    for switch in ctx.store.switches.following(run.project):
        waits_for = (after for after in switch.armed.after if after.on in endings)
        if any(follows(switch.routine, after, run.routine) for after in waits_for):
            request = replace(
                _report(run, ending),
                start_commit=work.for_followers if work else None,
                start_base=(work.start.base, work.start.on_base) if work else None,
                depth=run.request.depth + 1,
            )
            queue_event(ctx, switch, Trigger.AFTER, occurrence, request)
            replaced += _following_earlier_turns(ctx, switch, run)
    return replaced


def _following_earlier_turns(ctx: Context, switch: Switch, run: Run) -> list[Run]:
    """Return the routine's runs that have yet to begin on what this reply has changed."""
    if run.thread is None:
        return []
    earlier = {turn.id for turn in ctx.store.runs.thread(run)} - {run.id}
    return [
        follower
        for follower in ctx.store.runs.unfinished(switch.project, switch.routine)
        if follower.trigger is Trigger.AFTER
        and follower.status is not Status.RUNNING
        and follower.occurrence.partition(" ")[0] in earlier
    ]


def _report(run: Run, ending: Ending) -> Request:
    """Return what a follower is told: how the run ended, then its answer or its log's end."""
    heading = f"Run {run.id} of {run.routine} {run.verdict}"
    if ending is Ending.DISABLED:
        heading += ", and the routine has switched itself off"
    detail, cuts = _end_of_log(run) if run.status is Status.FAILED else _answer(run)
    payload = f"{heading}: {run.summary_and_warnings}\n\n{detail}".strip()
    return Request(payload=payload, cuts=tuple(cuts))


def _end_of_log(run: Run) -> tuple[str, list[str]]:
    """Return the last lines of the run's log, and what they lack."""
    end = log.read(run, most=_LOG_BYTES)
    if end.start == 0:
        return end.text, []
    return end.text, [f"only the last 8 KB of the log of {run.routine} are given"]


def _answer(run: Run) -> tuple[str, list[str]]:
    """Return as much of the run's answer as fits, and what that lacks."""
    subject = f"the answer of {run.routine}"
    whole = revealed(run.answer)
    kept = first_lines(whole, _ANSWER_BYTES)
    cuts = []
    if as_warning(ANSWER_IS_CUT) in run.warnings:
        cuts.append(f"{subject} is only the last 64 KB of what it printed")
    if kept != whole:
        cuts.append(describe_cut(subject, kept, "64 KB"))
    return kept, cuts
