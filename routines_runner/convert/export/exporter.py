"""Write a routine's workflow, and say what it needs and how it differs."""

import os
from collections.abc import Iterator

from msgspec import Struct

from routines_runner.convert.export.schedule import cron_lines
from routines_runner.convert.export.workflow import LOGINS, SOURCE_VARIABLE, workflow_text
from routines_runner.errors import UsageError
from routines_runner.models.routine import Approval, Deliver, Permissions, Routine, Session
from routines_runner.store.context import Context
from routines_runner.system.files import write_atomically
from routines_runner.views.files import file_of, workflow_file
from routines_runner.views.report import Report

_NEED_HISTORY = {
    "for_each": "`for_each` takes every item as new each time",
    "actions": "`actions` forgets its keys, and nobody can accept a request",
    "memory": "the notes of `memory` are lost",
    "daily_budget": "`daily_budget` starts from zero in each job",
    "max_runs": "`max_runs` does not end it",
    "max_pending": "`max_pending` counts only the proposals of each job",
    "fallback": "each job tries its own model before `fallback`",
}


class Exported(Struct, frozen=True):
    file: str
    needs: list[str]
    differences: list[str]


def export_workflow(
    ctx: Context, name: str, *, install_from: str | None = None, force: bool = False
) -> Report[Exported]:
    routine = ctx.library.require(name).valid()
    _require_exportable(ctx, routine)
    crons = _schedule(routine)
    file = workflow_file(ctx.project, routine.name)
    text = workflow_text(ctx.project, routine, crons, install_from).encode()
    differs = file.exists() and file.read_bytes().splitlines() != text.splitlines()
    if differs and not force:
        raise UsageError(f"{file} exists and differs; add --force to replace it")
    file.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(file, text)

    needs = list(_needs(routine, install_from))
    differences = [*_timing(routine, crons), *_state(ctx, routine), *_results(routine)]
    lines = [
        f"Wrote {os.path.relpath(file)}.",
        "It needs:",
        *(f"  - {need}" for need in needs),
        "What differs there:",
        *(f"  - {difference}" for difference in differences),
    ]
    return Report(Exported(str(file), needs, differences), lines)


def _require_exportable(ctx: Context, routine: Routine) -> None:
    if routine.personal:
        fix = f"copy its file to {ctx.project.routines} first"
        raise UsageError(f"{routine.name} is a personal routine, which GitHub cannot see; {fix}")
    file_of(ctx.library, routine.name)  # which raises if the project has no file for it
    if routine.runs_on:
        raise UsageError(f"{routine.name} has `runs_on`, and no worker serves GitHub; remove it")
    if routine.shared:
        raise UsageError(
            f"{routine.name} is shared, and a workflow claims nothing, so it would run twice; "
            "remove `shared`"
        )


def _schedule(routine: Routine) -> list[str]:
    """Return the workflow's cron lines. There are none if each run needs a person's approval."""
    if routine.approval is Approval.REQUIRED:
        return []
    cadence = routine.triggers.cadence
    try:
        return cron_lines(cadence)
    except ValueError as error:
        message = f"GitHub Actions cannot run '{cadence.text}': {error}; change `frequency`"
        raise UsageError(message) from None


def _needs(routine: Routine, install_from: str | None) -> Iterator[str]:
    yield "This file and the routine's, pushed to the default branch."
    if not install_from:
        yield (
            f"The repository variable {SOURCE_VARIABLE}: where pip finds this runner, such as "
            "git+https://HOST/OWNER/REPO@COMMIT. Or export it again with --install-from."
        )
    if logins := LOGINS.get(routine.engine):
        yield f"The repository secret {' or '.join(logins)}, which pays for the runs."
    for engine in routine.engines[1:]:
        yield f"The repository secret {' or '.join(LOGINS[engine])}, to fall back to {engine}."
    for name in routine.secrets:
        yield f"The repository secret {name}."
    if routine.deliver is Deliver.PR:
        yield "The repository's setting that lets GitHub Actions create pull requests."


def _timing(routine: Routine, crons: list[str]) -> Iterator[str]:
    cadence = routine.triggers.cadence
    if crons:
        yield (
            f"Time zone: it runs at {' and '.join(map(repr, crons))} in {cadence.zone}, wherever "
            "this machine goes. GitHub may start a run late or drop it, and nothing catches up."
        )
    elif routine.approval is Approval.REQUIRED:
        yield "Nobody can approve a run there, so it has no schedule; start it on the Actions page."
    else:
        yield "It has no cadence; start it on the Actions page."
    if crons and routine.until:
        yield f"After {routine.until} its scheduled jobs do nothing; disable the workflow then."
    if crons and cadence.every:
        yield "The interval follows the clock and the calendar, not the moment of enabling."
    unheard = list(routine.triggers.events)
    if cadence.jitter:
        unheard.append("with `jitter`")
    if unheard:
        yield f"It does not fire {'; '.join(unheard)}."


def _state(ctx: Context, routine: Routine) -> Iterator[str]:
    no_switch = (
        "No switch: pushing enables it, edits apply unchecked, and failures do not stop it. "
        "Disable the workflow on GitHub to stop it."
    )
    if ctx.enabled_switch(routine.name):
        no_switch += " It is on here too, so it will run twice."
    yield no_switch

    losses = ["ROUTINE_LAST_RUN_AT is always empty, as is ROUTINE_LAST_COMMIT"]
    losses += [loss for key, loss in _NEED_HISTORY.items() if getattr(routine, key)]
    if routine.session is Session.CONTINUE:
        losses.append("each run has a fresh session")
    yield f"No history: {'; '.join(losses)}."


def _results(routine: Routine) -> Iterator[str]:
    yield "The log is in the artifact routine-log, open to all who can read the repository."
    if routine.permissions is not Permissions.READ_ONLY and routine.deliver is Deliver.BRANCH:
        form = "changes.bundle" if routine.worktree else "changes.patch"
        yield f"What it changes is kept only there, as {form}."
    if routine.notify:
        yield "Your channels are not there, so `notify` sends nothing."
    if options := routine.sandbox:
        yield "The job installs the sandbox. Its cache is lost, and GH_TOKEN does not reach inside."
        if given := ", ".join((*options.read, *options.write)):
            yield f"The run fails there unless you add a step that makes {given}."
    if routine.copy:
        yield "Ignored files are not there, so `copy` brings nothing."
