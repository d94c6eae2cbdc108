"""One exchange with the remote: read the record, add what is new here, swap, take in the rest."""

import getpass
import os
import socket
from collections.abc import Callable
from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from routines_runner.errors import RoutinesError
from routines_runner.messages.outbox import OUTBOUND_OFF
from routines_runner.models.project import Project
from routines_runner.models.switch import Switch
from routines_runner.proposals.branch import pending_proposals
from routines_runner.repo.git import GitError, git_of, repository_lock
from routines_runner.store.context import Context
from routines_runner.store.key_values import StateKey
from routines_runner.system.text import hashed, one_line
from routines_runner.team import hearing, history
from routines_runner.team.action_keys import Keys, Waiting, without_idle_claims
from routines_runner.team.listing import Tips
from routines_runner.team.proposals import Proposals
from routines_runner.team.record import LONGEST_NAME, Member, Memory, Record, RecordError, trimmed
from routines_runner.team.remote import Copy, Remote
from routines_runner.team.renames import FormerRecords, former_names
from routines_runner.team.synced_tables import Items, Texts

Change = Callable[[Record], Record]

_RACES = 10  # that one exchange may lose
# In seconds. A member that vanishes without `disable` is listed only so long.
_LISTED_FOR = 30 * 86_400
_LISTED_AGAIN_AFTER = 7 * 86_400


class Known(Struct, frozen=True):
    """What this machine keeps between exchanges."""

    member: str  # its id in the record; a clone's own would be copied along with the folder
    copy: Copy = Copy()
    agreed: Memory = Memory()
    trouble: str | None = None  # why the last one failed
    trouble_since: datetime | None = None
    searched: str | None = None  # the commit up to which renames of its file have been looked for
    former_names: tuple[str, ...] = ()  # whose records are still to be carried over


def known(ctx: Context, switch: Switch) -> Known:
    return ctx.store.key_values.get(StateKey.TEAM, Known, switch) or Known(os.urandom(6).hex())


def note_former_name(ctx: Context, switch: Switch, name: str) -> None:
    """Have the next exchange carry that name's record over, even if git sees no rename."""
    before = known(ctx, switch)
    _keep(ctx, switch, before, replace(before, former_names=(*before.former_names, name)))


def member_name(project: Project) -> str:
    git = git_of(project)
    name = git.ask("config", "routines.member")
    if not name:
        person = git.ask("config", "user.name") or getpass.getuser()
        name = f"{person} on {socket.gethostname().partition('.')[0]}"
    return one_line(name, LONGEST_NAME)


def exchange(
    ctx: Context,
    switch: Switch,
    change: Change = lambda record: record,
    *,
    prove: bool = False,
    polled: Tips | None = None,
) -> Record:
    """Return the record as it now is on the remote. `prove` pushes even if nothing has changed.

    `change` is called again after a lost race, and after a push whose reply was lost. It must then
    leave alone a record that already has the change. Never call this inside a transaction.
    """
    with repository_lock(ctx.project, f"team-{hashed(switch.routine)[:12]}"):
        before = known(ctx, switch)
        try:
            if not ctx.settings.outbound:
                raise RecordError(f"a shared routine has to push, and {OUTBOUND_OFF}")
            if ctx.store.key_values.get(StateKey.PERSONAL, bool, switch):
                fix = f"enable {switch.routine} again to set them aside"
                raise RecordError(f"it holds your personal routine's notes; {fix}")
            after = _Exchange(ctx, switch, before).carry_out(change, prove, polled)
        except (GitError, RecordError) as error:
            since = before.trouble_since or ctx.now
            _keep(ctx, switch, before, replace(before, trouble=str(error), trouble_since=since))
            raise
        _keep(ctx, switch, before, after)
        _take_in_news(ctx, switch, after.copy.record)
        hearing.note(ctx, switch)
    return after.copy.record


def share(ctx: Context, routine: str, polled: Tips | None = None) -> str | None:
    """Bring a shared routine's memory up to date both ways. If that must wait, say why."""
    switch = ctx.switch(routine)
    try:
        if switch and switch.shared:
            exchange(ctx, switch, polled=polled)
    except (RoutinesError, OSError) as error:
        return str(error)
    return None


def _keep(ctx: Context, switch: Switch, before: Known, after: Known) -> None:
    if after != before:
        ctx.store.key_values.set(StateKey.TEAM, after, switch)


def _take_in_news(ctx: Context, switch: Switch, record: Record) -> None:
    """Mark as handled what a teammate has followed up on."""
    if not record.news:
        return
    for proposal in pending_proposals(ctx, switch.routine):
        with ctx.store.transaction():
            handled = dict.fromkeys([*ctx.store.follow_ups.of(proposal).handled, *record.news])
            ctx.store.follow_ups.update(proposal, handled=tuple(handled))


class _Exchange:
    def __init__(self, ctx: Context, switch: Switch, before: Known) -> None:
        assert switch.upstream
        self._ctx = ctx
        self._switch = switch
        self._before = before
        self._remote = Remote(ctx.project, switch.routine, switch.upstream)
        self._member = Member(member_name(ctx.project), switch.standby, int(ctx.now.timestamp()))

    def carry_out(self, change: Change, prove: bool, polled: Tips | None) -> Known:
        copy = self._remote.read(self._before.copy, polled)
        # A record that was started afresh is told everything again.
        agreed = self._before.agreed if copy.commit else Memory()
        tip = self._remote.branch_tip
        former = self._former_records(tip, copy)
        former.move_verdicts()
        for races_left in reversed(range(_RACES)):
            # The endings are read first, so that none goes out ahead of what its run left behind.
            record = self._with_this_member(former.added_to(copy.record))
            record = history.with_own_endings(self._ctx, self._switch, record)
            record = without_idle_claims(self._ctx, self._switch, self._before.member, record)
            keys = Keys(self._ctx, self._switch, agreed.keys)
            waiting = Waiting(self._ctx, self._switch, agreed.waiting)
            texts = Texts(self._ctx, self._switch, agreed.texts)
            items = Items(self._ctx, self._switch, agreed.items)
            proposals = Proposals(self._ctx, self._switch, agreed.proposals)
            theirs = record.memory
            memory = Memory(
                texts.merged(theirs.texts),
                items.merged(theirs.items),
                proposals.merged(theirs.proposals),
                theirs.older_items,
                keys.merged(theirs.keys),
                waiting.merged(theirs.waiting),
            )
            record = trimmed(change(replace(record, memory=memory)))
            if record == copy.record and not prove:
                break
            try:
                if prove and copy.commit is None:  # only the push that replaces a ref is forced
                    copy = self._remote.swap(copy, record)
                copy = self._remote.swap(copy, record)
                break
            except GitError:
                tried_on = copy
                copy = self._remote.read(copy)
                if copy.commit == tried_on.commit or not races_left:
                    raise
                prove = prove and copy.record != record
        memory = copy.record.memory
        agreed = Memory(
            texts.take_in(memory.texts),
            items.take_in(memory.items),
            proposals.take_in(memory.proposals),
            keys=keys.take_in(memory.keys),
        )
        history.take_in(self._ctx, self._switch, copy.record)  # a request needs its run's row
        agreed = replace(agreed, waiting=waiting.take_in(memory.waiting))
        return Known(
            self._before.member, copy, agreed, searched=tip, former_names=former.still_running
        )

    def _former_records(self, tip: str, own: Copy) -> FormerRecords:
        found = former_names(self._ctx.project, self._switch.routine, tip, self._before.searched)
        return FormerRecords(self._ctx, self._switch, [*self._before.former_names, *found], own)

    def _with_this_member(self, record: Record) -> Record:
        id = self._before.member
        own = self._member
        now = self._member.listed_at
        members = {k: m for k, m in record.members.items() if now - m.listed_at < _LISTED_FOR}
        if id in members and abs(now - members[id].listed_at) < _LISTED_AGAIN_AFTER:
            own = replace(own, listed_at=members[id].listed_at)  # so there is nothing to push
        if self._switch.enabled:
            members[id] = own
        else:
            members.pop(id, None)
        return replace(record, members=members)
