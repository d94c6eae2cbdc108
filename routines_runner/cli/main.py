"""The `routines` command: its groups, and the one place where errors become exit codes."""

import logging
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from routines_runner import __version__
from routines_runner.cli import (
    authoring,
    daemon,
    exchange,
    fleet,
    health,
    later,
    looking,
    memory,
    review,
    running,
    secret,
    switching,
    web,
)
from routines_runner.cli.common import (
    CONTROL,
    EVERYDAY,
    INSPECT,
    REVIEW,
    SET_UP,
    Invocation,
    invocation,
)
from routines_runner.cli.output import say, warn
from routines_runner.errors import RoutinesError
from routines_runner.operations.notices import notice
from routines_runner.system.environment import tidy_own_environment

_INTERRUPTED = 130
_COMMANDS: dict[str, dict[str, Callable[..., None]]] = {
    EVERYDAY: {
        "new": authoring.new,
        "trigger": running.trigger,
        "enable": switching.enable,
        "list": looking.list_routines,
        "logs": running.logs,
    },
    REVIEW: {
        "inbox": review.inbox,
        "diff": review.diff,
        "accept": review.accept,
        "reject": review.reject,
        "approve": review.approve,
        "deny": review.deny,
        "open": review.open_session,
        **web.COMMANDS,
    },
    INSPECT: {
        "why": health.why,
        "doctor": health.doctor,
        "show": looking.show,
        "history": looking.history,
        "next": looking.next_times,
        "stats": looking.stats,
        "memory": memory.notes,
        "items": memory.items,
    },
    CONTROL: {
        "disable": switching.disable,
        "cancel": running.cancel,
        "pause": switching.pause,
        "resume": switching.resume,
        "remind": later.remind,
        "loop": later.loop,
    },
    SET_UP: {
        "init": authoring.init,
        "catalog": authoring.list_templates,
        "check": authoring.check,
        "import": exchange.import_routines,
        "export": exchange.export,
        "schema": authoring.print_schema,
        "mcp": exchange.mcp,
        "worker": fleet.worker,
        "gc": health.gc,
        "forget": health.forget,
    },
}
_GROUPS = {"daemon": daemon.app, "secret": secret.app, **web.GROUPS, "fleet": fleet.app}

app = typer.Typer(
    name="routines",
    help="Run the Markdown files in .claude/routines/ on a schedule, each with a fresh agent.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for panel, commands in _COMMANDS.items():
    for name, function in commands.items():
        app.command(name, rich_help_panel=panel)(function)
for name, group in _GROUPS.items():
    app.add_typer(group, name=name, rich_help_panel=SET_UP)


def _show_version(wanted: bool) -> None:
    if wanted:
        say(f"routines {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    cli: typer.Context,
    folder: Annotated[
        Path, typer.Option("-C", metavar="DIR", help="Work in this folder.")
    ] = Path(),
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    invocation(cli).folder = folder
    invocation(cli).wants_notice = cli.invoked_subcommand != "doctor"


def run(arguments: Sequence[str]) -> int:
    call = Invocation()
    code = _dispatch(call, arguments)
    with suppress(RoutinesError, OSError):  # the command itself has reported these
        if call.wants_notice and (line := notice(call.refreshed())):
            warn(f"Notice: {line}")
    call.close()
    return code


def _dispatch(call: Invocation, arguments: Sequence[str]) -> int:
    try:
        return int(app(arguments, prog_name="routines", obj=call, standalone_mode=False) or 0)
    except (KeyboardInterrupt, typer.Abort):
        return _INTERRUPTED
    except typer.TyperException as error:
        if message := error.format_message():
            where = getattr(error, "ctx", None)
            warn(f"{message} See `{where.command_path if where else 'routines'} --help`.")
        return error.exit_code
    except RoutinesError as error:
        warn(f"Error: {error}")
        return error.exit_code
    except OSError as error:
        warn(
            f"Error: {error.strerror or error}" + (f": {error.filename}" if error.filename else "")
        )
        return 1


def main() -> NoReturn:
    tidy_own_environment()
    logging.disable()  # the log is for background processes; a command says things itself
    arguments = [os.fsencode(word).decode(errors="replace") for word in sys.argv[1:]]
    sys.exit(run(arguments))
