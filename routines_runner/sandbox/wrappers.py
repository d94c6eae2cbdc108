"""Find the programs that a wrapper script starts, so that the sandbox can open them too."""

import os
import re
from pathlib import Path

from routines_runner.system.files import start_of

_HOME = r"~|\$HOME|\$\{HOME\}"
# Any other variable or command before a path is taken for the script's own folder.
_PATH = re.compile(
    rf"""(?:(?P<home>{_HOME})|(?P<own>\$\w+|[)}}])|(?<![\w/.!]))"?(?P<path>/[\w.@+/-]+)"""
)
_MOST_WRAPPERS = 4


def targets(program: Path, home: Path, depth: int = _MOST_WRAPPERS) -> list[Path]:
    """Return the programs that a shell script names by their paths, and those that they name."""
    text = os.fsdecode(start_of(program.resolve()))
    if not depth or not re.match(r"#!.*sh\b", text):
        return []
    found = []
    for mention in _PATH.finditer(text):
        folder = Path("/")
        if mention["home"]:
            folder = home
        elif mention["own"]:
            folder = program.resolve().parent
        file = Path(os.path.normpath(folder / mention["path"].lstrip("/")))
        if _is_program(file):
            found += [file, *targets(file, home, depth - 1)]
    return list(dict.fromkeys(found))


def _is_program(file: Path) -> bool:
    if not os.path.isfile(file):  # noqa: PTH113
        return False
    return file.suffix in (".js", ".mjs", ".cjs") or os.access(file, os.X_OK)
