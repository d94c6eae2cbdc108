"""The `diff`, `accept`, `reject` and `open` commands, which review what runs changed."""

import sys
from typing import Annotated

import typer
from msgspec.structs import replace

from routines_runner.cli.accepting import OnTheTerminal
from routines_runner.cli.common import IdOrName, NameOrRun, project
from routines_runner.cli.editor import edited
from routines_runner.cli.evidence import print_evidence
from routines_runner.cli.output import fail_if, present, say, warn
from routines_runner.cli.pager import coloured
from routines_runner.errors import UsageError
from routines_runner.operations import accepting, review, sessions, verbs
from routines_runner.operations.accepting import AcceptOptions
from routines_runner.operations.authority import speaker_in_this_shell
from routines_runner.store.context import Context
from routines_runner.system import clock
from routines_runner.views.inbox import Entry, entries_of_routine
from routines_runner.views.lookup import routine_name, run_by_id

Item = Annotated[
    str | None, typer.Option(metavar="ID", help="Which item's proposal, with `for_each`.")
]


def diff(
    cli: typer.Context,
    given: IdOrName,
    item: Item = None,
    stat: Annotated[bool, typer.Option("--stat", help="Only the files and counts.")] = False,
) -> None:
    """Show a routine's pending proposal, or what one run changed."""
    options = ["--stat"] if stat else []
    ctx = project(cli)
    shown = verbs.diff(ctx, given, item, *options)
    warn(*shown.warnings)
    text = shown.result
    if not sys.stdout.isatty():
        print(text)  # as it is, so that it applies as a patch
        return
    if entry := _proposal_shown(ctx, given, item):
        print_evidence(ctx, entry)
        say("")
    sys.stdout.write(coloured(text))


def accept(
    cli: typer.Context,
    given: Annotated[
        str | None, typer.Argument(metavar="ID", help="An inbox entry's id, or a routine's name.")
    ] = None,
    item: Item = None,
    squash: Annotated[bool, typer.Option("--squash", help="Make one commit of it.")] = False,
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="PATH...", help="Take these files or folders, and leave the rest."),
    ] = None,
    no_verify: Annotated[
        bool, typer.Option("--no-verify", help="Merge it without running `verify` on the result.")
    ] = False,
    edit: Annotated[
        bool, typer.Option("--edit", help="Change the text of a draft or an action first.")
    ] = False,
    every: Annotated[
        bool, typer.Option("--all", help="Merge each proposal in turn, or each of one routine.")
    ] = False,
    more_paths: Annotated[list[str] | None, typer.Argument(hidden=True, metavar="PATH")] = None,
) -> None:
    """Merge a proposal, do an action, send a draft, start a run, or call an answer useful."""
    if more_paths and not only:
        raise UsageError(f"to take only {more_paths[0]}, put --only before it")
    if every:
        if item or only or edit:
            raise UsageError("--all takes whole proposals, so leave out --item, --only and --edit")
        each = AcceptOptions(squash=squash, skips_verify=no_verify, progress=OnTheTerminal())
        present(accepting.accept_all(project(cli), given, each))
        return
    if given is None:
        raise UsageError("say what to accept: an id from `routines inbox`, a name, or --all")
    options = verbs.Options(
        speaker=speaker_in_this_shell(),
        squash=squash,
        only=[*(only or ()), *(more_paths or ())],
        skips_verify=no_verify,
        progress=OnTheTerminal(),
    )
    if edit:
        _accept_edited(verbs.find(project(cli), given, item), options)
    else:
        present(verbs.accept(project(cli), given, item, options))


def _accept_edited(found: verbs.Found, options: verbs.Options) -> None:
    entry = found.entry
    verbs.require_editable(entry)
    with edited(entry.text, "nothing was done") as text:
        ctx = found.ctx.at(clock.now())
        report = verbs.accept(ctx, entry.id, options=replace(options, text=text))
    present(report)


def reject(
    cli: typer.Context,
    given: IdOrName,
    item: Item = None,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why; the next runs are told.")] = "",
) -> None:
    """Turn down a proposal, a waiting run, a draft, a question, an answer or a run's changes."""
    options = verbs.Options(speaker=speaker_in_this_shell(), reason=reason)
    present(verbs.reject(project(cli), given, item, options))


def drop(
    cli: typer.Context,
    run: Annotated[str, typer.Argument(metavar="RUN", help="A run's id, as `show` lists them.")],
) -> None:
    """Take one run's commits out of its proposal. They stay on a ref."""
    present(review.drop(project(cli), run))


def open_session(cli: typer.Context, name_or_run: NameOrRun) -> None:
    """Resume a run's agent session, on its commit, to ask it why or to carry on."""
    done = sessions.reopen(project(cli), name_or_run)
    if done.saved_at:
        say(f"What changed is saved; `git merge {done.saved_at}` brings it in.")
    if done.kept_folder:
        say(f"A submodule was changed, so the worktree is kept at {done.kept_folder}.")
    fail_if(done.exit_code)


def _proposal_shown(ctx: Context, given: str, item: str | None) -> Entry | None:
    """Return the proposal that `diff` has just shown, unless it showed a run's changes."""
    if found := verbs.find_by_own_id(ctx, given, item):
        entries = [found.entry]
    elif run_by_id(ctx, given):
        return None
    else:
        entries = entries_of_routine(ctx, routine_name(ctx, given), item)
    return next((entry for entry in entries if entry.evidence), None)
