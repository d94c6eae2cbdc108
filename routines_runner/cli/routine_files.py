"""new, init, catalog, check, schema."""

import os
import shutil
from pathlib import Path
from typing import Annotated

import typer

from routines_runner.cli.common import AsJson, invocation, project
from routines_runner.cli.layout import print_table
from routines_runner.cli.output import fail_if, print_json, say, warn
from routines_runner.definition.problems import Level
from routines_runner.errors import command
from routines_runner.operations import catalog, routine_files
from routines_runner.system.text import counted
from routines_runner.views import checks, json_views
from routines_runner.views.files import name_at, with_files_from


def new(
    cli: typer.Context,
    name: Annotated[str, typer.Argument(help="What to call it.")],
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
    ctx = project(cli)
    if template is None:
        texts = {name: routine_files.STARTER}
    else:
        texts = catalog.copies(ctx, template, name)
    written = routine_files.add(ctx, texts)
    paths = ", ".join(map(os.path.relpath, written))
    first, *followers = (name_at(ctx.library, file) for file in written)
    trigger = command("trigger", first)
    if followers:
        enable = " and ".join(command("enable", follower) for follower in followers)
        say(f"Wrote {paths}. Edit them and commit them.")
        say(f"Enable the later steps with {enable}, then start the first with {trigger}.")
    else:
        say(f"Wrote {paths}. Edit it and commit it.")
        say(f"Try it with {trigger}, then switch it on with {command('enable', first)}.")
    if template and (trouble := catalog.sandbox_trouble(ctx, template)):
        warn(f"It runs commands, and only in the sandbox, but {trouble}.")


def init(
    cli: typer.Context,
    mcp: Annotated[bool, typer.Option("--mcp", help="Also add the server to .mcp.json.")] = False,
) -> None:
    """Set a repository up: a first routine, and a skill for Claude Code."""
    ctx = project(cli)
    for step in catalog.set_up(ctx, mcp=mcp):
        say(f"{step.verb} {os.path.relpath(step.file)}: {step.about}.")
    say("Nothing is enabled. `routines trigger NAME` tries a routine; `routines catalog` has more.")
    if mcp and not shutil.which("routines"):
        warn("`routines` is not on the PATH, where Claude Code will look for it.")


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
    as_json: AsJson = False,
) -> None:
    """Find mistakes in the routine files. Exits 1 on an error."""
    ctx = project(cli)
    if folder:
        ctx = with_files_from(ctx, invocation(cli).folder / folder)
    problems = checks.check(ctx, names or ())
    errors = sum(problem.level is Level.ERROR for problem in problems)
    if as_json:
        print_json(problems)
    else:
        checked = counted(len(names or checks.names_to_check(ctx)), "routine")
        found = f"{counted(errors, 'error')}, {counted(len(problems) - errors, 'warning')}"
        say(*map(str, problems), f"Checked {checked}: {found if problems else 'no problems'}.")
    fail_if(errors)
