"""Print one entry of the inbox in full, for `show` and `review`."""

from collections.abc import Iterator

from routines_runner.cli.evidence import print_evidence, print_indented
from routines_runner.cli.output import print_fields, say
from routines_runner.errors import command
from routines_runner.operations import verbs
from routines_runner.store.context import Context
from routines_runner.system.text import clean
from routines_runner.views.entries import has_changes, what_will_run
from routines_runner.views.inbox import Entry
from routines_runner.views.times import relative


def print_entry(ctx: Context, entry: Entry) -> None:
    if entry.evidence:
        print_evidence(ctx, entry)
        return
    print_fields(_facts(ctx, entry))
    text = clean(entry.text).strip("\n")
    if text.strip() not in ("", entry.summary):
        say("")
        print_indented(text)


def print_commands(ctx: Context, entry: Entry) -> None:
    """Print the command for each thing that can be done with an entry."""
    ways = [("See the changes", "diff")] if has_changes(ctx, entry) else []
    ways += [(label, verb) for verb, label in verbs.labels(entry).items()]
    print_fields((label, command(word, entry.id).strip("`")) for label, word in ways)


def _facts(ctx: Context, entry: Entry) -> Iterator[tuple[str, str]]:
    yield entry.kind.capitalize(), f"{entry.id} of {entry.routine}, {relative(entry.at, ctx.now)}"
    yield "Summary", entry.summary
    yield "Item", entry.item_text or entry.item
    for number, line in enumerate(what_will_run(ctx, entry)):
        yield "" if number else "Will run", line
    if request := entry.request:
        yield "Will", entry.effect or ""
        yield "Key", request.key
        for number, line in enumerate(request.particulars):
            yield "" if number else "With", line
    yield "Changes", entry.diffstat or ""
    for warning in entry.warnings:
        yield "Warning", warning
