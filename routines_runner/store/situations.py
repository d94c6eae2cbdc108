"""What each run was given. It is apart from the history, and is deleted with its run."""

import msgspec

from routines_runner.models.situation import Situation
from routines_runner.store import long_text
from routines_runner.store.table import Queries


class Situations(Queries):
    def get(self, run_id: str) -> Situation | None:
        data = self.database.value("SELECT situation FROM situations WHERE run = ?", run_id)
        return long_text.whole(run_id, msgspec.json.decode(data, type=Situation)) if data else None

    def put(self, run_id: str, situation: Situation) -> None:
        with self.database.transaction():
            data = msgspec.json.encode(long_text.shortened(run_id, situation))
            self.database.execute("INSERT OR REPLACE INTO situations VALUES (?, ?)", run_id, data)
