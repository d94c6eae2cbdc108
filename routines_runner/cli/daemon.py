"""daemon run, start, stop, restart, status, install, uninstall."""

import os
import sys
from typing import Annotated

import typer

from routines_runner.cli.common import AsJson, invocation
from routines_runner.cli.output import fail_if, print_json, say, warn
from routines_runner.daemon import control, environment, service
from routines_runner.operations import administration, web_access
from routines_runner.settings import Settings, reload_settings
from routines_runner.system import daemon_ipc, paths
from routines_runner.system.programs import python_module

app = typer.Typer(help="Manage the process that fires all of your routines.", no_args_is_help=True)


@app.command()
def status(
    check: Annotated[bool, typer.Option("--check", help="Exit 1 if it is down or unwell.")] = False,
    as_json: AsJson = False,
) -> None:
    """Say whether the daemon is running, and well."""
    pid = daemon_ipc.daemon_pid()
    problem = administration.daemon_problem() if pid else None
    if as_json:
        installed = service.is_installed()
        print_json({"running": bool(pid), "pid": pid, "installed": installed, "problem": problem})
    elif problem:
        say(f"The daemon is running (pid {pid}), but {problem}.")
    elif pid:
        say(f"The daemon is running (pid {pid}). Its log is {paths.daemon_log()}.")
    else:
        say("The daemon is not running; `routines daemon start` starts it.")
    fail_if(check and (pid is None or problem is not None))


@app.command()
def start(cli: typer.Context) -> None:
    """Start it in the background."""
    say(f"The daemon is running (pid {administration.start_daemon(invocation(cli).store)}).")


@app.command()
def stop() -> None:
    """Stop it. Running runs finish."""
    say("The daemon has stopped; running runs finish." if control.stop() else "It was not running.")
    _mention_the_web_view()


@app.command()
def restart() -> None:
    """Stop it and start it again, with this shell's logins. Running runs carry on."""
    say(f"The daemon is running (pid {administration.restart_daemon()}).")


@app.command()
def run(cli: typer.Context) -> None:
    """Run it in the foreground, with this whole environment."""
    administration.may_start_daemon(invocation(cli).store)
    invocation(cli).close()
    os.execv(sys.executable, python_module("routines_runner.daemon"))  # sheds the CLI's imports


@app.command()
def install(
    only_print: Annotated[bool, typer.Option("--print", help="Only show the file.")] = False,
) -> None:
    """Have systemd or launchd start it at login, and again if it fails."""
    names, file = ", ".join(environment.worth_saving()), environment.saved_file()
    kept = f"It gets this shell's {names} from {file}, which only you can read."
    if only_print:
        print(service.definition(), end="")
        if names:
            warn(kept)
        return
    say(
        f"Installed {administration.install_service()}, which now runs.",
        *([kept] if names else []),
        "After you change a login or a proxy in your shell, run `routines daemon restart`.",
    )
    if sys.platform == "linux":
        say("To keep it running while you are logged out, run `loginctl enable-linger`.")


@app.command()
def uninstall() -> None:
    """Remove the service, and stop its daemon."""
    if not service.is_installed():
        say("The service is not installed.")
        return
    administration.uninstall_service()
    say(f"Removed {service.service_file()}. Nothing fires until `routines daemon start`.")
    _mention_the_web_view()


def _mention_the_web_view() -> None:
    if reload_settings(Settings()).web.enabled and (address := web_access.running_at()):
        say(f"The web view stays at {address} until you set `enabled = false` under [web].")
