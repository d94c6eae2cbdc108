"""Search the history, of one project or of several."""

import heapq
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import islice

from msgspec import Struct

from routines_runner.cadence.durations import parse_duration
from routines_runner.cadence.parse import machine_zone, parse_moment
from routines_runner.definition.sources import folded
from routines_runner.errors import UsageError, did_you_mean
from routines_runner.models.outcomes import Status
from routines_runner.models.runs import Run
from routines_runner.store.context import Context
from routines_runner.system import clock
from routines_runner.system.hiding import without_seals
from routines_runner.system.text import one_line
from routines_runner.views.lookup import routine_name

_DAYS_BACK = {"today": 0, "yesterday": 1}


class Search(Struct, frozen=True):
    routine: str | None = None
    statuses: tuple[Status, ...] = ()
    since: datetime | None = None
    text: str = ""
    tries: bool = False


def search(projects: Sequence[Context], wanted: Search, limit: int) -> list[tuple[Context, Run]]:
    """Return the runs that match, newest first."""
    by_start = len(projects) > 1  # a merge needs each list in the order of its key
    found = (_search_in(ctx, wanted, by_start=by_start) for ctx in projects)
    return list(islice(heapq.merge(*found, key=lambda pair: pair[1].at, reverse=True), limit))


def parse_statuses(given: Sequence[str]) -> tuple[Status, ...]:
    """Read the values of `--status`. Each may be several, with commas between."""
    words = [word for text in given for word in text.lower().replace(",", " ").split()]
    for word in words:
        if word not in list(Status):
            hint = did_you_mean(word, Status) or f"; use one of {', '.join(Status)}"
            raise UsageError(f"--status: '{one_line(word, 60)}' is not a status{hint}")
    return tuple(map(Status, words))


def parse_since(text: str, now: datetime) -> datetime:
    words = text.strip().lower()
    if words in _DAYS_BACK:
        noon = clock.start_of_day(now) + timedelta(hours=12)  # a day is not always 24 hours long
        return clock.start_of_day(noon - timedelta(days=_DAYS_BACK[words]))
    with suppress(ValueError):
        return now - timedelta(seconds=parse_duration(words.removesuffix("ago")))
    with suppress(ValueError):
        return parse_moment(words, machine_zone())
    raise UsageError(
        f"--since: '{one_line(text, 60)}' is not a time; "
        "write 12h, 3d, yesterday, 2027-01-05 or 2027-01-05T09:00"
    )


def _search_in(ctx: Context, wanted: Search, *, by_start: bool) -> Iterator[tuple[Context, Run]]:
    name = routine_name(ctx, wanted.routine) if wanted.routine else None
    text = folded(wanted.text)
    runs = ctx.store.runs.matching(
        ctx.project.id,
        name,
        wanted.statuses,
        wanted.since,
        tries=wanted.tries,
        may_say=text,
        by_start=by_start,
    )
    for run in runs:
        said = (run.summary, *run.warnings, run.answer, run.item_id, run.diagnostics or "")
        if any(text in folded(without_seals(part)) for part in said):
            yield ctx, run


def history(ctx: Context, name: str | None, limit: int) -> list[Run]:
    return ctx.store.runs.history(ctx.project.id, name and routine_name(ctx, name), limit)
