"""Print a proposal's evidence, for `show` and `diff`."""

import sys

from routines_runner.cli.layout import wrapped
from routines_runner.cli.output import print_fields, quote, say
from routines_runner.store.context import Context
from routines_runner.views import evidence
from routines_runner.views.inbox import Entry

_INDENT = 4


def print_evidence(ctx: Context, entry: Entry) -> None:
    """Print what is known of a proposal as a whole, and then what each of its runs did."""
    print_fields(evidence.facts(entry))
    for paragraph in evidence.story(entry, ctx.now):
        say("")
        for passage in paragraph:
            say(passage.line)
            print_indented(passage.quoted)


def print_indented(text: str) -> None:
    """Indent every line, so that none of an agent's passes for the runner's."""
    for line in text.splitlines():
        quote(f"{' ' * _INDENT}{wrapped(line, sys.stdout, _INDENT)}".rstrip())
