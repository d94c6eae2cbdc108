"""Have mise trust in a worktree what the owner trusts in the checkout. Else every shim fails."""

import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from routines_runner.models.plan import RunPlan
from routines_runner.repo.worktree import Worktree
from routines_runner.system.files import start_of
from routines_runner.system.paths import expanded

_VARIABLE = "MISE_TRUSTED_CONFIG_PATHS"
_SETTINGS_FILE = re.compile(r"(^|/)\.?(mise|rtx|tool-versions)\b")


def trust(plan: RunPlan, worktree: Worktree, commit: str, env: Mapping[str, str]) -> dict[str, str]:
    """Return the variable that says so, for a worktree with that commit's files."""
    top = plan.project.top
    folders = []
    for trusted in _trusted_folders(env):
        if trusted.is_relative_to(top):
            folders.append(worktree.folder / trusted.relative_to(top))
    if any(map(top.is_relative_to, _trusted_trees(env))):
        folders.append(worktree.folder)
    if not folders or _would_run_unreviewed_code(plan, worktree, commit):
        return {}
    return {_VARIABLE: os.pathsep.join(filter(None, [*map(str, folders), env.get(_VARIABLE)]))}


def _would_run_unreviewed_code(plan: RunPlan, worktree: Worktree, commit: str) -> bool:
    """Whether trust would let a change to mise's files run commands where nothing else does."""
    assert plan.start
    if plan.routine.sandbox or plan.routine.verify or commit == plan.start.on_base:
        return False
    changed = worktree.refs.changed_files(plan.start.on_base, commit)
    return any(map(_SETTINGS_FILE.search, changed))


def _trusted_folders(env: Mapping[str, str]) -> Iterator[Path]:
    """Yield those that `mise trust` has recorded, and those that the settings name."""
    state = _own_folder(env, "MISE_STATE_DIR", "XDG_STATE_HOME", ".local/state")
    for link in filter(Path.is_symlink, state.glob("trusted-configs/*")):
        yield link.readlink()
    yield from _trusted_trees(env)


def _trusted_trees(env: Mapping[str, str]) -> Iterator[Path]:
    """Yield the folders that the settings trust, with all that is below them."""
    names = env.get(_VARIABLE, "").split(os.pathsep)
    file = _own_folder(env, "MISE_CONFIG_DIR", "XDG_CONFIG_HOME", ".config") / "config.toml"
    with suppress(ValueError, LookupError, TypeError):
        settings = tomllib.loads(start_of(file.resolve()).decode())["settings"]
        names += map(str, settings["trusted_config_paths"])
    return map(expanded, filter(None, names))


def _own_folder(env: Mapping[str, str], variable: str, xdg_variable: str, usual: str) -> Path:
    if env.get(variable):
        return Path(env[variable])
    return Path(env.get(xdg_variable) or Path.home() / usual) / "mise"
