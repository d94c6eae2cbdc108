"""The `secret` commands, which set, list and remove secrets."""

import getpass
import sys
from typing import Annotated

import typer

from routines_runner.cli.common import AsJson, invocation
from routines_runner.cli.help import Command, group
from routines_runner.cli.output import present, print_json, say
from routines_runner.operations import administration
from routines_runner.system import secrets

Variable = Annotated[str, typer.Argument(help="The name of its environment variable.")]
InKeychain = Annotated[
    bool, typer.Option("--keychain", help="Keep it in the system's keychain, and not in a file.")
]

app = group("Keep values that only the routines that name them get.")


@app.command("set", cls=Command)
def set_secret(cli: typer.Context, name: Variable, keychain: InKeychain = False) -> None:
    """Store a secret. It is asked for or read from stdin, to stay out of the shell's history."""
    secrets.check_name(name)
    typed = getpass.getpass(f"Value of {name}: ") if sys.stdin.isatty() else sys.stdin.read()
    value = typed.rstrip("\r\n")
    present(administration.set_secret(invocation(cli).store, name, value, in_keychain=keychain))


@app.command("list", cls=Command)
def list_secrets(as_json: AsJson = False) -> None:
    """List the names, never the values."""
    names = sorted(secrets.secrets_by_name())
    if as_json:
        print_json(names)
    elif names:
        in_keychain = secrets.keychain_names()
        for name in names:
            say(f"{name} (keychain)" if name in in_keychain else name)
    else:
        say("There are no secrets; `routines secret set NAME` stores one.")


@app.command(cls=Command)
def remove(cli: typer.Context, name: Variable) -> None:
    """Delete a secret."""
    present(administration.remove_secret(invocation(cli).store, name))
