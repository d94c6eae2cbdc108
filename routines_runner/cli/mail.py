"""The `mail` commands, which a routine's `for_each` and its action run."""

import os
import sys
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from routines_runner.cli.help import Command, group
from routines_runner.cli.invocation import invocation
from routines_runner.operations import mail
from routines_runner.system import clock

app = group("Let a routine read saved mail, and reply to its sender.")


@app.callback()
def _without_a_notice(cli: typer.Context) -> None:
    invocation(cli).wants_notice = False  # the runner would take it for the command's last word


@app.command("list", cls=Command)
def list_messages(
    cli: typer.Context,
    folder: Annotated[Path, typer.Argument(help="It has a file for each message.")],
    days: Annotated[int, typer.Option(metavar="N", min=1, max=36_500, help="How far back.")] = 7,
) -> None:
    """Print each recent message as a line of JSON, for `for_each`."""
    for message in mail.recent(invocation(cli).folder / folder, clock.now(), days):
        print(msgspec.json.encode(message).decode())


@app.command("reply", cls=Command)
def reply(
    program: Annotated[list[str], typer.Argument(help="Such as `-- sendmail -i`.")],
) -> None:
    """Mail an action's text to the sender of its run's item.

    The program gets the message on its input, and the address as its last argument.
    """
    raise typer.Exit(mail.reply(program, sys.stdin.read(), os.environ))
