"""The `reply`, `thread` and `dismiss` commands, for a conversation with a run."""

import sys
import textwrap
from functools import partial
from typing import Annotated

import typer
from msgspec.structs import replace

from routines_runner.cli.common import AsJson, IdOrName, NameOrRun, project
from routines_runner.cli.editor import edited
from routines_runner.cli.live import run_and_show
from routines_runner.cli.output import present, print_json, quote, say, warn
from routines_runner.cli.runs import present_run
from routines_runner.errors import UsageError, command
from routines_runner.models.replies import Speaker
from routines_runner.operations import memory, mending, replies, review, verbs
from routines_runner.operations.authority import speaker_in_this_shell
from routines_runner.operations.replies import checked_text
from routines_runner.store.context import Context
from routines_runner.system import clock
from routines_runner.system.text import one_line
from routines_runner.views import threads
from routines_runner.views.json_views import turn_json
from routines_runner.views.runs import ending

Item = Annotated[str | None, typer.Option(metavar="ID", help="Which item's run, with `for_each`.")]


def reply(
    cli: typer.Context,
    given: IdOrName,
    text: Annotated[
        str | None, typer.Argument(help="What to say. Without it, stdin or $EDITOR.")
    ] = None,
    item: Item = None,
    keep: Annotated[
        bool, typer.Option("--keep", help="Run nothing; save it as guidance for every later run.")
    ] = False,
    mend: Annotated[
        bool,
        typer.Option("--mend", help="Hand it the conflict or the failure that `accept` has met."),
    ] = False,
    detach: Annotated[bool, typer.Option("--detach", help="Do not wait for it.")] = False,
    as_json: AsJson = False,
) -> None:
    """Answer a question, or ask for a change. The agent carries on where it stopped."""
    ctx = project(cli)
    if keep:
        if item or detach or mend:
            raise UsageError("--keep is for the whole routine and runs nothing; give it alone")
        _keep(ctx, given, speaker_in_this_shell(), text, as_json=as_json)
        return
    if mend:
        if text is not None:
            raise UsageError("--mend writes the reply itself; leave out the text")
        _mend(ctx, given, item, detach=detach, as_json=as_json)
        return
    if text is not None:
        checked_text(text)  # before anything says that a run is coming
    to = verbs.recipient(ctx, given, item)
    _send(to, text, detach=detach, as_json=as_json)


def _send(to: verbs.Recipient, text: str | None, *, detach: bool, as_json: bool = False) -> None:
    """Send the text, or one from stdin or an editor. Unless detached, show the run to its end."""
    speaker = speaker_in_this_shell()
    run = to.run
    if not to.verbs.converses:
        present_run(to.ctx, verbs.reply(to, speaker, _text(text)), as_json=as_json)
        return
    if rerun := threads.rerun_by_a_reply(to.ctx, run):
        warn(rerun.sentence)
    text = _text(text)
    ctx = to.ctx.at(clock.now())  # writing it may have taken a while
    warn(f"Replying to run {run.id}: {one_line(run.summary or run.verdict, 200)}")
    if speaker is not Speaker.OWNER:
        warn("This is an agent's shell, so it goes as relayed, and not as the owner's own words.")
    if detach:
        present_run(ctx, verbs.reply(replace(to, ctx=ctx), speaker, text), as_json=as_json)
    else:
        queue = partial(replies.queue_reply, ctx, run, speaker, to.preface + text)
        run_and_show(ctx, queue, as_json=as_json)


def thread(
    cli: typer.Context, name_or_run: NameOrRun, item: Item = None, as_json: AsJson = False
) -> None:
    """Show a run's conversation: each reply, each answer, and what each turn changed."""
    ctx = project(cli)
    warn(*review.refresh(ctx, name_or_run))
    turns = threads.conversation(ctx, name_or_run, item)
    if as_json:
        print_json([turn_json(ctx, turn) for turn in turns])
        return
    for turn in turns:
        run = turn.run
        if said := run.request.reply:
            quote(f"\n{turn.speaker}:\n{_indented(said.text)}\n")
        say(f"{run.id} {ending(run)}".rstrip(": "))
        if run.answer.strip() not in ("", run.summary):
            quote(_indented(run.answer))
        if turn.changes:
            say(f"{turn.changes}; see {command('diff', run.id)}.")


def dismiss(cli: typer.Context, name_or_run: NameOrRun, item: Item = None) -> None:
    """Close a question without answering it."""
    present(replies.dismiss(project(cli), name_or_run, item))


def _mend(ctx: Context, given: str, item: str | None, *, detach: bool, as_json: bool) -> None:
    speaker = speaker_in_this_shell()
    if detach:
        present_run(ctx, mending.mend(ctx, given, speaker, item), as_json=as_json)
        return
    repair = mending.prepare(ctx, given, item)
    warn(f"Replying to run {repair.to.id}: {repair.text}")
    run_and_show(repair.ctx, partial(repair.queue, speaker), as_json=as_json)


def _keep(
    ctx: Context, name_or_run: str, speaker: Speaker, text: str | None, *, as_json: bool
) -> None:
    ctx, name = memory.routine_to_guide(ctx, name_or_run, speaker)
    report = memory.add_guidance(ctx, name, speaker, _text(text))
    if as_json:
        print_json({"guidance": report.result})
    else:
        present(report)


def _text(given: str | None) -> str:
    """Return the text that was given, or else read it from stdin or from an editor."""
    if given is not None and given != "-":
        return checked_text(given)
    if given == "-" or not sys.stdin.isatty():
        try:
            return checked_text(sys.stdin.buffer.read().decode("utf-8-sig"))
        except UnicodeError:
            raise UsageError("the text on stdin is not UTF-8; convert it") from None
    with edited("", "nothing was sent") as text:
        return checked_text(text)


def _indented(text: str) -> str:
    return textwrap.indent(text, "    ")
