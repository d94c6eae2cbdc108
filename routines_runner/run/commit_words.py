"""The message of the commit that saves a run's changes. Its subject and body are the agent's."""

from routines_runner.models.plan import RunPlan, RunResult
from routines_runner.models.threads import draft_in
from routines_runner.repo.messages import as_body, commit_message


def message_for(plan: RunPlan, result: RunResult) -> str:
    body = as_body(_explanation(plan, result))
    return commit_message(result.outcome.summary, plan.run.routine, plan.run.id, body=body)


def _explanation(plan: RunPlan, result: RunResult) -> str:
    """Return the answer, unless it is a command's output or only for the person who replied."""
    if not (plan.routine.is_agent and result.outcome.is_done):
        return ""
    if plan.run.thread is None:
        return result.answer
    if draft := draft_in(result.answer):
        return draft
    earlier = plan.memory.thread
    does_the_job = bool(earlier) and not any(turn.is_done for turn in earlier)
    return result.answer if does_the_job else ""
