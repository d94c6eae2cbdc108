"""The kinds of thing that a team remembers, and how this machine's and the record's are merged.

Each is compared with what the two last agreed on. So nothing that changes a note, an item or a
proposal need know of the team, and what was changed offline is shared later.
"""

from abc import ABC, abstractmethod
from typing import Generic, TypeVar

from routines_runner.definition.sharing import fixes_the_text
from routines_runner.models.records import ItemRecord, ItemState
from routines_runner.models.switch import Switch
from routines_runner.repo import notes
from routines_runner.store.context import Context
from routines_runner.system import known_secrets
from routines_runner.system.hiding import revealed
from routines_runner.system.item_ids import ids_for
from routines_runner.system.leaving import Audience, leaving
from routines_runner.system.redactor import REDACTED, is_no_chance
from routines_runner.system.text import clean, head
from routines_runner.team import guidance
from routines_runner.team.record import SharedItem, is_a_name

Value = TypeVar("Value")

GUIDANCE = "guidance"
_NOTES = "notes"


def to_share(text: str, agreed: str | None) -> str:
    """Return a stored text as the record would have it."""
    in_record = set((agreed or "").split("\n"))
    return "\n".join(_line_to_share(line, in_record) for line in text.split("\n"))


def _line_to_share(line: str, in_record: set[str]) -> str:
    """Return the line without its secrets.

    A line that the record has may be a teammate's, so only a real credential is taken out.
    """
    if revealed(line) not in in_record:
        return leaving(line, Audience.TEAM)
    redactor = known_secrets.redactor()
    return redactor.replace(revealed(line), lambda s: REDACTED if is_no_chance(s) else s)


def _with_own_lines(shared: str, own: str) -> str:
    """Return the record's text, with the secrets that were taken out of this machine's lines."""
    originals = {leaving(line, Audience.TEAM): line for line in own.split("\n")}
    return "\n".join(originals.get(line, line) for line in shared.split("\n"))


class SyncedTable(ABC, Generic[Value]):
    def __init__(self, ctx: Context, switch: Switch, agreed: dict[str, Value]) -> None:
        self.ctx = ctx
        self.switch = switch
        self.agreed = agreed
        self.own = self.read()

    @abstractmethod
    def read(self) -> dict[str, Value]:
        """Return what this machine has."""

    @abstractmethod
    def write(self, key: str, value: Value | None) -> bool:
        """Make this machine's the team's, which may be none. False if it stays as it is for now."""

    def prefer(self, key: str, own: Value, theirs: Value) -> Value:
        """Choose between two changed values. The record's came first, and so stands."""
        return theirs

    def trusts_reasons(self) -> bool:
        """Whether a teammate's reason for a verdict reaches runs as an instruction."""
        return not fixes_the_text(self.switch.allowed)

    def merged(self, shared: dict[str, Value]) -> dict[str, Value]:
        result = dict(shared)
        for key in self.own | self.agreed:
            own = self.own.get(key)
            agreed = self.agreed.get(key)
            theirs = shared.get(key)
            if own in (agreed, theirs):
                continue
            if theirs is not None and theirs != agreed:
                own = theirs if own is None else self.prefer(key, own, theirs)
            result.pop(key, None)  # so that it moves to the end, among the newest
            if own is not None:
                result[key] = own
        return result

    def take_in(self, shared: dict[str, Value]) -> dict[str, Value]:
        """Return what the two now agree on."""
        agreed: dict[str, Value | None] = {}
        for key in shared | self.own:
            own = self.own.get(key)
            theirs = shared.get(key)
            if own == theirs or self.write(key, theirs):
                agreed[key] = theirs
            else:  # what the record has dropped for its age is not offered again
                agreed[key] = own if theirs is None else self.agreed.get(key)
        return {key: value for key, value in agreed.items() if value is not None}


class Texts(SyncedTable[str]):
    """The notes and the guidance. Guidance stays here until the record has room for it."""

    def read(self) -> dict[str, str]:
        stored = self._stored()
        texts = {
            GUIDANCE: guidance.fitting(self._as_shared(GUIDANCE, stored[GUIDANCE])),
            _NOTES: head(self._as_shared(_NOTES, stored[_NOTES]), notes.LIMIT),
        }
        return {key: text for key, text in texts.items() if text}

    def write(self, key: str, value: str | None) -> bool:
        if key not in (GUIDANCE, _NOTES) or self.read().get(key) != self.own.get(key):
            return False
        text = _with_own_lines(value, self._stored()[key]) if value else ""
        if key == GUIDANCE:
            paragraphs = [*guidance.paragraphs(text), *self.unshared_guidance(value or "")]
            self._take_in_guidance(guidance.text_of(paragraphs))
        else:
            message = "Take in the team's notes"
            notes.write_notes(self.ctx.project, self.switch.routine, text, message)
        return True

    def _take_in_guidance(self, text: str) -> None:
        """Give it to runs, unless a pushed edit of the routine's own text would wait too."""
        store = self.ctx.store
        if fixes_the_text(self.switch.allowed):
            guidance.set_aside(store, self.switch, text)
        else:
            guidance.approve(store, self.switch, text)

    def prefer(self, key: str, own: str, theirs: str) -> str:
        if key == GUIDANCE:
            return guidance.joined(theirs, own, self.agreed.get(key, ""))
        return theirs

    def unshared_guidance(self, in_record: str = "") -> list[str]:
        """Return this machine's paragraphs that the team has never had."""
        agreed = self.agreed.get(GUIDANCE, "")
        shared = {*guidance.paragraphs(agreed), *guidance.paragraphs(in_record)}
        own = guidance.paragraphs(self._stored()[GUIDANCE])
        return [each for each in own if self._as_shared(GUIDANCE, each) not in shared]

    def _as_shared(self, key: str, text: str) -> str:
        return clean(to_share(text, self.agreed.get(key)))

    def _stored(self) -> dict[str, str]:
        return {
            GUIDANCE: guidance.latest(self.ctx.store, self.switch),
            _NOTES: notes.read_notes(self.ctx.project, self.switch.routine),
        }


class Items(SyncedTable[SharedItem]):
    def read(self) -> dict[str, SharedItem]:
        """Return this machine's items, but not those that are only listed or claimed."""
        found = self.ctx.store.items.of_routine(self.switch.project, self.switch.routine)
        # One that was stored before part of it became a secret must not be pushed as it is.
        safe_ids = ids_for(record.item for record in found)
        items = {}
        for record, safe_id in zip(found, safe_ids, strict=True):
            id = record.item if record.item in self.agreed else safe_id
            if is_a_name(id):
                items[id] = _shared(record)
        untouched = SharedItem(ItemState.OPEN)
        return {id: item for id, item in items.items() if item != untouched or id in self.agreed}

    def write(self, key: str, value: SharedItem | None) -> bool:
        if value is None:  # the record keeps only the newest, but this machine forgets none
            return False
        items = self.ctx.store.items
        switch = self.switch
        blank = ItemRecord(project=switch.project, routine=switch.routine, item=key)
        with self.ctx.store.transaction():
            record = items.get(switch.project, switch.routine, key) or blank
            is_as_read = _shared(record) == self.own.get(key, _shared(blank))
            if record.state is ItemState.RESERVED or not is_as_read:
                return False
            items.add(blank)
            items.update(record, _unclaimed(value.state), value.failures)
        return True

    def prefer(self, key: str, own: SharedItem, theirs: SharedItem) -> SharedItem:
        return own if own.state is ItemState.DONE else theirs


def _shared(record: ItemRecord) -> SharedItem:
    return SharedItem(_unclaimed(record.state), record.failures)


def _unclaimed(state: ItemState) -> ItemState:
    return ItemState.OPEN if state is ItemState.RESERVED else state
