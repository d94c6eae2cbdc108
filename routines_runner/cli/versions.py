"""stats --by-version."""

from datetime import datetime

from msgspec.structs import asdict

from routines_runner.cli.layout import print_filled_columns
from routines_runner.cli.output import print_json, say
from routines_runner.models.runs import Cost
from routines_runner.store.context import Context
from routines_runner.system import clock
from routines_runner.system.text import one_line
from routines_runner.views.stats import Version, stats_by_version

_HEADINGS = ("Version", "Since", "Runs", "Success", "Mean cost", "Accepted", "Rejected", "Commit")


def print_versions(ctx: Context, name: str, since: datetime, *, as_json: bool) -> None:
    versions = stats_by_version(ctx, name, since)
    if as_json:
        print_json(list(map(_json, versions)))
    elif not versions:
        say(f"No run of {name} has succeeded or failed since {since.astimezone():%Y-%m-%d}.")
    else:
        print_filled_columns(_HEADINGS, map(_row, versions))
        if not any(version.current for version in versions):
            say("", "None of these runs is known to have followed the file as it is now.")


def _json(row: Version) -> dict[str, object]:
    first, last = clock.iso(row.first_run_at), clock.iso(row.last_run_at)
    return asdict(row) | {"first_run_at": first, "last_run_at": last}


def _row(row: Version) -> tuple[str, ...]:
    commit = f"{row.commit[:7]} {row.commit_subject}" if row.commit else "not found in git"
    return (
        row.version[:7] if row.version else "unknown",
        f"{row.first_run_at.astimezone():%b %d}",
        str(row.runs),
        f"{row.success_rate:.0%}",
        "" if row.cost_usd is None else str(Cost(row.mean_cost_usd, row.cost_estimated)),
        str(row.accepted),
        str(row.rejected),
        one_line(commit, 60) if row.version else "",
    )
