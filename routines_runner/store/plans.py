"""The plan of each running attempt. It is written when the run starts."""

import msgspec

from routines_runner.models.plan import RunPlan
from routines_runner.store.table import Queries, as_json
from routines_runner.system.hiding import sealed


class Plans(Queries):
    def get(self, run_id: str) -> RunPlan | None:
        data = self.database.value("SELECT plan FROM plans WHERE run = ?", run_id)
        return msgspec.json.decode(data, type=RunPlan) if data else None

    def put(self, plan: RunPlan) -> None:
        sql = "INSERT OR REPLACE INTO plans VALUES (?, ?)"
        self.database.execute(sql, plan.run.id, as_json(plan))

    def remove(self, run_id: str) -> None:
        self.database.execute("DELETE FROM plans WHERE run = ?", run_id)

    def reseal(self) -> None:
        """Seal the secrets that rows hold in clear."""
        with self.database.transaction():
            for (data,) in list(self.database.rows("SELECT plan FROM plans")):
                plan = msgspec.json.decode(data, type=RunPlan)
                if sealed(plan) != plan:
                    self.put(plan)
