"""Hide the secrets in all text that is stored, and put them back for a run.

`sealed` turns a secret into `[redacted]` and a seal. The seal has the form of a terminal's escape
sequence, so `clean`, which all that is shown passes, drops it. Text stays sealed when it is read
back, until `revealed` gives it to a run. Outside text cannot make a seal, so it can name no secret.
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from routines_runner.system import known_secrets, seals
from routines_runner.system.prose import with_prose, with_prose_in
from routines_runner.system.redactor import REDACTED
from routines_runner.system.text import SEAL, SEAL_END, SEAL_START

Value = TypeVar("Value")

_SEALED = re.compile(re.escape(REDACTED) + SEAL.pattern)


def sealed(value: Value) -> Value:
    """Return a text, or a record with texts at any depth, as it may be stored. Safe to repeat."""
    redactor = known_secrets.redactor()
    if redactor.is_empty:
        return value
    return with_prose(value, partial(redactor.replace, stand_in=_stand_in))


def sealed_fields(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Seal some fields of a record, each as it would be in the whole."""
    redactor = known_secrets.redactor()
    return with_prose_in(fields, partial(redactor.replace, stand_in=_stand_in))


def revealed(value: Value) -> Value:
    """Undo `sealed`. What cannot be opened stays `[redacted]`."""
    return with_prose(value, _reveal)


def hidden(value: Value) -> Value:
    """Return a text or record with no secret and no seal, so that nobody can get one back."""
    return with_prose(value, _hide)


def revealed_in_full(value: Value) -> Value:
    """Return it `revealed`, to be edited or stored again. Raises if the keychain is locked."""
    require_revealable(value)
    return revealed(value)


def to_show(value: Value) -> Value:
    """Drop the seals, for output that does not pass `clean`."""
    return with_prose(value, without_seals)


def require_revealable(value: object) -> None:
    """Raise `KeychainError` if a seal in it must wait for the keychain to be unlocked."""

    def check(text: str) -> str:
        if any(map(seals.needs_keychain, SEAL.findall(text))):
            known_secrets.read_keychain()
        return text

    with_prose(value, check)


def has_lost_seals(value: object) -> bool:
    """Whether it holds a seal that cannot be opened, so that `revealed` leaves `[redacted]`."""
    words: list[str] = []

    def collect(text: str) -> str:
        words.extend(SEAL.findall(text))
        return text

    with_prose(value, collect)
    return any(_opened(word) is None for word in set(words))


def without_seals(text: str) -> str:
    return SEAL.sub("", text)


def _stand_in(piece: str) -> str:
    """Return what is stored in the place of a secret."""
    with suppress(OSError):  # with no key to be had, it is hidden for good
        return f"{REDACTED}{SEAL_START}{seals.seal(piece)}{SEAL_END}"
    return REDACTED


def _reveal(text: str) -> str:
    return _SEALED.sub(lambda match: _opened(match[1]) or REDACTED, text)


def _opened(word: str) -> str | None:
    with suppress(OSError):
        return seals.unseal(word)
    return None


def _hide(text: str) -> str:
    return known_secrets.redactor()(without_seals(text))
