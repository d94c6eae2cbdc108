"""The `inbox`, `approve` and `deny` commands, for what awaits a person."""

from typing import Annotated

import typer

from routines_runner.cli.common import AsJson, IdOrName, project
from routines_runner.cli.layout import SUMMARY, Coloured, print_table
from routines_runner.cli.output import present, print_json, say, warn
from routines_runner.cli.scope import Everywhere, Scope
from routines_runner.errors import UsageError, command
from routines_runner.models.outcomes import warning_lines
from routines_runner.operations import glancing, inbox, verbs
from routines_runner.operations.authority import speaker_in_this_shell
from routines_runner.store.context import Context
from routines_runner.system.text import one_line
from routines_runner.views import evidence
from routines_runner.views.inbox import Entry, entries_of, entries_of_all
from routines_runner.views.json_views import entry_json
from routines_runner.views.times import relative

_HINTS = (
    "`routines show ID` and `diff ID` have more; then `accept ID`, `reject ID` or `reply ID`.",
    "`routines review` steps through them; `routines inbox --read` clears answers and failures.",
)


def list_entries(
    cli: typer.Context,
    ids: Annotated[
        list[str] | None, typer.Argument(metavar="[ID]...", help="With --read, only these.")
    ] = None,
    read: Annotated[
        bool, typer.Option("--read", help="Mark the answers and failures as read.")
    ] = False,
    everywhere: Everywhere = False,
    as_json: AsJson = False,
) -> None:
    """List what awaits you: questions, approvals, drafts, actions, proposals and results."""
    scope = Scope(cli, everywhere)
    if ids and not read:
        raise UsageError(f"to see one entry, use {command('show', ids[0])}")
    if ids:
        for given in ids:
            warn(*verbs.mark_read(scope.here, given).lines)
    elif read:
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
    given: IdOrName,
    note: Annotated[
        str | None, typer.Option(metavar="TEXT", help="An instruction for this run.")
    ] = None,
) -> None:
    """Let a waiting run start, or send a run's draft."""
    options = verbs.Options(speaker=speaker_in_this_shell(), note=note)
    present(verbs.approve(project(cli), given, options))


def deny(cli: typer.Context, given: IdOrName) -> None:
    """Cancel a waiting run, or discard a run's draft."""
    present(verbs.deny(project(cli), given))


def _print_entries(scope: Scope, entries: list[tuple[Context, Entry]]) -> None:
    rows = [(*scope.cell(ctx), *_row(ctx, entry)) for ctx, entry in entries]
    print_table((*scope.heading, "What", "Routine", "Id", "When", SUMMARY), rows)
    say("", *_HINTS)
    if scope.everywhere:
        say("An id works from any folder. `--read` takes --all too.")


def _row(ctx: Context, entry: Entry) -> tuple[str, ...]:
    summary = one_line(entry.summary, 200)
    if entry.item:
        summary = f"[{entry.item}] {summary}"
    if entry.evidence:
        summary += f" ({entry.diffstat}; {evidence.in_short(entry)})"
    elif entry.diffstat:
        summary += f" ({entry.diffstat})"
    if entry.pull_request:
        summary += f" {entry.pull_request}"
    summary = " ".join([summary, *warning_lines(entry.warnings)])
    return Coloured(entry.kind), entry.routine, entry.id, relative(entry.at, ctx.now), summary
