"""Where the runner keeps its own files."""

import os
from functools import lru_cache
from pathlib import Path

from platformdirs.unix import Unix

_XDG = Unix("routines")  # on macOS too, so that the paths are the same everywhere
_VARIABLES = ("ROUTINES_HOME", "HOME", "XDG_STATE_HOME", "XDG_CONFIG_HOME")


def expanded(path: str | Path) -> Path:
    """A `~name` that is no user stays as it is, where pathlib would raise."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


@lru_cache(maxsize=1)
def _state_and_config(home: str | None, *_other_variables: str | None) -> tuple[Path, Path]:
    """A run asks dozens of times, so it is worked out once for each environment."""
    return expanded(home or _XDG.user_state_path), expanded(home or _XDG.user_config_path)


def _own_folders() -> tuple[Path, Path]:
    return _state_and_config(*map(os.environ.get, _VARIABLES))


def state_dir() -> Path:
    return _own_folders()[0].absolute()


def state_folder(name: str = "") -> Path:
    """The state folder or one inside it, created private."""
    root = state_dir()
    folder = root / name
    if not folder.is_dir():
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.mkdir(exist_ok=True)
    return folder


def config_file() -> Path:
    return _own_folders()[1].absolute() / "config.toml"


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
    """Held while `routines open` uses the worktree of that name."""
    return state_folder("opened") / worktree.partition("-")[0]
