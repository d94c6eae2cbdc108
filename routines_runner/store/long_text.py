"""Keep a finished run's long text in a file of its own, so that the state file stays small.

The row has the start of each text and a note. The file maps that to the whole text, so a row with
no note, as older releases wrote, needs no file, and one whose file has gone still says something.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from routines_runner.system import paths
from routines_runner.system.files import write_atomically
from routines_runner.system.hiding import sealed
from routines_runner.system.text import hashed

Value = TypeVar("Value")

_LONGEST_BYTES = 400
_START_BYTES = 160
_NOTE = "… [cut: {}]"
_START_OF_A_NOTE = _NOTE.partition("{")[0].encode()
_ENDS_IN_A_NOTE = re.compile(r"… \[cut: \w+\]\Z")


def shortened(run_id: str, value: Value) -> Value:
    """Move the long strings in a value to the run's file. Call it in a transaction."""
    moved: dict[str, str] = {}

    def shorten(text: str) -> str:
        if _start_of(text, _LONGEST_BYTES) == text:
            return text
        # Sealed as the row will be, since the cut may have left what looks like half a secret.
        start = sealed(_start_of(text, _START_BYTES) + _NOTE.format(hashed(text)[:12]))
        moved[start] = text
        return start

    value = sealed(value)
    short: Value = _with_strings(value, shorten)
    if not moved:
        return short
    kept = _read(run_id)
    if moved.keys() - kept.keys():
        try:
            write_atomically(_file(run_id), msgspec.json.encode(kept | moved), durable=True)
        except OSError:  # a long row is better than a lost answer
            return value
    return short


def whole(run_id: str, value: Value) -> Value:
    """Undo `shortened`, as far as the file is still there."""
    if _START_OF_A_NOTE not in msgspec.json.encode(value):  # as in most rows, and quick to tell
        return value
    kept: dict[str, str] = {}

    def restore(text: str) -> str:
        if text.endswith("]") and _ENDS_IN_A_NOTE.search(text) and not kept:
            kept.update(_read(run_id))
        return kept.get(text, text)

    restored: Value = _with_strings(value, restore)
    return restored


@contextmanager
def resealing() -> Iterator[None]:
    """Seal the files, around a block that seals the rows. Meanwhile both starts find a text."""
    changed = []
    for file in paths.state_folder("texts").glob("*.json"):
        kept = _read(file.stem)
        new = {sealed(start): sealed(text) for start, text in kept.items()}
        if new != kept:
            write_atomically(file, msgspec.json.encode(kept | new), durable=True)
            changed.append(file)
    yield
    for file in changed:
        new = {sealed(start): sealed(text) for start, text in _read(file.stem).items()}
        write_atomically(file, msgspec.json.encode(new), durable=True)


def is_cut(value: object) -> bool:
    """Whether a text in it was shortened, and its file has gone since."""
    return bool(_with_strings(value, lambda text: _ENDS_IN_A_NOTE.sub("", text)) != value)


def keep_only(run_id: str, value: object) -> None:
    """Remove the run's long texts, apart from those in this value."""
    wanted = set()

    def note(text: str) -> str:
        wanted.add(text)
        return text

    _with_strings(value, note)
    if kept := {start: text for start, text in _read(run_id).items() if text in wanted}:
        write_atomically(_file(run_id), msgspec.json.encode(kept), durable=True)
    else:
        remove(run_id)


def remove(run_id: str) -> None:
    _file(run_id).unlink(missing_ok=True)


def _start_of(text: str, size: int) -> str:
    """Return the first `size` bytes. Unlike `head`, it counts seals, which take up room too."""
    return text.encode(errors="replace")[:size].decode(errors="ignore")


def _file(run_id: str) -> Path:
    return paths.state_folder("texts") / f"{run_id}.json"


def _read(run_id: str) -> dict[str, str]:
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode(_file(run_id).read_bytes(), type=dict[str, str])
    return {}


def _with_strings(value: Any, change: Callable[[str], str]) -> Any:
    """Return a copy with each string changed, at any depth. An `id` stays, as queries go by it."""
    if type(value) is str:
        return change(value)
    if isinstance(value, dict):
        changed = {key: _with_strings(part, change) for key, part in value.items() if key != "id"}
        return value | changed
    if isinstance(value, list | tuple):
        return type(value)(_with_strings(part, change) for part in value)
    if isinstance(value, Struct):
        return type(value)(**_with_strings(msgspec.structs.asdict(value), change))
    return value
