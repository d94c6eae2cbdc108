"""The texts in a run's plan that others than its owner may have written."""

from routines_runner.models.plan import RunPlan
from routines_runner.models.replies import Speaker


def untrusted_texts(plan: RunPlan) -> list[str]:
    request = plan.run.request
    texts = [request.payload, request.gate_output, *request.inputs.values()]
    texts += [plan.memory.notes, plan.memory.last_summary, *plan.memory.action_keys]
    if request.item:
        texts.append(request.item.text)
    if reply := request.reply:
        texts += [reply.context, reply.check_logs]
        if reply.speaker is not Speaker.OWNER:
            texts.append(reply.text)
    return [text for text in texts if text]


def earlier_answers(plan: RunPlan) -> list[str]:
    """Return what the routine has said in the thread that a reply carries on."""
    return [turn.answer for turn in plan.memory.thread if turn.answer]
