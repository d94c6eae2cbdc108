"""Make sure that `verify` tests the worktree's code, and not the checkout's or an older copy."""

import os
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from routines_runner.models.plan import setup_failed
from routines_runner.models.routine import Routine
from routines_runner.run import python_installs
from routines_runner.run.python_installs import StandIn
from routines_runner.run.redirect import Redirect
from routines_runner.system.programs import PYTHON_STARTUP
from routines_runner.system.text import script_on_one_line

_SEARCH_PATHS = """
    PATH PYTHONPATH NODE_PATH RUBYLIB PERL5LIB CLASSPATH LD_LIBRARY_PATH GOWORK BUNDLE_GEMFILE
"""
_HOME = re.compile(r"(?<![\w/])~(?=/)|\$HOME\b|\$\{HOME\}")
_PROGRAM = re.compile(r"(?:^|[;&|(\n])\s*(?:\w+=\S*\s+)*([\w.-]+)(?!\S)")
_INSTALLS_AFRESH = re.compile(r"\b(install|tox|nox)\b")
_OWN_ENVIRONMENT = "setup: python3 -m venv .venv && .venv/bin/pip install -e ."


def variables(
    routine: Routine, cwd: Path, redirect: Redirect, env: Mapping[str, str]
) -> dict[str, str]:
    """Return the variables that must change for that. Raises `Stop` if none would do it."""
    assert routine.verify
    verify = _with_home(routine.verify)
    _refuse_paths_to_the_checkout(verify, cwd, redirect)
    new = {name: redirect.in_text(env[name]) for name in _SEARCH_PATHS.split() if name in env}
    if stand_ins := list(_for_python(routine, verify, cwd, redirect, new.get("PATH", ""))):
        folders = [PYTHON_STARTUP, *(each.folder for each in stand_ins)]
        new["PYTHONPATH"] = _joined([*folders, *new.get("PYTHONPATH", "").split(os.pathsep)])
        new["ROUTINE_STALE_MODULES"] = _joined(path for each in stand_ins for path in each.modules)
    return {name: value for name, value in new.items() if value != env.get(name)}


def _joined(entries: Iterable[str | Path]) -> str:
    return os.pathsep.join(dict.fromkeys(str(entry) for entry in entries if entry))


def _refuse_paths_to_the_checkout(verify: str, cwd: Path, redirect: Redirect) -> None:
    if not any(map(redirect.twin, redirect.mentions(verify))):
        return
    top = os.path.relpath(redirect.worktree, cwd)
    mended = redirect.in_text(verify).replace(str(redirect.worktree), top)
    raise setup_failed(
        "`verify` names files in your checkout, so it would not test the run's changes; "
        f"write `verify: {script_on_one_line(mended, 800)}`."
    )


def _for_python(
    routine: Routine, verify: str, cwd: Path, redirect: Redirect, search_path: str
) -> Iterator[StandIn]:
    """Yield the folders that must come before what any environment within reach has installed."""
    named = _environments_at(cwd, _words(verify))
    provided = _environments_at(cwd, [*routine.copy, *_words(_with_home(routine.setup or ""))])
    on_path = [Path(entry).parent for entry in search_path.split(os.pathsep) if entry[:1] == "/"]
    own_user = Path.home() / ".local"
    of_worktree = not _INSTALLS_AFRESH.search(verify)
    for environment in dict.fromkeys([*named, *provided, *on_path, own_user]):
        found = python_installs.stand_ins(environment, redirect, of_worktree=of_worktree)
        is_used = environment in named or (not named and _has_a_program(environment, verify))
        if None in found and is_used:
            raise setup_failed(
                f"`verify` would test your checkout's code, which {environment} has installed; "
                f"give the run its own environment, with `{_OWN_ENVIRONMENT}`, and use .venv/bin."
            )
        yield from filter(None, found)


def _environments_at(cwd: Path, words: list[str]) -> list[Path]:
    """Return the environments that the words name, or name something in."""
    found = []
    for word in words:
        path = cwd / word
        found += [folder for folder in (path, *path.parents) if _is_an_environment(folder)]
    return found


def _is_an_environment(folder: Path) -> bool:
    return any(os.path.exists(folder / mark) for mark in ("pyvenv.cfg", "conda-meta"))  # noqa: PTH110


def _has_a_program(environment: Path, command: str) -> bool:
    names = _PROGRAM.findall(command)
    programs = (environment / folder / name for folder in ("bin", "shims") for name in names)
    return any(map(os.path.isfile, programs))


def _with_home(command: str) -> str:
    return _HOME.sub(lambda _: str(Path.home()), command)


def _words(command: str) -> list[str]:
    with suppress(ValueError):  # a quote that is not closed, as in a comment
        lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        return list(lexer)
    return command.split()
