"""Keep the parsed routines of a very large project, since most commands look at them all.

The file is only a cache. An entry counts for as long as all that it was made from is unchanged.
"""

from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

import routines_runner
from routines_runner.cadence.parse import machine_zone
from routines_runner.definition.loading import Definition, load
from routines_runner.definition.sources import Source
from routines_runner.models.project import Project
from routines_runner.settings import Settings
from routines_runner.system import paths
from routines_runner.system.files import identity, write_atomically
from routines_runner.system.text import hashed

FEWEST_FILES = 200
_AREA = "parsed"


class _Cache(Struct, frozen=True):
    setting: str
    entries: dict[str, tuple[str, Definition]] = {}  # by name, each with its stamp


def load_all(project: Project, source: Source, settings: Settings) -> dict[str, Definition]:
    """By name."""
    file = _file(project, type(source).__name__.lower())
    cached, fresh, found = _read(file, setting := _setting(settings)), _Cache(setting), {}
    stamps = {path: source.stamp(path) for named in source.files.values() for path in named}
    of_all = hashed(repr(stamps)) if all(stamps.values()) else None

    def stamp_of(definition: Definition) -> str | None:
        """Any of the files can be a base, or take a base's name."""
        path, *namesakes = source.routine_files(definition.name)
        if namesakes or definition.routine is None:
            return None
        return of_all if "extends" in definition.places else stamps[path]

    for name in source.names():
        stamp, definition = cached.entries.get(name, (None, None))
        if definition is None or stamp != stamp_of(definition):
            definition = load(source, name, settings)
            assert definition
            stamp = stamp_of(definition)
        if stamp:
            fresh.entries[name] = stamp, definition
        is_current = definition.origin == source.origin
        found[name] = definition if is_current else replace(definition, origin=source.origin)
    if fresh != cached:
        _write(file, fresh)
    return found


def stamp_of_all(sources: Iterable[Source], settings: Settings) -> str | None:
    """It changes with any routine in them. None if that cannot be told."""
    stamps = [s for each in sources for s in (each.origin, *map(each.stamp, each.listing))]
    return hashed(repr((_setting(settings), stamps))) if all(stamps) else None


def remembered(project: Project, stamp: str, find: Callable[[], list[str]]) -> list[str]:
    """The names that `find` gives. It is not asked again until the stamp changes."""
    file = _file(project, "found")
    with suppress(OSError, msgspec.DecodeError):
        earlier, names = msgspec.json.decode(file.read_bytes(), type=tuple[str, list[str]])
        if earlier == stamp:
            return names
    names = find()
    _write(file, (stamp, names))
    return names


def remove(project: Project) -> None:
    for file in (paths.state_dir() / _AREA).glob(f"{project.id}-*"):
        file.unlink()


def _file(project: Project, name: str) -> Path:
    return paths.state_dir() / _AREA / f"{project.id}-{name}.json"


def _write(file: Path, content: object) -> None:
    with suppress(OSError):
        paths.state_folder(_AREA)
        write_atomically(file, msgspec.json.encode(content))


def _read(file: Path, setting: str) -> _Cache:
    with suppress(OSError, msgspec.DecodeError):
        if (cache := msgspec.json.decode(file.read_bytes(), type=_Cache)).setting == setting:
            return cache
    return _Cache(setting)


def _setting(settings: Settings) -> str:
    """All else that a definition depends on."""
    zone = None
    with suppress(ValueError):
        zone = machine_zone()
    release = routines_runner.__version__, identity(routines_runner.__file__, dated=True)
    return hashed(repr((release, zone, settings)))
