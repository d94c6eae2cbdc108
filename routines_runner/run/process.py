"""Run one process within its limits."""

import codecs
import os
import selectors
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import IO

from msgspec import Struct

from routines_runner.models.outcomes import Outcome
from routines_runner.system import stopping
from routines_runner.system.lifeline import lifeline
from routines_runner.system.processes import note_session
from routines_runner.system.redactor import Redactor
from routines_runner.system.text import clean

Sink = Callable[[str], None]
# Asked between reads, with the seconds since the last output. An outcome stops the process.
Watch = Callable[[float], Outcome | None]

_ESCALATION = ((signal.SIGINT, 5), (signal.SIGTERM, 3), (signal.SIGKILL, 10))
_TICK = 0.1
_CHUNK = 65_536
_READS_AFTER_EXIT = 64  # more than a pipe holds; what comes later is a descendant's


class Exit(Struct, frozen=True):
    code: int | None
    stopped: Outcome | None = None


class Lines:
    """Turns a pipe's bytes into blocks of whole lines. A line past `longest` is broken."""

    def __init__(self, sink: Sink, redact: Redactor, longest: int = _CHUNK) -> None:
        self._sink = sink
        self._redact = redact
        self._longest = longest
        self._decode = codecs.getincrementaldecoder("utf-8")(errors="replace").decode
        self._pending = ""

    def feed(self, data: bytes) -> None:
        """Take the pipe's next bytes. None at all mean its end."""
        text = self._pending + self._decode(data, not data)
        end = text.rfind("\n") + 1 if data else len(text)
        if len(text) - end > self._longest + self._redact.longest:
            # The rest of a secret may be yet to come, and the break must not split one.
            end, _ = self._redact.span_across(text, len(text) - self._redact.longest)
        self._pending = text[end:]
        if end:
            self._sink(text[:end])


class Tail:
    """Keeps the end of a command's output, with each secret in it whole or not at all."""

    def __init__(self, redact: Redactor, size: int) -> None:
        self._redact = redact
        self._size = size
        self.text = ""

    def add(self, text: str) -> None:
        self.text = self._redact.tail(self.text + clean(text), self._size)


def run_process(
    argv: Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    stdin: str = "",
    stdout: Lines,
    stderr: Lines,
    watch: Watch,
    has_lifeline: bool = False,
    is_agent: bool = False,
) -> Exit:
    """Run a process until it has ended, even if a descendant still holds its pipes.

    With a lifeline it is ended if this process dies, as nobody would count its cost or its time.
    """
    with tempfile.TemporaryFile() as given:  # unlike a pipe, a file never waits for its reader
        given.write(stdin.encode(errors="replace"))
        given.seek(0)
        process = subprocess.Popen(
            argv,
            cwd=cwd,
            env=env,
            stdin=given,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
    note_session(process.pid)
    assert process.stdout and process.stderr
    pipes = _Pipes(process, {process.stdout: stdout, process.stderr: stderr})
    stopped = None
    try:
        with lifeline(process.pid) if has_lifeline else nullcontext():
            while process.poll() is None and not (stopped := watch(pipes.silence)):
                pipes.pump(_TICK)
    finally:
        # After Ctrl-C too, which does not reach its session.
        _stop(process, pipes, is_agent=is_agent)
        pipes.drain()
    return Exit(process.returncode, stopped)


class _Pipes:
    def __init__(self, process: subprocess.Popen[bytes], lines: dict[IO[bytes], Lines]) -> None:
        self._process = process
        self._lines = lines
        self._heard = time.monotonic()
        self._selector = selectors.DefaultSelector()
        for pipe, reader in lines.items():
            self._selector.register(pipe, selectors.EVENT_READ, reader)

    @property
    def silence(self) -> float:
        return time.monotonic() - self._heard

    def pump(self, seconds: float) -> bool:
        if not self._selector.get_map():
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(seconds)
            return False
        ready = self._selector.select(seconds)
        for key, _ in ready:
            if data := os.read(key.fd, _CHUNK):
                self._heard = time.monotonic()
                key.data.feed(data)
            else:
                self._selector.unregister(key.fileobj)
        return bool(ready)

    def drain(self) -> None:
        for _ in range(_READS_AFTER_EXIT):
            if not self.pump(0):
                break
        self._selector.close()
        for pipe, reader in self._lines.items():
            reader.feed(b"")
            pipe.close()


def _stop(process: subprocess.Popen[bytes], pipes: _Pipes, *, is_agent: bool) -> None:
    """End the process. SIGINT comes first, as an agent then still reports what it has spent."""
    for number, patience in _ESCALATION:
        if process.poll() is not None:
            return
        if number is signal.SIGINT:
            stopping.interrupt(process.pid, is_agent=is_agent)
        else:
            stopping.signal_group(process.pid, number)
        deadline = time.monotonic() + patience
        while process.poll() is None and time.monotonic() < deadline:
            pipes.pump(_TICK)
