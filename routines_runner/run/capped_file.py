"""A file of lines that cannot grow without limit."""

from contextlib import suppress
from io import FileIO
from pathlib import Path

LIMIT = 50_000_000
_TAIL = 250_000


class CappedFile:
    """Appends lines. Past the limit it keeps only the end, and writes that when it is closed."""

    def __init__(self, path: Path, limit: int = LIMIT, tail: int = _TAIL) -> None:
        self._file = FileIO(path, "a")
        self._room = limit - tail - self._file.tell()
        self._tail_size = tail
        self._tail = bytearray()
        self._cut = 0
        self.is_new = self._file.tell() == 0

    def write(self, lines: bytes) -> None:
        self._room -= len(lines)
        if self._room >= 0:
            self._append(lines)
            return
        self._tail += lines
        excess = len(self._tail) - self._tail_size
        if excess > 0:
            line_break = self._tail.find(b"\n", excess - 1)
            line_end = len(self._tail) if line_break == -1 else line_break + 1
            del self._tail[:line_end]
            self._cut += line_end

    def close(self) -> None:
        if self._file.closed:
            return
        if self._cut:
            self._append(f"--- {self._cut:,} bytes were cut here ---\n".encode())
        self._append(bytes(self._tail))
        self._file.close()

    def _append(self, data: bytes) -> None:
        with suppress(OSError):  # a full disk costs the log, and need not cost the work too
            self._file.write(data)
