"""A proposal's evidence as plain text. For any other entry of the inbox, each of these is empty."""

from collections.abc import Iterable, Iterator
from datetime import datetime

from msgspec import Struct

from routines_runner.models.outcomes import warning_lines
from routines_runner.models.runs import Run
from routines_runner.proposals import description
from routines_runner.proposals.turns import Turn
from routines_runner.repo.commits import Commit
from routines_runner.system.text import abridged, clean, one_line
from routines_runner.views.descriptions import SPEAKERS
from routines_runner.views.inbox import Entry
from routines_runner.views.times import relative

_QUOTED_BYTES = 2000  # `show RUN` has the rest


class Passage(Struct, frozen=True):
    """A line of the runner's, and what a person or an agent said under it."""

    line: str
    quoted: str = ""


def in_short(entry: Entry) -> str:
    return description.in_short(entry.evidence) if entry.evidence else ""


def remarks(entry: Entry) -> list[tuple[str, str]]:
    """Return what bears on accepting it, as labels and texts."""
    found = description.remarks(entry.evidence) if entry.evidence else []
    return [(remark.label, remark.text) for remark in found]


def facts(entry: Entry) -> Iterator[tuple[str, str]]:
    """Yield all that is known of it as a whole."""
    if entry.evidence is None:
        return
    proposal = entry.evidence.proposal
    yield "Proposal", f"{entry.id}: {proposal.branch}, into {proposal.base}"
    yield "Summary", entry.summary
    yield "Item", proposal.item
    yield "Pull request", proposal.pull_request or ""
    yield "Changes", entry.evidence.diffstat
    yield from remarks(entry)
    of_its_runs = description.warnings(entry.evidence)  # which `story` has
    for warning in entry.warnings:
        if warning not in of_its_runs:
            yield "Warning", warning


def story(entry: Entry, now: datetime) -> Iterator[list[Passage]]:
    """Yield a paragraph for each of its runs, and one for the commits that none of them made."""
    if entry.evidence is None:
        return
    for turn in entry.evidence.turns:
        yield list(_about(turn, now))
    if others := entry.evidence.commits_of_others:
        yield [Passage("Other commits:"), *_listed(others)]


def _about(turn: Turn, now: datetime) -> Iterator[Passage]:
    run = turn.run
    if reply := run.request.reply:
        yield Passage(f"{SPEAKERS[reply.speaker]}:", _to_quote(reply.text))
    who = f" by {run.member}" if run.member else ""
    ending = f", {run.verdict}" if run.reason or not run.succeeded else ""
    heading = f"Run {run.id}{who}, {relative(run.at, now)}{ending}"
    yield Passage(f"{heading}: {one_line(run.summary)}", _answer_of(run))
    yield from map(Passage, warning_lines(turn.warnings))
    yield from _listed(turn.commits)
    for verdict in turn.verdicts:
        yield Passage(description.verdict_line(verdict), _answer_of(verdict))


def _listed(commits: Iterable[Commit]) -> list[Passage]:
    return [Passage(f"Commit {each.id[:10]}: {one_line(each.subject)}") for each in commits]


def _answer_of(run: Run) -> str:
    return "" if run.answer.strip() == run.summary else _to_quote(run.answer)


def _to_quote(text: str) -> str:
    return abridged(clean(text).strip(), _QUOTED_BYTES)
