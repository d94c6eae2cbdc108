"""A run's log. Every line of output starts with a time, so none can pose as the footer."""

import os
import shutil
import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from datetime import datetime
from itertools import count
from pathlib import Path

from msgspec import Struct

from routines_runner.cadence.durations import format_duration
from routines_runner.engines.reader import Label
from routines_runner.models.plan import RunPlan
from routines_runner.models.project import Project
from routines_runner.models.runs import Run
from routines_runner.run.capped_file import CappedFile
from routines_runner.run.folder import AttemptFolder
from routines_runner.system import clock, known_secrets, paths
from routines_runner.system.files import make_ignored_folder
from routines_runner.system.hiding import hidden
from routines_runner.system.text import clean, dollars, hashed, one_line, script_on_one_line

PROMPT = "prompt"
_FOOTER_RULE = "--- result ---"


def choose_path(project: Project, routine: str, now: datetime, taken: Collection[str]) -> str:
    stem = project.logs / routine / f"{now.astimezone():%Y-%m-%d_%H-%M-%S}"
    names = (f"{stem}.log" if n == 1 else f"{stem}_{n}.log" for n in count(1))
    return next(name for name in names if name not in taken and not _is_used(name))


def file_of(run: Run) -> Path | None:
    """Return the run's log, or its copy in the state folder if the log is gone."""
    if not run.log:
        return None
    for file in (Path(run.log), _copy_of(run.log)):
        if _is_plain_file(file):
            return file
    return None


def _is_plain_file(file: Path) -> bool:
    """Return whether it is a file and no link. A run in the checkout can put one there."""
    return file.is_file() and not file.is_symlink()


def keep_copy(path: str | None) -> None:
    """Link a log into the state folder, where `git clean` does not reach. Across disks, copy it."""
    if not path:
        return
    with suppress(OSError):
        if _is_plain_file(Path(path)) and not _is_copied(path):
            paths.state_folder("logs")
            _copy_of(path).unlink(missing_ok=True)
            try:
                os.link(path, _copy_of(path))
            except OSError:
                shutil.copyfile(path, _copy_of(path))


def move(old: str, new: str) -> None:
    """Move a log and its copy. Either may have moved already."""
    for source, target in ((_copy_of(old), _copy_of(new)), (Path(old), Path(new))):
        if source.exists() and not source.is_symlink():
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(source, target)


def remove(path: str) -> None:
    with suppress(OSError):
        Path(path).unlink()
    remove_copy(path)


def remove_copy(path: str) -> None:
    _copy_of(path).unlink(missing_ok=True)


def _copy_of(path: str) -> Path:
    return paths.state_dir() / "logs" / f"{hashed(path)[:20]}.log"


def _is_copied(path: str) -> bool:
    copy = _copy_of(path)
    log = Path(path)
    if not copy.exists():
        return False
    return copy.samefile(log) or copy.stat().st_mtime_ns > log.stat().st_mtime_ns


def _is_used(path: str) -> bool:
    return os.path.lexists(path) or _copy_of(path).exists()


def _fields(fields: Mapping[str, object]) -> str:
    shown = {name: value for name, value in fields.items() if value not in (None, "")}
    return "".join(f"{name}: {one_line(str(value), 2000)}\n" for name, value in shown.items())


def _prefixed(label: str, text: str) -> str:
    prefix = f"{time.strftime('%H:%M:%S')} {label:<6} "
    return prefix + text.removesuffix("\n").replace("\n", f"\n{prefix}") + "\n"


class RunLog:
    def __init__(self, project: Project, path: str) -> None:
        make_ignored_folder(project.logs)
        Path(path).parent.mkdir(exist_ok=True)
        if not Path(path).exists() and _copy_of(path).exists():  # an earlier attempt's
            shutil.copyfile(_copy_of(path), path)
        self._file = CappedFile(Path(path))
        if Path(path).is_relative_to(project.logs):
            keep_copy(path)
        self.redact = known_secrets.redactor()

    def header(self, fields: Mapping[str, object]) -> None:
        if self._file.is_new:
            self._file.write(self.redact(_fields(fields)).encode())

    def begin_attempt(self, number: int) -> None:
        self._file.write(f"\n--- attempt {number} ---\n".encode())

    def write(self, label: str, text: str) -> None:
        self._file.write(_prefixed(label, self.redact(clean(text))).encode())

    def note(self, text: str) -> None:
        self.write(Label.NOTE, text)

    def close(self) -> None:
        self._file.close()


def take_back_ending(run: Run) -> None:
    """Remove what an earlier settling of this attempt wrote, whose transaction then failed."""
    path = file_of(run)
    if path is None:
        return
    with suppress(OSError):  # a full disk must not keep the run from ending
        size = path.stat().st_size
        before = AttemptFolder(run).note_log_size(size)
        if before < size:
            os.truncate(path, before)


def append_note(run: Run, text: str) -> None:
    _append(run, _prefixed(Label.NOTE, hidden(clean(text))))


def append_footer(run: Run) -> None:
    """Write how the run ended."""
    ending = _fields({"status": run.status, "reason": run.reason, "summary": run.summary})
    for warning in run.warnings:
        ending += _fields({"warning": warning})
    figures = {
        "duration": format_duration(run.duration or 0),
        "exit code": "none" if run.exit_code is None else run.exit_code,
        "cost": run.cost.in_full() if run.has_a_cost else "none",
        "tokens": run.tokens,
        "attempts": run.attempts,
        "model": run.model,
        "fallback": run.choice if run.fallback else None,
        "session": run.session_id,
        "commit": run.commit,
        "files changed": run.checkout_changes or None,
    }
    _append(run, f"\n{_FOOTER_RULE}\n{ending}{_fields(figures)}")


def _append(run: Run, text: str) -> None:
    # The history has the outcome too, so a log that has gone must not keep the run from ending.
    if path := file_of(run):
        with suppress(OSError), path.open("a", encoding="utf-8") as file:
            file.write(text)


def run_fields(run: Run) -> dict[str, object]:
    return {
        "routine": run.routine,
        "run": run.id,
        "trigger": run.trigger,
        "due": clock.iso(run.due_at),
        "started": clock.iso(run.started_at) if run.started_at else None,
        "item": run.item_id,
        "reply to": run.request.reply.to if run.request.reply else None,
        "worker": run.worker,
    }


def plan_fields(plan: RunPlan, directory: Path) -> dict[str, object]:
    routine = plan.routine
    start = plan.start
    model = routine.model or "the engine's default"
    return run_fields(plan.run) | {
        "definition": f"{plan.origin}, hash {routine.digest}",
        "engine": routine.engine,
        "command": script_on_one_line(routine.command, 2000) if routine.command else None,
        "model": model if routine.is_agent else None,
        "permissions": routine.permissions if routine.is_agent else None,
        "allowed tools": ", ".join(routine.allowed_tools),
        "sandbox": "on" if routine.sandbox else None,
        "network": ", ".join(routine.network),
        "timeout": format_duration(routine.timeout),
        "budget": dollars(routine.budget) if routine.budget else None,
        "directory": directory,
        "base": f"{start.base} at {start.base_commit}" if start else None,
    }


class Excerpt(Struct, frozen=True):
    """A part of a log, with its offsets in bytes."""

    start: int = 0
    end: int = 0
    text: str = ""


def read(
    run: Run, *, after: int = 0, before: int | None = None, most: int | None = None
) -> Excerpt:
    """Return the whole lines between two offsets. Of more than `most` bytes, the last are kept."""
    try:
        path = file_of(run)
        if path is None:
            return Excerpt(after, after)
        with path.open("rb") as file:
            size = file.seek(0, os.SEEK_END)
            end = size if before is None else min(before, size)
            start = min(after, end)
            if most is not None:
                start = max(start, end - most)
            file.seek(start)
            data = file.read(end - start)
    except OSError:
        return Excerpt(after, after)
    rest_of_line = data.find(b"\n") + 1
    if start > after and rest_of_line < len(data):
        start += rest_of_line
        data = data[rest_of_line:]
    if before is None and not run.ended:  # its last line may be half written
        data = data[: data.rfind(b"\n") + 1]
    return Excerpt(start, start + len(data), data.decode(errors="replace"))
