"""What a person is told of a shared routine's team."""

from collections.abc import Iterator

from routines_runner.cadence.durations import format_duration
from routines_runner.errors import UsageError
from routines_runner.models.routine import Routine
from routines_runner.operations.projects import routine_name
from routines_runner.store.context import Context
from routines_runner.team.exchange import share
from routines_runner.team.membership import Teammate, team_of


def check_options(routine: Routine, frequency: str | None, standby: float | None) -> None:
    if standby and not routine.shared:
        raise UsageError(f"--standby is only for a shared routine, which {routine.name} is not")
    if frequency is not None and routine.shared:
        raise UsageError("--frequency cannot be shared; change the file's, and push it")


def describe(ctx: Context, name: str) -> Iterator[str]:
    """It asks nothing of the remote, which the daemon does every minute."""
    team = team_of(ctx, name)
    if team is None:
        return
    yield f"Enabled by {', '.join(map(_named, team.members)) or 'nobody'}."
    for run, member in team.running.items():
        yield f"{member} is running it (run {run})."
    if team.trouble:
        yield f"For now no run is claimed here, as {team.trouble}."


def tell_the_team(ctx: Context, name: str) -> list[str]:
    """Share what has changed, and return a warning if that has to wait."""
    trouble = share(ctx, routine_name(ctx, name))
    warning = f"Warning: the team was not reached ({trouble}); the daemon keeps trying."
    return [warning] if trouble else []


def _named(member: Teammate) -> str:
    remarks = ["this machine"] if member.is_this_machine else []
    if member.standby:
        remarks.append(f"standby {format_duration(member.standby)}")
    return f"{member.name} ({', '.join(remarks)})" if remarks else member.name
