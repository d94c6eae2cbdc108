"""Put back the files that a run changed in the checkout, unless they have changed again since."""

from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from routines_runner.run.undo.files import are_alike, copy_file, is_behind_a_link, stamp_of
from routines_runner.run.undo.record import Record, folder_of, records_of


class LeftAlone(Struct, frozen=True):
    path: str
    cause: str  # as in "it has changed since"
    old_copy: Path | None


class Restored(Struct, frozen=True):
    files: list[str]
    left_alone: list[LeftAlone]
    copies: Path


def restore(run_id: str, top: Path) -> Restored:
    """Undo each attempt, the last first. Safe to repeat."""
    restored: set[str] = set()
    left_alone: dict[str, LeftAlone] = {}
    for record in reversed(records_of(run_id)):
        changes = record.changes()
        unkept = set(changes.unkept)
        # What the run made goes first, as it may stand where an earlier file or folder was.
        for path in sorted(changes.files, key=lambda path: bool(stamp_of(record.before, path))):
            left_alone.pop(path, None)
            old_copy = record.before / path if stamp_of(record.before, path) else None
            if path in unkept:
                left_alone[path] = LeftAlone(path, "it could not be recorded", old_copy)
            elif are_alike(record.before, top, path):
                continue
            elif cause := _put_back(record, top, path):
                left_alone[path] = LeftAlone(path, cause, old_copy)
            else:
                restored.add(path)
    return Restored(sorted(restored - left_alone.keys()), [*left_alone.values()], folder_of(run_id))


def _put_back(record: Record, top: Path, path: str) -> str | None:
    """Return why that could not be done, or None."""
    if is_behind_a_link(top, path) or not are_alike(record.after, top, path):
        return "it has changed since"
    try:
        if stamp_of(record.before, path):
            with suppress(OSError):  # only an empty folder gives way
                (top / path).rmdir()
            copy_file(record.before / path, top / path)
        else:
            (top / path).unlink()
            _remove_empty_folders(top, path)
    except OSError as error:
        return f"it cannot be written ({error.strerror})"
    return None


def _remove_empty_folders(top: Path, path: str) -> None:
    with suppress(OSError):
        for folder in Path(path).parents[:-1]:
            (top / folder).rmdir()
