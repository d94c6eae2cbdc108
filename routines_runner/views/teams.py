"""What a person is told of a shared routine's team."""

from collections.abc import Iterator, Sequence

from routines_runner.cadence.durations import format_duration
from routines_runner.store.context import Context
from routines_runner.team.exchange import known
from routines_runner.team.membership import Teammate, team_of
from routines_runner.views.times import moment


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


def unheard(projects: Sequence[Context]) -> list[str]:
    """Return a notice for each project whose teammates' runs may be missing. It asks no remote."""
    return [notice for ctx in projects if (notice := _unheard(ctx))]


def _unheard(ctx: Context) -> str | None:
    switches = ctx.store.switches.with_upstream()
    own = (each for each in switches if each.project == ctx.project.id and each.enabled)
    exchanges = (known(ctx, switch) for switch in own if switch.shared)
    failures = {last.trouble_since: last.trouble for last in exchanges if last.trouble_since}
    if not failures:
        return None
    since = min(failures)
    cause = str(failures[since]).rstrip(".")
    return (
        f"The team of {ctx.project.root.name} has not been heard since {moment(since, ctx.now)}, "
        f"so this may be behind: {cause}."
    )


def _named(member: Teammate) -> str:
    remarks = ["this machine"] if member.is_this_machine else []
    if member.standby:
        remarks.append(f"standby {format_duration(member.standby)}")
    return f"{member.name} ({', '.join(remarks)})" if remarks else member.name
