"""The `new`, `init`, `catalog`, `check` and `schema` commands, for writing routine files."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from routines_runner.cli.common import AsJson, invocation, project
from routines_runner.cli.layout import print_table
from routines_runner.cli.output import fail_if, present, print_json, say
from routines_runner.definition.problems import Level, Problem
from routines_runner.operations import catalog, setting_up
from routines_runner.system.text import counted
from routines_runner.views import checks, json_views
from routines_runner.views.files import with_files_from


def new(
    cli: typer.Context,
    name: Annotated[
        str | None, typer.Argument(help="What to call it; the template's name by default.")
    ] = None,
    template: Annotated[
        str | None,
        typer.Option(
            "--from",
            metavar="TEMPLATE",
            help="Copy one from `routines catalog`.",
            autocompletion=catalog.names,
        ),
    ] = None,
) -> None:
    """Write a new routine file to edit and commit."""
    present(setting_up.new(project(cli), _ask, name, template))


def init(
    cli: typer.Context,
    mcp: Annotated[bool, typer.Option("--mcp", help="Also add the server to .mcp.json.")] = False,
) -> None:
    """Set a repository up: how to test it, a first routine, and a skill for Claude Code."""
    present(setting_up.init(project(cli), _ask, mcp=mcp))


def _ask(question: str) -> bool:
    """Put a question to the person at the terminal. With nobody there, the answer is no."""
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        return False
    return typer.confirm(question, default=True)


def list_templates(as_json: AsJson = False) -> None:
    """List the templates that `new --from` copies."""
    templates = catalog.templates()
    if as_json:
        print_json(templates)
    else:
        print_table(("Template", "What it does"), ((t.name, t.description) for t in templates))


def print_schema(as_json: Annotated[bool, typer.Option("--json", hidden=True)] = True) -> None:
    """Print the JSON Schema of a routine's frontmatter."""
    print_json(json_views.frontmatter_schema())


def check(
    cli: typer.Context,
    names: Annotated[list[str] | None, typer.Argument(help="Only these routines.")] = None,
    folder: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Check the files here, not the main checkout's."),
    ] = None,
    verify: Annotated[
        bool,
        typer.Option("--verify", help="Also run `setup` and `verify` on the base, with no agent."),
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Find mistakes in the routine files. Exits 1 on an error."""
    ctx = project(cli)
    if folder:
        ctx = with_files_from(ctx, invocation(cli).folder / folder)
    problems = checks.check(ctx, names or ())
    if verify and not _count_errors(problems):
        from routines_runner.cli.verifying import run_on_the_base  # which is slow to load

        problems += run_on_the_base(ctx, names or (), as_json=as_json)
    errors = _count_errors(problems)
    if as_json:
        print_json(problems)
    else:
        checked = counted(len(names or checks.names_to_check(ctx)), "routine")
        found = f"{counted(errors, 'error')}, {counted(len(problems) - errors, 'warning')}"
        say(*map(str, problems), f"Checked {checked}: {found if problems else 'no problems'}.")
    fail_if(errors)


def _count_errors(problems: list[Problem]) -> int:
    return sum(problem.level is Level.ERROR for problem in problems)
