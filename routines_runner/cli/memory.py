"""memory, items."""

import os
import subprocess
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from routines_runner.cli.common import AsJson, Name, project
from routines_runner.cli.layout import Status, print_table
from routines_runner.cli.output import print_json, quote, say, warn
from routines_runner.context import Context
from routines_runner.errors import RoutinesError, UsageError
from routines_runner.operations import memory
from routines_runner.system.text import counted


def notes(
    cli: typer.Context,
    name: Name,
    edit: Annotated[bool, typer.Option("--edit", help="Open them in $EDITOR.")] = False,
    clear: Annotated[bool, typer.Option("--clear", help="Empty them.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show the notes that a routine with `memory: true` keeps for itself."""
    ctx = project(cli)
    if edit and clear:
        raise UsageError("give --edit or --clear, not both")
    if edit:
        _edit(ctx, name)
    elif clear:
        memory.replace_notes(ctx, name, "")
    text = memory.read_notes(ctx, name)
    if as_json:
        print_json({"notes": text})
    else:
        quote(text or f"{name} has no notes.")


def items(
    cli: typer.Context,
    name: Name,
    retry: Annotated[
        bool, typer.Option("--retry", help="Bring back those that were set aside.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """List the items that a routine with `for_each` has seen."""
    ctx = project(cli)
    if retry:
        warn(f"Brought back {counted(len(memory.retry_items(ctx, name)), 'item')}.")
    seen = memory.list_items(ctx, name)
    if as_json:
        print_json([{"id": i.item, "state": i.state, "failures": i.failures} for i in seen])
    elif seen:
        rows = ((Status(item.state), str(item.failures), item.item) for item in seen)
        print_table(("State", "Failures", "Item"), rows)
    else:
        say(f"{name} has seen no items.")


def _edit(ctx: Context, name: str) -> None:
    text = memory.read_notes(ctx, name)
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", suffix=".md", delete=False) as draft:
        draft.write(f"{text}\n" if text else "")
    editor, file = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi", Path(draft.name)
    try:
        if subprocess.call(["/bin/sh", "-c", f'{editor} "$1"', "sh", file]) != 0:
            raise UsageError(f"{editor} failed")
        edited = file.read_text(encoding="utf-8-sig")
        if edited.strip() != text:  # or this would undo what a run has noted meanwhile
            memory.replace_notes(ctx, name, edited)
    except (RoutinesError, UnicodeError) as error:
        raise UsageError(f"{error}; the notes are unchanged, and your text is in {file}") from None
    file.unlink()
