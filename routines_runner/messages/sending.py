"""Send the outbox's messages. One is tried again only if it cannot arrive twice."""

import logging
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from datetime import datetime
from io import FileIO
from pathlib import Path

from msgspec.structs import replace

from routines_runner.errors import RoutinesError, UnreachableError
from routines_runner.messages import channels, failures
from routines_runner.messages.channels import append_to_digest
from routines_runner.messages.outbox import NOT_PUSHED, OUTBOUND_OFF, alert
from routines_runner.models import threads
from routines_runner.models.backoff import Backoff
from routines_runner.models.records import IN_DOUBT, Delivery, Message, MessageKind
from routines_runner.models.runs import Run
from routines_runner.repo.forge import thread_url
from routines_runner.repo.pull_request import PullRequest
from routines_runner.settings import Settings
from routines_runner.store.context import Context
from routines_runner.store.state import Store
from routines_runner.system import locks, paths

_OUTBOUND = (MessageKind.NOTIFY, MessageKind.COMMENT)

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


def send_draft(store: Store, settings: Settings, draft: Message) -> Message:
    """Send a draft, and return it with how that went. One that fails stays a draft."""
    with _outbox_lock():
        with store.transaction():
            current = store.messages.get(draft.incident, draft.channel) or draft
            if current.state is not Delivery.DRAFT:
                return current
            store.messages.update(draft, state=Delivery.SENDING)
        try:
            _deliver(store, settings, draft)
        except (RoutinesError, OSError) as error:
            store.messages.update(draft, state=Delivery.DRAFT, error=str(error))
            state = Delivery.REFUSED if isinstance(error, _OutboundOffError) else Delivery.FAILED
            return replace(draft, state=state, error=str(error))
        return store.messages.update(draft, state=Delivery.SENT)


def halt(seconds: float) -> FileIO | None:
    """Wait that long for what is being sent. No more is sent while the returned file is open."""
    with suppress(OSError):  # the state folder may be gone
        return locks.wait_for_lock(_lock_file(), seconds)
    return None


def _outbox_lock() -> AbstractContextManager[None]:
    return locks.locked(_lock_file())


def _lock_file() -> Path:
    return paths.state_dir() / "outbox.lock"


class _OutboundOffError(RoutinesError):
    pass


class _Sender:
    """One round of sending, in which a channel that cannot be reached is waited for only once."""

    def __init__(self, store: Store, settings: Settings, now: datetime) -> None:
        self._store = store
        self._settings = settings
        self._now = now
        self._unreachable: dict[str, UnreachableError] = {}

    def send(self, choose: Callable[[], list[Message]]) -> None:
        """Send the chosen ones, after seeing to any whose sender died while sending it."""
        with _outbox_lock():
            for message in self._store.messages.in_state(Delivery.SENDING):
                state = Delivery.PENDING if _is_safe_to_repeat(message) else Delivery.FAILED
                self._record(message, state, f"its sender died, so {IN_DOUBT}")
            tried = set()
            # A failure may post an alert, so the choice is made again.
            while chosen := [m for m in choose() if (m.incident, m.channel) not in tried]:
                for message in chosen:
                    tried.add((message.incident, message.channel))
                    self._try(message)

    def _try(self, message: Message) -> None:
        backoff = (message.backoff or Backoff(self._now)).tried(self._now)
        with self._store.transaction():
            message = self._store.messages.set_backoff(message, backoff)
            self._store.messages.update(message, state=Delivery.SENDING)
        try:
            if message.channel in self._unreachable:
                raise self._unreachable[message.channel]
            _deliver(self._store, self._settings, message)
        except _OutboundOffError as error:
            self._record(message, Delivery.REFUSED, str(error))
        except (RoutinesError, OSError) as error:
            if isinstance(error, UnreachableError):
                self._unreachable[message.channel] = error
            did_not_arrive = isinstance(error, UnreachableError | failures.RefusedError)
            may_retry = (did_not_arrive or _is_safe_to_repeat(message)) and not backoff.is_hopeless
            self._record(message, Delivery.PENDING if may_retry else Delivery.FAILED, str(error))
        else:
            self._record(message, Delivery.SENT, None)

    def _record(self, message: Message, state: Delivery, error: str | None) -> None:
        backoff = message.backoff
        is_newly_overdue = backoff and backoff.is_overdue and not backoff.is_reported
        with self._store.transaction():
            message = self._store.messages.update(message, state=state, error=error)
            if state is Delivery.FAILED:
                self._report_lost(message)
            elif state is Delivery.PENDING and backoff and is_newly_overdue:
                self._report_lost(self._store.messages.set_backoff(message, backoff.reported()))
        if error:
            _log.warning("'%s' %s: %s", message.title, message.miss, error)

    def _report_lost(self, lost: Message) -> None:
        """Put the run in the inbox, and alert once until the channel has taken a message again."""
        store = self._store
        run = store.runs.get(lost.run)
        if run is None or lost.kind not in _OUTBOUND:
            return
        ctx = Context.by_id(store, run.project, self._settings, self._now)
        if ctx is None:
            return
        store.runs.update(run, unread=True)
        has_seen_it_fail = run.caller and not (lost.backoff and lost.backoff.is_overdue)
        if not has_seen_it_fail:
            incident = f"channel {lost.channel} after {store.messages.last_taken_by(lost.channel)}"
            body = f"The answer of {run.routine} is in `routines inbox`: {lost.error}."
            title = f"{lost.channel} is not taking messages"
            alert(ctx, run, incident, title, body, but=lost.channel)


def _is_safe_to_repeat(message: Message) -> bool:
    """Whether a second try can see that the first has arrived."""
    return message.kind is MessageKind.COMMENT


def _deliver(store: Store, settings: Settings, message: Message) -> None:
    """Send one message, or raise."""
    if message.kind in _OUTBOUND and not settings.outbound:
        raise _OutboundOffError(OUTBOUND_OFF)
    if message.kind is MessageKind.COMMENT:
        _comment(store, settings, message)
    elif message.kind is MessageKind.OUTPUT:
        _write_output(store, message)
    else:
        channels.send(settings, message.channel, message.title, message.body)


def _write_output(store: Store, message: Message) -> None:
    run = store.runs.get(message.run)
    if run is None:
        return
    if project := store.projects.get(run.project):
        append_to_digest(project, message.channel, message.title, message.body, message.created_at)


def _comment(store: Store, settings: Settings, message: Message) -> None:
    run = store.runs.get(message.run)
    if run is None:
        return
    if ctx := Context.by_id(store, run.project, settings, message.created_at):
        definition = ctx.library.automatic(run.routine)
        forge = ctx.forge(definition.routine if definition else None)
        for url, text in _comments_in(message, run).items():
            PullRequest(forge, url).comment(text, run.routine, run.id)


def _comments_in(message: Message, run: Run) -> dict[str, str]:
    """Return a follow-up's answer to each thread, and then the rest, by where they go."""
    reply = run.request.reply
    asked = [thread.id for thread in reply.threads if thread.id] if reply else []
    answers, rest = threads.answers_by_thread(message.body, asked)
    note = NOT_PUSHED if message.body.endswith(NOT_PUSHED) else ""
    comments = {thread_url(message.channel, id): text + note for id, text in answers.items()}
    if rest != note.strip():
        comments[message.channel] = rest
    return comments
