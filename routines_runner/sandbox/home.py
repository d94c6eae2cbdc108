"""The home folder that a sandboxed attempt gets in place of the person's.

It is filled before anything runs in it. Afterwards only a renewed login and the sessions are taken
out, so no setting that was written there is ever obeyed.
"""

import glob
import json
import shutil
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from routines_runner.errors import JSON_ERRORS
from routines_runner.models.plan import RunPlan
from routines_runner.repo.config import write_config
from routines_runner.sandbox import git_settings
from routines_runner.sandbox.engine_needs import FOLDER_VARIABLES, NEEDS, real_path, scripts_of
from routines_runner.sandbox.reach import toolchains
from routines_runner.system.files import write_atomically
from routines_runner.system.paths import expanded

_GIT_FILES = (".config/git/ignore", ".config/git/attributes")
_LARGEST_FILE = 200_000_000


class Lent(Struct, frozen=True):
    """What was copied in, which says what may be copied back."""

    engine: str
    places: dict[str, str]  # the variables that say where the person's files are
    login: bytes = b""
    sessions: tuple[str, ...] = ()


def copy_engine_files(home: Path, engine: str, env: Mapping[str, str], session: str | None) -> Lent:
    """Copy in the engine's login, its settings files, and the session that it is to resume."""
    needs = NEEDS[engine]
    places = {name: env[name] for name in ("HOME", *FOLDER_VARIABLES) if name in env}
    sessions = []
    home.mkdir(parents=True)
    if session and needs.sessions:
        top, _, pattern = needs.sessions.partition("/")
        folder = real_path(top, places)
        pattern = pattern.format(id=glob.escape(session[: needs.id_length].replace("/", "")))
        sessions = [f"{top}/{file.relative_to(folder)}" for file in folder.glob(pattern)]
    for name in filter(None, (*needs.settings, needs.login, *sessions)):
        if (source := real_path(name, places)).is_file():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, home / name)
    login = (home / needs.login).read_bytes() if needs.login and _has(home, needs.login) else b""
    return Lent(engine, places, login, tuple(sessions))


def furnish(home: Path, plan: RunPlan, env: Mapping[str, str]) -> list[Path]:
    """Add git's settings, and links by which `~/name` works inside. Returns what these lead to."""
    git = git_settings.for_inside(plan.project)
    options = plan.routine.sandbox
    assert options
    if not plan.routine.worktree:  # even `git status` writes there, and `.git` is read-only
        git["lfs.storage"] = str(home / ".git-lfs")
    _drop_other_projects(home / ".claude.json", plan.project.top)
    write_config(home / ".gitconfig", git.items())
    names = (*NEEDS[plan.routine.engine].settings, *_GIT_FILES)
    found = {name: real_path(name, env) for name in names if not (home / name).exists()}
    targets = {name: path for name, path in found.items() if path.exists()} | toolchains(env)
    targets |= scripts_of(plan.routine.engine, env)
    listed = (name for name in (*options.read, *options.write) if name.startswith("~"))
    links = targets | {f".{name[1:]}": expanded(name) for name in listed}
    # The deepest first, so that no link is made in a folder that is itself a link.
    for name in sorted(links, key=lambda name: len(Path(name).parts), reverse=True):
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        _merge(home / name, links[name])
    return [
        *targets.values(),
        *(Path(git[key]) for key in git_settings.PATH_SETTINGS if key in git),
    ]


def copy_back(home: Path, lent: Lent) -> None:
    """Copy out the session and a renewed login, once nothing runs inside. Safe to repeat."""
    needs = NEEDS[lent.engine]
    if needs.login and lent.login and _has(home, needs.login):
        with suppress(OSError, AttributeError, TypeError, *JSON_ERRORS):
            _renew_login(home / needs.login, real_path(needs.login, lent.places), lent.login)
    files = home.glob(needs.sessions.format(id="?*")) if needs.sessions else ()
    for name in _plain_files(home, files):
        target = real_path(name, lent.places)
        with suppress(OSError):  # the log has what was said
            if name in lent.sessions or not target.exists():
                target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                write_atomically(target, (home / name).read_bytes(), mode=0o600)


def _drop_other_projects(file: Path, top: Path) -> None:
    """Remove other projects from the copy of a state file.

    Claude Code keeps each project's MCP servers there, with their tokens.
    """
    with suppress(OSError, AttributeError, LookupError, TypeError, *JSON_ERRORS):
        state = json.loads(file.read_bytes())
        own = {name: v for name, v in state["projects"].items() if Path(name).is_relative_to(top)}
        file.write_text(json.dumps(state | {"projects": own}), encoding="utf-8")


def _merge(place: Path, target: Path) -> None:
    if not (place.is_symlink() or place.exists()):
        place.symlink_to(target.resolve())
    elif place.is_dir() and not place.is_symlink() and target.is_dir():
        for child in target.iterdir():
            _merge(place / child.name, child)


def _has(home: Path, name: str) -> bool:
    """Whether it is a plain file that fits in memory, with no link on the way to it."""
    file = home / name
    return file.is_file() and file.resolve() == file and file.stat().st_size < _LARGEST_FILE


def _plain_files(home: Path, files: Iterable[Path]) -> list[str]:
    return [name for file in files if _has(home, name := str(file.relative_to(home)))]


def _renew_login(inside: Path, outside: Path, lent: bytes) -> None:
    """Copy out a token that was renewed inside, which may have voided the person's own.

    No entry is added or changes its type, as opencode has a type that fetches settings.
    """
    if outside.read_bytes() != lent:
        return
    old = json.loads(lent)
    new = json.loads(inside.read_bytes())
    renewed = {
        key: new[key] if key in new and _type(new[key]) == _type(entry) else entry
        for key, entry in old.items()
    }
    if renewed != old:
        write_atomically(outside.resolve(), json.dumps(renewed).encode(), mode=0o600, durable=True)


def _type(entry: object) -> object:
    return entry.get("type") if isinstance(entry, dict) else None
