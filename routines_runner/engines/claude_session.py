"""Read what Claude Code notes of a session's cost in its files.

Its stream gives a response's tokens as they were when the response began, so without the output,
and leaves out a subagent's last response. The files have them all.
"""

import glob
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct, field

from routines_runner.engines.session_files import SessionFiles
from routines_runner.models.plan import Response
from routines_runner.system import clock


class Tokens(Struct):
    """A response's tokens as Anthropic counts them, with the cached ones apart from the input."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None

    def of(self, model: str) -> Response:
        read = self.cache_read_input_tokens or 0
        written = self.cache_creation_input_tokens or 0
        fresh = self.input_tokens or 0
        return Response(model, fresh + read + written, self.output_tokens or 0, read, written)


class _Message(Struct):
    id: str = ""
    model: str = ""
    usage: Tokens | None = None


class _Line(Struct):
    timestamp: Annotated[datetime, Meta(tz=True)] | None = None
    message: _Message | None = None
    total: float | None = field(default=None, name="totalCostUSD")  # noted as the CLI exits


class ClaudeSession:
    """Follows the files of one session and of its subagents."""

    def __init__(self, projects: Path) -> None:
        self.cost_before: float | None = None  # the total that the CLI took up again
        self._projects = projects
        self._lines = SessionFiles(_Line)
        self._own_files: list[Path] = []
        self._since = clock.now()
        self._has_begun = False

    def new_responses(self, session_id: str) -> Iterator[tuple[str, Response]]:
        """Give each response that was noted since the last call, with its id."""
        for line in self._lines.new_records(self._files(session_id)):
            if line.total is not None and not self._has_begun:
                self.cost_before = line.total
            if line.timestamp is None or line.timestamp < self._since:
                continue
            self._has_begun = True
            if line.message and line.message.usage:
                yield line.message.id, line.message.usage.of(line.message.model)

    def pass_over_earlier(self) -> None:
        """Leave out the responses so far, as the CLI has just reported their cost."""
        self._since = clock.now()

    def _files(self, session_id: str) -> Iterator[Path]:
        # There is a folder for each worktree that it has ever run in, so look through them once.
        if not self._own_files:
            self._own_files = list(self._projects.glob(f"*/{glob.escape(session_id)}.jsonl"))
        for file in self._own_files:
            yield file
            yield from file.with_suffix("").glob("subagents/**/*.jsonl")
