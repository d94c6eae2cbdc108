"""Make a program work inside that is on the PATH as a link, such as pipx or `npm -g` makes."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from routines_runner.sandbox import reach
from routines_runner.sandbox.policy import is_in


def on_path(search_path: str, hidden: Sequence[Path]) -> dict[Path, list[Path]]:
    """Return each link to a program that leads by way of something hidden, with its later links."""
    is_hidden = cache(lambda folder: is_in(folder, hidden))
    found = {}
    for folder in reach.real(map(Path, search_path.split(os.pathsep))):
        for link in _links_to_programs(folder):
            *later, program = _way_of(link)[1:]
            later = [each for each in later if is_hidden(each.parent)]
            if later or is_hidden(program.parent):
                found[link] = later
    return found


def _links_to_programs(folder: Path) -> Iterator[Path]:
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_symlink() and os.access(entry, os.X_OK) and entry.is_file():
                yield Path(entry)


def _way_of(path: Path) -> list[Path]:
    """Return each link that is followed to get to a file, and last the file. It must exist."""
    links = []
    place = Path("/")
    ahead = list(path.parts)
    while ahead:
        step = Path(os.path.normpath(place / ahead.pop(0)))
        if step.is_symlink():
            links.append(step)
            ahead[:0] = step.readlink().parts
        else:
            place = step
    return [*links, place]
