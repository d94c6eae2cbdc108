"""inbox, diff, accept, reject, approve, deny, open."""

import sys
from collections.abc import Iterator
from typing import Annotated

import typer

from routines_runner.cli.common import AsJson, Name, NameOrRun, RunId, project
from routines_runner.cli.layout import SUMMARY, Status, print_table
from routines_runner.cli.output import fail_if, print_json, relative, say, warn
from routines_runner.cli.scope import Everywhere, Scope
from routines_runner.errors import UsageError, command
from routines_runner.models.records import Delivery
from routines_runner.models.runs import Run
from routines_runner.operations import inbox as waiting
from routines_runner.operations import review, sessions, undo
from routines_runner.operations.authority import speaker_in_this_shell
from routines_runner.repo.merging import some_of
from routines_runner.repo.names import run_ref
from routines_runner.store.context import Context
from routines_runner.system import daemon_ipc
from routines_runner.system.text import counted, one_line
from routines_runner.views.inbox import Entry, Kind
from routines_runner.views.inbox import inbox as inbox_of
from routines_runner.views.json_views import entry_json

Item = Annotated[str | None, typer.Option(help="Which item's proposal, with `for_each`.")]

_HINTS = {
    (Kind.QUESTION,): '`routines reply RUN "text"` answers a question; `dismiss RUN` closes it.',
    (
        Kind.APPROVAL,
        Kind.DRAFT,
    ): "`routines show RUN` has all of it; then `approve RUN` or `deny RUN`.",
    (Kind.PROPOSAL,): "`routines diff NAME` shows a proposal; then `accept`, `reply` or `reject`.",
    (
        Kind.FAILURE,
        Kind.ANSWER,
    ): "`routines show RUN` reads one; `routines inbox --read` clears all.",
}


def inbox(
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
        warn(f"Marked {counted(sum(map(waiting.mark_all_read, scope.projects)), 'run')} as read.")
    entries = [(ctx, entry) for ctx in scope.present() for entry in inbox_of(ctx)]
    if everywhere:
        entries.sort(key=lambda pair: list(Kind).index(pair[1].kind))
    if as_json:
        print_json([scope.field(ctx) | entry_json(entry) for ctx, entry in entries])
    elif not entries:
        say("Nothing awaits you.")
    else:
        _print_entries(scope, entries)


def diff(
    cli: typer.Context,
    name_or_run: NameOrRun,
    item: Item = None,
    stat: Annotated[bool, typer.Option("--stat", help="Only the files and counts.")] = False,
) -> None:
    """Show a routine's pending proposal, or what one run changed."""
    text = review.diff(project(cli), name_or_run, item, *(["--stat"] if stat else []))
    if not sys.stdout.isatty():
        print(text)  # as it is, so that it applies as a patch
        return
    from rich.console import Console
    from rich.text import Text

    colours, console = {"+": "green", "-": "red", "@": "cyan", "d": "bold"}, Console()
    for line in text.split("\n"):
        console.print(Text(_visible(line), style=colours.get(line[:1], "")), soft_wrap=True)


def accept(
    cli: typer.Context,
    name: Name,
    item: Item = None,
    squash: Annotated[bool, typer.Option("--squash", help="Make one commit of it.")] = False,
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="PATH...", help="Take these files or folders, and leave the rest."),
    ] = None,
    more_paths: Annotated[list[str] | None, typer.Argument(hidden=True, metavar="PATH")] = None,
) -> None:
    """Merge a routine's proposal into its base. If it cannot, nothing changes."""
    if more_paths and not only:
        raise UsageError(f"to take only {more_paths[0]}, put --only before it")
    paths = [*only, *(more_paths or ())] if only else []
    done = review.accept(project(cli), name, item, squash=squash, only=paths)
    what = f"{some_of(done.part.taken_files)} of " if done.part else ""
    say(f"Merged {what}{done.proposal.branch}; its base is now at {done.commit[:10]}.")
    if done.part:
        say(f"Still proposed: {some_of(done.part.left_files)}.")
    say(*done.remarks)


def reject(
    cli: typer.Context,
    name: NameOrRun,
    item: Item = None,
    reason: Annotated[str, typer.Option(help="Why; the next runs are told.")] = "",
) -> None:
    """Turn a routine's proposal down, or put back the files that a run changed in the checkout."""
    ctx = project(cli)
    if (run := ctx.store.runs.get(name)) and run.checkout_changes:
        _put_back(ctx, run, reason)
        return
    done = review.reject(ctx, name, item, reason=reason, speaker=speaker_in_this_shell())
    ref = run_ref(done.proposal.run, "reviewed")
    say(f"Rejected {done.proposal.branch}; its commits stay at {ref}.", *done.remarks)


def approve(
    cli: typer.Context,
    run: RunId,
    note: Annotated[str | None, typer.Option(help="An instruction for this run.")] = None,
) -> None:
    """Let a waiting run start, or send a run's draft."""
    done = waiting.approve(project(cli), run, note, speaker_in_this_shell())
    if isinstance(done, Run):
        say(f"Run {done.id} of {done.routine} is approved and queued.")
        if not daemon_ipc.daemon_runs():
            warn("No daemon is running to start it; run `routines daemon start`.")
        return
    say(*(f"To {m.channel}: {m.state}{f', as {m.error}' if m.error else ''}." for m in done))
    if any(message.error for message in done):
        say(f"What was not sent is still a draft; {command('approve', run)} tries again.")
    fail_if(any(message.state is not Delivery.SENT for message in done))


def deny(cli: typer.Context, run: RunId) -> None:
    """Cancel a waiting run, or discard a run's draft."""
    done = waiting.deny(project(cli), run)
    say(
        f"Run {run} is denied."
        if isinstance(done, Run)
        else f"The draft of run {run} is discarded."
    )


def open_session(cli: typer.Context, name_or_run: NameOrRun) -> None:
    """Resume a run's agent session, on its commit, to ask it why or to carry on."""
    done = sessions.reopen(project(cli), name_or_run)
    if done.saved_at:
        say(f"What changed is saved; `git merge {done.saved_at}` brings it in.")
    if done.kept_folder:
        say(f"A submodule was changed, so the worktree is kept at {done.kept_folder}.")
    fail_if(done.exit_code)


def _put_back(ctx: Context, run: Run, reason: str) -> None:
    restored = undo.put_back(ctx, run)
    say(*undo.describe(restored))
    if reason:
        guide = command("reply", run.routine, "--keep", reason)
        say(f"Only a proposal keeps a reason. To tell later runs, use {guide}.")
    fail_if(bool(restored.left_alone))


def _print_entries(scope: Scope, entries: list[tuple[Context, Entry]]) -> None:
    rows = (
        (
            *scope.cell(ctx),
            Status(e.kind),
            e.routine,
            e.run,
            relative(e.at, ctx.now),
            " ".join(_details(e)),
        )
        for ctx, e in entries
    )
    print_table((*scope.heading, "What", "Routine", "Run", "When", SUMMARY), rows)
    present = {entry.kind for _, entry in entries}
    say("", *(hint for kinds, hint in _HINTS.items() if present.intersection(kinds)))
    if scope.everywhere:
        say("A RUN works from any folder, a NAME only in its project. `--read` takes --all too.")


def _details(entry: Entry) -> Iterator[str]:
    if entry.item:
        yield f"[{entry.item}]"
    yield one_line(entry.summary, 200)
    if entry.diffstat:
        yield f"({entry.diffstat})"
    if entry.pull_request:
        yield entry.pull_request


def _visible(line: str) -> str:
    """A reviewer must see a control character, and the terminal must not act on it."""
    return "".join(c if c.isprintable() or c == "\t" else repr(c)[1:-1] for c in line)
