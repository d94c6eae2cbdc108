"""A try beside the run that it is like: then and now."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from enum import StrEnum

from msgspec import Struct

from routines_runner.errors import command
from routines_runner.models.outcomes import Reason, Status, warning_lines
from routines_runner.models.records import Delivery, Proposal, Review
from routines_runner.models.runs import Cost, Run
from routines_runner.proposals.rejections import same_change
from routines_runner.repo import diffs
from routines_runner.repo.git import GitError, git_of
from routines_runner.store.context import Context
from routines_runner.system.text import counted, one_line
from routines_runner.views.report import Facts, Report
from routines_runner.views.runs import ending

_WITHOUT_WORK = (
    "--force runs it without checking the gate, --item ID gives it that item, "
    "and --last 1 replays its last run."
)


class Verify(StrEnum):
    PASSED = "passed"
    FAILED = "failed"


class Side(Struct, frozen=True):
    run: Run
    verify: Verify | None  # None if it has none, or did not get that far
    files: list[str] | None  # those that it changed; None if that is not known
    review: Review | None  # what the person made of it


class Match(Struct, frozen=True):
    """An earlier change that a try has made again."""

    run: str
    review: Review | None


class Comparison(Struct, frozen=True):
    then: Side | None
    now: Side
    same_as: Match | None
    remarks: tuple[str, ...]  # what the try could not be given as it was

    @property
    def regressed(self) -> bool:
        return bool(self.then and self.then.run.succeeded) and self.now.run.status is Status.FAILED


class Verdicts:
    """What the person made of a project's runs."""

    def __init__(self, ctx: Context) -> None:
        self._store = ctx.store
        self.proposals = ctx.store.proposals.of_project(ctx.project.id)
        # Commits that a conflict left out of a proposal were not there to be reviewed.
        self._by_commit = {c: p.state for p in self.proposals for c in p.commits[p.superseded :]}

    def on(self, run: Run) -> Review | None:
        """Return the review of a run's proposal. A message that was denied counts as rejected."""
        if review := self._by_commit.get(run.commit or ""):
            return review
        denied = any(
            m.state is Delivery.DENIED and not m.errand for m in self._store.messages.of_run(run.id)
        )
        return Review.REJECTED if denied else None


def compare(ctx: Context, tries: list[Run]) -> list[Comparison]:
    """Compare each try with its original. One that has not ended is given as it stands."""
    verdicts = Verdicts(ctx)
    return [_comparison(ctx, verdicts, run) for run in tries]


def speak_against(compared: list[Comparison]) -> bool:
    """Say whether a try failed where its original had not, or none of them ran."""
    failed_alone = (c.then is None and c.now.run.status is Status.FAILED for c in compared)
    if any(failed_alone) or any(comparison.regressed for comparison in compared):
        return True
    return all(not c.now.run.has_a_result and c.now.run.reason is not Reason.GATE for c in compared)


def total_cost(runs: Sequence[Run]) -> Cost:
    known = [run.cost_usd for run in runs if run.cost_usd is not None]
    return Cost(sum(known) if known else None, any(run.cost_estimated for run in runs))


def outcome(comparison: Comparison) -> Report[Comparison]:
    """Report how one try ended. Its figures are left to the table, if it has an original."""
    run = comparison.now.run
    lines = [ending(run)]
    if run.reason is Reason.GATE:
        lines.append(_WITHOUT_WORK)
    if comparison.then or not run.log:
        return Report(comparison, lines)
    return Report(comparison, lines, _facts(comparison))


def conclusion(compared: list[Comparison]) -> Report[list[Comparison]]:
    """Report what the tries show, taken together."""
    return Report(compared, list(_conclude(compared)))


def _facts(comparison: Comparison) -> Facts:
    now = comparison.now
    facts: Facts = {}
    if now.verify:
        facts["Verify"] = [now.verify]
    facts["Changed"] = [counted(len(now.files or ()), "file")]
    if match := comparison.same_as:
        facts["Same as"] = [f"the {match.review} change of run {match.run}"]
    facts["Log"] = [command("logs", now.run.id).strip("`")]
    return facts


def _conclude(compared: list[Comparison]) -> Iterator[str]:
    tries = [comparison.now.run for comparison in compared]
    originals = {c.then.run.id: c.then.run for c in compared if c.then}
    are_several = len(tries) > 1
    for run in tries:
        if are_several and (run.question or not run.succeeded):
            yield f"{run.id} {run.verdict}: {one_line(run.summary)}"
            yield from warning_lines(run.warnings)
    if originals:
        yield f"Then: {_tally(list(originals.values()))}. Now: {_tally(tries)}."
    else:
        yield f"{_tally(tries)}."
    if worse := {c.then.run.id for c in compared if c.then and c.regressed}:
        verb = "fail" if len(worse) > 1 else "fails"
        yield f"{counted(len(worse), 'run')} that had succeeded now {verb}."
    if unfinished := sum(not run.has_a_result for run in tries):
        yield f"{unfinished} did not run to the end, and that shows nothing either way."
    if len(tries) == len(originals) and tries[0].is_agent:
        yield "A model's answers vary, so one try of each proves little; --repeat 3 takes more."
    if are_several:
        yield "`routines diff RUN` and `routines logs RUN` show more of each."


def _tally(runs: list[Run]) -> str:
    """Return such as "2 of 3 succeeded, for $0.40"."""
    tally = "None succeeded"
    if completed := sum(run.has_a_result for run in runs):
        tally = f"{sum(run.succeeded for run in runs)} of {completed} succeeded"
    cost = total_cost(runs)
    if cost.usd is not None:
        tally += f", for {cost}"
    return tally


def _comparison(ctx: Context, verdicts: Verdicts, run: Run) -> Comparison:
    original = ctx.store.runs.get(run.like.id) if run.like else None
    then = _side(ctx, verdicts, original) if original else None
    remarks = run.trial.remarks
    same_as = None
    with suppress(GitError):  # `gc` may have taken a commit
        same_as = _match(ctx, verdicts.proposals, run, then)
    return Comparison(then, _side(ctx, verdicts, run), same_as, remarks)


def _side(ctx: Context, verdicts: Verdicts, run: Run) -> Side:
    situation = ctx.store.situations.get(run.id)
    verify = None
    if run.reason is Reason.VERIFY:
        verify = Verify.FAILED
    elif situation and situation.had_verify and run.succeeded and not run.question:
        verify = Verify.PASSED
    files: list[str] | None = [] if run.worktree and run.ended else None
    if run.commit and run.base_commit:
        files = None
        with suppress(GitError):
            files = diffs.changed_since_fork(git_of(ctx.project), run.base_commit, run.commit)
    return Side(run, verify, files, verdicts.on(run))


def _match(ctx: Context, proposals: list[Proposal], run: Run, then: Side | None) -> Match | None:
    if not (run.commit and run.base_commit):
        return None
    git = git_of(ctx.project)
    was = None
    ours = diffs.fingerprint(git, run.base_commit, run.commit)
    if then and then.files and then.run.base_commit and then.run.commit:
        is_same = ours == diffs.fingerprint(git, then.run.base_commit, then.run.commit)
        was = Match(then.run.id, then.review) if is_same else None
    if was and was.review in (Review.ACCEPTED, Review.REJECTED):
        return was
    reviewed = [
        p for p in proposals[::-1] if p.routine == run.routine and p.state != Review.PENDING
    ]
    found = same_change(
        ctx, reviewed, {run.base_commit, run.seen_commit or run.base_commit}, run.commit
    )
    return Match(found.run, found.state) if found else was
