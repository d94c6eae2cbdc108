"""Send the outbox's messages. One is tried again only if it cannot arrive twice."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from io import FileIO

from msgspec import Struct

from routines_runner.debts.couriers import COURIERS, Courier
from routines_runner.errors import RoutinesError, StoreError, UnreachableError
from routines_runner.messages.failures import InDoubtError
from routines_runner.messages.outbox import OUTBOUND_OFF
from routines_runner.models.backoff import Backoff
from routines_runner.models.records import Delivery, Message
from routines_runner.models.steps import Line
from routines_runner.settings import Settings
from routines_runner.store.context import Context
from routines_runner.store.state import Store
from routines_runner.system import locks, paths

_log = logging.getLogger(__name__)


def send_due(store: Store, settings: Settings, now: datetime) -> None:
    """Send each message that is new, or whose next try has come."""

    def due() -> list[Message]:
        pending = store.messages.in_state(Delivery.PENDING)
        return [each for each in pending if each.backoff is None or each.backoff.is_due(now)]

    if store.messages.in_state(Delivery.SENDING) or due():
        _Sender(store, settings, now).send(due)


def send_of_routine(ctx: Context, name: str, untried_since: datetime) -> None:
    """Send a routine's messages, due or not, unless they have been tried since that moment."""

    def untried() -> list[Message]:
        pending = ctx.store.messages.pending_of(ctx.project.id, name)
        return [m for m in pending if not (m.backoff and m.backoff.was_tried_since(untried_since))]

    if untried():
        _Sender(ctx.store, ctx.settings, ctx.now).send(untried)


class Sent(Struct, frozen=True):
    """How the try of a draft went."""

    message: Message  # as it is stored now
    state: Delivery  # sent, failed or refused
    receipt: Line = ""  # such as the address of what it made


@contextmanager
def holding_the_outbox(ctx: Context) -> Iterator[None]:
    """Keep every other sender out, so that a person's decision meets each message at rest."""
    with _Sender(ctx.store, ctx.settings, ctx.now).alone():
        yield


def send_draft(ctx: Context, draft: Message) -> Sent:
    """Send what a person has accepted, while holding the outbox. If it fails, it stays a draft."""
    return _Sender(ctx.store, ctx.settings, ctx.now).try_draft(draft)


def halt(seconds: float) -> FileIO | None:
    """Wait that long for what is being sent. No more is sent while the returned file is open."""
    with suppress(OSError):  # the state folder may be gone
        return locks.wait_for_lock(paths.outbox_lock(), seconds)
    return None


def is_under_way() -> bool:
    """Whether a live process is sending. If not, a message in that state has lost its sender."""
    return locks.is_locked(paths.outbox_lock())


class _OutboundOffError(RoutinesError):
    pass


class _Sender:
    """One round of sending, in which a channel that cannot be reached is waited for only once."""

    def __init__(self, store: Store, settings: Settings, now: datetime) -> None:
        self._store = store
        self._settings = settings
        self._now = now
        self._unreachable: dict[str, UnreachableError] = {}

    @contextmanager
    def alone(self) -> Iterator[None]:
        """Take the lock, and see to each message whose sender died while sending it."""
        with locks.locked(paths.outbox_lock()):
            for message in self._store.messages.in_state(Delivery.SENDING):
                courier = self._courier(message)
                state = Delivery.PENDING if courier.is_safe_to_repeat else Delivery.FAILED
                self._record(courier, state, InDoubtError("its sender died"))
            yield

    def send(self, choose: Callable[[], list[Message]]) -> None:
        with self.alone():
            tried = set()
            # A failure may post an alert, so the choice is made again.
            while chosen := [m for m in choose() if (m.incident, m.channel) not in tried]:
                for message in chosen:
                    tried.add((message.incident, message.channel))
                    self._try(message)

    def try_draft(self, draft: Message) -> Sent:
        courier = self._courier(draft)
        with self._store.transaction():
            if self._has_moved_on(draft):
                raise RoutinesError("a run has just replaced it; look at the inbox again")
            courier.begin()
        try:
            receipt = self._deliver(courier)
        except StoreError:
            raise
        except (RoutinesError, OSError) as error:
            with self._store.transaction():
                courier.missed(Delivery.DRAFT, str(error), is_certain=_is_certain(error))
            is_refused = isinstance(error, _OutboundOffError)
            sent = Sent(courier.message, Delivery.REFUSED if is_refused else Delivery.FAILED)
        else:
            courier.arrived()
            sent = Sent(courier.message, Delivery.SENT, receipt)
        courier.afterwards()
        return sent

    def _try(self, message: Message) -> None:
        backoff = (message.backoff or Backoff(self._now)).tried(self._now)
        with self._store.transaction():
            if self._has_moved_on(message):
                return
            courier = self._courier(self._store.messages.set_backoff(message, backoff))
            courier.begin()
        try:
            self._deliver(courier)
        except _OutboundOffError as error:
            self._record(courier, Delivery.REFUSED, error)
        except StoreError:
            raise
        except (RoutinesError, OSError) as error:
            if isinstance(error, UnreachableError):
                self._unreachable[message.channel] = error
            may_retry = courier.may_retry(error) and not backoff.is_hopeless
            self._record(courier, Delivery.PENDING if may_retry else Delivery.FAILED, error)
        else:
            courier.arrived()
        courier.afterwards()

    def _deliver(self, courier: Courier) -> Line:
        if courier.is_outbound and not self._settings.outbound:
            raise _OutboundOffError(OUTBOUND_OFF)
        if courier.message.channel in self._unreachable:
            raise self._unreachable[courier.message.channel]
        return courier.deliver()

    def _record(self, courier: Courier, state: Delivery, error: Exception) -> None:
        backoff = courier.message.backoff
        is_newly_overdue = backoff and backoff.is_overdue and not backoff.is_reported
        with self._store.transaction():
            courier.missed(state, str(error), is_certain=_is_certain(error))
            if state is Delivery.FAILED:
                courier.report_lost()
            elif state is Delivery.PENDING and backoff and is_newly_overdue:
                self._store.messages.set_backoff(courier.message, backoff.reported())
                courier.report_lost()
        _log.warning("'%s' %s: %s", courier.message.title, courier.message.miss, error)

    def _has_moved_on(self, message: Message) -> bool:
        """Whether a run has replaced or withdrawn it since it was read. A run takes no lock."""
        current = self._store.messages.get(message.incident, message.channel)
        return current is None or current.state is not message.state

    def _courier(self, message: Message) -> Courier:
        return COURIERS[message.kind](self._store, self._settings, self._now, message)


def _is_certain(error: Exception) -> bool:
    return not isinstance(error, InDoubtError)
