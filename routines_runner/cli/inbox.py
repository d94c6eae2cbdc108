"""The `inbox`, `approve` and `deny` commands, for what awaits a person."""

from typing import Annotated

import typer

from routines_runner.cli.common import AsJson, RunId, project
from routines_runner.cli.layout import SUMMARY, Coloured, print_table
from routines_runner.cli.output import present, print_json, say, warn
from routines_runner.cli.scope import Everywhere, Scope
from routines_runner.models.outcomes import warning_lines
from routines_runner.operations import glancing, inbox
from routines_runner.operations.authority import speaker_in_this_shell
from routines_runner.store.context import Context
from routines_runner.system.text import one_line
from routines_runner.views.inbox import Entry, EntryKind, entries_of, entries_of_all
from routines_runner.views.json_views import entry_json
from routines_runner.views.times import relative

_TO_ANSWER = '`routines reply RUN "text"` answers a question; `dismiss RUN` closes it.'
_TO_APPROVE = "`routines show RUN` has all of it; then `approve RUN` or `deny RUN`."
_TO_REVIEW = "`routines diff NAME` shows a proposal; then `accept`, `reply` or `reject`."
_TO_READ = "`routines show RUN` reads one; `routines inbox --read` clears all."
_HINTS = {
    EntryKind.QUESTION: _TO_ANSWER,
    EntryKind.APPROVAL: _TO_APPROVE,
    EntryKind.DRAFT: _TO_APPROVE,
    EntryKind.PROPOSAL: _TO_REVIEW,
    EntryKind.FAILURE: _TO_READ,
    EntryKind.ANSWER: _TO_READ,
}


def list_entries(
    cli: typer.Context,
    read: Annotated[
        bool, typer.Option("--read", help="Mark the answers and failures as read.")
    ] = False,
    everywhere: Everywhere = False,
    as_json: AsJson = False,
) -> None:
    """List what awaits you: questions, approvals, drafts, proposals, failures and answers."""
    scope = Scope(cli, everywhere)
    if read:
        warn(*inbox.mark_all_read(scope.projects).lines)
    projects = scope.present()
    warn(*glancing.at_proposals(projects))
    if everywhere:
        entries = entries_of_all(projects)
    else:
        entries = [(scope.here, entry) for entry in entries_of(scope.here)]
    if as_json:
        print_json([scope.field(ctx) | entry_json(entry) for ctx, entry in entries])
    elif entries:
        _print_entries(scope, entries)
    else:
        say("Nothing awaits you.")


def approve(
    cli: typer.Context,
    run: RunId,
    note: Annotated[
        str | None, typer.Option(metavar="TEXT", help="An instruction for this run.")
    ] = None,
) -> None:
    """Let a waiting run start, or send a run's draft."""
    present(inbox.approve(project(cli), run, note, speaker_in_this_shell()))


def deny(cli: typer.Context, run: RunId) -> None:
    """Cancel a waiting run, or discard a run's draft."""
    present(inbox.deny(project(cli), run))


def _print_entries(scope: Scope, entries: list[tuple[Context, Entry]]) -> None:
    rows = [(*scope.cell(ctx), *_row(ctx, entry)) for ctx, entry in entries]
    print_table((*scope.heading, "What", "Routine", "Run", "When", SUMMARY), rows)
    hints = dict.fromkeys(_HINTS[entry.kind] for _, entry in entries)
    say("", *hints)
    if scope.everywhere:
        say("A RUN works from any folder, a NAME only in its project. `--read` takes --all too.")


def _row(ctx: Context, entry: Entry) -> tuple[str, ...]:
    summary = one_line(entry.summary, 200)
    if entry.item:
        summary = f"[{entry.item}] {summary}"
    if entry.diffstat:
        summary += f" ({entry.diffstat})"
    if entry.pull_request:
        summary += f" {entry.pull_request}"
    summary = " ".join([summary, *warning_lines(entry.warnings)])
    return Coloured(entry.kind), entry.routine, entry.run, relative(entry.at, ctx.now), summary
