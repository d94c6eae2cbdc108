"""The `routines` command, and the one place where errors become exit codes."""

import logging
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

import typer

from routines_runner.cli.app import build_app
from routines_runner.cli.invocation import Invocation
from routines_runner.cli.output import quote, warn
from routines_runner.errors import RoutinesError
from routines_runner.system.environment import tidy_own_environment

_INTERRUPTED = 130


def run(arguments: Sequence[str]) -> int:
    call = Invocation()
    code = _dispatch(call, arguments)
    with suppress(RoutinesError, OSError):  # the command itself has reported these
        if call.wants_notice and (line := call.notice()):
            warn(f"Notice: {line}")
    call.close()
    return code


def _dispatch(call: Invocation, arguments: Sequence[str]) -> int:
    try:
        code = build_app()(arguments, prog_name="routines", obj=call, standalone_mode=False)
        _flush()  # now, so that a full disk is reported
        return int(code or 0)
    except (KeyboardInterrupt, typer.Abort):
        return _INTERRUPTED
    except typer.TyperException as error:
        if (message := error.format_message()).startswith("Usage:"):  # it was given no command
            quote(message)
        elif message:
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


def _flush() -> None:
    for stream in filter(None, [sys.stdout, sys.stderr]):  # a closed one is None
        stream.flush()


def main() -> NoReturn:
    tidy_own_environment()
    logging.disable()  # the log is for background processes; a command says things itself
    arguments = [os.fsencode(word).decode(errors="replace") for word in sys.argv[1:]]
    sys.exit(run(arguments))
