"""What a person is told of a shared routine's team."""

from collections.abc import Iterator

from routines_runner.cadence.durations import format_duration
from routines_runner.store.context import Context
from routines_runner.team.membership import Teammate, team_of


def describe(ctx: Context, name: str) -> Iterator[str]:
    """Describe the team as it was last seen. The daemon asks the remote every minute."""
    team = team_of(ctx, name)
    if team is None:
        return
    yield f"Enabled by {', '.join(map(_named, team.members)) or 'nobody'}."
    for run, member in team.running.items():
        yield f"{member} is running it (run {run})."
    if team.trouble:
        yield f"For now no run is claimed here, as {team.trouble}."


def _named(member: Teammate) -> str:
    remarks = ["this machine"] if member.is_this_machine else []
    if member.standby:
        remarks.append(f"standby {format_duration(member.standby)}")
    return f"{member.name} ({', '.join(remarks)})" if remarks else member.name
