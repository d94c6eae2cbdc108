"""`on_commit`: queue a run when a branch has moved."""

from contextlib import suppress
from datetime import datetime, timedelta

from msgspec import Struct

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
from routines_runner.store.tables import Mark
from routines_runner.system import globs
from routines_runner.system.text import clean
from routines_runner.triggers.polling import Poller, is_turned_away, may_catch_up, runs_since

_QUIET = timedelta(seconds=2)
_HALF_SECOND = timedelta(seconds=0.5)
_DELIVERY = timedelta(seconds=60)  # for the runner to put a run's commit on a branch
_LISTED_COMMITS = 100


class Seen(Struct, frozen=True):
    commit: str | None
    owed_since: str | None = None  # the commits after it fired an event that got no run


class CommitPoller(Poller):
    key, trigger, mark = "on_commit", Trigger.COMMIT, Mark.SEEN_COMMIT

    def __init__(self) -> None:
        self._fetched_at: datetime | None = None
        self._tip: tuple[str | None, datetime] | None = None

    def baseline(self, ctx: Context, switch: Switch) -> Seen:
        assert switch.armed.on_commit
        with suppress(GitError):  # offline, the last known tip will do
            self._fetch(ctx, switch.armed.on_commit)
        if tip := branches.resolve_base(ctx.project, branch := switch.armed.on_commit.branch):
            return Seen(tip)
        raise UsageError(f"`on_commit` names {branch}, which is no branch here")

    def poll(self, ctx: Context, switch: Switch) -> None:
        """A tip counts once it has stood still for a moment, so that a burst fires once."""
        wanted = switch.armed.on_commit
        assert wanted
        self._fetch(ctx, wanted)
        tip = branches.resolve_base(ctx.project, wanted.branch)
        if self._tip is None or self._tip[0] != tip:
            self._tip = tip, ctx.now
        seen = ctx.store.marks.get(self.mark, Seen, switch) or Seen(None)
        if tip is None or abs(ctx.now - self._tip[1]) < _QUIET:
            return
        if tip != seen.commit:
            depth = _depth(ctx, wanted.branch, tip)
        elif seen.owed_since and may_catch_up(ctx, switch):
            depth = 0
        else:
            return
        since = seen.owed_since or seen.commit
        news = new_commits(ctx.project, wanted, since, tip)
        seen = Seen(tip, since if news and is_turned_away(ctx, switch, depth) else None)
        request = Request(payload=news, depth=depth, commit=tip)
        self.advance(ctx, switch, seen, request if news else None)

    def _fetch(self, ctx: Context, wanted: OnCommit) -> None:
        every = timedelta(seconds=wanted.fetch_every)
        if self._fetched_at is None or abs(ctx.now - self._fetched_at) >= every:
            self._fetched_at = ctx.now
            remote, branch = remotes.split_remote(ctx.project, wanted.branch)
            if remote:
                remotes.fetch(ctx.project, remote, branch)


def new_commits(project: Project, wanted: OnCommit, old: str | None, new: str) -> str | None:
    """The range and its commits, or None if it holds nothing that the routine cares for."""
    git = git_of(project)
    old = old and git.resolve(old)  # it may have been rewritten and collected
    span = f"{old}..{new}" if old else new
    commits = "\n".join(git.commits("%h %s", f"-{_LISTED_COMMITS}", span))
    changed = git.changed_files(old, new) if wanted.paths and old else None
    if changed is not None and not globs.matching(changed, wanted.paths, below=project.prefix):
        return None
    return clean(f"{span}\n{commits}") if commits else None


def _depth(ctx: Context, branch: str, tip: str) -> int:
    """One more than the depth of the run that moved the branch, or 0 if no run did."""
    move = last_move(ctx.project, branch, tip)
    suspects = runs_since(ctx, move.at - _DELIVERY)
    return max(
        (run.request.depth + 1 for run, r in suspects if _made(run, r, move, tip)), default=0
    )


def _made(run: Run, routine: Routine, move: Move, tip: str) -> bool:
    """Whether the run can have made the move."""
    if run.commit == tip:
        return run.was_under_way(move.at, _DELIVERY)
    can = {
        Way.FETCHED: False,
        Way.PUSHED: routine.may_run_programs,
        Way.MADE_HERE: routine.may_run_programs and not routine.worktree,
    }
    # git keeps whole seconds.
    return can[move.way] and run.was_under_way(move.at + _HALF_SECOND, _HALF_SECOND)
