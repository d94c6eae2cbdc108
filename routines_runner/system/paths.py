"""Where the runner keeps its own files."""

import os
from pathlib import Path

from platformdirs.unix import Unix

_XDG = Unix("routines")  # on macOS too, so that the paths are the same everywhere


def expanded(path: str | Path) -> Path:
    """A `~name` that is no user stays as it is, where pathlib would raise."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def _home_or(default: Path) -> Path:
    return expanded(os.environ.get("ROUTINES_HOME") or default).absolute()


def state_dir() -> Path:
    return _home_or(_XDG.user_state_path)


def state_folder(name: str = "") -> Path:
    """The state folder or one inside it, created private."""
    root = state_dir()
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    (root / name).mkdir(exist_ok=True)
    return root / name


def config_file() -> Path:
    return _home_or(_XDG.user_config_path) / "config.toml"


def secrets_file() -> Path:
    return config_file().with_name("secrets.env")


def keychain_names_file() -> Path:
    return config_file().with_name("keychain-names.txt")


def personal_routines() -> Path:
    return expanded("~/.claude/routines")


def stream_file(run_id: str) -> Path:
    return state_folder("streams") / f"{run_id}.jsonl"


def daemon_log() -> Path:
    return state_folder() / "daemon.log"


def caller_lock(caller: str) -> Path:
    return state_folder("callers") / caller


def opened_lock(worktree: str) -> Path:
    """Held while `routines open` uses the worktree of that name."""
    return state_folder("opened") / worktree.partition("-")[0]
