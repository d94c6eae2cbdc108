"""The configuration that a log starts with."""

from pathlib import Path

from routines_runner.cadence.durations import format_duration
from routines_runner.models.plan import RunPlan
from routines_runner.models.runs import Run
from routines_runner.system import clock
from routines_runner.system.text import dollars


def about_the_run(run: Run) -> dict[str, object]:
    return {
        "routine": run.routine,
        "run": run.id,
        "trigger": run.trigger,
        "due": clock.iso(run.due_at),
        "started": run.started_at and clock.iso(run.started_at),
        "item": run.item_id,
        "worker": run.worker,
    }


def configuration(plan: RunPlan, directory: Path, version: str | None) -> dict[str, object]:
    routine, start = plan.routine, plan.start
    return about_the_run(plan.run) | {
        "definition": f"{plan.origin}, hash {routine.digest}",
        "engine": f"{routine.engine} {version or ''}",
        "command": routine.command,
        "model": (routine.model or "the engine's default") if routine.is_agent else None,
        "permissions": routine.permissions if routine.is_agent else None,
        "allowed tools": ", ".join(routine.allowed_tools),
        "timeout": format_duration(routine.timeout),
        "budget": routine.budget and dollars(routine.budget),
        "directory": directory,
        "base": start and f"{start.base} at {start.base_commit}",
    }
