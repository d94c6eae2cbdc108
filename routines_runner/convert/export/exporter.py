"""Write a routine's workflow, and say what it needs and how it differs."""

import os
from collections.abc import Iterator

from msgspec import Struct

from routines_runner.convert.export.differences import differences_for
from routines_runner.convert.export.schedule import cron_lines
from routines_runner.convert.export.workflow import SOURCE_VARIABLE, workflow_text
from routines_runner.engines import ENGINES
from routines_runner.errors import UsageError
from routines_runner.models.routine import Approval, Deliver, Routine
from routines_runner.store.context import Context
from routines_runner.system.files import write_atomically
from routines_runner.views.files import file_of, workflow_file
from routines_runner.views.report import Report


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
    text = workflow_text(ctx.project, routine, crons, install_from, ctx.settings.prices).encode()
    differs = file.exists() and file.read_bytes().splitlines() != text.splitlines()
    if differs and not force:
        raise UsageError(f"{file} exists and differs; add --force to replace it")
    file.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(file, text)

    needs = list(_needs(routine, install_from))
    differences = differences_for(routine, crons, is_on_here=bool(ctx.enabled_switch(routine.name)))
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
    if logins := ENGINES[routine.engine].key_variables:
        yield f"The repository secret {' or '.join(logins)}, which pays for the runs."
    for engine in routine.engines[1:]:
        logins = ENGINES[engine].key_variables
        yield f"The repository secret {' or '.join(logins)}, to fall back to {engine}."
    for name in routine.secrets:
        yield f"The repository secret {name}."
    if routine.deliver is Deliver.PR:
        yield "The repository's setting that lets GitHub Actions create pull requests."
