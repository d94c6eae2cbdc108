"""Read an agent's tool calls back from its log."""

import re

from routines_runner.engines.reader import Kind
from routines_runner.models.runs import Run
from routines_runner.run import log

_LOG_BYTES = 4_000_000
_TOOL_LINE = re.compile(rf"^\d\d:\d\d:\d\d {Kind.TOOL} +(.*)", re.MULTILINE)


def tool_calls(run: Run) -> list[str]:
    """Each as the tool's name and its arguments. Further lines of a call come as calls too."""
    return _TOOL_LINE.findall(log.read_end(run, _LOG_BYTES))
