"""What a person is told of a shared routine's team."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta

from routines_runner.cadence.durations import format_duration
from routines_runner.models.switch import Switch
from routines_runner.proposals.branch import pending_proposals
from routines_runner.store.context import Context
from routines_runner.system import daemon_ipc
from routines_runner.team.exchange import known
from routines_runner.team.hearing import last_heard
from routines_runner.team.membership import POLL_SECONDS, Teammate, team_of
from routines_runner.views.lookup import known_name
from routines_runner.views.times import moment

_FRESH_FOR = timedelta(seconds=3 * POLL_SECONDS)
_NEVER = datetime.min.replace(tzinfo=UTC)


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


def unheard(projects: Sequence[Context], name: str | None = None) -> list[str]:
    """Return a notice for each project whose teammates' runs may be missing. It asks no remote.

    With a name, only that routine counts.
    """
    return [notice for ctx in projects if (notice := _unheard(ctx, name))]


def _unheard(ctx: Context, name: str | None) -> str | None:
    """Speak of the routine that has gone longest unheard."""
    for switch in sorted(_shared(ctx, name), key=lambda each: last_heard(each) or _NEVER):
        if cause := _why_behind(ctx, switch):
            heard = last_heard(switch)
            since = f"since {moment(min(heard, ctx.now), ctx.now)}" if heard else "lately"
            team = f"The team of {ctx.project.root.name}"
            return f"{team} has not been heard {since}, so this may be behind: {cause}."
    return None


def _shared(ctx: Context, name: str | None) -> list[Switch]:
    """Return the switches of the shared routines that are on, or have a proposal pending."""
    switches = ctx.store.switches.with_upstream()
    shared = [each for each in switches if each.project == ctx.project.id and each.shared]
    if name and shared:
        routine = known_name(ctx, name)
        shared = [each for each in shared if each.routine == routine]
    return [each for each in shared if each.enabled or pending_proposals(ctx, each.routine)]


def _why_behind(ctx: Context, switch: Switch) -> str | None:
    if trouble := known(ctx, switch).trouble:
        return trouble.rstrip(".")
    if not daemon_ipc.daemon_runs():
        return "no daemon is running to ask"
    heard = last_heard(switch)
    if heard is None or ctx.now - heard > _FRESH_FOR:
        return "the daemon has yet to ask again"
    return None


def _named(member: Teammate) -> str:
    remarks = ["this machine"] if member.is_this_machine else []
    if member.standby:
        remarks.append(f"standby {format_duration(member.standby)}")
    return f"{member.name} ({', '.join(remarks)})" if remarks else member.name
