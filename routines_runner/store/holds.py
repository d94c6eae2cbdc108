"""The holds on engines, models, secrets and the machine."""

from datetime import datetime
from pathlib import Path

from routines_runner.models.holds import Hold
from routines_runner.models.outcomes import Reason
from routines_runner.store.table import Table
from routines_runner.system import machine


class Holds(Table[Hold]):
    name = "holds"
    key = ("subject",)
    model = Hold

    def active(self, now: datetime) -> dict[str, Hold]:
        """By subject. A hold on the machine lasts for as long as its cause does."""
        holds = self._where("reason != ? OR until > ?", Reason.USAGE_LIMIT, now)
        return {
            hold.subject: hold
            for hold in holds
            if hold.reason is not Reason.MACHINE
            or hold.until > now
            or (machine.full_disk(Path(hold.subject)) if hold.project else machine.fault())
        }

    def any_for(self, reason: Reason) -> bool:
        return self._first("reason = ?", reason) is not None

    def remove_for(self, reason: Reason) -> None:
        self.database.execute("DELETE FROM holds WHERE reason = ?", reason)
