"""The projects that the store knows."""

from routines_runner.models.project import Project
from routines_runner.store.table import Table

_OF_ROUTINE = "project = ?1 AND routine = ?2"
_NOT_HISTORY = ("switches", "tokens", "items", "closed_keys", "marks")
_TABLES_WITH_A_COLUMN = """
    SELECT t.name FROM sqlite_master AS t, pragma_table_info(t.name) AS c
    WHERE t.type = 'table' AND c.name = ?
"""
_DROP_SWITCHES_THAT_ARE_OFF = """
    DELETE FROM switches WHERE project = ?2 AND NOT enabled
    AND routine IN (SELECT routine FROM switches WHERE project = ?1 AND enabled)
"""
_DROP_SWITCH_THAT_IS_OFF = f"""
    DELETE FROM switches WHERE project = ?1 AND routine = ?3 AND NOT enabled
    AND EXISTS (SELECT 1 FROM switches WHERE {_OF_ROUTINE})
"""
# Where two credentials meet, the older goes. That leaves the newer free to move, or to stay.
_DROP_OLDER_TOKENS_OF_PROJECTS = """
    DELETE FROM tokens AS old WHERE project IN (?1, ?2) AND EXISTS (
        SELECT 1 FROM tokens WHERE project IN (?1, ?2) AND routine = old.routine COLLATE NOCASE
        AND created_at > old.created_at
    )
"""
_DROP_OLDER_WEBHOOK = """
    DELETE FROM webhooks WHERE project IN (?1, ?2)
    AND created_at < (SELECT max(created_at) FROM webhooks WHERE project IN (?1, ?2))
"""
_OF_EITHER_NAME = "project = ?1 AND routine COLLATE NOCASE IN (?2, ?3)"
_DROP_OLDER_TOKEN_OF_NAMES = f"""
    DELETE FROM tokens WHERE {_OF_EITHER_NAME}
    AND created_at < (SELECT max(created_at) FROM tokens WHERE {_OF_EITHER_NAME})
"""


class Projects(Table[Project]):
    name = "projects"
    key = ("id",)
    model = Project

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

    def with_same_token(self, project: Project) -> list[Project]:
        """Return the entries of its repository's copies, and of the places where that has been."""
        return self._where("token = ? AND git_dir != ?", project.token, project.git_dir)

    def merge(self, peer: Project, home: Project) -> None:
        """Move a peer's history and switches to the home. Of two switches, one that is on stays."""
        execute = self.database.execute
        ids = (peer.id, home.id)
        with self.database.transaction():
            self.add(home)
            execute(
                "UPDATE projects SET search_path = ? WHERE id = ? AND search_path = ''",
                peer.search_path,
                home.id,
            )
            execute(_DROP_SWITCHES_THAT_ARE_OFF, *ids)
            execute(_DROP_OLDER_TOKENS_OF_PROJECTS, *ids)
            execute(_DROP_OLDER_WEBHOOK, *ids)
            for table in self._tables_with("project"):
                execute(f"UPDATE OR IGNORE {table} SET project = ?2 WHERE project = ?1", *ids)
            # Both may have run for one due time.
            execute(
                "UPDATE runs SET project = ?2, occurrence = occurrence || ?1 WHERE project = ?1",
                *ids,
            )
            execute("DELETE FROM marks WHERE project = ?", peer.id)
            self.remove(peer)

    def rename_routine(self, project: Project, old: str, new: str) -> None:
        """Move the routine's rows to the new name.

        What the new name has already stays, except a switch that is off, and an older token.
        """
        if old == new:
            return
        execute = self.database.execute
        names = (project.id, old, new)
        execute(_DROP_SWITCH_THAT_IS_OFF, *names)
        execute(_DROP_OLDER_TOKEN_OF_NAMES, *names)
        for table in self._tables_with("routine"):
            execute(f"UPDATE OR IGNORE {table} SET routine = ?3 WHERE {_OF_ROUTINE}", *names)
        # Both may have run for one due time.
        execute(
            f"UPDATE runs SET routine = ?3, occurrence = occurrence || id WHERE {_OF_ROUTINE}",
            *names,
        )
        self.clear_name(project, old)

    def clear_name(self, project: Project, routine: str) -> None:
        """Drop what a routine that takes this name must not inherit. The history stays."""
        for table in _NOT_HISTORY:
            self.database.execute(f"DELETE FROM {table} WHERE {_OF_ROUTINE}", project.id, routine)

    def _tables_with(self, column: str) -> list[str]:
        """Return the tables that have the column. The schema is asked, so none is forgotten."""
        return [row[0] for row in self.database.rows(_TABLES_WITH_A_COLUMN, column)]
