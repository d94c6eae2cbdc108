"""memory."""

from functools import partial
from typing import Annotated

import typer

from routines_runner.cli.common import AsJson, Name, invocation, project
from routines_runner.cli.editor import edited
from routines_runner.cli.output import print_json, quote, warn
from routines_runner.errors import UsageError, command
from routines_runner.operations import memory
from routines_runner.operations.authority import speaker_in_this_shell
from routines_runner.store.context import Context


def notes(
    cli: typer.Context,
    name: Name,
    edit: Annotated[bool, typer.Option("--edit", help="Open the notes in $EDITOR.")] = False,
    clear: Annotated[bool, typer.Option("--clear", help="Empty the notes.")] = False,
    guidance: Annotated[
        bool, typer.Option("--guidance", help="Your guidance in place of its notes.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Show your standing guidance to a routine, and the notes that it keeps for itself."""
    ctx = project(cli)
    if edit and clear:
        raise UsageError("give --edit or --clear, not both")
    if edit or clear:
        share(ctx, name)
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
    share(ctx, name)
    noted = memory.read_notes(ctx, name)
    told = memory.read_guidance(ctx, name)
    if as_json:
        print_json({"notes": noted} | ({"guidance": told} if told else {}))
    elif guidance:
        quote(told or f"{name} has no guidance; {command('reply', name, '--keep')} adds some.")
    elif told:
        quote(f"Your guidance (--guidance --edit changes it):\n{told}")
        quote(f"\nIts notes:\n{noted}" if noted else f"\n{name} has no notes.")
    else:
        quote(noted or f"{name} has no notes.")


def share(ctx: Context, name: str) -> None:
    for remark in memory.tell_the_team(ctx, name):
        warn(remark)
