"""`on_commit`: queue a run when a branch has moved."""

from contextlib import suppress
from datetime import datetime, timedelta

from msgspec import Struct
from msgspec.structs import replace

from routines_runner.errors import UsageError
from routines_runner.models.project import Project
from routines_runner.models.routine import OnCommit, Routine
from routines_runner.models.runs import Request, Run
from routines_runner.models.switch import Switch
from routines_runner.models.triggers import Trigger
from routines_runner.repo import branches, remotes
from routines_runner.repo.git import GitError, git_of
from routines_runner.repo.reflog import Move, Way, last_move
from routines_runner.store.context import Context
from routines_runner.store.key_values import StateKey
from routines_runner.system import globs
from routines_runner.system.text import clean
from routines_runner.triggers.polling import Poller, is_turned_away, may_catch_up, runs_since

_QUIET = timedelta(seconds=2)
_HALF_SECOND = timedelta(seconds=0.5)
_DELIVERY = timedelta(seconds=60)  # for the runner to put a run's commit on a branch
_LISTED_COMMITS = 100


class Seen(Struct, frozen=True):
    """The stored mark: the branch's tip when it was last dealt with."""

    commit: str | None
    owed_since: str | None = None  # the commits after it fired an event that got no run


class CommitPoller(Poller):
    key = "on_commit"
    trigger = Trigger.COMMIT
    state_key = StateKey.SEEN_COMMIT

    def __init__(self) -> None:
        self._fetched_at: datetime | None = None
        self._tip: str | None = None
        self._tip_since: datetime | None = None

    def baseline(self, ctx: Context, switch: Switch) -> Seen:
        wanted = switch.armed.on_commit
        assert wanted
        with suppress(GitError):  # offline, the last known tip will do
            self._fetch(ctx, wanted)
        if tip := branches.resolve_base(ctx.project, wanted.branch):
            return Seen(tip)
        raise UsageError(f"`on_commit` names {wanted.branch}, which is no branch here")

    def poll(self, ctx: Context, switch: Switch) -> None:
        wanted = switch.armed.on_commit
        assert wanted
        self._fetch(ctx, wanted)
        tip = self._quiet_tip(ctx, wanted.branch)
        if tip is None:
            return
        seen = ctx.store.key_values.get(self.state_key, Seen, switch) or Seen(None)
        if tip != seen.commit:
            depth = _depth(ctx, wanted.branch, tip)
        elif seen.owed_since and may_catch_up(ctx, switch):
            depth = 0
        else:
            return
        since = seen.owed_since or seen.commit
        commits = new_commits(ctx.project, wanted, since, tip)
        if not commits:
            self.advance(ctx, switch, Seen(tip), None)
            return
        owed_since = since if is_turned_away(ctx, switch, depth) else None
        request = replace(commits, depth=depth, commit=tip)
        self.advance(ctx, switch, Seen(tip, owed_since), request)

    def _quiet_tip(self, ctx: Context, branch: str) -> str | None:
        """Return the tip once it has stood still for a moment, so that a burst fires once."""
        tip = branches.resolve_base(ctx.project, branch)
        if self._tip_since is None or tip != self._tip:
            self._tip = tip
            self._tip_since = ctx.now
        if abs(ctx.now - self._tip_since) < _QUIET:
            return None
        return tip

    def _fetch(self, ctx: Context, wanted: OnCommit) -> None:
        every = timedelta(seconds=wanted.fetch_every)
        if self._fetched_at is None or abs(ctx.now - self._fetched_at) >= every:
            self._fetched_at = ctx.now
            remote, branch = remotes.split_remote(ctx.project, wanted.branch)
            if remote:
                remotes.fetch(ctx.project, remote, branch)


def new_commits(project: Project, wanted: OnCommit, old: str | None, new: str) -> Request | None:
    """Return a request that lists the range, or None if the routine cares for nothing in it."""
    git = git_of(project)
    if old:
        old = git.resolve(old)  # it may have been rewritten and collected
    span = f"{old}..{new}" if old else new
    commits = git.commits("%h %s", f"-{_LISTED_COMMITS + 1}", span)
    if not commits:
        return None
    if old and wanted.paths:
        changed = git.changed_files(old, new)
        if not globs.matching(changed, wanted.paths, below=project.prefix):
            return None
    cuts: tuple[str, ...] = ()
    if len(commits) > _LISTED_COMMITS:
        cuts = (f"only the newest {_LISTED_COMMITS} of the new commits are listed",)
    return Request(payload=clean("\n".join([span, *commits[:_LISTED_COMMITS]])), cuts=cuts)


def _depth(ctx: Context, branch: str, tip: str) -> int:
    """Return one more than the depth of the run that moved the branch, or 0 if no run did."""
    move = last_move(ctx.project, branch, tip)
    depth = 0
    for run, routine in runs_since(ctx, move.at - _DELIVERY):
        if _may_have_made(run, routine, move, tip):
            depth = max(depth, run.request.depth + 1)
    return depth


def _may_have_made(run: Run, routine: Routine, move: Move, tip: str) -> bool:
    if run.commit == tip:
        return run.was_under_way(move.at, _DELIVERY)
    if move.way is Way.FETCHED or not routine.may_run_programs:
        return False
    if move.way is Way.MADE_HERE and routine.worktree:
        return False
    # git keeps whole seconds.
    return run.was_under_way(move.at + _HALF_SECOND, _HALF_SECOND)
