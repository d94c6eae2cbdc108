"""The projects that the store knows."""

from routines_runner.models.project import Project
from routines_runner.store.table import Table

_WITH_ROWS_OF_A_PROJECT = (
    "switches",
    "runs",
    "proposals",
    "items",
    "marks",
    "spending",
    "tokens",
    "webhooks",
)
_DROP_SWITCHES_THAT_ARE_OFF = """
    DELETE FROM switches WHERE project = ?2 AND NOT enabled
    AND routine IN (SELECT routine FROM switches WHERE project = ?1 AND enabled)
"""


class Projects(Table[Project]):
    name, key, model = "projects", ("id",), Project

    def add(self, record: Project) -> bool:
        sql = "INSERT OR IGNORE INTO projects (id, path, token, git_dir, prefix) VALUES (?,?,?,?,?)"
        fields = record.id, record.path, record.token, record.git_dir, record.prefix
        return self.database.execute(sql, *fields) > 0

    def save_path(self, project: Project, search_path: str) -> None:
        self._update(project, {"search_path": search_path})

    def revisions(self) -> dict[str, int]:
        return {row[0]: row[1] for row in self.database.rows("SELECT id, revision FROM projects")}

    def peers_of(self, project: Project) -> list[Project]:
        """Return the entries for this folder in any of its repository's worktrees, oldest first."""
        condition = "git_dir = ? AND token = ? AND prefix = ? ORDER BY rowid"
        return self._where(condition, project.git_dir, project.token, project.prefix)

    def merge(self, peer: Project, home: Project) -> None:
        """Move a peer's history and switches to the home. Of two switches, one that is on stays."""
        execute, ids = self.database.execute, (peer.id, home.id)
        with self.database.transaction():
            self.add(home)
            execute(
                "UPDATE projects SET search_path = ? WHERE id = ? AND search_path = ''",
                peer.search_path,
                home.id,
            )
            execute(_DROP_SWITCHES_THAT_ARE_OFF, *ids)
            for table in _WITH_ROWS_OF_A_PROJECT:
                execute(f"UPDATE OR IGNORE {table} SET project = ?2 WHERE project = ?1", *ids)
            # Both may have run for one due time.
            execute(
                "UPDATE runs SET project = ?2, occurrence = occurrence || ?1 WHERE project = ?1",
                *ids,
            )
            execute("DELETE FROM marks WHERE project = ?", peer.id)
            self.remove(peer)
