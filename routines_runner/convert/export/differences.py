"""What a routine does otherwise on GitHub Actions. Each key that is not carried is named."""

from collections.abc import Iterator

from routines_runner.convert.export.workflow import LONGEST_JOB
from routines_runner.models.actions import Action, RunCommand, Send, StartRoutine
from routines_runner.models.routine import (
    Approval,
    Deliver,
    Permissions,
    Routine,
    Session,
    WhenPending,
)

_EVENTS = ("after", "watch", "on_commit", "github", "follow_up")
_NEED_HISTORY = {
    "for_each": "`for_each` takes every item as new each time",
    "memory": "the notes of `memory` are lost",
    "daily_budget": "`daily_budget` starts from zero in each job",
    "max_runs": "`max_runs` does not end it",
    "max_pending": "`max_pending` counts only the proposals of each job",
    "fallback": "each job tries its own model before `fallback`",
}


def differences_for(routine: Routine, crons: list[str], *, is_on_here: bool) -> list[str]:
    return [
        *_timing(routine, crons),
        *_state(routine, is_on_here),
        *_running(routine),
        *_results(routine),
        *(f"The action `{name}` {_fate_of(action)}." for name, action in routine.actions.items()),
    ]


def _timing(routine: Routine, crons: list[str]) -> Iterator[str]:
    cadence = routine.triggers.cadence
    if crons:
        yield (
            f"Time zone: it runs at {' and '.join(map(repr, crons))} in {cadence.zone}, wherever "
            "this machine goes. GitHub may start a run late or drop it, and there is no `catch_up`."
        )
    elif routine.approval is Approval.REQUIRED:
        yield "Nobody can give `approval` there, so it has no schedule; use the Actions page."
    else:
        yield "It has no cadence; start it on the Actions page."
    if crons and routine.until:
        yield f"After `until`, {routine.until}, its jobs do nothing; disable the workflow then."
    if crons and cadence.every:
        yield "The interval follows the clock and the calendar, not the moment of enabling."
    if keys := [f"`{key}`" for key in _EVENTS if getattr(routine.triggers, key)]:
        events = "; ".join(routine.triggers.events)
        yield f"It has no {' or '.join(keys)}, so it does not fire {events}."
    if cadence.jitter:
        yield "There is no `jitter`."


def _state(routine: Routine, is_on_here: bool) -> Iterator[str]:
    no_switch = (
        "No switch: pushing enables it, edits apply unchecked, and failures do not stop it. "
        "Disable the workflow on GitHub to stop it."
    )
    if is_on_here:
        no_switch += " It is on here too, so it will run twice."
    yield no_switch

    losses = ["ROUTINE_LAST_RUN_AT is always empty, as is ROUTINE_LAST_COMMIT"]
    losses += [loss for key, loss in _NEED_HISTORY.items() if getattr(routine, key)]
    if routine.session is Session.CONTINUE:
        losses.append("each run has a fresh `session`")
    if routine.when_pending is WhenPending.SKIP:
        losses.append("`when_pending` knows of no earlier job's proposal")
    yield f"No history: {'; '.join(losses)}."


def _running(routine: Routine) -> Iterator[str]:
    if routine.retries:
        yield "Each job is a manual run, which gets no `retries`."
    if routine.concurrency > 1:
        yield "Its jobs take turns, whatever `concurrency` says."
    if routine.timeout > LONGEST_JOB * 60:
        yield f"GitHub ends a job after {LONGEST_JOB // 60} hours, before its `timeout`."
    if routine.inputs:
        yield "Its `inputs` always have their defaults."
    if options := routine.sandbox:
        yield "The job installs the `sandbox`. Its cache is lost, and GH_TOKEN stays outside it."
        if given := ", ".join((*options.read, *options.write)):
            yield f"The run fails there unless you add a step that makes {given}."
    if routine.copy:
        yield "Ignored files are not there, so `copy` brings nothing."


def _results(routine: Routine) -> Iterator[str]:
    yield "The log is in the artifact routine-log, open to all who can read the repository."
    if routine.output:
        yield "So is the file of `output`, which has only that job's answer."
    if routine.permissions is not Permissions.READ_ONLY and routine.deliver is Deliver.BRANCH:
        form = "changes.bundle" if routine.worktree else "changes.patch"
        yield f"What it changes is kept only there, as {form}."
    if routine.notify:
        draft = ", and `send` keeps no draft" if routine.send is Send.REVIEW else ""
        yield f"Your channels are not there, so `notify` sends nothing{draft}."


def _fate_of(action: Action) -> str:
    if action.send is Send.REVIEW:
        return "is never done, as nobody can accept a request there"
    if action.secrets:
        return f"fails, as the job does not store {', '.join(action.secrets)}"
    if isinstance(action, RunCommand):
        return "is done again by each job that asks for it, as its keys are forgotten"
    if isinstance(action, StartRoutine):
        return f"only queues a run of {action.trigger}, which the job does not wait for"
    return "is not carried, as the job gets no permission to write issues"
