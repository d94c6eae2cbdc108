"""`follow_up`: look at open pull requests, and queue a run for new comments and failed checks."""

from contextlib import suppress
from datetime import datetime, timedelta
from functools import lru_cache

from msgspec.structs import replace

from routines_runner.errors import RoutinesError, command
from routines_runner.messages import outbox
from routines_runner.models.decisions import End
from routines_runner.models.records import MessageKind, Proposal
from routines_runner.models.replies import MOST_IN_A_ROW, STOPPED, News, Speaker
from routines_runner.models.routine import FollowUp, Routine
from routines_runner.models.runs import Run
from routines_runner.models.triggers import Trigger
from routines_runner.proposals.branch import refresh_proposals
from routines_runner.repo.gh_errors import RateLimitError
from routines_runner.repo.project import absence
from routines_runner.repo.pull_request import PullRequest
from routines_runner.repo.rest import Cache
from routines_runner.scheduling.decide import obstacles
from routines_runner.scheduling.facts import FactFinder
from routines_runner.scheduling.queue import enqueue
from routines_runner.settings import Settings
from routines_runner.store.context import Context
from routines_runner.store.key_values import StateKey
from routines_runner.store.state import Store
from routines_runner.triggers import reply
from routines_runner.triggers.pull_checks import failed_checks
from routines_runner.triggers.pull_comments import Comments

POLL_SECONDS = 180
_AFTER_A_LIMIT = timedelta(minutes=15)  # when GitHub names no time


def poll(store: Store, settings: Settings, now: datetime) -> None:
    """Look at each pull request in turn. A rate limit is the account's, so it stops them all."""
    if not settings.outbound or store.key_values.get(StateKey.PAUSED, bool):
        return
    for proposal in store.proposals.with_pull_request():
        until = store.key_values.get(StateKey.RATE_LIMITED_UNTIL, datetime)
        if until and now < until:
            return
        ctx = Context.by_id(store, proposal.project, settings, now)
        if ctx is None or absence(ctx.project):
            continue
        if routine := _ready_routine(ctx, proposal):
            _look_and_note_trouble(ctx, routine, proposal)


def _ready_routine(ctx: Context, proposal: Proposal) -> Routine | None:
    """Return the routine if it can follow the proposal up now.

    While a run would be skipped or is under way, what is new is kept for later.
    """
    switch = ctx.enabled_switch(proposal.routine)
    if switch is None:
        return None
    facts = FactFinder(ctx).about_next_run(switch, Trigger.FOLLOW_UP)
    routine = facts.routine
    if not isinstance(routine, Routine):
        return None
    if any(isinstance(obstacle, End) for obstacle in obstacles(facts)):
        return None
    if not (routine.follow_up or ctx.store.follow_ups.of(proposal).auto_merge_due):
        return None
    for run in ctx.store.runs.unfinished(proposal.project, proposal.routine):
        if run.item_id == proposal.item and (run.thread or run.attempts):
            return None
    return routine


def _look_and_note_trouble(ctx: Context, routine: Routine, proposal: Proposal) -> None:
    url = proposal.pull_request or ""
    pull = PullRequest(ctx.forge(routine), url, _cache_of(url))
    trouble = None
    try:
        _look(ctx, routine, proposal, pull)
    except RateLimitError as error:
        trouble = str(error)
        until = None
        with suppress(RoutinesError):
            until = pull.limit_resets_at()
        ctx.store.key_values.set(StateKey.RATE_LIMITED_UNTIL, until or ctx.now + _AFTER_A_LIMIT)
    except RoutinesError as error:
        trouble = str(error)
    if ctx.store.proposals.get(proposal.id):
        ctx.store.follow_ups.update(proposal, trouble=trouble)


@lru_cache(maxsize=500)
def _cache_of(url: str) -> Cache:
    """Return what GitHub last said of a pull request. It is kept for as long as the daemon runs."""
    return {}


def _look(ctx: Context, routine: Routine, proposal: Proposal, pull: PullRequest) -> None:
    details = pull.details()
    record = ctx.store.follow_ups.of(proposal)
    if details.state != "open":
        refresh_proposals(ctx, proposal.routine)  # which records the verdict
        return
    author = reply.author_of(ctx, proposal)
    if author is None:
        raise RoutinesError("no run of it is left in the history to carry on from")
    if record.auto_merge_due and routine.pull_request.auto_merge and not details.draft:
        _enable_auto_merge(ctx, proposal, author, pull)
    asked = next((turn for turn in ctx.store.runs.thread(author) if turn.asking), None)
    if asked and asked.speaker is not Speaker.PULL_REQUEST:
        return  # what is new is kept until the owner has answered
    comments = News()
    if FollowUp.REVIEWS in routine.follow_up:
        comments = Comments(ctx, proposal, pull, details).new(set(record.handled))
    checks = News()
    waits_for_a_person = (record.stopped or asked) and not comments.text
    try:
        if FollowUp.CHECKS in routine.follow_up and not waits_for_a_person:
            checks = failed_checks(pull, details.head.sha, record.handled, ctx.now)
    finally:  # the comments count even if the checks cannot be read
        _queue(ctx, proposal, reply.latest_turn(ctx, author), comments, checks)


def _queue(ctx: Context, proposal: Proposal, to: Run, comments: News, checks: News) -> None:
    """Queue one run for all of it, in the transaction that marks it as handled."""
    text = "\n\n".join(filter(None, [comments.text, checks.text]))
    news = (*comments.keys, *checks.keys)
    run = reply.new_reply(ctx, to, Speaker.PULL_REQUEST, text, checks.logs, news, comments.threads)
    with ctx.store.transaction():
        pending = reply.pending_proposal(ctx, to)
        if pending is None or pending.id != proposal.id:
            return
        if ctx.enabled_switch(proposal.routine) is None:
            return
        record = ctx.store.follow_ups.of(proposal)
        update = ctx.store.follow_ups.update
        handled = (*record.handled, *comments.keys)
        in_a_row = 0 if comments.text else record.in_a_row + 1
        if not text:
            update(proposal, handled=handled)
        elif in_a_row > MOST_IN_A_ROW:
            update(proposal, handled=handled, stopped=True)
            _say_that_it_stopped(ctx, proposal, to, checks)
        else:
            update(proposal, handled=(*handled, *checks.keys), in_a_row=in_a_row, stopped=False)
            enqueue(ctx, run)


def _say_that_it_stopped(ctx: Context, proposal: Proposal, last: Run, checks: News) -> None:
    url = proposal.pull_request or ""
    said = f"{checks.text} {STOPPED}"
    body = f"{url}: {said} {command('reply', last.id)} starts it again."
    outbox.alert(ctx, last, f"stopped {last.id}", f"{last.routine} needs help", body)
    comment = outbox.new_message(ctx, last, MessageKind.COMMENT, url, last.routine, said)
    ctx.store.messages.add(replace(comment, incident=f"stopped {last.id}"))


def _enable_auto_merge(ctx: Context, proposal: Proposal, author: Run, pull: PullRequest) -> None:
    """Turn auto-merge on, only once, so that a person can turn it off again."""
    try:
        pull.enable_auto_merge()
    except RateLimitError:
        raise
    except RoutinesError as error:
        title = f"{proposal.routine} could not turn auto-merge on"
        body = f"{proposal.pull_request}: {error}"
        outbox.alert(ctx, author, f"auto-merge {proposal.id}", title, body)
    ctx.store.follow_ups.update(proposal, auto_merge_due=False)
