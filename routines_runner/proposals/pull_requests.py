"""Open a proposal's pull request, and keep its title and description up to date."""

from collections.abc import Callable
from contextlib import suppress

from routines_runner.errors import RoutinesError
from routines_runner.models.routine import PullOptions
from routines_runner.models.runs import Run
from routines_runner.proposals import description
from routines_runner.proposals.borrowed import needing_a_look
from routines_runner.proposals.evidence import Evidence, evidence_of
from routines_runner.proposals.open_proposal import OpenProposal
from routines_runner.proposals.pull_text import Page, Part, answer_key, run_of
from routines_runner.repo.forge import PullText
from routines_runner.repo.messages import trailers
from routines_runner.repo.pull_request import PullRequest
from routines_runner.store.context import Context
from routines_runner.system.text import one_line, some_of

_LONGEST_TITLE = 120


def put(
    proposal: OpenProposal, options: PullOptions, latest: Run | None, *, is_a_retry: bool
) -> list[str]:
    """Open it, or bring its words up to date. Return what GitHub refused of the options.

    `latest` is the last run that it lacks, which may be ending and so not yet stored.
    """
    ctx = proposal.ctx
    record = proposal.record
    forge = ctx.forge()
    evidence = evidence_of(ctx, record, latest, as_pushed=True)
    url = forge.find(record.remote_branch)
    if url:
        found = forge.text(url)
        forge.edit(url, found, _brought_up_to_date(ctx, evidence, found))
        is_new = is_a_retry and not record.pull_request  # the answer to its opening was lost
    else:
        earlier = forge.text(record.pull_request) if record.pull_request else PullText()
        text = _brought_up_to_date(ctx, evidence, earlier)
        url = forge.create(
            record.remote_branch, proposal.base.local_name, text, draft=options.draft
        )
        is_new = True
    remarks = _apply_options(ctx, evidence, url, options) if is_new else []
    proposal.update(pull_request=url)
    if record.pull_request and record.pull_request != url:  # that of its earlier name
        with suppress(RoutinesError):
            forge.close(record.pull_request)
    return remarks


def guard_auto_merge(proposal: OpenProposal, options: PullOptions, latest: Run | None) -> list[str]:
    """Turn auto-merge off if it has come to hold work that needs a person's look. Return remarks.

    Call it before a push, since GitHub may merge at once.
    """
    ctx = proposal.ctx
    record = proposal.record
    url = record.pull_request
    if not (url and options.auto_merge):
        return []
    evidence = evidence_of(ctx, record, latest, as_pushed=True)
    others = needing_a_look(ctx, record, evidence.borrowed)
    if not others:
        return []
    ctx.store.follow_ups.update(record, auto_merge_due=False)
    was_on = PullRequest(ctx.forge(), url).disable_auto_merge()
    return [_why_auto_merge_is_off(url, others)] if was_on else []


def _why_auto_merge_is_off(url: str, others: list[str]) -> str:
    return f"{url} is open, but auto-merge is off: it also merges {some_of(others)}"


def _brought_up_to_date(ctx: Context, evidence: Evidence, found: PullText) -> PullText:
    record = evidence.proposal
    page = Page(found)
    if not page.has_a_ledger:
        _recognise_own_words(ctx, evidence, page)
    page.retitle(description.title(evidence, _LONGEST_TITLE))
    page.write(description.for_a_pull_request(evidence))
    for key in page.keys:
        if _has_left_the_proposal(ctx, evidence, run_of(key)):
            page.remove(key)
    return page.signed(trailers(record.routine, record.run))


def _recognise_own_words(ctx: Context, evidence: Evidence, page: Page) -> None:
    """Find the words of release 0.2.0: `NAME: summary`, and the answer of the run that signed."""
    name = evidence.proposal.routine
    summaries = [turn.run.summary for turn in evidence.turns]
    summaries += [commit.subject for commit in evidence.commits]
    part = None
    if page.signature:
        name = page.signature.routine
        part = Part(answer_key(page.signature.run), "")
        if signer := ctx.store.runs.get(page.signature.run):
            summaries.append(signer.as_it_ran.summary)
            part = Part(part.key, signer.answer)
    titles = [one_line(f"{name}: {summary}", _LONGEST_TITLE) for summary in summaries]
    page.recognise([*titles, *summaries], part)


def _has_left_the_proposal(ctx: Context, evidence: Evidence, run_id: str | None) -> bool:
    """Whether a run of this machine no longer has any part in it."""
    run = ctx.store.runs.get(run_id) if run_id else None
    if run is None or run.elsewhere:
        return False
    return all(turn.run.id != run.id for turn in evidence.turns)


def _apply_options(ctx: Context, evidence: Evidence, url: str, options: PullOptions) -> list[str]:
    """Return what GitHub refused. One refusal keeps nothing else from being done."""
    record = evidence.proposal
    pull = PullRequest(ctx.forge(), url)
    remarks = []

    def attempt(step: Callable[[], None], failure: str) -> None:
        try:
            step()
        except RoutinesError as error:
            remarks.append(f"{url} is open, but {failure}: {error}")

    merges_itself = options.auto_merge
    if merges_itself and (others := needing_a_look(ctx, record, evidence.borrowed)):
        merges_itself = False
        remarks.append(_why_auto_merge_is_off(url, others))
    if merges_itself and options.draft:
        ctx.store.follow_ups.update(record, auto_merge_due=True)
    if options.labels:
        attempt(lambda: pull.label(options.labels), "its labels were not added")
    if options.reviewers:
        attempt(lambda: pull.ask_for(options.reviewers), "no review was requested")
    if merges_itself and not options.draft:
        attempt(pull.enable_auto_merge, "auto-merge is off")
    return remarks
