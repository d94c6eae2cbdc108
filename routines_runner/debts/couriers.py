"""How each kind of message gets to where it goes, and what a try of it leaves behind."""

from datetime import datetime
from typing import ClassVar

from msgspec.structs import replace

from routines_runner import actions
from routines_runner.errors import RoutinesError, UnreachableError
from routines_runner.messages import channels, errands, waiting
from routines_runner.messages.failures import InDoubtError, RefusedError
from routines_runner.messages.outbox import NOT_PUSHED, alert
from routines_runner.models import threads
from routines_runner.models.errands import Closure
from routines_runner.models.records import Delivery, Message, MessageKind
from routines_runner.models.runs import Run
from routines_runner.models.steps import Line
from routines_runner.repo.forge import thread_url
from routines_runner.repo.pull_request import PullRequest
from routines_runner.settings import Settings
from routines_runner.store.context import Context
from routines_runner.store.state import Store
from routines_runner.team import team_of_actions


class Courier:
    """Carries one message. This one sends it to a channel, as for an alert."""

    is_outbound: ClassVar[bool] = False  # so `outbound = false` refuses it

    def __init__(self, store: Store, settings: Settings, now: datetime, message: Message) -> None:
        self.store = store
        self.settings = settings
        self.now = now
        self.message = message

    @property
    def is_safe_to_repeat(self) -> bool:
        """Whether a second try can see that the first has arrived."""
        return False

    def may_retry(self, error: Exception) -> bool:
        """Whether to try again later, with no person, after this failure."""
        return isinstance(error, UnreachableError | RefusedError) or self.is_safe_to_repeat

    def begin(self) -> None:
        """Store the intent, before anything leaves."""
        self.message = self.store.messages.update(self.message, state=Delivery.SENDING)

    def deliver(self) -> Line:
        """Send it, or raise. Return what there is to say of it, such as its address."""
        message = self.message
        channels.send(self.settings, message.channel, message.title, message.body)
        return ""

    def arrived(self) -> None:
        self.message = self.store.messages.update(self.message, state=Delivery.SENT)

    def missed(self, state: Delivery, error: str, *, is_certain: bool) -> None:
        """Record a try that failed. `is_certain` says that it cannot have arrived."""
        self.message = self.store.messages.update(
            self.message, state=state, error=error, is_in_doubt=not is_certain
        )

    def report_lost(self) -> None:
        """Tell a person that it has failed for good, or for long."""

    def afterwards(self) -> None:
        """Do what follows any try, outside the transaction that records it."""

    def sender(self) -> tuple[Context, Run]:
        """Return the run that it is from, with its project."""
        run = self.store.runs.get(self.message.run)
        ctx = Context.by_id(self.store, run.project, self.settings, self.now) if run else None
        if run is None or ctx is None:
            raise RoutinesError("its run has been forgotten")
        return ctx, run


class OutputCourier(Courier):
    def deliver(self) -> str:
        ctx, _ = self.sender()
        message = self.message
        at = message.created_at
        channels.append_to_digest(ctx.project, message.channel, message.title, message.body, at)
        return ""


class AnswerCourier(Courier):
    is_outbound = True

    def report_lost(self) -> None:
        """Put the run in the inbox, and alert once until the channel has taken a message again."""
        lost = self.message
        ctx, run = self.sender()
        self.store.runs.update(run, unread=True)
        has_seen_it_fail = run.caller and not (lost.backoff and lost.backoff.is_overdue)
        if not has_seen_it_fail:
            taken = self.store.messages.last_taken_by(lost.channel)
            body = f"The answer of {run.routine} is in `routines inbox`: {lost.error}."
            title = f"{lost.channel} is not taking messages"
            alert(ctx, run, f"channel {lost.channel} after {taken}", title, body, but=lost.channel)


class CommentCourier(AnswerCourier):
    @property
    def is_safe_to_repeat(self) -> bool:
        return True

    def deliver(self) -> str:
        ctx, run = self.sender()
        forge = ctx.forge(ctx.library.automatic_routine(run.routine))
        for url, text in _comments_in(self.message, run).items():
            PullRequest(forge, url).comment(text, run.routine, run.id)
        return ""


class ActionCourier(Courier):
    """Does what a run has asked for. What fails is a draft again, and so stays in the inbox."""

    is_outbound = True

    @property
    def is_safe_to_repeat(self) -> bool:
        return self.message.action.terms.action.is_safe_to_repeat

    def may_retry(self, error: Exception) -> bool:
        if isinstance(error, InDoubtError):
            return self.is_safe_to_repeat
        return isinstance(error, UnreachableError | RefusedError)

    def begin(self) -> None:
        self._count_doubt(1)
        super().begin()

    def deliver(self) -> Line:
        ctx, run = self.sender()
        team_of_actions(ctx, run.routine).claim_action(ctx, run.routine, self.message.channel)
        return actions.do(ctx, run, self.message)

    def arrived(self) -> None:
        ctx, _ = self.sender()
        errands.close(ctx, self.message, Closure.DONE, is_a_verdict=self.message.action.is_accepted)
        self.message = replace(self.message, state=Delivery.SENT, error=None, is_in_doubt=False)

    def missed(self, state: Delivery, error: str, *, is_certain: bool) -> None:
        if is_certain:
            self._count_doubt(-1)
        stays = Delivery.PENDING if state is Delivery.PENDING else Delivery.DRAFT
        super().missed(stays, error, is_certain=is_certain)
        _, run = self.sender()
        if closed := self.store.closed_keys.get(run.project, run.routine, self.message.channel):
            ending = errands.ENDINGS[closed.state]  # a teammate came first
            self.message = self.store.messages.update(self.message, state=ending)

    def report_lost(self) -> None:
        if self.message.error:
            waiting.alert_about_failed_action(*self.sender(), self.message)

    def afterwards(self) -> None:
        ctx, run = self.sender()
        team_of_actions(ctx, run.routine).sync(ctx)

    def _count_doubt(self, change: int) -> None:
        errand = self.message.action
        errand = replace(errand, doubts=errand.doubts + change)
        self.message = self.store.messages.set_errand(self.message, errand)


COURIERS: dict[MessageKind, type[Courier]] = {
    MessageKind.ALERT: Courier,
    MessageKind.PUSH: Courier,  # only the record of one, which is never pending
    MessageKind.OUTPUT: OutputCourier,
    MessageKind.NOTIFY: AnswerCourier,
    MessageKind.COMMENT: CommentCourier,
    MessageKind.ACTION: ActionCourier,
}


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
