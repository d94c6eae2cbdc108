"""What each format's reader gives, and what the readers share."""

from pathlib import Path

from msgspec import Struct

from routines_runner.definition.document import Data, parse_document
from routines_runner.definition.sources import SIZE_LIMIT
from routines_runner.errors import UsageError
from routines_runner.system.text import clean


class Task(Struct, kw_only=True):
    name: str
    prompt: str
    keys: dict[str, object] = {}
    lost: list[str] = []  # what could not be carried over
    notes: list[str] = []  # what works otherwise here, or is allowed more
    other_project: str | None = None  # its folder, if that is outside this one


def read_text(file: Path) -> str:
    if not file.is_file() or file.stat().st_size > SIZE_LIMIT:
        raise UsageError("it is not a file of 1 MB or less")
    try:
        return file.read_text(encoding="utf-8-sig")
    except UnicodeError:
        raise UsageError("it is not UTF-8 text; save it as UTF-8") from None


def read_markdown(file: Path, name: str) -> tuple[Task, dict[str, Data]]:
    """Return the task with its prompt, and the frontmatter that is yet to be carried over."""
    document = parse_document(read_text(file), file.name)
    lost = [f"line {problem.line}: {problem.message}" for problem in document.problems]
    if lost and not document.body:
        raise UsageError(lost[0])
    fields = {entry.key: entry.data for entry in document.entries}
    return Task(name=clean(name), prompt=document.body, lost=lost), fields
