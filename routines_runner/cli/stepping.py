"""The `review` command, which steps through the inbox with one key for each verb."""

import os
import sys
import termios
import tty
from collections.abc import Iterator, Mapping
from contextlib import suppress

import typer
from msgspec.structs import replace

from routines_runner.cli import pager
from routines_runner.cli.accepting import OnTheTerminal
from routines_runner.cli.common import OptionalName
from routines_runner.cli.editor import edited
from routines_runner.cli.entries import print_entry
from routines_runner.cli.output import present, say, warn
from routines_runner.cli.scope import Everywhere, Scope
from routines_runner.errors import RoutinesError, StoreError, UsageError
from routines_runner.operations import glancing, mending, verbs
from routines_runner.operations.authority import require_a_person, speaker_in_this_shell
from routines_runner.operations.replies import checked_text
from routines_runner.operations.verbs import Found, Verb
from routines_runner.store.context import Context
from routines_runner.system import clock
from routines_runner.views.changes import pager_of
from routines_runner.views.entries import has_changes
from routines_runner.views.inbox import Entry, entries_of_all
from routines_runner.views.lookup import known_name, routine_name
from routines_runner.views.threads import rerun_by_a_reply

_VERB_KEYS = {Verb.ACCEPT: "y", Verb.REJECT: "n", Verb.REPLY: "r"}
_DIFF = "d"
_MEND = "c"
_MARK_READ = "m"
_MARK_READ_LABEL = "Mark as read"  # for some entries, that is all that accepting does
_SKIP = "s"
_QUIT = "q"
_END_OF_INPUT = ("", "\x04")


def review(cli: typer.Context, name: OptionalName = None, everywhere: Everywhere = False) -> None:
    """Step through the inbox, and decide on each entry with one key."""
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        fix = "use `routines inbox`, and then `accept`, `reject` or `reply` with an entry's id"
        raise UsageError(f"`review` needs a terminal; {fix}")
    scope = Scope(cli, everywhere)
    require_a_person(scope.here.store, "review")
    having = scope.having(name)
    projects = [ctx for ctx in scope.present() if ctx in having]
    if name and not everywhere:
        routine_name(scope.here, name)
    warn(*glancing.at_proposals(projects, name))
    for found, place in _each_entry(projects, name):
        say("", "  ".join([f"── {place}", *scope.cell(found.ctx)]), "")
        print_entry(found.ctx, found.entry)
        key = _choose(found)
        if key == _QUIT:
            break
        _carry_out(key, found)
    left = len(_entries(projects, name))
    say("", f"{left:,} still in the inbox." if left else "Nothing awaits you.")


def _entries(projects: list[Context], name: str | None) -> list[tuple[Context, Entry]]:
    entries = entries_of_all([ctx.at(clock.now()) for ctx in projects])
    if name is None:
        return entries
    return [(ctx, entry) for ctx, entry in entries if entry.routine == known_name(ctx, name)]


def _each_entry(projects: list[Context], name: str | None) -> Iterator[tuple[Found, str]]:
    """Yield each entry as it is when its turn comes, and then those that have arrived meanwhile."""
    met: set[str] = set()
    while coming := [(ctx, e.id) for ctx, e in _entries(projects, name) if e.id not in met]:
        total = len(met) + len(coming)
        for ctx, entry_id in coming:
            met.add(entry_id)
            try:
                found = verbs.find(ctx.at(clock.now()), entry_id)
            except StoreError:
                raise
            except RoutinesError:  # it has been dealt with, or will come again under a new id
                continue
            yield found, f"{len(met)} of {total}"


def _choose(found: Found) -> str:
    """Return the key that ends the entry's turn. Until then, the diff can be read."""
    while (key := _read_key(_keys(found))) == _DIFF:
        try:
            shown = verbs.diff(found.ctx, found.entry.id)
            warn(*shown.warnings)
            pager.page(pager.coloured(shown.result), pager_of(found.ctx))
        except RoutinesError as error:
            warn(f"Error: {error}")
    return key


def _keys(found: Found) -> dict[str, str]:
    entry = found.entry
    keys = {_VERB_KEYS[verb]: label for verb, label in verbs.labels(entry).items()}
    if mending.has_conflicts_to_resolve(found.ctx, entry):
        keys[_MEND] = "Resolve the conflicts"
    if has_changes(found.ctx, entry):
        keys[_DIFF] = "Diff"
    if entry.is_only_to_read and _MARK_READ_LABEL not in keys.values():
        keys[_MARK_READ] = _MARK_READ_LABEL
    return keys | {_SKIP: "Skip", _QUIT: "Quit"}


def _read_key(keys: Mapping[str, str]) -> str:
    """Offer the keys, and wait for one. What was typed before they were shown is dropped."""
    terminal = sys.stdin.fileno()
    settings = termios.tcgetattr(terminal)
    tty.setcbreak(terminal, termios.TCSAFLUSH)
    try:
        # Each key stays on one line with its label.
        say("", "  ".join(f"[{key}] {label}".replace(" ", "\xa0") for key, label in keys.items()))
        while True:
            typed = os.read(terminal, 1024).decode(errors="replace")  # all of an arrow or a paste
            if typed in _END_OF_INPUT:
                return _QUIT
            if typed in keys:
                return typed
    finally:
        termios.tcsetattr(terminal, termios.TCSADRAIN, settings)


def _carry_out(key: str, found: Found) -> None:
    """Do what the key says. A refusal is shown, and leaves the entry in the inbox."""
    ctx = found.ctx.at(clock.now())
    entry = found.entry
    try:
        with suppress(typer.Exit):  # of a report that has said what failed
            if key == _VERB_KEYS[Verb.ACCEPT]:
                _accept(ctx, entry)
            elif key == _VERB_KEYS[Verb.REJECT]:
                _reject(ctx, entry)
            elif key == _VERB_KEYS[Verb.REPLY]:
                _reply(ctx, entry)
            elif key == _MEND:
                present(mending.mend(ctx, entry.id, speaker_in_this_shell()))
            elif key == _MARK_READ:
                present(verbs.mark_read(ctx, entry.id))
    except RoutinesError as error:
        warn(f"Error: {error}")


def _accept(ctx: Context, entry: Entry) -> None:
    options = verbs.Options(
        speaker=speaker_in_this_shell(), seen=_tip_shown(entry), progress=OnTheTerminal()
    )
    present(verbs.accept(ctx, entry.id, options=options))


def _reject(ctx: Context, entry: Entry) -> None:
    reason = _read_line("Why? Later runs are told. Enter gives no reason: ")
    options = verbs.Options(speaker=speaker_in_this_shell(), seen=_tip_shown(entry), reason=reason)
    present(verbs.reject(ctx.at(clock.now()), entry.id, options=options))


def _reply(ctx: Context, entry: Entry) -> None:
    to = verbs.recipient(ctx, entry.id)
    if to.verbs.converses and (rerun := rerun_by_a_reply(to.ctx, to.run)):
        say(rerun.sentence)
    text = _read_line("Your reply, or Enter for your editor: ")
    if not text.strip():
        with edited("", "nothing was sent") as written:
            text = checked_text(written)
    to = replace(to, ctx=to.ctx.at(clock.now()))
    present(verbs.reply(to, speaker_in_this_shell(), text))


def _tip_shown(entry: Entry) -> str | None:
    return entry.evidence.tip if entry.evidence else None


def _read_line(prompt: str) -> str:
    import readline  # noqa: F401  # with it, `input` has the keys for editing, and takes a long line

    try:
        return input(prompt)
    except EOFError:
        say("")
        raise UsageError("nothing was typed, so nothing was done") from None
