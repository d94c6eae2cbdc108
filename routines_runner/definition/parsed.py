"""Keep the parsed routines of a very large project, since most commands look at them all.

The file is only a cache. An entry counts for as long as all that it was made from is unchanged.
"""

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
    file = paths.state_dir() / _AREA / f"{project.id}-{type(source).__name__.lower()}.json"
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
        with suppress(OSError):
            paths.state_folder(_AREA)
            write_atomically(file, msgspec.json.encode(fresh))
    return found


def remove(project: Project) -> None:
    for file in (paths.state_dir() / _AREA).glob(f"{project.id}-*"):
        file.unlink()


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
