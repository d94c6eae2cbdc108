"""secret set, list, remove."""

import getpass
import sys
from typing import Annotated

import typer

from routines_runner.cli.common import AsJson, invocation
from routines_runner.cli.output import print_json, say, warn
from routines_runner.operations import administration
from routines_runner.system import paths, secrets
from routines_runner.system.text import SHORTEST_SECRET

Variable = Annotated[str, typer.Argument(help="The name of its environment variable.")]

app = typer.Typer(
    help="Keep values that only the routines that name them get.", no_args_is_help=True
)


@app.command("set")
def set_secret(cli: typer.Context, name: Variable) -> None:
    """Store a secret. It is asked for or read from stdin, to stay out of the shell's history."""
    secrets.check_name(name)
    typed = getpass.getpass(f"Value of {name}: ") if sys.stdin.isatty() else sys.stdin.read()
    value = typed.rstrip("\r\n")
    administration.set_secret(invocation(cli).store, name, value)
    say(f"Stored {name} in {paths.secrets_file()}.")
    if len(value) < SHORTEST_SECRET:
        warn(f"A value of under {SHORTEST_SECRET} characters is not redacted from logs.")


@app.command("list")
def list_secrets(as_json: AsJson = False) -> None:
    """List the names, never the values."""
    names = sorted(secrets.read_secrets())
    if as_json:
        print_json(names)
    else:
        say(*(names or ["There are no secrets; `routines secret set NAME` stores one."]))


@app.command()
def remove(cli: typer.Context, name: Variable) -> None:
    """Delete a secret."""
    administration.remove_secret(invocation(cli).store, name)
    say(f"Removed {name}.")
