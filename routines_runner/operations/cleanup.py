"""`gc`: remove the refs of old runs, and the worktrees that were kept."""

from msgspec import Struct

from routines_runner.kinds import kind_of
from routines_runner.operations.authority import require_a_person
from routines_runner.proposals import run_refs
from routines_runner.proposals.branch import refresh_proposals
from routines_runner.repo.names import START_REFS
from routines_runner.scheduling import retention
from routines_runner.store.context import Context
from routines_runner.views.doctor import kept_worktrees


class Cleanup(Struct, frozen=True, omit_defaults=True):
    removed: list[str]
    kept: list[str]  # past retention, but the only copy of work that nobody has reviewed
    removed_worktrees: list[str] = []
    kept_worktrees: list[str] = []


def clean_up(ctx: Context, *, force: bool = False, dry_run: bool = False) -> Cleanup:
    if force:
        require_a_person(ctx.store, "remove unreviewed work")
    refresh_proposals(ctx)
    removed, kept = run_refs.remove_old_refs(
        ctx,
        retention.cutoff(ctx.store, ctx.settings, ctx.now),
        lambda ref: not force and _may_await_review(ctx, ref),
        dry_run=dry_run,
    )
    cleanup = Cleanup(removed, kept)
    for worktree in kept_worktrees(ctx):
        # An empty one is left by a removal that failed.
        goes = force or not (worktree.exists() and any(worktree.folder.iterdir()))
        (cleanup.removed_worktrees if goes else cleanup.kept_worktrees).append(str(worktree.folder))
        if goes and not dry_run:
            worktree.remove()
    return cleanup


def _may_await_review(ctx: Context, ref: str) -> bool:
    """Say whether a ref may hold work to review. What a person did in `open` always may."""
    if ref.endswith("/reviewed") or ref.startswith(START_REFS):
        return False
    if "/open-" in ref:
        return True
    run = run_refs.run_of(ctx, ref)
    return run is None or kind_of(run).awaits_review
