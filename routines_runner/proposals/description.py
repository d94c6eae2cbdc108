"""Put a proposal's evidence into words, once, for every place that shows it.

The terminal and the page lay out `title` and `remarks`. What leaves the machine is composed here.
"""

from enum import StrEnum

from msgspec import Struct

from routines_runner.models import threads
from routines_runner.models.outcomes import NOTHING_TO_SAY, warning_lines
from routines_runner.models.runs import Run
from routines_runner.proposals.borrowed import Borrowed
from routines_runner.proposals.evidence import Evidence
from routines_runner.proposals.passes import Verified
from routines_runner.proposals.pull_text import Part, Upkeep, answer_key
from routines_runner.proposals.second_look import Concern
from routines_runner.proposals.turns import Turn
from routines_runner.repo.forge import quoted_warning
from routines_runner.repo.messages import LONGEST_SUBJECT, as_body, commit_message, runs_named_in
from routines_runner.system.hiding import hidden
from routines_runner.system.paths import without_home
from routines_runner.system.text import (
    counted,
    hashed,
    one_line,
    script_on_one_line,
    some_of,
    whole_words,
)

_CONCERNS = {
    Concern.TESTS_DELETED: "deletes tests",
    Concern.TESTS_SKIPPED: "skips tests",
    Concern.TESTS_CHANGED: "changes existing tests",
    Concern.CI: "changes CI",
    Concern.AGENT_SETTINGS: "changes agents' settings",
    Concern.ROUTINES: "changes routines",
    Concern.BINARY: "adds binary files",
}


class Tone(StrEnum):
    GOOD = "good"
    PLAIN = "plain"
    CAUTION = "caution"
    BAD = "bad"


class Remark(Struct, frozen=True):
    """One thing that the evidence says. Its texts are plain, and may hold an agent's words."""

    label: str  # such as "Conflicts"
    text: str  # what follows the label
    short: str | None  # all of it in a few words, or None if a list can do without it
    tone: Tone


def summaries(evidence: Evidence) -> list[str]:
    """Return what each run that added to the proposal called its change, oldest first."""
    proposal = evidence.proposal
    authors = [turn.run for turn in evidence.turns if _has_added(evidence, turn.run)]
    found: list[str] = []
    for run in filter(threads.speaks_of_the_whole, authors):
        if run.thread:  # a reply is asked to sum up all that is there
            found.clear()
        found.append(run.summary)
    if not any(run.thread for run in authors):
        found[1:1] = _summaries_of_teammates(evidence)
    if not found or proposal.run not in [run.id for run in authors]:
        found.append(proposal.summary)
    said = [summary for summary in found if summary != NOTHING_TO_SAY]
    return list(dict.fromkeys(said or found))


def _summaries_of_teammates(evidence: Evidence) -> list[str]:
    """Return the subjects of the runner's commits whose runs are not known here."""
    ids = [turn.run.elsewhere.run for turn in evidence.turns if turn.run.elsewhere]
    subjects = []
    for commit in evidence.commits_of_others:
        named = runs_named_in(commit.message)
        if named and named[0] not in ids and len(commit.parents) == 1:
            subjects.append(commit.subject)
    return subjects


def title(evidence: Evidence, limit: int = LONGEST_SUBJECT) -> str:
    """Return one line for all of the proposal: the summaries that fit, and how many do not."""
    named = [one_line(summary, 1000) for summary in summaries(evidence)]
    if len(named) > 1:
        named = [summary.removesuffix(".") for summary in named]
    for count in range(len(named), 0, -1):
        rest = _and_more(len(named) - count)
        line = "; ".join(named[:count]) + rest
        if len(line) <= limit:
            return line
    first = hidden(named[0])  # before it is cut, as half of a secret would not be found
    return whole_words(first, limit - len(rest)) + rest


def remarks(evidence: Evidence) -> list[Remark]:
    """Return what is known of the proposal as a whole, apart from its size."""
    found = [_verification(evidence)]
    found += [_also_merges(evidence, each) for each in evidence.borrowed]
    if evidence.conflicts:
        files = _names(evidence.conflicts)
        text = f"with {evidence.proposal.base}, in {files}"
        found.append(Remark("Conflicts", text, f"conflicts in {files}", Tone.BAD))
    for finding in evidence.second_look:
        concern = _CONCERNS[finding.concern]
        text = f"it {concern}: {_names(finding.files)}"
        found.append(Remark("Look twice", text, concern, Tone.CAUTION))
    found += [_verdict(evidence, run) for run in evidence.verdicts]
    if evidence.proposal.edited:
        found.append(Remark("Edited", "it has commits that no run made", None, Tone.PLAIN))
    if cost := evidence.cost:
        text = f"{cost}, in {counted(len(evidence.turns), 'run')}"
        found.append(Remark("Cost", text, str(cost) if cost.usd else None, Tone.PLAIN))
    return found


def in_short(evidence: Evidence) -> str:
    """Return the remarks on one line, for a list."""
    return "; ".join(remark.short for remark in remarks(evidence) if remark.short)


def warnings(evidence: Evidence) -> list[str]:
    """Return the warnings of all its runs, oldest first."""
    return list(dict.fromkeys(each for turn in evidence.turns for each in turn.warnings))


def verdict_line(run: Run) -> str:
    """Return what a later routine made of a run."""
    if not run.ended:
        return f"{run.routine} has yet to finish"
    verb = "says" if run.succeeded else "failed"
    return f"{run.routine} {verb}: {one_line(run.summary)}"


def for_a_commit(evidence: Evidence, subject: str | None = None, *, only: str = "") -> str:
    """Return the message of a commit that stands for all of the proposal, or `only` some files."""
    turns = _for_others(evidence)
    paragraphs = []
    for turn in turns:
        if len(turns) > 1:
            paragraphs.append(f"* {turn.run.summary}")
        if turn.run.is_agent:  # a command's answer is only its output
            paragraphs += filter(None, [_more_than_its_summary(turn)])
        paragraphs += warning_lines(map(without_home, turn.warnings))
    if not only:  # the remarks are about the whole
        paragraphs.append("\n".join(f"{each.label}: {each.text}" for each in remarks(evidence)))
    named = summaries(evidence)
    summary = named[0] if len(named) == 1 else title(evidence)
    body = "\n\n".join(map(as_body, paragraphs))
    record = evidence.proposal
    return commit_message(summary, record.routine, record.run, subject, only=only, body=body)


def for_a_pull_request(evidence: Evidence) -> list[Part]:
    """Return the parts of a pull request's description, with the runner's words first."""
    facts = [f"**{r.label}:** {_escaped(without_home(r.text))}" for r in remarks(evidence)]
    parts = [Part("facts", "\n\n".join(facts), Upkeep.RENEWED)]
    for warning in warnings(evidence):
        text = quoted_warning(warning)
        parts.append(Part(f"warning-{hashed(text)[:6]}", text))
    for number, turn in enumerate(_for_others(evidence)):
        parts.append(_part_of(turn, is_first=number == 0))
    if not evidence.turns:
        parts.append(Part(answer_key(evidence.proposal.run), _escaped(evidence.proposal.summary)))
    return parts


def _part_of(turn: Turn, *, is_first: bool) -> Part:
    run = turn.run
    key = answer_key(run.elsewhere.run if run.elsewhere else run.id)
    summary = _escaped(one_line(run.summary))
    if threads.gives_a_description(run, run.answer):
        return Part(key, turn.for_others, Upkeep.REPLACING)
    if is_first:
        return Part(key, turn.for_others or summary)
    return Part(key, f"### {summary}\n\n{_more_than_its_summary(turn)}")


def _has_added(evidence: Evidence, run: Run) -> bool:
    proposal = evidence.proposal
    if run.id in (proposal.id, proposal.run):
        return True
    return threads.is_done(run) and run.commit in proposal.commits


def _for_others(evidence: Evidence) -> list[Turn]:
    """Return the turns that concern others than the person who replied."""
    return [turn for turn in evidence.turns if turn.for_others or _has_added(evidence, turn.run)]


def _more_than_its_summary(turn: Turn) -> str:
    text = turn.for_others.strip()
    return "" if text == turn.run.summary else text


def _and_more(count: int) -> str:
    return f" (and {count} more)" if count else ""


def _verification(evidence: Evidence) -> Remark:
    if evidence.last_pass is None:
        return Remark(
            "Verified", "no; no pass of `verify` is on record", "not verified", Tone.PLAIN
        )
    command = script_on_one_line(evidence.last_pass.command, 80)
    if evidence.verified is Verified.PASSED:
        return Remark(
            "Verified", f"`{command}` passed on exactly this result", "verified", Tone.GOOD
        )
    text = f"stale; `{command}` passed, but the base or the branch has moved since"
    return Remark("Verified", text, "verify is stale", Tone.CAUTION)


def _also_merges(evidence: Evidence, borrowed: Borrowed) -> Remark:
    source = borrowed.source
    commits = counted(len(borrowed.commits), "commit")
    subjects = some_of([one_line(commit.subject) for commit in borrowed.commits])
    text = f"{source.name}, with {commits} that {evidence.proposal.base} lacks: {subjects}"
    tone = Tone.CAUTION if source.needs_a_look else Tone.PLAIN
    return Remark("Also merges", text, f"also merges {source.name}", tone)


def _verdict(evidence: Evidence, run: Run) -> Remark:
    line = verdict_line(run)
    short = whole_words(line, 80)
    authors = [turn for turn in evidence.turns if _has_added(evidence, turn.run)]
    if any(run in turn.verdicts for turn in authors[:-1]):
        line += " (of an earlier version)"
        short += " (of an earlier version)"
    tone = Tone.BAD if run.ended and not run.succeeded else Tone.PLAIN
    return Remark("Verdict", line, short, tone)


def _names(paths: tuple[str, ...]) -> str:
    return some_of([one_line(path) for path in paths])


def _escaped(text: str) -> str:
    """Return one line as Markdown in which nothing is markup but a pair of backticks."""
    parts = text.split("`")
    if len(parts) % 2 == 0 or "``" in text:
        parts = [text]
    for index in range(0, len(parts), 2):
        parts[index] = "".join(f"\\{c}" if c in "\\`*_[]<>&~|#$" else c for c in parts[index])
    return "`".join(parts)
