"""Put back the files that a run changed in the checkout, unless they have changed again since."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from routines_runner.run.undo.files import are_alike, copy_file, is_behind_a_link, stamp_of
from routines_runner.run.undo.record import Record, folder_of, possibly_written, records_of

_REJECTED = "rejected"


class LeftAlone(Struct, frozen=True):
    path: str
    cause: str  # as in "it has changed since"
    old_copy: Path | None


class Restored(Struct, frozen=True):
    files: list[str]  # those that the run had made, and that are now removed, too
    left_alone: list[LeftAlone]
    copies: Path
    unexplained: dict[Path, list[str]]  # those that a person may have edited, by their copies


def restore(run_id: str, top: Path, at_the_same_time: Iterable[str] = ()) -> Restored:
    """Undo each attempt, the last first. Safe to repeat.

    A file that one of the runs `at_the_same_time` has recorded too may be that run's work, so it
    is put back only once both are rejected.
    """
    disputed = _disputed(at_the_same_time)
    restored: set[str] = set()
    left_alone: dict[str, LeftAlone] = {}
    unexplained: dict[Path, list[str]] = {}
    for record in reversed(records_of(run_id)):
        changes = record.changes()
        spared = disputed | dict.fromkeys(changes.doubtful, "it has changed since the crash")
        spared |= dict.fromkeys(changes.not_its_own, "the agent did not edit it")
        spared |= dict.fromkeys(changes.unkept, "it could not be recorded")
        old_copies = {path for path in changes.all_files if stamp_of(record.before, path)}
        # What the run made goes first, as it may stand where an earlier file or folder was.
        for path in [*sorted(changes.all_files - old_copies), *sorted(old_copies)]:
            left_alone.pop(path, None)
            if path not in changes.unkept and are_alike(record.before, top, path):
                continue
            if cause := spared.get(path) or _put_back(record, top, path):
                old_copy = record.before / path if path in old_copies else None
                left_alone[path] = LeftAlone(path, cause, old_copy)
            else:
                restored.add(path)
        put_back = (path for path in changes.unexplained if path in restored)
        if replaced := [path for path in put_back if stamp_of(record.after, path)]:
            unexplained[record.after] = replaced
    if folder_of(run_id).is_dir():
        (folder_of(run_id) / _REJECTED).touch()
    files = sorted(restored - left_alone.keys())
    return Restored(files, [*left_alone.values()], folder_of(run_id), unexplained)


def _disputed(run_ids: Iterable[str]) -> dict[str, str]:
    """Return the files of those runs that nobody has rejected, each with the words that say so."""
    return {
        path: f"run {run_id} worked here at the same time, and is not rejected"
        for run_id in run_ids
        if not (folder_of(run_id) / _REJECTED).exists()
        for path in possibly_written(run_id)
    }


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
