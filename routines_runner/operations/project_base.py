"""Write `_project.md`, with the sandbox if that works here."""

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct

from routines_runner.cadence.model import Cadence
from routines_runner.definition import ecosystems, project_file
from routines_runner.definition.ecosystems import Found
from routines_runner.definition.library import Library
from routines_runner.definition.line_ends import encoded_like, plain_text
from routines_runner.definition.manifests import Manifests
from routines_runner.engines import ENGINES
from routines_runner.errors import RoutinesError
from routines_runner.models.project import PROJECT_BASE
from routines_runner.models.routine import Routine, SandboxOptions, Triggers
from routines_runner.operations import catalog
from routines_runner.operations.routine_files import write_new
from routines_runner.sandbox import diagnosis, runtime
from routines_runner.settings import Settings
from routines_runner.system.environment import lasting_path
from routines_runner.system.files import write_atomically
from routines_runner.views.engine_access import find_engine, login_trouble, tls_trouble
from routines_runner.views.report import Report

Ask = Callable[[str], bool]  # puts a question to the person, who says yes or no

_OFFER = (
    "The sandbox lets an agent run any command, out of reach of your files and logins.\n"
    "Run `routines sandbox install` now? It needs no root."
)
_MEANWHILE = (
    "Meanwhile the agent may only edit files and run the checks, which run as you. "
    "Afterwards, run `routines init`."
)


class Base(Struct, frozen=True):
    keys: dict[str, Any]
    sandbox_trouble: str | None = None


def file_of(library: Library) -> Path | None:
    paths = library.disk.files.get(PROJECT_BASE)
    return library.disk.folder / paths[0] if paths else None


def keys_in(file: Path) -> dict[str, Any]:
    return catalog.keys_in(file.read_text(encoding="utf-8-sig", errors="replace"))


def provide(library: Library, ask: Ask) -> Report[Base]:
    """Write the file, or renew what nobody has edited in it. It has no lines if nothing changed."""
    trouble = _offer_sandbox(library.settings, ask) or _trouble_inside(library.settings)
    manifests = Manifests(library.project)
    found = ecosystems.find(manifests)
    engine = library.settings.engine
    file = file_of(library)
    if file is None:
        file = library.project.routines / project_file.FILE
        write_new(file, project_file.text_for(found, engine, sandboxed=trouble is None))
        lines = [f"Wrote {os.path.relpath(file)}: {_about(found, keys_in(file))}."]
    elif _renew(file, found, engine, sandbox_works=trouble is None):
        lines = [
            f"Updated {os.path.relpath(file)}: {_about(found, keys_in(file))}.",
            "A routine that extends it and is on waits until you enable it again.",
        ]
    else:
        lines = []
    base = Base(keys_in(file), trouble)
    warnings = list(_about_the_sandbox(base))
    if lines:
        warnings += _gaps(library, base, manifests, found)
    return Report(base, lines, warnings=warnings)


def _offer_sandbox(settings: Settings, ask: Ask) -> str | None:
    """Install the sandbox if it is missing and the person agrees. Return its trouble, if any."""
    trouble = diagnosis.trouble(settings)
    if not (trouble and diagnosis.lacks_only_the_download(settings) and ask(_OFFER)):
        return trouble
    try:
        runtime.install()
    except RoutinesError as error:
        return f"the sandbox is not installed, as {error}; run `routines sandbox install` again"
    return diagnosis.trouble(settings)


def _trouble_inside(settings: Settings) -> str | None:
    """Try in the sandbox what a run of the usual engine will need there."""
    if settings.engine not in ENGINES:  # which `check` reports
        return None
    routine = Routine(
        name=PROJECT_BASE,
        body="",
        digest="",
        triggers=Triggers(Cadence("on-demand", "UTC")),
        engine=settings.engine,
        sandbox=SandboxOptions(),
    )
    search_path = lasting_path()
    if trouble := tls_trouble(routine, settings, search_path):
        return trouble
    if find_engine(routine.engine, settings, search_path).login is None:
        return None  # `trigger` and `enable` say how to get one
    return login_trouble(routine, settings, search_path)


def _renew(file: Path, found: Sequence[Found], engine: str, *, sandbox_works: bool) -> bool:
    """Return whether the file has changed."""
    if file.is_symlink():  # other projects may share it
        return False
    data = file.read_bytes()
    try:
        old = plain_text(data.decode())
    except UnicodeError:  # which `check` reports
        return False
    new = project_file.renewed(old, found, engine, sandbox_works=sandbox_works)
    if new != old:
        write_atomically(file, encoded_like(data, new), mode=file.stat().st_mode & 0o777)
    return new != old


def _about(found: Sequence[Found], keys: dict[str, Any]) -> str:
    what = "how routines run here"
    if found:
        what = f"routines install and test with {' and '.join(each.name for each in found)}"
    return f"{what}, in the sandbox" if keys.get("sandbox") else what


def _about_the_sandbox(base: Base) -> Iterator[str]:
    trouble = base.sandbox_trouble
    if trouble and base.keys.get("sandbox"):
        yield f"{project_file.FILE} asks for the sandbox, but {trouble}."
    elif trouble:
        yield f"{trouble[0].upper()}{trouble[1:]}."
        yield _MEANWHILE


def _gaps(
    library: Library, base: Base, manifests: Manifests, found: Sequence[Found]
) -> Iterator[str]:
    if library.project.git_dir is None:
        yield "Its runs need a git repository; run `git init`, commit, and run `routines init`."
    elif "verify" not in base.keys:
        yield f"No tests were found, so nothing checks a proposal; see {project_file.FILE}."
    left = [path for each in found for path in each.recipe.leaves]
    unignored = [path for path in left if not (manifests.has(path) or manifests.ignores(path))]
    if unignored:
        yield f"Add {', '.join(unignored)} to .gitignore and commit that, or runs may propose it."
