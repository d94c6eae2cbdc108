"""secret set, list, remove."""

import getpass
import sys
from typing import Annotated

import typer

from routines_runner.cli.common import AsJson, invocation
from routines_runner.cli.output import print_json, say, warn
from routines_runner.operations import administration
from routines_runner.system import paths, secrets
from routines_runner.system.redactor import SHORTEST_SECRET

Variable = Annotated[str, typer.Argument(help="The name of its environment variable.")]
InKeychain = Annotated[
    bool, typer.Option("--keychain", help="Keep it in the system's keychain, and not in a file.")
]

app = typer.Typer(
    help="Keep values that only the routines that name them get.", no_args_is_help=True
)


@app.command("set")
def set_secret(cli: typer.Context, name: Variable, keychain: InKeychain = False) -> None:
    """Store a secret. It is asked for or read from stdin, to stay out of the shell's history."""
    secrets.check_name(name)
    typed = getpass.getpass(f"Value of {name}: ") if sys.stdin.isatty() else sys.stdin.read()
    value = typed.rstrip("\r\n")
    warning = administration.set_secret(invocation(cli).store, name, value, in_keychain=keychain)
    say(f"Stored {name} in {'the keychain' if keychain else paths.secrets_file()}.")
    if warning:
        warn(warning)
    if len(value) < SHORTEST_SECRET:
        warn(f"A value of under {SHORTEST_SECRET} characters is not redacted from logs.")


@app.command("list")
def list_secrets(as_json: AsJson = False) -> None:
    """List the names, never the values."""
    names, in_keychain = sorted(secrets.secrets_by_name()), secrets.keychain_names()
    if as_json:
        print_json(names)
    else:
        lines = [f"{name} (keychain)" if name in in_keychain else name for name in names]
        say(*(lines or ["There are no secrets; `routines secret set NAME` stores one."]))


@app.command()
def remove(cli: typer.Context, name: Variable) -> None:
    """Delete a secret."""
    warning = administration.remove_secret(invocation(cli).store, name)
    say(f"Removed {name}.")
    if warning:
        warn(warning)
