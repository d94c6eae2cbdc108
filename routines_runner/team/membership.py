"""Join a team or leave it, keep up with it, and say who is in it."""

from collections import defaultdict
from contextlib import suppress
from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from routines_runner.definition.library import Library
from routines_runner.definition.loading import Definition
from routines_runner.errors import RoutinesError, UsageError
from routines_runner.models.outcomes import Status
from routines_runner.models.routine import Routine
from routines_runner.models.switch import Switch
from routines_runner.proposals.branch import pending_proposals
from routines_runner.repo import remotes
from routines_runner.repo.default_branch import default_branch
from routines_runner.repo.git import GitError
from routines_runner.repo.project import absence
from routines_runner.settings import Settings
from routines_runner.store.context import Context
from routines_runner.store.key_values import StateKey
from routines_runner.store.state import Store
from routines_runner.team import followers, history, taking_up
from routines_runner.team.claims import is_live
from routines_runner.team.exchange import exchange, known, share
from routines_runner.team.listing import Tips
from routines_runner.team.record import RecordError
from routines_runner.team.remote import HOW_TO_ALLOW_IT, poll_together

POLL_SECONDS = 60


class Teammate(Struct, frozen=True):
    name: str
    standby: float
    is_this_machine: bool


class TeamStatus(Struct, frozen=True):
    """As of the last exchange with the remote."""

    members: list[Teammate]
    running: dict[str, str]  # the others' runs, and who took each
    trouble: str | None


def upstream(ctx: Context) -> str | None:
    with suppress(GitError):  # no repository, or no way to tell its default branch
        default = default_branch(ctx.project)
        return default.upstream if default else None
    return None


def definition_to_enable(ctx: Context, name: str, *, fetch: bool = True) -> Definition | None:
    """Return the remote's copy if it says to follow the remote, and otherwise this clone's."""
    library = Library(ctx.project, ctx.settings)  # which knows of no switch
    local = library.on_default_branch(name)
    branch = upstream(ctx)
    wants_it = bool(local and local.routine and local.routine.follow)
    may_follow = wants_it or local is None or ctx.library.upstream_of(name)
    if fetch and branch and may_follow:
        with suppress(GitError):  # joining says so, if it matters
            remotes.fetch_base(ctx.project, branch)
    pushed = library.on_remote(name, branch) if branch else None
    if pushed:
        follows = pushed.routine.follow if pushed.routine else wants_it
        if follows:
            return pushed
    if local and wants_it:
        if not branch:
            fix = "add one with `git remote add`, and push"
            raise UsageError(f"{local.file} follows the remote, and there is none; {fix}")
        lack = "has a copy that does not" if pushed else "does not have it"
        raise UsageError(f"{local.file} follows the remote, but {branch} {lack}; push, or pull")
    if pushed and not (local or library.on_disk(name)):
        pushed.valid()
        raise UsageError(f"{pushed.file} is only on {branch}, and does not follow it; pull first")
    return local


def check_options(routine: Routine, frequency: str | None, standby: float | None) -> None:
    """Raise if an option of `enable` is only for a team, or is not for one."""
    if standby and not routine.shared:
        raise UsageError(f"--standby is only for a shared routine, which {routine.name} is not")
    if frequency is not None and routine.shared:
        raise UsageError("--frequency cannot be shared; change the file's, and push it")


def join_or_leave(ctx: Context, switch: Switch) -> None:
    """Call it before the new switch is stored. Joining is a push, which proves that claims work."""
    earlier = ctx.switch(switch.routine)
    if switch.shared:
        try:
            exchange(ctx, switch, prove=True)
            followers.start_following(ctx, switch)
        except remotes.RefusedError as error:
            cause = f"{switch.routine} cannot join its team: {error}"
            raise RoutinesError(f"{cause}; {HOW_TO_ALLOW_IT}") from None
        except (GitError, RecordError) as error:
            raise RoutinesError(f"{switch.routine} cannot join its team: {error}") from None
    elif earlier and earlier.shared:
        with suppress(GitError, RecordError):
            exchange(ctx, replace(earlier, enabled=False))
        ctx.store.key_values.set(StateKey.TEAM, None, switch)


def poll(store: Store, settings: Settings, now: datetime) -> None:
    """Hear of pushed files and of the others' runs, and share what could not be shared before."""
    by_upstream = defaultdict[tuple[str, str], list[Switch]](list)
    for switch in store.switches.with_upstream():
        assert switch.upstream
        by_upstream[switch.project, switch.upstream].append(switch)
    for (project, branch), switches in by_upstream.items():
        ctx = Context.by_id(store, project, settings, now)
        if ctx and not absence(ctx.project):
            _poll_project(ctx, branch, switches)


def _poll_project(ctx: Context, branch: str, switches: list[Switch]) -> None:
    """Poll the routines that follow one branch. When nothing has changed, this is one request."""
    shared = [s for s in switches if s.shared and (s.enabled or _has_loose_ends(ctx, s))]
    polled = _tips(ctx, branch, shared)
    has_the_branch = False
    for switch in shared:
        if switch.enabled and switch.armed.after and ctx.settings.outbound:
            with suppress(GitError):  # sharing meets that too, and records it
                followers.follow_teammates(ctx.at(ctx.now), switch, polled)
        trouble = share(ctx.at(ctx.now), switch.routine, polled)
        has_the_branch = has_the_branch or not trouble
        if switch.enabled and not trouble:
            taking_up.take_up_what_was_handed_back(ctx.at(ctx.now), switch)
    if not has_the_branch and any(s.enabled and not s.shared for s in switches):
        with suppress(GitError):
            remotes.fetch_base(ctx.project, branch)


def _tips(ctx: Context, branch: str, shared: list[Switch]) -> Tips:
    """Return where their records are, if asking for all at once saves a request."""
    names = {switch.routine for switch in shared}
    for switch in shared:
        names.update(followers.records_read(ctx, switch))
    if len(names) > 1 and ctx.settings.outbound:
        with suppress(GitError, RecordError):  # each routine then meets that, and records it
            return poll_together(ctx.project, branch, sorted(names))
    return {}


def team_of(ctx: Context, routine: str) -> TeamStatus | None:
    switch = ctx.switch(routine)
    if not (switch and switch.shared):
        return None
    last = known(ctx, switch)
    record = last.copy.record
    live = (team_run for team_run in record.runs if is_live(team_run, ctx.now.timestamp()))
    return TeamStatus(
        [Teammate(m.name, m.standby, id == last.member) for id, m in record.members.items()],
        {claim.run: claim.member for claim in live if not history.own_run(ctx, switch, claim)},
        last.trouble,
    )


def _has_loose_ends(ctx: Context, switch: Switch) -> bool:
    """Whether either side has yet to hear of this member's leaving, an ending or a verdict."""
    if history.awaits_an_ending(ctx, switch) or pending_proposals(ctx, switch.routine):
        return True
    last = known(ctx, switch)
    record = last.copy.record
    claims = (team_run for team_run in record.runs if team_run.status is Status.RUNNING)
    is_listed = last.member in record.members
    return bool(last.trouble) or is_listed or any(history.own_run(ctx, switch, c) for c in claims)
