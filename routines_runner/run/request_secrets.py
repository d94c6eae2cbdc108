"""Keep secrets out of what an ended run was asked, though a replay or a reply needs it whole.

A secret's value gives way to its name. Only the names that were put there are ever turned back,
so text from outside cannot ask for a secret by naming it.
"""

import re
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress

from msgspec.structs import replace

from routines_runner.errors import RoutinesError
from routines_runner.models.runs import Item, Request
from routines_runner.run.secrets import from_keychain
from routines_runner.system import keychain
from routines_runner.system.secrets import read_secrets
from routines_runner.system.text import SHORTEST_SECRET, Redactor

_STAND_IN = "[secret {}]"


def to_look_for(request: Request, in_keychain: Collection[str] = ()) -> dict[str, str]:
    """All of `secrets.env`, and those names of the keychain, as far as they can be read."""
    found: dict[str, str] = {}
    if request.inputs or request.payload or request.item or request.note:
        with suppress(RoutinesError, OSError):
            found |= read_secrets()
            found |= keychain.read(from_keychain(None, in_keychain)) if in_keychain else {}
    return {name: value for name, value in found.items() if len(value) >= SHORTEST_SECRET}


def hidden(request: Request, secrets: Mapping[str, str]) -> Request:
    """A part of a secret, or an escaped one, is redacted for good."""
    if not secrets:
        return request
    names, redact = set(request.hidden_secrets), Redactor(secrets.values())
    name_of = {value: name for name, value in secrets.items()}
    name_of |= {_STAND_IN.format(name): name for name in names}

    def hide(text: str) -> str:
        pieces = _any_of(name_of).split(text)
        names.update(name_of[piece] for piece in pieces[1::2])
        pieces[1::2] = [_STAND_IN.format(name_of[piece]) for piece in pieces[1::2]]
        pieces[::2] = map(redact, pieces[::2])
        return "".join(pieces)

    request = _with_texts(request, hide)
    return replace(request, hidden_secrets=tuple(sorted(names)))


def restored(request: Request) -> Request:
    """With the values that the secrets have now. One that is gone stays a name."""
    names = request.hidden_secrets
    secrets = to_look_for(request, names) if names else {}
    values = {_STAND_IN.format(name): secrets[name] for name in names if name in secrets}
    if not values:
        return request
    return _with_texts(request, lambda text: _any_of(values).sub(lambda m: values[m[0]], text))


def _any_of(texts: Collection[str]) -> re.Pattern[str]:
    longest_first = sorted(texts, key=len, reverse=True)
    return re.compile(f"({'|'.join(map(re.escape, longest_first))})")


def _with_texts(request: Request, change: Callable[[str], str]) -> Request:
    item = request.item
    return replace(
        request,
        inputs={name: change(value) for name, value in request.inputs.items()},
        payload=request.payload and change(request.payload),
        item=item and Item(item.id, change(item.text), item.real_id and change(item.real_id)),
        note=request.note and change(request.note),
    )
