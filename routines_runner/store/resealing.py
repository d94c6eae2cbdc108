"""Seal what was stored in clear: before it was a secret, by 0.2.0, or with the keychain locked."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from routines_runner.errors import RoutinesError
from routines_runner.models.runs import Request
from routines_runner.store import long_text
from routines_runner.store.database import Database
from routines_runner.store.key_values import KeyValues, StateKey
from routines_runner.store.plans import Plans
from routines_runner.store.runs import Runs
from routines_runner.store.situations import Situations
from routines_runner.store.table import Table
from routines_runner.system import keychain, known_secrets, locks, paths
from routines_runner.system.prose import with_prose
from routines_runner.system.secrets import read_secrets


def reseal_if_secrets_changed(database: Database, tables: Iterable[Table[Any]]) -> None:
    """Reseal, unless another process is at it. If that fails, the next to open the file tries."""
    stamp = known_secrets.stamp()
    key_values = KeyValues(database)
    if not any(stamp) or key_values.get(StateKey.SEALED_FOR, str) == str(stamp):
        return
    lock = paths.state_dir() / "resealing.lock"
    with suppress(RoutinesError, OSError), locks.locked(lock, seconds=0):
        if key_values.get(StateKey.SEALED_FOR, str) != str(stamp):
            reseal(database, tables)
            database.drop_old_pages()
            key_values.set(StateKey.SEALED_FOR, str(stamp))


def reseal(database: Database, tables: Iterable[Table[Any]]) -> bool:
    """Seal every row, and return whether any has changed. Safe to cut short and repeat."""
    changes = database.changes
    with long_text.resealing():
        for table in tables:
            table.reseal()
        Situations(database).reseal()
        Plans(database).reseal()
        KeyValues(database).reseal()
    _seal_named_secrets(Runs(database))
    return database.changes != changes


def _seal_named_secrets(runs: Runs) -> None:
    """Put a seal in place of each `[secret NAME]` that 0.2.0 stored in an ended run's request."""
    named = runs.with_named_secrets()
    if not named:
        return
    values = read_secrets()
    with suppress(keychain.KeychainError):
        values = keychain.read(keychain.names()) | values
    for run in named:
        request = _with_values(run.request, values)
        if request != run.request:
            runs.update(run, request=request)


def _with_values(request: Request, values: dict[str, str]) -> Request:
    def filled(text: str) -> str:
        for name in values.keys() & request.hidden_secrets:
            text = text.replace(f"[secret {name}]", values[name])
        return text

    # No other field had names put into it, so there one was written by somebody else.
    given = Request(request.inputs, request.payload, item=request.item, note=request.note)
    given = with_prose(given, filled)
    return replace(
        request,
        inputs=given.inputs,
        payload=given.payload,
        item=given.item,
        note=given.note,
        hidden_secrets=tuple(name for name in request.hidden_secrets if name not in values),
    )
