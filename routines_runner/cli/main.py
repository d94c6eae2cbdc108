"""The `routines` command, and the one place where errors become exit codes."""

import gc
import logging
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

import typer

from routines_runner.cli.commands import COMMANDS, HELP, build_app
from routines_runner.cli.common import Invocation
from routines_runner.cli.output import warn
from routines_runner.errors import RoutinesError
from routines_runner.operations.notices import notice
from routines_runner.system.environment import tidy_own_environment

_INTERRUPTED = 130


def run(arguments: Sequence[str]) -> int:
    call = Invocation()
    code = _dispatch(call, arguments)
    with suppress(RoutinesError, OSError):  # the command itself has reported these
        if call.wants_notice and (line := notice(call.refreshed())):
            warn(f"Notice: {line}")
    call.close()
    return code


def _dispatch(call: Invocation, arguments: Sequence[str]) -> int:
    match arguments:  # typer would load pydantic for `-C`, and add 200 ms to every command
        case ["-C", folder, *rest]:
            pass
        case _:
            folder, rest = ".", list(arguments)
    wanted = rest[0] if rest and rest[0] in COMMANDS and set(HELP).isdisjoint(rest) else None
    if wanted:
        call.folder, arguments = Path(folder), rest
    try:
        app = build_app(wanted)
        return int(app(arguments, prog_name="routines", obj=call, standalone_mode=False) or 0)
    except (KeyboardInterrupt, typer.Abort):
        return _INTERRUPTED
    except typer.TyperException as error:
        if message := error.format_message():
            where, stop = getattr(error, "ctx", None), "" if message[-1] in ".?" else "."
            warn(f"{message}{stop} See `{where.command_path if where else 'routines'} --help`.")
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
    gc.set_threshold(50_000)  # starting up makes many objects and no garbage
    code = run(arguments)
    gc.freeze()  # which spares the exit a last collection
    sys.exit(code)
