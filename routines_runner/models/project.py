import hashlib
from pathlib import Path

from msgspec import Struct

ROUTINES_FOLDER = ".claude/routines"
LOGS_FOLDER = "documents/routine_logs"
REPORTS_FOLDER = "documents/routine_reports"


class Project(Struct, frozen=True):
    """A checkout. The token, kept in its git directory, tells it from another clone at its path."""

    path: str
    token: str = ""
    git_dir: str | None = None

    @property
    def id(self) -> str:
        return hashlib.sha256(f"{self.path}\0{self.token}".encode()).hexdigest()[:16]

    @property
    def root(self) -> Path:
        return Path(self.path)

    @property
    def routines(self) -> Path:
        return self.root / ROUTINES_FOLDER

    @property
    def logs(self) -> Path:
        return self.root / LOGS_FOLDER

    def seed_for(self, routine: str) -> str:
        """What a routine's jitter is derived from."""
        return f"{self.path}\0{routine}"
