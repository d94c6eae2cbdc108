"""One run as its page shows it, and a try beside the run that it is like."""

from msgspec import Struct

from routines_runner.errors import RoutinesError
from routines_runner.models.outcomes import Status
from routines_runner.models.project import Project
from routines_runner.models.records import Message, Proposal
from routines_runner.models.runs import Run
from routines_runner.models.steps import cause_of
from routines_runner.proposals.branch import pending_proposals
from routines_runner.repo.git import Git, git_of
from routines_runner.run import log
from routines_runner.run.log import Excerpt
from routines_runner.store.context import Context
from routines_runner.views import logs, threads
from routines_runner.views.changes import run_diff
from routines_runner.views.comparisons import Comparison, compare
from routines_runner.views.entry_lookup import entries_of_run
from routines_runner.views.inbox import Entry, EntryKind
from routines_runner.views.pages.diffs import CARD, PAGE, Diff, FileDiff, read_diff, read_file
from routines_runner.views.runs import waiting_for
from routines_runner.views.under_way import replies_in_thread

WINDOW = 128_000  # the bytes of a log that a page shows at once
_LAST_LINES = 8


class RunPage(Struct, frozen=True):
    project: Project
    run: Run
    waiting_for: str | None
    messages: list[Message]
    actions: list[Message]  # that it has asked for
    proposal: Proposal | None
    answer: Entry | None  # if it can be called useful or not
    thread: list[threads.Turn]  # empty if nobody has replied
    replying: list[Run]  # other turns of its thread that have not ended
    rerun: threads.Rerun | None
    diff: Diff | None
    diff_error: str | None
    has_log: bool
    excerpt: Excerpt
    is_latest: bool  # whether the excerpt is the end of the log


class ThenAndNow(Struct, frozen=True):
    comparison: Comparison
    diffs: dict[str, Diff | None]  # by run
    waiting_for: str | None


def run_page(ctx: Context, run: Run, before: int | None) -> RunPage:
    """Return the page, with the part of the log that ends at the offset `before`."""
    diff = None
    diff_error = None
    if run.has_changes:
        try:
            diff = read_diff(run_diff(ctx, run), PAGE, _git_with_its_changes(ctx, run))
        except RoutinesError as error:
            diff_error = cause_of(error)
    is_in_a_thread = run.thread or len(ctx.store.runs.thread(run)) > 1
    pending = pending_proposals(ctx, run.routine)
    messages = ctx.store.messages.of_run(run.id)
    return RunPage(
        project=ctx.project,
        run=run,
        waiting_for=_wait(ctx, run),
        messages=[message for message in messages if message.errand is None],
        actions=[message for message in messages if message.errand],
        proposal=next((proposal for proposal in pending if proposal.run == run.id), None),
        answer=_answer_to_rate(ctx, run),
        thread=threads.thread(ctx, run) if is_in_a_thread else [],
        replying=replies_in_thread(ctx, run),
        rerun=threads.rerun_by_a_reply(ctx, run),
        diff=diff,
        diff_error=diff_error,
        has_log=logs.file_to_serve(run) is not None,
        excerpt=excerpt(run, before=before),
        is_latest=before is None,
    )


def changed_file(ctx: Context, run: Run, key: str, start: int) -> FileDiff:
    return read_file(run_diff(ctx, run), key, start, _git_with_its_changes(ctx, run))


def excerpt(run: Run, *, after: int = 0, before: int | None = None) -> Excerpt:
    """Return as much of the log between two offsets as a page shows."""
    if logs.file_to_serve(run) is None:
        return Excerpt(after, after)
    return log.read(run, after=after, before=before, most=WINDOW)


def new_output(ctx: Context, run: Run, after: int) -> Excerpt:
    return excerpt(ctx.store.runs.fresh(run), after=after)


def last_output(run: Run) -> str:
    """Return the last few lines that its steps have printed."""
    blocks = logs.blocks(excerpt(run).text)
    printed = "\n".join(block.text for block in blocks if block.label != logs.FRAME)
    return "\n".join(printed.splitlines()[-_LAST_LINES:])


def then_and_now(ctx: Context, run: Run) -> ThenAndNow:
    [comparison] = compare(ctx, [run])
    runs = [side.run for side in (comparison.then, comparison.now) if side]
    diffs = {each.id: short_diff(ctx, each) for each in runs}
    return ThenAndNow(comparison, diffs, _wait(ctx, run))


def _answer_to_rate(ctx: Context, run: Run) -> Entry | None:
    """Return its entry, which opening the page has taken out of the inbox."""
    if run.has_changes or not (run.succeeded and run.answer):
        return None
    return next((e for e in entries_of_run(ctx, run.id) if e.about is EntryKind.ANSWER), None)


def _git_with_its_changes(ctx: Context, run: Run) -> Git | None:
    """Return None for changes in the checkout, which are kept outside the repository."""
    return None if run.checkout_changes else git_of(ctx.project)


def _wait(ctx: Context, run: Run) -> str | None:
    return waiting_for(ctx, run) if run.status is Status.QUEUED else None


def short_diff(ctx: Context, run: Run) -> Diff | None:
    try:
        return read_diff(run_diff(ctx, run), CARD, _git_with_its_changes(ctx, run))
    except RoutinesError:  # it changed nothing, or `gc` has taken its commit
        return None
