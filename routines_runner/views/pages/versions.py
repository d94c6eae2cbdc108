"""The versions of a file that gave way to another, where two edits overlapped."""

from datetime import UTC, datetime
from pathlib import Path

from msgspec import Struct

from routines_runner.store.context import Context
from routines_runner.system import paths

_SHOWN = 5


class Version(Struct, frozen=True):
    file: Path
    at: datetime
    text: str


def folder_of(ctx: Context, name: str) -> Path:
    is_personal = ctx.library.folder_of(name).personal
    return paths.state_dir() / "versions" / ("personal" if is_personal else ctx.project.id) / name


def latest(ctx: Context, name: str) -> list[Version]:
    files = sorted(folder_of(ctx, name).glob("*.md"), reverse=True)
    return [_read(file) for file in files[:_SHOWN]]


def _read(file: Path) -> Version:
    at = datetime.fromtimestamp(file.stat().st_mtime, UTC)
    return Version(file, at, file.read_text(encoding="utf-8", errors="replace"))
