"""Open a proposal's pull request, and keep its title and description up to date."""

from collections.abc import Callable
from contextlib import suppress

from msgspec.structs import replace

from routines_runner.errors import RoutinesError
from routines_runner.models import threads
from routines_runner.models.plan import RunPlan, RunResult
from routines_runner.models.records import Proposal
from routines_runner.models.routine import PullOptions
from routines_runner.models.runs import Run
from routines_runner.proposals.open_proposal import OpenProposal
from routines_runner.repo.forge import body_of, with_warnings
from routines_runner.repo.messages import trailers
from routines_runner.repo.pull_request import PullRequest
from routines_runner.store.context import Context
from routines_runner.system.text import whole_words

_LONGEST_TITLE = 120


def put(proposal: OpenProposal, plan: RunPlan, result: RunResult) -> list[str]:
    """Open it, or edit it. Return what GitHub refused of the routine's `pull_request` options."""
    ctx = proposal.ctx
    record = proposal.record
    forge = ctx.forge()
    author = _author(ctx, record, replace(plan.run, answer=result.answer, warnings=result.warnings))
    text = _text_for_others(ctx, author)
    title = whole_words(f"{record.routine}: {record.summary}", _LONGEST_TITLE)
    remarks = []
    url = forge.find(record.remote_branch)
    if url:
        if threads.speaks_of_the_whole(author):
            forge.edit(url, title, None if text is None else _body(record, text, author))
        proposal.update(pull_request=url)
    else:
        options = plan.routine.pull_request
        body = _body(record, _first_text(ctx, record) if text is None else text, author)
        base = proposal.base.local_name
        url = forge.create(record.remote_branch, base, title, body, draft=options.draft)
        proposal.update(pull_request=url)
        remarks = _apply_options(ctx, proposal.record, url, options)
    if record.pull_request and record.pull_request != url:  # that of its earlier name
        with suppress(RoutinesError):
            forge.close(record.pull_request)
    return remarks


def _author(ctx: Context, record: Proposal, run: Run) -> Run:
    """Return the run whose answer describes the proposal, which may be an earlier one."""
    if record.run == run.id or threads.gives_a_description(run, run.answer):
        return run
    return ctx.store.runs.get(record.run) or run


def _first_text(ctx: Context, record: Proposal) -> str:
    """Return what the run that opened the proposal had for its description."""
    first = ctx.store.runs.get(record.id)
    if first is None:
        return ""
    return _text_for_others(ctx, first) or ""


def _text_for_others(ctx: Context, run: Run) -> str | None:
    return threads.text_for_others(run, run.answer, ctx.store.runs.thread(run))


def _body(record: Proposal, text: str, author: Run) -> str:
    described = with_warnings(text or record.summary, author.warnings)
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
