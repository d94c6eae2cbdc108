"""The `token` commands, which create, list and revoke tokens."""

from typing import Annotated

import typer
from msgspec.structs import asdict

from routines_runner.cli.common import AsJson, project
from routines_runner.cli.help import Command, group
from routines_runner.cli.layout import print_table
from routines_runner.cli.output import present, print_fields, print_json, say
from routines_runner.errors import UsageError
from routines_runner.operations import access
from routines_runner.system import clock

Routine = Annotated[str | None, typer.Argument(help="The routine, unless --github is given.")]
ForGitHub = Annotated[bool, typer.Option("--github", help="The secret of the project's webhook.")]

app = group("Let other programs and GitHub fire routines.")


@app.command(cls=Command)
def create(
    cli: typer.Context, name: Routine = None, github: ForGitHub = False, as_json: AsJson = False
) -> None:
    """Print a routine's URL and a new token, once. It replaces the one before."""
    _require_one_of(name, github)
    ctx = project(cli)
    report = access.create_token(ctx, name) if name else access.create_webhook(ctx)
    issued = report.result
    if as_json:
        print_json(issued)
        return
    print_fields([("URL", issued.url), ("Token" if name else "Secret", issued.token)])
    say("")
    present(report)


@app.command("list", cls=Command)
def list_tokens(cli: typer.Context, as_json: AsJson = False) -> None:
    """List the URLs, never the tokens."""
    listed = access.list_tokens(project(cli))
    if as_json:
        print_json([asdict(each) | {"created_at": clock.iso(each.created_at)} for each in listed])
    elif listed:
        rows = [(e.routine or "(GitHub)", clock.stamp(e.created_at), e.url) for e in listed]
        print_table(("ROUTINE", "CREATED", "URL"), rows)
    else:
        say("There are no tokens; `routines token create NAME` makes one.")


@app.command(cls=Command)
def revoke(cli: typer.Context, name: Routine = None, github: ForGitHub = False) -> None:
    """End a routine's token."""
    _require_one_of(name, github)
    ctx = project(cli)
    present(access.revoke_token(ctx, name) if name else access.revoke_webhook(ctx))


def _require_one_of(name: str | None, github: bool) -> None:
    if bool(name) == github:
        raise UsageError("name a routine, or give --github for the whole project's webhook")
