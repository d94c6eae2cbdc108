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
from routines_runner.system.programs import python_module, run_program
from routines_runner.system.text import last_line

RECHECK_SECONDS = 30  # while runs wait for it
_PATIENCE_SECONDS = 20


class KeychainError(RoutinesError):
    """The keychain is locked, or out of reach."""


class Request(Struct, frozen=True):
    """What `keychain_client` is asked to write and to read, by name."""

    service: str
    read: tuple[str, ...] = ()
    write: dict[str, str | None] = {}  # None deletes


def names() -> list[str]:
    """Return the names of the secrets that were stored in the keychain."""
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
    """Return the wanted secrets that the keychain has.

    With `env`, ask the keychain that a process with that environment would reach.
    """
    request = Request(_service(), read=tuple(wanted))
    if not request.read:
        return {}
    return _ask(request, env, seconds)


def is_open() -> bool:
    with suppress(RoutinesError):
        read(names())
        return True
    return False


def store(name: str, value: str) -> None:
    _ask(Request(_service(), write={name: value}))
    _write_names({*names(), name})


def remove(name: str) -> None:
    """Remove a secret. Its name goes first, so no run gets it even if the value stays."""
    _write_names({*names()} - {name})
    _ask(Request(_service(), write={name: None}))


def _service() -> str:
    """Return the name under which the keychain files them. Each ROUTINES_HOME has its own."""
    if os.environ.get("ROUTINES_HOME"):
        return f"routines in {paths.state_dir()}"
    return "routines"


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
