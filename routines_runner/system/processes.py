"""Find and end every process that an attempt started.

A child can leave its parent, its session and its environment behind. On Linux it still inherits
RLIMIT_LOCKS, which the kernel no longer enforces, so that limit carries the attempt's mark.
Elsewhere, or if that limit cannot be set, an environment variable and a list of sessions do.
"""

import os
import resource
import signal
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from routines_runner.system import platform, process_sessions, stopping
from routines_runner.system.platform import Marking

if TYPE_CHECKING:
    from psutil import Process

_RLIMIT_LOCKS = 10
_MARK_VARIABLE = "_ROUTINES_MARK"
_EXIT_SECONDS = 0.5  # for a server whose client has just gone
_GRACE_SECONDS = 2
_SWEEP_SECONDS = 10


def carry_mark(mark: int) -> None:
    """Mark this process and all that it starts from now on."""
    if _marks_by_limit():
        with suppress(ValueError, OSError):  # a low hard limit, or a sandbox, forbids it
            resource.setrlimit(_RLIMIT_LOCKS, (mark, resource.getrlimit(_RLIMIT_LOCKS)[1]))
    if _mark_in_limit(os.getpid()) != mark:
        os.environ[_MARK_VARIABLE] = str(mark)
        note_session(os.getpid())


@contextmanager
def leaving_nothing(mark: int) -> Iterator[None]:
    """End all that the block has started, when it is over. For a command with no supervisor."""
    earlier = mark_of(os.getpid())
    carry_mark(mark)
    try:
        yield
    finally:
        sweep(mark)
        process_sessions.forget(mark)
        if earlier is not None and _MARK_VARIABLE not in os.environ:
            carry_mark(earlier)


def note_session(leader: int) -> None:
    """Remember a process that an attempt starts in a session of its own. Call it for each."""
    if mark := _mark_in_environment(os.getpid()):
        process_sessions.note(mark, leader)


def mark_of(pid: int) -> int | None:
    return _mark_in_environment(pid) or _mark_in_limit(pid)


def environment_of(pid: int) -> Mapping[str, str]:
    """Return a process's environment, or an empty one where the system hides it."""
    if pid == os.getpid():
        return os.environ
    import psutil

    # On macOS, psutil can raise the last two where it means AccessDenied.
    with suppress(psutil.Error, OSError, SystemError):
        return psutil.Process(pid).environ()
    return {}


def _marks_by_limit() -> bool:
    return platform.current().marking is Marking.LIMIT


def _mark_in_environment(pid: int) -> int | None:
    text = environment_of(pid).get(_MARK_VARIABLE, "")
    return int(text) if text.isdecimal() else None


def _mark_in_limit(pid: int) -> int | None:
    if _marks_by_limit():
        with suppress(OSError):
            return resource.prlimit(pid, _RLIMIT_LOCKS)[0]
    return None


def _mark_test(mark: int) -> Callable[[int], bool]:
    """Return a function that tells whether the process with an id has this mark."""
    if _marks_by_limit() and not process_sessions.are_kept(mark):
        return lambda pid: _mark_in_limit(pid) == mark
    sessions = process_sessions.noted(mark)

    def is_marked(pid: int) -> bool:
        if pid == 0:  # which getsid would take for the caller
            return False
        with suppress(OSError):
            return os.getsid(pid) in sessions or _mark_in_environment(pid) == mark
        return False

    return is_marked


def marked(mark: int) -> set["Process"]:
    """Return the live processes with this mark, and their descendants."""
    import psutil

    is_marked = _mark_test(mark)
    found: set[Process] = set()
    for pid in psutil.pids():
        if pid != os.getpid() and is_marked(pid):
            with suppress(psutil.Error):
                process = psutil.Process(pid)
                # Asked again now that its start time is noted, in case the id was just reused.
                if process not in found and is_marked(pid):
                    found.update([process, *process.children(recursive=True)])
    return {process for process in found if process.pid != os.getpid() and _is_alive(process)}


def _is_alive(process: "Process") -> bool:
    import psutil

    with suppress(psutil.Error):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


class Newcomers:
    """The processes with a mark that start from now on."""

    def __init__(self, mark: int) -> None:
        self._mark = mark
        self._earlier = marked(mark)

    def survivors(self) -> list[str]:
        """Return the names of those that do not exit within a moment."""
        import psutil

        deadline = time.monotonic() + _EXIT_SECONDS
        while (running := self._running()) and time.monotonic() < deadline:
            time.sleep(0.05)
        names = []
        for process in running:
            with suppress(psutil.Error):
                names.append(process.name())
        return names

    def end(self) -> None:
        _end(self._running, _GRACE_SECONDS)

    def _running(self) -> set["Process"]:
        return marked(self._mark) - self._earlier


@contextmanager
def noting_survivors(mark: int) -> Iterator[list[str]]:
    """Give a list, and fill it with the names of the processes that the block leaves running."""
    names: list[str] = []
    newcomers = Newcomers(mark)
    yield names
    names += newcomers.survivors()


def signal_marked(mark: int, number: signal.Signals) -> None:
    """Signal the marked processes one by one. To end them, use `sweep`."""
    stopping.send(marked(mark), number)


def is_suspended(mark: int) -> bool:
    """Return whether the first process with this mark, which started the others, is stopped."""
    import psutil

    with suppress(psutil.Error):
        oldest = min(marked(mark), key=lambda each: (each.create_time(), each.pid), default=None)
        return oldest is not None and oldest.status() == psutil.STATUS_STOPPED
    return False


def sweep(mark: int, grace: float = _GRACE_SECONDS) -> None:
    """End every marked process."""
    _end(lambda: marked(mark), grace)


def _end(find: Callable[[], set["Process"]], grace: float) -> None:
    """End the processes that `find` gives: ask first, then kill until none is left."""
    started = time.monotonic()
    if not _signal_together(find, signal.SIGTERM):
        return
    while (waited := time.monotonic() - started) < grace + _SWEEP_SECONDS:
        time.sleep(0.02)
        if not find():
            return
        if waited > grace:
            _signal_together(find, signal.SIGKILL)


def _signal_together(find: Callable[[], set["Process"]], number: signal.Signals) -> bool:
    """Signal the processes while all are frozen. Return whether there were any."""
    with stopping.frozen(find) as processes:
        stopping.send(processes, number)
    return bool(processes)
