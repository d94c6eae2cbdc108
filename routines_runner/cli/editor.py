"""Let a person write a text in their editor."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from routines_runner.errors import RoutinesError, UsageError


@contextmanager
def edited(text: str, if_not: str) -> Iterator[str]:
    """Give what they saved. If it cannot be used, the file stays and the error says `if_not`."""
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", suffix=".md", delete=False) as draft:
        draft.write(f"{text}\n" if text else "")
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    file = Path(draft.name)
    try:
        if subprocess.call(["/bin/sh", "-c", f'{editor} "$1"', "sh", file]) != 0:
            raise UsageError(f"{editor} failed")
        yield file.read_text(encoding="utf-8-sig")
    except (RoutinesError, UnicodeError) as error:
        if file.exists() and file.stat().st_size:
            raise UsageError(f"{error}; {if_not}, and your text is in {file}") from None
        file.unlink(missing_ok=True)
        raise UsageError(f"{error}; {if_not}") from None
    file.unlink()
