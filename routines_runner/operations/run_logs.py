"""Find a run's log, and read it while it is being written."""

import time
from collections.abc import Iterator

from routines_runner.errors import RoutinesError, UsageError, command
from routines_runner.models.runs import Run
from routines_runner.operations.projects import routine_name
from routines_runner.run import log
from routines_runner.store.context import Context
from routines_runner.supervisor import recovery
from routines_runner.supervisor.caller import is_over

_CHUNK = 1_000_000
_POLL_SECONDS = 0.1


class LogTail:
    offset = 0

    def read(self, run: Run) -> Iterator[str]:
        """The whole lines that are new since the last call, in blocks."""
        if not (path := log.file_of(run)):
            return
        with path.open("rb") as file:
            file.seek(self.offset)
            while block := file.read(_CHUNK) + file.readline():
                if not (block := block[: block.rfind(b"\n") + 1]):
                    return
                self.offset += len(block)
                file.seek(self.offset)
                yield block.decode(errors="replace")


def run_with_log(ctx: Context, name_or_run: str, *, or_coming: bool = False) -> Run:
    """A run by its id, or a routine's latest that has a log."""
    runs = ctx.store.runs
    run = runs.get(name_or_run)
    if run is None:
        name = routine_name(ctx, name_or_run)
        coming = _next_to_end(ctx, name) if or_coming else None
        run = coming or next(iter(runs.logged(ctx.project.id, name, limit=1)), None)
        if run is None:
            raise UsageError(f"{name} has no log yet; {command('trigger', name)} runs it now")
    if (run.ended or not or_coming) and not log.file_of(run):
        raise RoutinesError(f"run {run.id} has no log. It is {run.verdict}. {run.summary}".strip())
    return run


def run_with_answer(ctx: Context, name_or_run: str, *, wait: bool = False) -> Run:
    """A run that has ended, by its id, or a routine's latest. The answer outlasts the log."""
    runs = ctx.store.runs
    run = runs.get(name_or_run)
    if run is None:
        name = routine_name(ctx, name_or_run)
        run = (_next_to_end(ctx, name) if wait else None) or runs.last_completed(
            ctx.project.id, name
        )
        if run is None:
            raise UsageError(f"{name} has no answer yet; {command('trigger', name)} runs it now")
    if wait:
        *_, run = follow(ctx, run)
    if not run.ended:
        raise RoutinesError(f"run {run.id} is still {run.status}; add -f to wait for its answer")
    return run


def _next_to_end(ctx: Context, name: str) -> Run | None:
    coming = ctx.store.runs.unfinished(ctx.project.id, name)
    return min(coming, key=lambda run: (not run.log, run.not_before), default=None)


def follow(ctx: Context, run: Run) -> Iterator[Run]:
    """Gives the run again and again until it is over."""
    while True:
        recovery.recover_all(ctx.store, ctx.settings)
        run = ctx.store.runs.fresh(run)
        over = is_over(run)
        yield run
        if over:
            return
        time.sleep(_POLL_SECONDS)
