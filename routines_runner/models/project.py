import hashlib
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

ROUTINES_FOLDER = ".claude/routines"
LOGS_FOLDER = "documents/routine_logs"
REPORTS_FOLDER = "documents/routine_reports"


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
        return hashlib.sha256(f"{self.path}\0{self.token}".encode()).hexdigest()[:16]

    @property
    def root(self) -> Path:
        return Path(self.checkout or self.path)

    @property
    def top(self) -> Path:
        """The top of the checkout that `root` is in."""
        return (self.root, *self.root.parents)[self.prefix.count("/")]

    @property
    def at_home(self) -> "Project":
        """The project in the checkout that its automatic runs and its logs use."""
        return replace(self, checkout=None) if self.checkout else self

    @property
    def routines(self) -> Path:
        return self.root / ROUTINES_FOLDER

    @property
    def logs(self) -> Path:
        return Path(self.path, LOGS_FOLDER)

    def seed_for(self, routine: str) -> str:
        """What a routine's jitter is derived from."""
        return f"{self.path}\0{routine}"
