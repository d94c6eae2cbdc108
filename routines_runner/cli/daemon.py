"""The `daemon` commands, which start, stop and install the process that fires routines."""

import os
import sys
from typing import Annotated

import typer

from routines_runner.cli.common import AsJson, invocation
from routines_runner.cli.help import Command, group
from routines_runner.cli.output import fail_if, present, print_json, say, warn
from routines_runner.operations import administration, alerts
from routines_runner.settings import load_settings
from routines_runner.system import clock
from routines_runner.system.programs import python_module
from routines_runner.views.machine import daemon_status

app = group("Manage the process that fires all of your routines.")


@app.command(cls=Command)
def status(
    check: Annotated[bool, typer.Option("--check", help="Exit 1 if it is down or unwell.")] = False,
    as_json: AsJson = False,
) -> None:
    """Say whether the daemon is running, and well."""
    report = daemon_status()
    if as_json:
        print_json(report.result)
    else:
        present(report)
    fail_if(check and not report.result.is_well)


@app.command(cls=Command)
def start(cli: typer.Context) -> None:
    """Start it in the background."""
    present(administration.start_daemon(invocation(cli).store))


@app.command(cls=Command)
def stop() -> None:
    """Stop it. Running runs finish."""
    present(administration.stop_daemon())


@app.command(cls=Command)
def restart() -> None:
    """Stop it and start it again, with this shell's logins. Running runs carry on."""
    present(administration.restart_daemon())


@app.command(cls=Command)
def run(cli: typer.Context) -> None:
    """Run it in the foreground, with this whole environment."""
    administration.may_start_daemon(invocation(cli).store)
    invocation(cli).close()
    os.execv(sys.executable, python_module("routines_runner.daemon"))  # sheds the CLI's imports


@app.command(cls=Command)
def install(
    cli: typer.Context,
    only_print: Annotated[bool, typer.Option("--print", help="Only show the file.")] = False,
) -> None:
    """Have systemd or launchd start it at login, and again if it fails."""
    if only_print:
        preview = administration.preview_service()
        print(preview.result, end="")
        warn(*preview.warnings)
    else:
        present(administration.install_service())
        say(*alerts.try_desktop_until_seen(invocation(cli).store, load_settings(), clock.now()))


@app.command(cls=Command)
def uninstall() -> None:
    """Remove the service, and stop its daemon."""
    present(administration.uninstall_service())
