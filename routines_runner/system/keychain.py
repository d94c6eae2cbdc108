"""Secrets in the system's keychain. Their names are in a file, since a keychain cannot list them.

Each request is made by a short-lived process, which can be ended if the keychain does not answer.
"""

import os
import subprocess
from collections.abc import Iterable, Mapping
from contextlib import suppress

import msgspec
from msgspec import Struct

from routines_runner.errors import RoutinesError, UsageError
from routines_runner.system import paths
from routines_runner.system.files import write_atomically
from routines_runner.system.processes import python_module, run_program
from routines_runner.system.text import last_line

RECHECK_SECONDS = 30  # while runs wait for it
_PATIENCE_SECONDS = 20


class KeychainError(RoutinesError):
    """It is locked, or out of reach."""


class Request(Struct, frozen=True):
    service: str
    read: tuple[str, ...] = ()
    write: dict[str, str | None] = {}  # None deletes


def names() -> list[str]:
    file = paths.keychain_names_file()
    try:
        return file.read_text(encoding="utf-8-sig", errors="replace").split()
    except FileNotFoundError:
        return []
    except OSError as error:
        raise UsageError(f"{file} cannot be read: {error.strerror}") from error


def read(
    wanted: Iterable[str], env: Mapping[str, str] | None = None, seconds: float | None = None
) -> dict[str, str]:
    """Those that it has. `env` is that of the process whose keychain this is to be."""
    request = Request(_service(), read=tuple(wanted))
    return _ask(request, env, seconds) if request.read else {}


def is_open() -> bool:
    with suppress(RoutinesError):
        read(names())
        return True
    return False


def store(name: str, value: str) -> None:
    _ask(Request(_service(), write={name: value}))
    _write_names({*names(), name})


def remove(name: str) -> None:
    """No run asks for it from now on, even if the value cannot be deleted."""
    _write_names({*names()} - {name})
    _ask(Request(_service(), write={name: None}))


def _service() -> str:
    """Each ROUTINES_HOME has secrets of its own."""
    return f"routines in {paths.state_dir()}" if os.environ.get("ROUTINES_HOME") else "routines"


def _write_names(listed: set[str]) -> None:
    file = paths.keychain_names_file().resolve()
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    text = "".join(f"{name}\n" for name in sorted(listed))
    write_atomically(file, text.encode(), mode=0o600, durable=True)


def _ask(
    request: Request, env: Mapping[str, str] | None = None, seconds: float | None = None
) -> dict[str, str]:
    argv = python_module("routines_runner.system.keychain_client")
    text = msgspec.json.encode(request).decode()
    try:
        done = run_program(argv, seconds or _PATIENCE_SECONDS, env, stdin=text)
    except subprocess.TimeoutExpired:
        raise KeychainError("the keychain does not answer; unlock it, or restart it") from None
    if done.returncode:
        raise KeychainError(last_line(done.stderr) or "the keychain could not be asked")
    return msgspec.json.decode(done.stdout, type=dict[str, str])
