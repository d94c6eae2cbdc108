"""The `routines` command, and the one place where errors become exit codes."""

import gc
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
        _explain_usage(error)
        return error.exit_code
    except RoutinesError as error:
        warn(f"Error: {error}")
        return error.exit_code
    except OSError as error:
        where = f": {error.filename}" if error.filename else ""
        warn(f"Error: {error.strerror or error}{where}")
        return 1


def _explain_usage(error: typer.TyperException) -> None:
    message = error.format_message()
    if message.startswith("Usage:"):  # it was given no command
        quote(message)
    elif message:
        if not message.endswith((".", "?")):
            message += "."
        context = getattr(error, "ctx", None)
        command = context.command_path if context else "routines"
        warn(f"{message} See `{command} --help`.")


def _flush() -> None:
    for stream in filter(None, [sys.stdout, sys.stderr]):  # a closed one is None
        stream.flush()


def main() -> NoReturn:
    gc.set_threshold(50_000)  # loading makes many objects, and little garbage
    tidy_own_environment()
    logging.disable()  # the log is for background processes; a command says things itself
    arguments = [os.fsencode(word).decode(errors="replace") for word in sys.argv[1:]]
    code = run(arguments)
    gc.freeze()  # or Python searches all its objects for garbage on the way out
    sys.exit(code)
