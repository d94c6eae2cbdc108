"""What `routines try` says before its tries, and after them."""

from collections.abc import Iterator
from itertools import groupby

from routines_runner.cadence.durations import format_duration
from routines_runner.cli.layout import Coloured, print_filled_columns
from routines_runner.cli.output import print_fields, quote, say
from routines_runner.errors import command
from routines_runner.models.outcomes import Reason, warning_lines
from routines_runner.models.runs import Run
from routines_runner.operations import review
from routines_runner.operations.tries import total_cost
from routines_runner.store.context import Context
from routines_runner.system.text import counted, one_line
from routines_runner.views.comparisons import Comparison, Match, Side, has_result
from routines_runner.views.runs import ending

_HEADINGS = ("", "Run", "Item", "Status", "Verify", "Files", "Cost", "Took", "Verdict")
_WITHOUT_WORK = (
    "--force runs it without checking the gate, --item ID gives it that item, "
    "and --last 1 replays its last run."
)
_LONGEST_DIFF = 400  # lines


def print_results(ctx: Context, compared: list[Comparison]) -> None:
    if len(compared) == 1:
        _print_one(ctx, compared[0])
    if len(compared) > 1 or compared[0].then:
        say("")
        print_filled_columns(_HEADINGS, _rows(compared))
        say("", *_conclusion(compared))


def _print_one(ctx: Context, comparison: Comparison) -> None:
    now = comparison.now
    run = comparison.now.run
    if run.answer.strip():
        quote(f"\n{run.answer.strip()}")
    if now.files:
        lines = review.diff(ctx, run.id).split("\n")
        quote("\n".join(["", *lines[:_LONGEST_DIFF]]))
        if len(lines) > _LONGEST_DIFF:
            say(f"… {command('diff', run.id)} shows the rest.")
    if run.reason is Reason.VERIFY and run.diagnostics:
        quote(f"\n{run.diagnostics.rstrip()}")
    say("", ending(run))
    if run.reason is Reason.GATE:
        say(_WITHOUT_WORK)
    if comparison.then is None and run.log:
        print_fields(
            [
                ("Verify", now.verify or ""),
                ("Changed", counted(len(now.files or ()), "file")),
                ("Same as", _describe(comparison.same_as) if comparison.same_as else ""),
                ("Log", command("logs", run.id).strip("`")),
            ]
        )


def _describe(match: Match) -> str:
    return f"the {match.review} change of run {match.run}"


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


def _tally(runs: list[Run]) -> str:
    cost = total_cost(runs)
    price = "" if cost.usd is None else f", for {cost}"
    completed = sum(has_result(run) for run in runs)
    succeeded = f"{sum(run.succeeded for run in runs)} of {completed}" if completed else "None"
    return f"{succeeded} succeeded{price}"


def _conclusion(compared: list[Comparison]) -> Iterator[str]:
    now = [comparison.now.run for comparison in compared]
    then = [*{c.then.run.id: c.then.run for c in compared if c.then}.values()]
    for run in now:
        if len(now) > 1 and (run.question or not run.succeeded):
            yield f"{run.id} {run.verdict}: {one_line(run.summary)}"
            yield from warning_lines(run.warnings)
    yield f"Then: {_tally(then)}. Now: {_tally(now)}." if then else f"{_tally(now)}."
    if worse := {c.then.run.id for c in compared if c.then and c.regressed}:
        verb = "fail" if len(worse) > 1 else "fails"
        yield f"{counted(len(worse), 'run')} that had succeeded now {verb}."
    if unfinished := sum(not has_result(run) for run in now):
        yield f"{unfinished} did not run to the end, and that shows nothing either way."
    if len(now) == len(then) and now[0].is_agent:
        yield "A model's answers vary, so one try of each proves little; --repeat 3 takes more."
    if len(now) > 1:
        yield "`routines diff RUN` and `routines logs RUN` show more of each."
