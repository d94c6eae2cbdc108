"""Store messages in the transaction that causes them. `debts/sending.py` sends them."""

from msgspec.structs import replace

from routines_runner.errors import command
from routines_runner.messages import channels
from routines_runner.models import threads
from routines_runner.models.actions import Send
from routines_runner.models.entry_ids import Part, entry_id
from routines_runner.models.outcomes import HOLDING, Reason, Status
from routines_runner.models.records import Delivery, Message, MessageKind
from routines_runner.models.routine import Routine
from routines_runner.models.runs import Run
from routines_runner.models.switch import Switch
from routines_runner.repo.forge import thread_url, with_warnings
from routines_runner.store.context import Context
from routines_runner.system import clock

OUTBOUND_OFF = "`outbound = false` in config.toml refuses it"
NOT_PUSHED = "\n\n*The changes of this run have not been pushed.*"


def alert(
    ctx: Context,
    run: Run,
    incident: str,
    title: str,
    body: str,
    *,
    but: str = "",
    details: str = "",
) -> None:
    """Post an alert to each channel that gets them, `but` one. An incident is posted only once.

    `details` come last, since a channel may cut a long text.
    """
    text = f"{body}\nProject: {ctx.project.root.name} ({ctx.project.path})"
    if details.strip():
        text += f"\n\n{details.strip()}"
    for channel in channels.alert_channels(ctx.settings):
        if channel != but:
            message = new_message(ctx, run, MessageKind.ALERT, channel, title, text)
            ctx.store.messages.add(replace(message, incident=incident))


def alert_daily(ctx: Context, run: Run, title: str, body: str) -> None:
    """Post an alert, unless one with that title has been posted today."""
    alert(ctx, run, f"{title} {clock.start_of_day(ctx.now).isoformat()}", title, body)


def new_message(
    ctx: Context, run: Run, kind: MessageKind, channel: str, title: str, body: str
) -> Message:
    return Message(f"{kind} {run.id}", channel, kind, run.id, title, body, ctx.now)


def alert_about_ending(ctx: Context, run: Run) -> None:
    """Post an alert if the way in which a run has ended calls for one."""
    if run.caller:  # who has seen how it ended
        return
    if incident := _incident(ctx, run):
        lines = [run.summary_and_warnings, run.in_the_checkout]
        if run.reason is Reason.CHANGED and (switch := ctx.switch_of(run)):
            lines.append(f"To enable it again, run {switch.enable_again()}.")
        body = "\n".join(filter(None, lines))
        alert(ctx, run, incident, f"{run.routine} {run.verdict}", body)


def post_answer(ctx: Context, run: Run, routine: Routine, text: str) -> None:
    """Post a run's answer to the routine's channels and its `output`."""
    state = _first_state(routine)
    is_a_draft = state is Delivery.DRAFT  # which may be approved after the proposal
    _notify(ctx, run, routine, text if is_a_draft else _with_what_waits(ctx, run, text), state)
    _append_to_output(ctx, run, routine, text)


def _with_what_waits(ctx: Context, run: Run, text: str) -> str:
    """Begin the text with where to review the proposal, if the run has added to one."""
    proposal = ctx.store.proposals.pending_for(run.project, run.routine, run.item_id)
    if proposal is None or proposal.run != run.id:
        return text
    where = command("show", entry_id(run.id, Part.PROPOSAL))
    if link := proposal.pull_request or ctx.settings.web.page_of_run(run.id):
        where += f", or {link}"
    what = f"A proposal of {run.routine} awaits review in {ctx.project.root.name}"
    return f"{what}: {where}\n\n{text}"


def _first_state(routine: Routine) -> Delivery:
    return Delivery.DRAFT if routine.send is Send.REVIEW else Delivery.PENDING


def replace_drafts(ctx: Context, run: Run, routine: Routine, thread: list[Run]) -> None:
    """If a reply has rewritten the thread's draft, post the new one in its place."""
    draft = threads.draft_in(run.answer)
    if not draft:
        return
    had_drafts = _withdraw_drafts(ctx, thread)
    if had_drafts or routine.send is Send.REVIEW:
        _notify(ctx, run, routine, draft, Delivery.DRAFT)


def _notify(ctx: Context, run: Run, routine: Routine, text: str, state: Delivery) -> None:
    for channel in routine.notify:
        message = new_message(ctx, run, MessageKind.NOTIFY, channel, run.routine, text)
        ctx.store.messages.add(replace(message, state=state))


def _append_to_output(ctx: Context, run: Run, routine: Routine, text: str) -> None:
    if routine.output:
        message = new_message(ctx, run, MessageKind.OUTPUT, routine.output, run.routine, text)
        ctx.store.messages.add(message)


def _withdraw_drafts(ctx: Context, thread: list[Run]) -> bool:
    """Withdraw the drafts of a thread, and return whether there were any."""
    had_drafts = False
    for run in thread:
        for message in ctx.store.messages.of_run(run.id):
            if message.state is Delivery.DRAFT and message.kind is MessageKind.NOTIFY:
                ctx.store.messages.update(message, state=Delivery.REPLACED)
                had_drafts = True
    return had_drafts


def post_comment(ctx: Context, run: Run, routine: Routine, url: str | None) -> None:
    """Post a run's answer to the pull request whose comment it dealt with."""
    text = run.answer or run.summary
    if not run.succeeded:  # its summary is for the owner, and may quote this machine
        text = f"The run that was to deal with this {run.verdict}."
    elif run.question and run.summary not in text:
        text += f"\n\n{run.summary}"
    if run.succeeded:
        text = with_warnings(text, run.warnings)
    proposal = ctx.store.proposals.pending_for(run.project, run.routine, run.item_id)
    if proposal:  # the run may have withdrawn it
        url = proposal.pull_request
        is_pushed = proposal.run == run.id and proposal.pushed == proposal.commits[-1]
        if run.commit and not is_pushed:
            text += NOT_PUSHED
    if url:
        if run.request.reply and (thread := run.request.reply.only_thread):
            url = thread_url(url, thread)
            text = threads.without_tags(text)
        message = new_message(ctx, run, MessageKind.COMMENT, url, run.routine, text)
        ctx.store.messages.add(replace(message, state=_first_state(routine)))


def _incident(ctx: Context, run: Run) -> str | None:
    """Return the name that all runs with one cause share, if the cause is worth an alert."""
    cause = f"{run.reason} {run.project} {run.routine}"
    if run.status is Status.FAILED:
        if run.reason in HOLDING:  # a hold has its own alert
            return None
        return f"failed {run.id}"
    if run.reason is Reason.BUDGET:
        return f"{cause} {clock.start_of_day(ctx.now).isoformat()}"
    if run.reason in (Reason.CHANGED, Reason.MISSING, Reason.UNPRICED):
        switch = ctx.switch_of(run)
        if switch:
            return switch_incident(run.reason, switch)
        return f"{cause} {run.id}"
    return None


def switch_incident(reason: Reason, switch: Switch) -> str:
    """Return a name that stays the same until the routine is enabled again."""
    return f"{reason} {switch.project} {switch.routine} {switch.enabled_at.isoformat()}"
