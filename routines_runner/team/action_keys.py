"""A team's actions: who is doing which, the keys that are closed, and the requests that wait."""

import msgspec
from msgspec.structs import replace

from routines_runner.definition.grants import excess
from routines_runner.messages import errands
from routines_runner.models.actions import ActionRequest
from routines_runner.models.entry_ids import entry_id
from routines_runner.models.errands import ActionTerms, ClosedKey, Closure, Errand
from routines_runner.models.records import Delivery, Message, MessageKind
from routines_runner.models.switch import Switch
from routines_runner.store.context import Context
from routines_runner.system.hiding import hidden
from routines_runner.system.leaving import Audience, leaving
from routines_runner.system.text import hashed, head, one_line
from routines_runner.team.record import (
    LONGEST_NAME,
    LONGEST_TEXT,
    MOST_WAITING,
    Record,
    SharedKey,
    SharedRequest,
)
from routines_runner.team.synced_tables import SyncedTable


def without_idle_claims(ctx: Context, switch: Switch, member: str, record: Record) -> Record:
    """Give up this member's claims, but for those whose try is under way or in doubt.

    The outbox is the only note of a claim, so one is given up whatever crashed in between.
    """
    if not record.doing:
        return record
    held = {
        label
        for label, each in errands.open_by_label(ctx, switch.routine).items()
        if each.action.doubts
    }
    doing = {label: who for label, who in record.doing.items() if who != member or label in held}
    return replace(record, doing=doing)


class Keys(SyncedTable[SharedKey]):
    def read(self) -> dict[str, SharedKey]:
        closed = self.ctx.store.closed_keys.of_routine(self.switch.project, self.switch.routine)
        return {key.label: _as_shared(key, self.agreed.get(key.label)) for key in closed}

    def write(self, key: str, value: SharedKey | None) -> bool:
        if value is None:  # the record keeps only the newest, but this machine forgets none
            return False
        closed = ClosedKey(
            project=self.switch.project,
            routine=self.switch.routine,
            label=key,
            at=self.ctx.now,
            **msgspec.structs.asdict(value),
        )
        if closed.reason and not self.trusts_reasons():
            closed = replace(closed, reason_relayed=True)
        with self.ctx.store.transaction():
            own = self.ctx.store.closed_keys.get(closed.project, closed.routine, key)
            if own and own.state in (Closure.DONE, value.state):
                return False
            self.ctx.store.closed_keys.put(closed)
            message = errands.open_by_label(self.ctx, self.switch.routine).get(key)
            if message and message.state is not Delivery.SENDING:  # or its sender sees to it
                self.ctx.store.messages.update(message, state=errands.ENDINGS[value.state])
        return True

    def prefer(self, key: str, own: SharedKey, theirs: SharedKey) -> SharedKey:
        return own if own.state is Closure.DONE else theirs


class Waiting(SyncedTable[SharedRequest]):
    """The requests that await a person, for members who have enabled `answers: true`.

    A teammate's comes with no terms. It gets this member's own, and always waits for a person.
    """

    def read(self) -> dict[str, SharedRequest]:
        if not self.switch.shares_answers:
            return {}
        shared = {}
        for label, message in errands.open_by_label(self.ctx, self.switch.routine).items():
            is_for_a_person = message.state is Delivery.DRAFT or message.action.is_accepted
            text = leaving(message.body, Audience.TEAM)
            if is_for_a_person and head(text, LONGEST_TEXT) == text:  # half of it would mislead
                request = message.action.request
                shared[label] = SharedRequest(message.run, request.heading, request.args, text)
        return shared

    def merged(self, shared: dict[str, SharedRequest]) -> dict[str, SharedRequest]:
        """Add only as many as fit. To drop one would withdraw it."""
        if not self.switch.shares_answers:
            return shared
        merged = super().merged(shared)
        known = {label: request for label, request in merged.items() if label in shared}
        return dict(list((known | merged).items())[:MOST_WAITING])

    def take_in(self, shared: dict[str, SharedRequest]) -> dict[str, SharedRequest]:
        if not self.switch.shares_answers:
            return {}
        return {label: each for label, each in super().take_in(shared).items() if label in shared}

    def write(self, key: str, value: SharedRequest | None) -> bool:
        messages = self.ctx.store.messages
        new = self._as_message(key, value) if value else None
        if new is None and (value or key not in self.agreed):
            return False
        with self.ctx.store.transaction():
            before = errands.open_by_label(self.ctx, self.switch.routine).get(key)
            is_closed = self.ctx.store.closed_keys.get(
                self.switch.project, self.switch.routine, key
            )
            if is_closed or self.read().get(key) != self.own.get(key):
                return False
            if before and (before.action.doubts or key not in self.own):
                return False
            if before:
                messages.update(before, state=Delivery.REPLACED if new else Delivery.WITHDRAWN)
            if new:
                messages.put(new)
        return True

    def _as_message(self, label: str, theirs: SharedRequest) -> Message | None:
        """Return a teammate's request as a draft here. None if this member has not allowed it."""
        ctx = self.ctx
        name, _, key = label.partition(" ")
        request = hidden(ActionRequest(name, key, theirs.heading, theirs.args))
        run = ctx.store.runs.get(theirs.run)
        if run is None or (run.project, run.routine) != (self.switch.project, self.switch.routine):
            return None
        routine = ctx.library.automatic_routine(run.routine)
        if routine is None or name not in routine.actions or excess(self.switch.allowed, routine):
            return None
        action = routine.actions[name]
        if any(action.faults(request, theirs.text, run.item_id)):
            return None
        # So that no push can change what an id stands for.
        content = hashed(msgspec.json.encode([label, theirs]).decode())[:12]
        return Message(
            incident=entry_id(run.id, content),
            channel=label,
            kind=MessageKind.ACTION,
            run=run.id,
            title=run.routine,
            body=hidden(theirs.text),
            created_at=ctx.now,
            state=Delivery.DRAFT,
            errand=Errand(request, ActionTerms(action, routine.env)),
        )


def _as_shared(key: ClosedKey, agreed: SharedKey | None) -> SharedKey:
    reason = one_line(key.reason) if key.reason else None
    is_relayed = key.reason_relayed
    if agreed and reason == agreed.reason:  # this member's distrust of it is not the team's
        is_relayed = agreed.reason_relayed
    return SharedKey(
        state=key.state,
        heading=one_line(key.heading),
        item=one_line(key.item, LONGEST_NAME),
        is_a_verdict=key.is_a_verdict,
        reason=reason,
        reason_relayed=is_relayed,
    )
