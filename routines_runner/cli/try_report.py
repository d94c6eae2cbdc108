"""Lay out the results of `routines try`: one try in full, and several as a table."""

from collections.abc import Iterator
from itertools import groupby

from routines_runner.cadence.durations import format_duration
from routines_runner.cli.layout import Coloured, print_filled_columns
from routines_runner.cli.output import print_facts, quote, say
from routines_runner.errors import command
from routines_runner.models.outcomes import Reason
from routines_runner.operations import review
from routines_runner.store.context import Context
from routines_runner.system.text import one_line
from routines_runner.views.comparisons import Comparison, Side, conclusion, outcome

_HEADINGS = ("", "Run", "Item", "Status", "Verify", "Files", "Cost", "Took", "Verdict")
_LONGEST_DIFF = 400  # lines


def print_results(ctx: Context, compared: list[Comparison]) -> None:
    if len(compared) == 1:
        _print_one(ctx, compared[0])
    if len(compared) > 1 or compared[0].then:
        say("")
        print_filled_columns(_HEADINGS, _rows(compared))
        say("", *conclusion(compared).lines)


def _print_one(ctx: Context, comparison: Comparison) -> None:
    now = comparison.now
    run = comparison.now.run
    if run.answer.strip():
        quote(f"\n{run.answer.strip()}")
    if now.files:
        lines = review.diff(ctx, run.id).result.split("\n")
        quote("\n".join(["", *lines[:_LONGEST_DIFF]]))
        if len(lines) > _LONGEST_DIFF:
            say(f"… {command('diff', run.id)} shows the rest.")
    if run.reason is Reason.VERIFY and run.diagnostics:
        quote(f"\n{run.diagnostics.rstrip()}")
    report = outcome(comparison)
    say("", *report.lines)
    print_facts(report.facts)


def _rows(compared: list[Comparison]) -> Iterator[tuple[str, ...]]:
    for then, group in groupby(compared, lambda comparison: comparison.then):
        if then:
            when = f"{then.run.due_at.astimezone():%b %d %H:%M}"
            yield _row(when, then, Coloured(then.review or ""))
        for comparison in group:
            match = comparison.same_as
            yield _row("now", comparison.now, f"same as {match.review or 'then'}" if match else "")


def _row(label: str, side: Side, verdict: str) -> tuple[str, ...]:
    run = side.run
    return (
        label,
        run.id,
        one_line(run.item_id, 30),
        Coloured(run.verdict),
        Coloured(side.verify or ""),
        "" if side.files is None else str(len(side.files)),
        str(run.cost) if run.has_a_cost else "",
        "" if run.duration is None else format_duration(run.duration),
        verdict,
    )
