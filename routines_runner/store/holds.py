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
        """Return the holds that are in force, by subject."""
        holds = self._where("reason != ? OR until > ?", Reason.USAGE_LIMIT, now)
        return {hold.subject: hold for hold in holds if not _is_mended(hold, now)}

    def any_for(self, reason: Reason) -> bool:
        return self._first("reason = ?", reason) is not None

    def remove_for(self, reason: Reason) -> None:
        self.database.execute("DELETE FROM holds WHERE reason = ?", reason)


def _is_mended(hold: Hold, now: datetime) -> bool:
    """Whether it is a hold on the machine whose least time is up, and whose cause has gone."""
    if hold.reason is not Reason.MACHINE or hold.until > now:
        return False
    if hold.project:
        return not machine.full_disk(Path(hold.subject))
    return not machine.fault()
