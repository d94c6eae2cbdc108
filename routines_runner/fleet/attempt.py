"""The process that runs one attempt on a worker, with the code that a local supervisor uses.

It holds a lease, which the worker renews through stdin each time that the server answers. So the
agent is stopped when the worker dies, freezes or is cut off, before its run is given up as lost.
"""

import os
import select
import sys
import threading
from datetime import datetime, timedelta
from pathlib import Path

from msgspec.structs import replace

from routines_runner.errors import RoutinesError
from routines_runner.fleet import assignments
from routines_runner.fleet.protocol import Assignment
from routines_runner.models.outcomes import Outcome, Reason, failed
from routines_runner.models.plan import RunPlan, RunResult, Stop, Usage, interrupted, setup_failed
from routines_runner.repo import notes, transfer
from routines_runner.repo.git import git_of
from routines_runner.repo.names import run_ref
from routines_runner.run import tool_calls
from routines_runner.run.attempt import conclude, execute
from routines_runner.run.folder import AttemptFolder
from routines_runner.run.meter import AllowanceMeter
from routines_runner.system import clock, paths, process_sessions, processes, timeline, trash
from routines_runner.system.keep_awake import keep_awake

_KEPT = timedelta(days=7)


class _WorkerMeter:
    """The coordinator keeps the books, and gets the usage with each heartbeat.

    The allowance holds meanwhile, also if the coordinator is down.
    """

    def __init__(self, plan: RunPlan, folder: AttemptFolder) -> None:
        self._from_coordinator = assignments.out_of_budget_file(folder)
        self._allowance = AllowanceMeter(plan.allowance)

    def report(self, usage: Usage, now: datetime) -> Outcome | None:
        return self._from_coordinator.read() or self._allowance.report(usage, now)


def perform(assignment: Assignment) -> None:
    plan = assignment.plan
    folder = assignments.folder_of(assignment)
    keep_awake(plan.routine.name, at_once=plan.routine.is_agent)
    processes.carry_mark(plan.run.mark)
    folder.catch_signals()
    threading.Thread(target=_hold_lease, args=(folder, assignment.lease), daemon=True).start()
    result = execute(plan, folder, _WorkerMeter(plan, folder), _fetch(assignment))
    folder.result.write(_send_back(plan, result))
    process_sessions.forget(plan.run.mark)
    trash.empty()


def salvage(assignment: Assignment) -> RunResult:
    """End and save an attempt whose process has died."""
    plan = assignment.plan
    folder = assignments.folder_of(assignment)
    died = interrupted(f"Its process on {plan.run.worker} died")
    result = _send_back(plan, conclude(plan, folder, died))
    folder.result.write(result)
    process_sessions.forget(plan.run.mark)
    return result


def tidy_up() -> None:
    """Salvage what a crash of this machine left, and drop what is a week old."""
    a_week_ago = timeline.read(clock.now()).ago(_KEPT)
    for path in paths.state_folder(assignments.AREA).iterdir():
        if (assignment := assignments.assignment_file(path).read()) is None:
            continue
        folder = assignments.folder_of(assignment)
        if lock := folder.try_lock():
            with lock:
                if folder.result.read() is None:
                    salvage(assignment)
                elif assignment.start_by < a_week_ago:
                    paths.stream_file(assignment.plan.run.id).unlink(missing_ok=True)
                    tool_calls.remove(assignment.plan.run)
                    folder.remove()


def _hold_lease(folder: AttemptFolder, seconds: float) -> None:
    while select.select([sys.stdin], [], [], seconds)[0] and os.read(sys.stdin.fileno(), 4096):
        pass
    folder.note_signal("Its worker stopped, or lost touch with the server.")


def _fetch(assignment: Assignment) -> Stop | None:
    plan = assignment.plan
    assert plan.start
    commit = plan.start.base_commit
    try:
        transfer.update_clone(plan.project, assignment.url, plan.run.id, commit)
    except RoutinesError as error:
        return Stop(failed(Reason.ERROR, f"{plan.run.worker} could not fetch: {error}"))
    if git_of(plan.project).resolve(commit) is None:
        return setup_failed(f"The remote lacks {commit[:10]}, its base; push {plan.start.base}.")
    return None


def _send_back(plan: RunPlan, result: RunResult) -> RunResult:
    run = plan.run
    work = result.work
    if result.notes:  # enough to show that they are too long, and to fit in a payload
        result = replace(result, notes=result.notes[: notes.LIMIT + 1])
    if work is None:
        return result
    own = run_ref(run.id, run.attempts)
    place = f"in {plan.project.path} on {run.worker}"
    try:
        refs = transfer.local_refs(plan.project, run.id)
        withheld = {*work.withheld_refs, *([own] if work.is_withheld else [])} & refs.keys()
        sent = {ref: commit for ref, commit in refs.items() if ref not in withheld}
        transfer.upload(plan.project, "origin", sent)
        transfer.drop_refs(plan.project, sent)
    except RoutinesError as error:
        outcome = failed(
            Reason.ERROR, f"Its work could not be pushed, and is at {own} {place}: {error}"
        )
        return replace(result, outcome=outcome, work=None, permanent=True)
    if withheld:
        result = result.with_warning(f"what must not be pushed stays at {min(withheld)} {place}")
    return replace(result, work=None) if work.is_withheld else result


if __name__ == "__main__":
    given = assignments.assignment_file(Path(sys.argv[1])).read()
    assert given
    perform(given)
