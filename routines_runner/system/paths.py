"""Where the runner keeps its own files."""

import os
from pathlib import Path

from platformdirs.unix import Unix

_XDG = Unix("routines")  # on macOS too, so that the paths are the same everywhere


def expanded(path: str | Path) -> Path:
    """Return the path with `~` expanded. An unknown `~name` stays, where pathlib would raise."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def without_home(text: str) -> str:
    """Shorten the home folder to `~`, for a text that others will read."""
    return text.replace(f"{Path.home()}/", "~/")


def state_dir() -> Path:
    """Return the state folder, which may not exist yet."""
    folder = os.environ.get("ROUTINES_HOME") or _XDG.user_state_dir
    return expanded(folder).absolute()


def state_folder(name: str = "") -> Path:
    """Return the state folder or one inside it, and create it if need be, for this user only."""
    root = state_dir()
    folder = root / name
    if not folder.is_dir():
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.mkdir(exist_ok=True)
    return folder


def config_file() -> Path:
    folder = os.environ.get("ROUTINES_HOME") or _XDG.user_config_dir
    return expanded(folder).absolute() / "config.toml"


def secrets_file() -> Path:
    return config_file().with_name("secrets.env")


def keychain_names_file() -> Path:
    return config_file().with_name("keychain-names.txt")


def sealing_key_file() -> Path:
    return config_file().with_name("sealing.key")


def personal_routines() -> Path:
    return expanded("~/.claude/routines")


def stream_file(run_id: str) -> Path:
    return state_folder("streams") / f"{run_id}.jsonl"


def daemon_log() -> Path:
    return state_folder() / "daemon.log"


def caller_lock(caller: str) -> Path:
    return state_folder("callers") / caller


def opened_lock(worktree: str) -> Path:
    """Return the lock that is held while `routines open` uses the worktree of that name."""
    return state_folder("opened") / worktree.partition("-")[0]


def outbox_lock() -> Path:
    return state_dir() / "outbox.lock"
