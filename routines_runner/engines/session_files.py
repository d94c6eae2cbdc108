"""Follow the files in which a CLI records its sessions.

Codex and Gemini CLI print their tokens only at the end, but note them there after each response.
"""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Generic, TypeVar

import msgspec

Record = TypeVar("Record")

_LONGEST_LINE = 8_000_000


class SessionFiles(Generic[Record]):
    """Reads each line of some growing JSON-lines files once, and skips lines of other shapes."""

    def __init__(self, shape: type[Record]) -> None:
        self._decode = msgspec.json.Decoder(shape).decode
        self._offsets: dict[Path, int] = {}

    def new_records(self, files: Iterable[Path]) -> Iterator[Record]:
        """Yield the records that have been completed since the last call."""
        for file in files:
            with suppress(OSError):
                for line in self._new_lines(file):
                    with suppress(ValueError, RecursionError, msgspec.DecodeError):
                        yield self._decode(line)

    def _new_lines(self, file: Path) -> Iterator[bytes]:
        status = file.lstat()
        offset = self._offsets.get(file, 0)
        if not stat.S_ISREG(status.st_mode) or status.st_size == offset:
            return
        if status.st_size < offset:  # it was rewritten
            offset = 0
        # The agent can write here, so the file may have become a link or a pipe meanwhile.
        with os.fdopen(os.open(file, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as lines:
            lines.seek(offset)
            while line := lines.readline(_LONGEST_LINE):
                if len(line) < _LONGEST_LINE and not line.endswith(b"\n"):
                    return  # it is still being written
                self._offsets[file] = lines.tell()
                yield line
