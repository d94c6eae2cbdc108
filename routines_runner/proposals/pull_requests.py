"""Open a proposal's pull request, and keep its title and description up to date."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from routines_runner.errors import RoutinesError
from routines_runner.models import threads
from routines_runner.models.records import Proposal
from routines_runner.models.routine import PullOptions
from routines_runner.models.runs import Run
from routines_runner.proposals.debts import lasting_warnings
from routines_runner.proposals.open_proposal import OpenProposal
from routines_runner.repo.forge import body_of, with_warnings
from routines_runner.repo.messages import trailers
from routines_runner.repo.pull_request import PullRequest
from routines_runner.store.context import Context
from routines_runner.system.text import whole_words

_LONGEST_TITLE = 120


def put(
    proposal: OpenProposal, options: PullOptions, runs: Sequence[Run], *, is_a_retry: bool
) -> list[str]:
    """Open it, or give it the words of these runs. Return what GitHub refused of the options."""
    ctx = proposal.ctx
    record = proposal.record
    forge = ctx.forge()
    authors = [run for run in runs if _has_a_say(record, run)]
    title = whole_words(f"{record.routine}: {record.summary}", _LONGEST_TITLE)
    url = forge.find(record.remote_branch)
    if url:
        if speakers := [run for run in authors if threads.speaks_of_the_whole(run)]:
            forge.edit(url, title, _latest_body(ctx, record, speakers))
        is_new = is_a_retry and not record.pull_request  # the answer to its opening was lost
    else:
        body = _latest_body(ctx, record, authors) or _first_body(ctx, record, authors)
        base = proposal.base.local_name
        url = forge.create(record.remote_branch, base, title, body, draft=options.draft)
        is_new = True
    remarks = _apply_options(ctx, record, url, options) if is_new else []
    proposal.update(pull_request=url)
    if record.pull_request and record.pull_request != url:  # that of its earlier name
        with suppress(RoutinesError):
            forge.close(record.pull_request)
    return remarks


def _has_a_say(record: Proposal, run: Run) -> bool:
    """Whether the run added to the proposal, or was asked for its description."""
    if run.id == record.run or run.commit in record.commits:
        return True
    return threads.gives_a_description(run, run.answer)


def _latest_body(ctx: Context, record: Proposal, authors: Sequence[Run]) -> str | None:
    """Return the description by the last of the runs that has one."""
    for run in reversed(authors):
        text = _text_for_others(ctx, run)
        if text is not None:
            return _body(ctx, record, text, run)
    return None


def _first_body(ctx: Context, record: Proposal, authors: Sequence[Run]) -> str:
    """Return a description from what is stored: by its last run, or the one that opened it."""
    stored = [run for run in map(ctx.store.runs.get, (record.id, record.run)) if run and run.ended]
    texts = filter(None, (_text_for_others(ctx, run) for run in reversed(stored)))
    latest = [*stored, *authors]
    return _body(ctx, record, next(texts, ""), latest[-1] if latest else None)


def _text_for_others(ctx: Context, run: Run) -> str | None:
    return threads.text_for_others(run, run.answer, ctx.store.runs.thread(run))


def _body(ctx: Context, record: Proposal, text: str, author: Run | None) -> str:
    warnings = lasting_warnings(author, ctx.store.debts.get(record.id)) if author else ()
    described = with_warnings(text or record.summary, warnings)
    return body_of(described, trailers(record.routine, record.run))


def _apply_options(ctx: Context, record: Proposal, url: str, options: PullOptions) -> list[str]:
    """Return what GitHub refused. One refusal keeps nothing else from being done."""
    pull = PullRequest(ctx.forge(), url)
    remarks = []

    def attempt(step: Callable[[], None], failure: str) -> None:
        try:
            step()
        except RoutinesError as error:
            remarks.append(f"{url} is open, but {failure}: {error}")

    if options.auto_merge and options.draft:
        ctx.store.follow_ups.update(record, auto_merge_due=True)
    if options.labels:
        attempt(lambda: pull.label(options.labels), "its labels were not added")
    if options.reviewers:
        attempt(lambda: pull.ask_for(options.reviewers), "no review was requested")
    if options.auto_merge and not options.draft:
        attempt(pull.enable_auto_merge, "auto-merge is off")
    return remarks
