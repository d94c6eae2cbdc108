"""The `memory` command, which shows and edits a routine's notes and guidance."""

from functools import partial
from typing import Annotated

import typer

from routines_runner.cli.common import AsJson, Name, invocation, project
from routines_runner.cli.editor import edited
from routines_runner.cli.output import print_json, quote, warn
from routines_runner.errors import UsageError
from routines_runner.operations import memory
from routines_runner.operations.authority import speaker_in_this_shell


def notes(
    cli: typer.Context,
    name: Name,
    edit: Annotated[bool, typer.Option("--edit", help="Open the notes in $EDITOR.")] = False,
    clear: Annotated[bool, typer.Option("--clear", help="Empty the notes.")] = False,
    guidance: Annotated[
        bool, typer.Option("--guidance", help="Your guidance in place of its notes.")
    ] = False,
    approve: Annotated[
        str | None,
        typer.Option(metavar="VERSION", help="Give runs the team's guidance that was shown."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show your standing guidance to a routine, and the notes that it keeps for itself."""
    ctx = project(cli)
    if edit and clear:
        raise UsageError("give --edit or --clear, not both")
    if approve is not None and (edit or clear):
        raise UsageError("give --approve without --edit or --clear")
    if approve is not None:
        memory.approve_guidance(ctx, name, speaker_in_this_shell(), approve)
    if edit or clear:
        warn(*memory.tell_the_team(ctx, name))
    read = memory.notes_to_edit
    write = partial(memory.replace_notes, ctx, name)
    unchanged = "the notes are unchanged"
    if guidance:
        write = partial(memory.replace_guidance, ctx, name, speaker_in_this_shell())
        read = memory.guidance_to_edit
        unchanged = "the guidance is unchanged"
    if edit:
        before = read(ctx, name)
        with edited(before, unchanged) as text:
            if text.strip() != before:  # or this would undo what was added meanwhile
                write(text)
    elif clear:
        write("")
    ctx = invocation(cli).refreshed()
    warn(*memory.tell_the_team(ctx, name))
    report = memory.show(ctx, name, only_guidance=guidance)
    if as_json:
        print_json(report.result)
    else:
        quote(report.as_text(str))
