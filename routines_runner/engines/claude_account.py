"""Keep from a run whatever of its owner's Claude account the routine's file does not name."""

import re
from pathlib import Path

from routines_runner.engines.claude_settings import Json
from routines_runner.models.routine import Routine

NOT_NAMED = "allowed_tools does not name this connector"
_CONNECTOR = "mcp__claude_ai_"
# An account adds tools that publish pages, send to a phone or schedule work in the cloud. Its
# service can add more at any time, so these are listed, and not those.
_TOOLS = (
    *("Bash", "Read", "Write", "Edit", "NotebookEdit", "LSP", "WebFetch", "WebSearch"),
    *("Agent", "Task", "TaskStop", "TodoWrite", "Skill", "ReportFindings"),
    *("ToolSearch", "WaitForMcpServers"),
)
_RESOURCE_TOOLS = ("ListMcpResourcesTool", "ReadMcpResourceTool")  # they read from any server


def built_in_tools(routine: Routine) -> list[str]:
    """Return the built-in tools that a run has: the usual ones, and those that it names."""
    tools = list(_TOOLS)
    if not names_a_connector(routine):
        tools += _RESOURCE_TOOLS
    for rule in routine.allowed_tools:
        tool = rule.partition("(")[0]
        if tool not in tools and not tool.startswith("mcp__"):
            tools.append(tool)
    return tools


def account_settings(routine: Routine, own_folder: Path) -> Json:
    """Return settings that shut out the owner's memory, and all that comes from claude.ai.

    `own_folder` has the owner's settings. Variables would not do, since an `env` there wins.
    """
    settings: Json = {
        "env": {"CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1"},
        # Even with memory off, it approves every write to these two folders.
        "autoMemoryDirectory": "/dev/null/memory",
        "permissions": {"deny": [f"Edit(/{own_folder}/agent-memory/**)"]},
        "syncClaudeAiSkills": False,
        "syncClaudeAiPlugins": False,
    }
    if not names_a_connector(routine):
        return settings | {"disableClaudeAiConnectors": True}
    # Connectors come all together, and no rule can deny all but some.
    refusal = {"type": "command", "command": f"echo {NOT_NAMED} >&2; exit 2"}
    guard = {"matcher": _unnamed_connectors(routine), "hooks": [refusal]}
    return settings | {"hooks": {"PreToolUse": [guard]}}


def names_a_connector(routine: Routine) -> bool:
    return any(rule.startswith(_CONNECTOR) for rule in routine.allowed_tools)


def is_unnamed_connector(routine: Routine, tool: str) -> bool:
    """Return whether the tool is a connector's that `allowed_tools` does not name."""
    return re.match(_unnamed_connectors(routine), tool) is not None


def _unnamed_connectors(routine: Routine) -> str:
    """Return a pattern for the names of such tools, which JavaScript reads in the same way."""
    pattern = f"^(?={_CONNECTOR})"
    for rule in routine.allowed_tools:
        if rule.startswith(_CONNECTOR):
            name = ".*".join(map(re.escape, rule.split("*")))
            pattern += f"(?!{name}(__|$))"
    return pattern
