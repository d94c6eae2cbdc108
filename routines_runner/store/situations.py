"""What each run was given. It is apart from the history, and is deleted with its run."""

import msgspec

from routines_runner.models.situation import Situation
from routines_runner.store import long_text
from routines_runner.store.table import Queries, as_json
from routines_runner.system import known_secrets


class Situations(Queries):
    def get(self, run_id: str) -> Situation | None:
        data = self.database.value("SELECT situation FROM situations WHERE run = ?", run_id)
        if not data:
            return None
        return long_text.whole(run_id, msgspec.json.decode(data, type=Situation))

    def put(self, run_id: str, situation: Situation) -> None:
        with self.database.transaction():
            data = as_json(long_text.shortened(run_id, situation))
            self.database.execute("INSERT OR REPLACE INTO situations VALUES (?, ?)", run_id, data)

    def reseal(self) -> None:
        """Seal the secrets that rows hold in clear."""
        redactor = known_secrets.redactor_without_words()
        rows = self.database.rows("SELECT run, situation FROM situations")
        with_secrets = [(run_id, data) for run_id, data in rows if redactor.spans(data.decode())]
        for run_id, data in with_secrets:
            new = as_json(msgspec.json.decode(data, type=Situation))
            if new != data:
                sql = "UPDATE situations SET situation = ? WHERE run = ? AND situation = ?"
                self.database.execute(sql, new, run_id, data)
