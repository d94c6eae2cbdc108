"""Find a run's log, and read it, also while it is being written."""

import re
from itertools import groupby
from pathlib import Path

from msgspec import Struct

from routines_runner.engines.reader import Label
from routines_runner.errors import RoutinesError, UsageError, command
from routines_runner.models.runs import Run
from routines_runner.run import log
from routines_runner.run.log import PROMPT
from routines_runner.store.context import Context
from routines_runner.system import paths
from routines_runner.system.text import clean, one_line
from routines_runner.views.lookup import routine_name, run_by_id

_LOG_LINE = re.compile(r"(\d\d:\d\d:\d\d) (?=(\S+))(?:\S{7,}|.{6}) ?(.*)")
FRAME = "frame"  # the lines of a log's header and footer
_OUTPUT_LINE = re.compile(rf"^(\d\d:\d\d:\d\d (?!{PROMPT} ).*)\n", re.MULTILINE)
_AT_EACH_END = 2  # of a tool's result, in lines
_WIDEST = 200


class LogTail:
    """Reads what has been added to a log since the last call."""

    def __init__(self) -> None:
        self.offset = 0

    def read(self, run: Run) -> str:
        excerpt = log.read(run, after=self.offset)
        self.offset = excerpt.end
        return excerpt.text

    def read_output(self, run: Run) -> str:
        return output_in_brief(self.read(run))


def output_in_brief(log: str) -> str:
    """Return a log without its header, prompt and footer, and with a few lines of each tool's."""
    shown = []
    for label, group in groupby(_OUTPUT_LINE.findall(log), key=lambda line: _log_line(line)[1]):
        lines = list(group)
        if label == Label.RESULT:
            lines = _first_and_last(lines)
        if label in (Label.TOOL, Label.RESULT):
            lines = [line if len(line) <= _WIDEST else f"{line[:_WIDEST]}…" for line in lines]
        shown += lines
    return "".join(f"{line}\n" for line in shown)


def _first_and_last(lines: list[str]) -> list[str]:
    left_out = lines[_AT_EACH_END:-_AT_EACH_END]
    if len(left_out) <= 1:
        return lines
    time, label, _ = _log_line(left_out[0])
    gap = f"{time} {label} … {len(left_out):,} more lines are in the log"
    return [*lines[:_AT_EACH_END], gap, *lines[-_AT_EACH_END:]]


def run_with_log(ctx: Context, name_or_run: str, *, or_coming: bool = False) -> Run:
    """Return a run by its id, or a routine's latest that has a log."""
    run = run_by_id(ctx, name_or_run)
    if run is None:
        run = _latest_with_log(ctx, routine_name(ctx, name_or_run), or_coming=or_coming)
    may_get_one = or_coming and not run.ended
    if not (may_get_one or log.file_of(run)):
        ending = f"It is {run.verdict}. {run.summary_and_warnings}".strip()
        raise RoutinesError(f"run {run.id} has no log. {ending}")
    return run


def end_of_log(ctx: Context, name_or_run: str, size: int) -> tuple[Run, log.Excerpt]:
    run = run_with_log(ctx, name_or_run)
    return run, log.read(run, most=size)


def next_to_end(ctx: Context, name: str) -> Run | None:
    coming = ctx.store.runs.unfinished(ctx.project.id, name)
    return min(coming, key=lambda run: (not run.log, run.not_before), default=None)


def file_to_show(run: Run) -> str:
    """Return the path of a run's log, or nothing if it has none."""
    return str(log.file_of(run) or "")


def file_to_serve(run: Run) -> Path | None:
    """Return the log, or None if it is gone or a link has been put in its place."""
    file = log.file_of(run)
    if file is None or file.is_relative_to(paths.state_dir()):
        return file
    logs = file.parents[1].resolve()
    file = file.resolve()
    return file if file.is_relative_to(logs) and file.is_file() else None


def _latest_with_log(ctx: Context, name: str, *, or_coming: bool) -> Run:
    if or_coming and (coming := next_to_end(ctx, name)):
        return coming
    if logged := ctx.store.runs.logged(ctx.project.id, name, limit=1):
        return logged[0]
    raise UsageError(f"{name} has no log yet; {command('trigger', name)} runs it now")


class Block(Struct):
    """Lines of a log that belong together. A tool call has its result."""

    label: str
    time: str
    text: str
    result: str = ""

    @property
    def gist(self) -> str:
        lines = self.text.split("\n", 5)[:5]
        return one_line(" · ".join(line for line in lines if not line.startswith("---")), 200)

    @property
    def is_folded(self) -> bool:
        return self.label in (Label.TOOL, Label.RESULT, PROMPT) or (
            self.label == FRAME and "\n" in self.text
        )


def blocks(log: str) -> list[Block]:
    found: list[Block] = []
    lines = (_log_line(line) for line in clean(log).split("\n") if line)
    for label, group in groupby(lines, key=lambda line: line[1]):
        times, _, texts = zip(*group, strict=True)
        if label == Label.RESULT and found and found[-1].label == Label.TOOL:
            found[-1].result = "\n".join(texts)
        else:
            found.append(Block(label, times[0], "\n".join(texts)))
    return found


def _log_line(line: str) -> tuple[str, str, str]:
    match = _LOG_LINE.fullmatch(line)
    return (match[1], match[2], match[3]) if match else ("", FRAME, line)
