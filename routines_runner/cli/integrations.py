"""import, export, mcp: the ways in from other tools, and out to them."""

from pathlib import Path
from typing import Annotated

import typer

from routines_runner.cli.common import AsJson, Name, invocation, project
from routines_runner.cli.output import present_result
from routines_runner.convert.export.exporter import export_workflow
from routines_runner.convert.importers.importer import import_tasks
from routines_runner.errors import UsageError, command


def import_routines(
    cli: typer.Context,
    path: Annotated[
        Path | None, typer.Argument(help="A file or a folder; the usual places by default.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Convert Claude's scheduled tasks and GitHub Agentic Workflows. None is enabled."""
    source = invocation(cli).folder / path if path else None
    report = import_tasks(project(cli), source)
    present_result(report, as_json=as_json)


def export(
    cli: typer.Context,
    name: Name,
    github_actions: Annotated[
        bool, typer.Option("--github-actions", help="Write a workflow in .github/workflows/.")
    ] = False,
    install_from: Annotated[
        str | None,
        typer.Option(metavar="SOURCE", help="Where pip finds this runner, such as a git+ address."),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the workflow.")] = False,
    as_json: AsJson = False,
) -> None:
    """Write a workflow that runs a routine while this machine is off."""
    if not github_actions:
        raise UsageError(f"say where to, as in {command('export', name, '--github-actions')}")
    report = export_workflow(project(cli), name, install_from=install_from, force=force)
    present_result(report, as_json=as_json)


def mcp(cli: typer.Context) -> None:
    """Serve the routines to an agent, over MCP on standard input and output."""
    from routines_runner.mcp.server import build_server

    call = invocation(cli)
    call.wants_notice = False
    build_server(call.project.project.root, call.store).run()
