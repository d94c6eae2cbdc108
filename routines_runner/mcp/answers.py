"""A report as a tool's answer gives it. A next step names a tool, or else the user's command."""

from routines_runner.views.json_views import Json
from routines_runner.views.report import Action, Report, Step

# Approving, accepting and looking after the machine are for a person, and have no tool.
_TOOLS = {
    Action.CANCEL: "cancel_run",
    Action.FOLLOW: "read_log",
    Action.REPLY: "reply_to_run",
}


def present(report: Report[object]) -> Json:
    """Return the `report` field of an answer."""
    steps = [_step_json(step) for step in report.steps]
    return {"report": {"text": report.as_text(_worded), "next_steps": steps}}


def facts_json(report: Report[object]) -> Json:
    return {
        label: [_worded(line) if isinstance(line, Step) else line for line in lines]
        for label, lines in report.facts.items()
    }


def _worded(step: Step) -> str:
    if tool := _TOOLS.get(step.action):
        return step.worded(f"`{tool}`")
    return str(step)


def _step_json(step: Step) -> Json:
    if tool := _TOOLS.get(step.action):
        return {"tool": tool, "arguments": {"name_or_run": step.run}}
    return {"command": step.command.strip("`")}
