"""The home folder that a sandboxed attempt gets in place of the person's.

It is filled before anything runs in it. Only renewed tokens and the sessions are taken out, so no
setting that was written there is ever obeyed.
"""

import glob
import json
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from routines_runner.engines.base import home_in
from routines_runner.errors import JSON_ERRORS
from routines_runner.models.plan import RunPlan
from routines_runner.repo.config import write_config
from routines_runner.sandbox import environment, git_settings, tool_home, toolchains
from routines_runner.sandbox.engine_needs import (
    FOLDER_VARIABLES,
    NEEDS,
    Needs,
    has_login_file,
    real_path,
    scripts_of,
)
from routines_runner.sandbox.login_copy import LoginCopy
from routines_runner.system.files import write_atomically
from routines_runner.system.paths import expanded

_GIT_FILES = (".config/git/ignore", ".config/git/attributes")
_LARGEST_FILE = 200_000_000


class Lent(Struct, frozen=True):
    """What was copied in, which says what may be copied back."""

    engine: str
    places: dict[str, str]  # the variables that say where the person's files are
    sessions: tuple[str, ...] = ()


def copy_engine_files(home: Path, engine: str, env: Mapping[str, str], session: str | None) -> Lent:
    """Copy in the engine's login, its settings files, and the session that it is to resume."""
    needs = NEEDS[engine]
    places = {name: env[name] for name in ("HOME", *FOLDER_VARIABLES) if name in env}
    sessions = _files_of_session(needs, places, session)
    home.mkdir(parents=True)
    login_file = needs.login if has_login_file(engine, places) else None
    for name in filter(None, (*needs.settings, login_file, *sessions)):
        source = real_path(name, places)
        if source.is_file():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, home / name)
    lent = Lent(engine, places, sessions)
    if login := login_in(home, lent):
        login.begin()
    return lent


def login_in(home: Path, lent: Lent) -> LoginCopy | None:
    """Return the copy of the login, if the engine keeps one in a file."""
    needs = NEEDS[lent.engine]
    if needs.login is None:
        return None
    owners = real_path(needs.login, lent.places)
    return LoginCopy(home, needs.login, owners, renews_by_leave=bool(needs.renewal_hosts))


def _files_of_session(
    needs: Needs, places: Mapping[str, str], session: str | None
) -> tuple[str, ...]:
    """Return the names, in a home folder, of the person's files of that session."""
    if not session or not needs.sessions:
        return ()
    top, _, pattern = needs.sessions.partition("/")
    folder = real_path(top, places)
    in_file_name = session[: needs.id_length].replace("/", "")
    files = folder.glob(pattern.format(id=glob.escape(in_file_name)))
    return tuple(f"{top}/{file.relative_to(folder)}" for file in files)


def cache_in(home: Path) -> Path:
    """Return where every step finds the cache. `~/.cache` stays free for `sandbox.read`."""
    return home / ".routines-cache"


def furnish(
    home: Path, plan: RunPlan, env: Mapping[str, str], programs: Sequence[Path]
) -> list[Path]:
    """Add the tools' settings, and links by which `~/name` works. Return what they lead to.

    `programs` are those that the engine's wrapper starts.
    """
    options = plan.routine.sandbox
    assert options
    _drop_other_projects(home / ".claude.json", plan.project.top)

    git = git_settings.for_inside(plan.project)
    if not plan.routine.worktree:  # even `git status` writes there, and `.git` is read-only
        git["lfs.storage"] = str(home / ".git-lfs")
    write_config(home / ".gitconfig", git.items())
    named_by_git = [Path(git[key]) for key in git_settings.PATH_SETTINGS if key in git]

    persons = environment.persons_own(plan.routine, env)
    tool_home.furnish(home, cache_in(home), persons, [*options.read, *options.write])
    tools = toolchains.folders(persons)

    implied = _implied_links(home, plan.routine.engine, env)
    for program in programs:
        if program.is_relative_to(home_in(env)):
            implied[str(program.relative_to(home_in(env)))] = program
    links = implied | {name: path for name, path in tools.items() if not (home / name).exists()}
    for name in (*options.read, *options.write):
        if name.startswith("~"):
            links[f".{name[1:]}"] = expanded(name)
    # The deepest first, so that no link is made in a folder that is itself a link.
    for name in sorted(links, key=lambda name: len(Path(name).parts), reverse=True):
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        _link(home / name, links[name])
    return [*implied.values(), *tools.values(), *named_by_git]


def _implied_links(home: Path, engine: str, env: Mapping[str, str]) -> dict[str, Path]:
    """Return the links that every run gets: to settings not copied in, and to hooks."""
    links = {}
    for name in (*NEEDS[engine].settings, *_GIT_FILES):
        target = real_path(name, env)
        if target.exists() and not (home / name).exists():
            links[name] = target
    return links | scripts_of(engine, env)


def copy_back(home: Path, lent: Lent) -> None:
    """Copy a renewed login and the sessions to the person's home. Safe to repeat.

    Nothing may be running inside.
    """
    needs = NEEDS[lent.engine]
    if login := login_in(home, lent):
        login.share()
    if needs.sessions:
        _copy_back_sessions(home, lent, needs.sessions.format(id="?*"))


def _copy_back_sessions(home: Path, lent: Lent, pattern: str) -> None:
    """Copy out new sessions and the one that was lent. No other is overwritten."""
    for file in home.glob(pattern):
        name = str(file.relative_to(home))
        if not _is_plain_file(home, name):
            continue
        target = real_path(name, lent.places)
        with suppress(OSError):  # the log has what was said
            if name in lent.sessions or not target.exists():
                target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                write_atomically(target, (home / name).read_bytes(), mode=0o600)


def _drop_other_projects(file: Path, top: Path) -> None:
    """Take the other projects out of `.claude.json`, which has their MCP servers' tokens."""
    with suppress(OSError, AttributeError, LookupError, TypeError, *JSON_ERRORS):
        state = json.loads(file.read_bytes())
        state["projects"] = {
            folder: entry
            for folder, entry in state["projects"].items()
            if Path(folder).is_relative_to(top)
        }
        file.write_text(json.dumps(state), encoding="utf-8")


def _link(place: Path, target: Path) -> None:
    """Link to the target. Where a folder is in the way, link to each thing in the target."""
    if not (place.is_symlink() or place.exists()):
        place.symlink_to(target.resolve())
    elif place.is_dir() and not place.is_symlink() and target.is_dir():
        for child in target.iterdir():
            _link(place / child.name, child)


def _is_plain_file(home: Path, name: str) -> bool:
    """Return whether it is a plain file that fits in memory, with no link on the way to it."""
    file = home / name
    return file.is_file() and file.resolve() == file and file.stat().st_size < _LARGEST_FILE
