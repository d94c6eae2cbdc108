"""Every secret that this process can know of: stored ones, and credentials in its environment."""

import os
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from routines_runner.errors import RoutinesError
from routines_runner.system import keychain, paths, secrets
from routines_runner.system.environment import CREDENTIALS, matches_any
from routines_runner.system.files import identity
from routines_runner.system.redactor import LONG_SECRET, Redactor, is_a_word

_PATIENCE_SECONDS = 5  # a transaction may be waiting, and other writers give up after 15

Stamp = tuple[int, int, int] | None


class _Known:
    """What has been read so far. It is dropped when a secret is set or removed."""

    def __init__(self) -> None:
        self.in_file = secrets.values_to_hide()
        self.in_keychain: set[str] = set()
        self.given: set[str] = set()
        self.keychain_was_read = False
        self.ask_again_at = 0.0


def redactor() -> Redactor:
    """Return a redactor for all known secrets, less the keychain's while that is locked."""
    return _redactor_for(frozenset(_values()))


def redactor_without_words() -> Redactor:
    """Return one that leaves `main` alone, for text that has such a word only by chance."""
    return _redactor_for(frozenset(value for value in _values() if not is_a_word(value)))


def _values() -> set[str]:
    known = _known_with_keychain()
    return known.in_file | known.given | known.in_keychain | _in_environment()


def in_keychain() -> set[str]:
    """Return the keychain's values, as far as it could be read."""
    return _known_with_keychain().in_keychain


def _known_with_keychain() -> _Known:
    known = _known()
    if time.monotonic() >= known.ask_again_at:
        with suppress(RoutinesError):
            read_keychain()
    return known


def read_keychain() -> set[str]:
    """Return the keychain's values, asking it at most once. Raises if it is locked."""
    known = _known()
    if not known.keychain_was_read:
        try:
            found = keychain.read(keychain.names(), seconds=_PATIENCE_SECONDS)
        finally:
            known.ask_again_at = time.monotonic() + keychain.RECHECK_SECONDS
        known.in_keychain.update(found.values())
        known.keychain_was_read = True
    return known.in_keychain


def learn(given: Mapping[str, str]) -> None:
    """Add what a run is given, by name. A login may come from the config or the routine's `env`."""
    known = _known()
    kept_in_keychain = secrets.keychain_names()
    for name, value in given.items():
        if name in kept_in_keychain:
            known.in_keychain.add(value)
        else:
            known.given.add(value)


def stamp() -> tuple[Stamp, Stamp]:
    """Return a value that changes whenever a secret is set or removed."""
    of_file = identity(paths.secrets_file(), dated=True)
    of_keychain = identity(paths.keychain_names_file(), dated=True)
    return of_file, of_keychain


def _known() -> _Known:
    return _known_at(paths.secrets_file(), stamp())


@lru_cache(maxsize=1)
def _known_at(_file: Path, _stamp: tuple[Stamp, Stamp]) -> _Known:
    """Return an empty start. The arguments only tell the cache when to drop the last one."""
    return _Known()


@lru_cache(maxsize=2)
def _redactor_for(values: frozenset[str]) -> Redactor:
    return Redactor(values)


def _in_environment() -> set[str]:
    """Return the credentials in this process's environment, which a manual run inherits.

    Nobody declared them as secrets, so a short value or a path does not count.
    """
    values = (os.environ[name] for name in os.environ if _names_a_credential(name))
    return {value for value in values if len(value) >= LONG_SECRET and value[0] not in "/~"}


@lru_cache(maxsize=1024)
def _names_a_credential(name: str) -> bool:
    return matches_any(name, CREDENTIALS)
