"""`gc`: remove the refs of old runs, and the worktrees that were kept."""

from datetime import UTC, datetime

from msgspec import Struct

from routines_runner.models.records import Review
from routines_runner.operations.authority import require_a_person
from routines_runner.proposals import reviews
from routines_runner.repo.git import git_of
from routines_runner.repo.names import RUN_REFS, START_REFS
from routines_runner.scheduling import retention
from routines_runner.store.context import Context
from routines_runner.views.doctor import kept_worktrees

_EVERY_NAME = ("--branches", "--tags", "--remotes")


class Cleanup(Struct, frozen=True, omit_defaults=True):
    removed: list[str]
    kept: list[str]  # past retention, but the only copy of work that nobody has reviewed
    removed_worktrees: list[str] = []
    kept_worktrees: list[str] = []


def clean_up(ctx: Context, *, force: bool = False, dry_run: bool = False) -> Cleanup:
    if force:
        require_a_person(ctx.store, "remove unreviewed work")
    git, cleanup = git_of(ctx.project), Cleanup([], [])
    reviews.pending_proposals(ctx)  # which notices what was merged by hand
    with reviews.proposals_lock(ctx.project):
        old = _old_refs(ctx)
        unreviewed = set() if force else _only_on_refs(ctx, set(old.values()))
        for ref, commit in old.items():
            goes = commit not in unreviewed or not _may_await_review(ctx, ref)
            (cleanup.removed if goes else cleanup.kept).append(ref)
        if not dry_run:
            deletions = "".join(f"delete {ref} {old[ref]}\n" for ref in cleanup.removed)
            git("update-ref", "--no-deref", "--stdin", stdin=deletions)
    for worktree in kept_worktrees(ctx):
        # An empty one is left by a removal that failed.
        goes = force or not (worktree.exists() and any(worktree.folder.iterdir()))
        (cleanup.removed_worktrees if goes else cleanup.kept_worktrees).append(str(worktree.folder))
        if goes and not dry_run:
            worktree.remove()
    return cleanup


def _old_refs(ctx: Context) -> dict[str, str]:
    cutoff = retention.cutoff(ctx.store, ctx.settings, ctx.now)
    old = {}
    fields = "--format=%(refname) %(objectname) %(committerdate:unix)"
    for line in git_of(ctx.project)("for-each-ref", fields, RUN_REFS, START_REFS).splitlines():
        ref, commit, made = line.split(" ")
        run = ctx.store.runs.get(ref.split("/")[2])
        ended = run.finished_at if run else datetime.fromtimestamp(int(made or 0), UTC)
        if ended and ended < cutoff and not (run and run.project != ctx.project.id):
            old[ref] = commit
    return old


def _may_await_review(ctx: Context, ref: str) -> bool:
    """What a try made does not, but what a person added with `open` may."""
    if ref.endswith("/reviewed") or ref.startswith(START_REFS):
        return False
    run = ctx.store.runs.get(ref.split("/")[2])
    return run is None or run.kind.is_real or "/open-" in ref


def _only_on_refs(ctx: Context, commits: set[str]) -> set[str]:
    """Those that no branch or tag holds, and that were in no proposal that has been reviewed."""
    reviewed = [
        f"^{commit}"
        for proposal in ctx.store.proposals.of_project(ctx.project.id)
        if proposal.state is not Review.PENDING
        for commit in proposal.commits[proposal.superseded :]
    ]
    query = ("rev-list", "--ignore-missing", "--stdin", "--not", *_EVERY_NAME)
    return set(git_of(ctx.project)(*query, stdin="\n".join([*commits, *reviewed, ""])).split())
