"""A project, and the folders that it keeps routines, logs and reports in."""

import hashlib
from functools import lru_cache
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

ROUTINES_FOLDER = ".claude/routines"
PROJECT_BASE = "_project"  # the base in it that says how the project is installed and tested
LOGS_FOLDER = "documents/routine_logs"
REPORTS_FOLDER = "documents/routine_reports"

# These are asked for again and again, for each routine and each run.
_path = lru_cache(Path)


@lru_cache
def _id(path: str, token: str) -> str:
    return hashlib.sha256(f"{path}\0{token}".encode()).hexdigest()[:16]


class Project(Struct, frozen=True):
    """A folder with routines. The token, kept in the git directory, tells it from another clone."""

    path: str
    token: str = ""
    git_dir: str | None = None
    prefix: str = ""  # its place in the repository, such as `app/`
    search_path: str = ""  # the PATH of the latest `enable`, for the runner's own git
    # These are not stored with it.
    checkout: str | None = None  # its folder in another worktree, where a person is working
    env: tuple[tuple[str, str], ...] = ()  # settings for git and SSH
    absolute_path_only: bool = False  # git skips a PATH entry such as `.`, as a sandbox wrote there

    @property
    def id(self) -> str:
        return _id(self.path, self.token)

    @property
    def root(self) -> Path:
        return _path(self.checkout or self.path)

    @property
    def top(self) -> Path:
        """The top of the checkout that `root` is in."""
        return self.top_of(self.root)

    def top_of(self, root: Path) -> Path:
        """Return the top of the checkout or worktree in which the project is at `root`."""
        if not self.prefix:
            return root
        return root.parents[self.prefix.count("/") - 1]

    @property
    def at_home(self) -> "Project":
        """The project in the checkout that its automatic runs and its logs use."""
        return replace(self, checkout=None) if self.checkout else self

    @property
    def routines(self) -> Path:
        return self.root / ROUTINES_FOLDER

    @property
    def logs(self) -> Path:
        return _path(self.path, LOGS_FOLDER)

    def seed_for(self, routine: str) -> str:
        """Return the text that a routine's jitter is derived from."""
        return f"{self.path}\0{routine}"
