"""Remove the refs that keep old runs' commits."""

from collections.abc import Callable, Iterable
from datetime import UTC, datetime

from routines_runner.models.records import Review
from routines_runner.models.runs import Run
from routines_runner.proposals.branch import locked
from routines_runner.proposals.conflicts import LEFT_OUT
from routines_runner.repo.git import git_of
from routines_runner.repo.names import RUN_REFS, START_REFS
from routines_runner.store.context import Context

_EVERY_NAME = ("--branches", "--tags", "--remotes")


def remove_old_refs(
    ctx: Context, cutoff: datetime, may_await_review: Callable[[str], bool], *, dry_run: bool
) -> tuple[list[str], list[str]]:
    """Remove those of runs that ended before the cutoff. Return the removed and the kept.

    A ref that may await review is kept while it has the only copy of unreviewed work.
    """
    with locked(ctx.project):
        old = _old_refs(ctx, cutoff)
        unreviewed = _only_on_refs(ctx, old.values(), _reviewed(ctx))
        # These are in a reviewed proposal's history, but were no part of what was reviewed.
        left_out = [commit for ref, commit in old.items() if ref.endswith(f"/{LEFT_OUT}")]
        unreviewed |= _only_on_refs(ctx, left_out, ()).intersection(left_out)
        kept = [ref for ref in old if old[ref] in unreviewed and may_await_review(ref)]
        removed = [ref for ref in old if ref not in kept]
        if not dry_run:
            deletions = "".join(f"delete {ref} {old[ref]}\n" for ref in removed)
            git_of(ctx.project)("update-ref", "--no-deref", "--stdin", stdin=deletions)
    return removed, kept


def run_of(ctx: Context, ref: str) -> Run | None:
    return ctx.store.runs.get(ref.split("/")[2])


def _old_refs(ctx: Context, cutoff: datetime) -> dict[str, str]:
    old = {}
    fields = "--format=%(refname) %(objectname) %(committerdate:unix)"
    for line in git_of(ctx.project)("for-each-ref", fields, RUN_REFS, START_REFS).splitlines():
        ref, commit, made = line.split(" ")
        run = run_of(ctx, ref)
        if run and run.project != ctx.project.id:
            continue
        ended = run.finished_at if run else datetime.fromtimestamp(int(made or 0), UTC)
        if ended and ended < cutoff:
            old[ref] = commit
    return old


def _reviewed(ctx: Context) -> list[str]:
    return [
        commit
        for proposal in ctx.store.proposals.of_project(ctx.project.id)
        if proposal.state is not Review.PENDING
        for commit in proposal.commits[proposal.superseded :]
    ]


def _only_on_refs(ctx: Context, commits: Iterable[str], reviewed: Iterable[str]) -> set[str]:
    """Return those that no branch or tag holds, and that no reviewed commit does."""
    asked = [*commits, *(f"^{commit}" for commit in reviewed), ""]
    query = ("rev-list", "--ignore-missing", "--stdin", "--not", *_EVERY_NAME)
    return set(git_of(ctx.project)(*query, stdin="\n".join(asked)).split())
