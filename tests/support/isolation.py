"""Keeping tests away from the machine's agents, and noticing what they leave running."""

import ctypes
import os
import shutil
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

from routines_runner.system import daemon_ipc

_KEPT_OUT = {"claude", "codex", "gemini", "opencode", "gh", "routines"}
_KEPT_OUT |= {"systemctl", "loginctl", "launchctl", "notify-send", "osascript", "xdg-open", "open"}
_KEPT_OUT |= {"systemd-inhibit", "caffeinate", "pmset", "security"}
_ELSEWHERE = ("git", "git-crypt", "git-lfs", "jq", "node", "npm")  # which need not be in /usr/bin
_PR_SET_CHILD_SUBREAPER = 36


def programs_without_agents(folder):
    """A folder of links to the system's programs, less those that reach accounts or services."""
    programs = {p.name: p for d in ("/bin", "/usr/bin") for p in Path(d).iterdir()}
    programs |= {name: found for name in _ELSEWHERE if (found := shutil.which(name))}
    for name, program in programs.items():
        if name not in _KEPT_OUT:
            (folder / name).symlink_to(program)
    return folder


def adopt_orphans():
    """So that a process that detaches itself still counts as a descendant."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def descendants():
    return {p for p in psutil.Process().children(recursive=True) if is_alive(p.pid)}


def stop_daemon():
    with suppress(ProcessLookupError):
        if pid := daemon_ipc.daemon_pid():
            os.kill(pid, signal.SIGTERM)


def _new_since(before):
    """What an earlier process has started, as a shared browser does, is not the test's."""
    inherited = set()
    for process in before:
        with suppress(psutil.Error):
            inherited.update(process.children(recursive=True))
    return descendants() - before - inherited


def kill_survivors(before, patience=20):
    """The command lines of the new processes that did not end by themselves."""
    deadline = time.monotonic() + patience
    while (survivors := _new_since(before)) and time.monotonic() < deadline:
        stop_daemon()  # again, as it may have been starting afresh
        time.sleep(0.02)
    commands = []
    for process in survivors:
        with suppress(psutil.Error):
            commands.append(" ".join(process.cmdline()))
            process.kill()
    _reap_orphans()
    return commands


def _reap_orphans():
    """Or thousands of them would slow every look at the machine's processes."""
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
