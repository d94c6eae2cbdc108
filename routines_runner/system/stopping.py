"""Signal a family of processes so that no script among them gets to its next command.

A shell goes on as soon as its child has ended. So all are frozen first, and go on only once each
has its signal.
"""

import os
import signal
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from routines_runner.system import platform

if TYPE_CHECKING:
    from psutil import Process

# In the arguments of the sandbox's own processes, which must last for as long as the step does.
SANDBOX_WORD = "routines-sandbox-wrapper"
_SHELLS = ("sh", "ash", "dash", "bash", "ksh", "mksh", "zsh", "fish")
_MOST_ROUNDS = 10  # what forks faster than it can be frozen is left to the next signal


@contextmanager
def frozen(find: Callable[[], Iterable["Process"]]) -> Iterator[list["Process"]]:
    """Hold still all that `find` gives, and what they have started in the meantime."""
    held: list[Process] = []
    try:
        for _ in range(_MOST_ROUNDS):
            new = _parents_first(set(find()) - set(held))
            if not new:
                break
            held += new
            send(new, signal.SIGSTOP)
        yield held
    finally:
        send(held, signal.SIGCONT)


def send(processes: Iterable["Process"], number: signal.Signals) -> None:
    import psutil

    for process in processes:
        with suppress(psutil.Error):
            process.send_signal(number)  # psutil checks the start time first


def signal_group(group: int, number: signal.Signals) -> None:
    with suppress(ProcessLookupError, PermissionError):  # macOS gives the latter for a dead group
        os.killpg(group, number)


def interrupt(leader: int, *, is_agent: bool) -> None:
    """Send SIGINT to a step, and SIGTERM to each of its scripts that SIGINT would not end.

    Those are shells in the background or in a session of their own, bash, and a program that is
    waiting in `system()`, which ignores SIGINT for that long.
    """
    family = _family(leader)
    program = _program_in_sandbox(family) or leader
    waiting_shells = platform.current().waiting_shells
    agents_group = program if is_agent else None

    def scripts_now() -> list["Process"]:
        return [process for process in _family(leader) if _is_script(process, agents_group)]

    with frozen(scripts_now) as scripts:
        stubborn = [
            script
            for script in scripts
            if script.pid != program
            or _name(script) in waiting_shells
            or _ignores_sigint(script, agents_group)
        ]
        send(stubborn, signal.SIGTERM)
        signal_group(program, signal.SIGINT)
    signal_group(program, signal.SIGCONT)  # if it was suspended, it could not act on that


def _family(leader: int) -> set["Process"]:
    """Return the processes in the leader's session, and their descendants."""
    import psutil

    found: set[Process] = set()
    for pid in psutil.pids():
        with suppress(OSError, psutil.Error):
            if pid > 0 and os.getsid(pid) == leader:  # to getsid, 0 means the caller
                process = psutil.Process(pid)
                if process not in found:
                    found.update([process, *process.children(recursive=True)])
    return found


def _program_in_sandbox(family: set["Process"]) -> int | None:
    """Return the process group that the sandbox has made for the step, if it is in one."""
    import psutil

    wrappers = {process.pid for process in family if _is_wrapper(process)}
    for process in _parents_first(family):
        with suppress(OSError, psutil.Error):
            leads_a_group = os.getpgid(process.pid) == process.pid
            if leads_a_group and process.pid not in wrappers and process.ppid() in wrappers:
                return process.pid
    return None


def _is_script(process: "Process", agents_group: int | None) -> bool:
    if _name(process) in _SHELLS or _ignores_sigint(process, agents_group):
        return not _is_wrapper(process)
    return False


def _ignores_sigint(process: "Process", agents_group: int | None) -> bool:
    """Whether the process ignores SIGINT, or where the system does not tell, whether it may."""
    if not platform.current().tells_ignored_signals:
        return _may_wait_in_system(process, agents_group)
    with suppress(OSError):
        status = Path(f"/proc/{process.pid}/status").read_bytes()
        ignored = int(status.partition(b"\nSigIgn:")[2].split()[0], 16)
        return bool(ignored & 1 << (signal.SIGINT - 1))
    return False


def _may_wait_in_system(process: "Process", agents_group: int | None) -> bool:
    """Whether it is a program with a child. An agent is spared, as it has its cost to report."""
    import psutil

    with suppress(OSError, psutil.Error):
        if _name(process) not in _SHELLS and os.getpgid(process.pid) != agents_group:
            return bool(process.children())
    return False


def _is_wrapper(process: "Process") -> bool:
    """Return whether it is one of the sandbox's own processes."""
    import psutil

    with suppress(psutil.Error):
        return any(SANDBOX_WORD in argument for argument in process.cmdline())
    return False


def _name(process: "Process") -> str:
    """Return the name of its program. A script's process bears the script's name."""
    import psutil

    with suppress(psutil.Error):
        name = Path(process.exe()).name
        return process.name() if name == "busybox" else name
    return ""


def _parents_first(processes: Iterable["Process"]) -> list["Process"]:
    """Sort processes so that each comes before its children.

    A shell with job control takes a frozen child for one that has ended, so it is frozen first.
    """
    import psutil

    def depth(process: "Process") -> int:
        with suppress(psutil.Error):
            return len(process.parents())
        return 0

    return sorted(processes, key=depth)
