"""The file that keeps an agent CLI's events as it printed them, without their secrets."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from routines_runner.errors import JSON_ERRORS
from routines_runner.run.capped_file import CappedFile
from routines_runner.system.redactor import Redactor


class RawStream:
    """Writes the events, and joins a message's pieces, as Gemini CLI's can split a secret."""

    def __init__(self, path: Path, redact: Redactor) -> None:
        self._file = CappedFile(path)
        self._redact = redact
        self._pieces: list[dict[str, Any]] = []

    def write(self, lines: str) -> None:
        for line in filter(None, lines.split("\n")):
            if piece := _piece_in(line):
                self._pieces.append(piece)
            else:
                self._write_message()
                self._write_line(line)

    def close(self) -> None:
        self._write_message()
        self._file.close()

    def _write_message(self) -> None:
        if self._pieces:
            content = "".join(piece["content"] for piece in self._pieces)
            self._write_line(json.dumps(self._pieces[0] | {"content": content}))
            self._pieces.clear()

    def _write_line(self, line: str) -> None:
        self._file.write(f"{self._redact(line)}\n".encode())


def _piece_in(line: str) -> dict[str, Any] | None:
    if '"delta"' not in line:  # as in most, which can be long
        return None
    with suppress(*JSON_ERRORS):
        match event := json.loads(line):
            case {"delta": True, "content": str()}:
                return dict(event)
    return None
