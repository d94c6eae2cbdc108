"""All that is chosen by operating system. No other module asks which one this is.

Ask `current()` for the choice that concerns you. A new difference is a new field.
"""

import os
from enum import Enum, auto

from msgspec import Struct
from msgspec.structs import replace

# For tests only. With it set, Linux takes each of a Mac's choices that it can run.
PORTABLE_VARIABLE = "ROUTINES_TEST_PORTABLE"


class Marking(Enum):
    """What carries an attempt's mark from a process to its children."""

    LIMIT = auto()
    VARIABLE_AND_SESSIONS = auto()


class Sandbox(Enum):
    BUBBLEWRAP = auto()
    SEATBELT = auto()


class ServiceManager(Enum):
    SYSTEMD = auto()
    LAUNCHD = auto()


class Notifier(Enum):
    NOTIFY_SEND = auto()
    OSASCRIPT = auto()


class Inhibitor(Enum):
    """The program that keeps the machine awake."""

    SYSTEMD_INHIBIT = auto()
    CAFFEINATE = auto()


class Platform(Struct, frozen=True, kw_only=True):
    marking: Marking
    has_fork_server: bool
    forks_after_networking: bool  # a process that has used the network can still start others
    tells_ignored_signals: bool  # of another process
    waiting_shells: tuple[str, ...]  # they carry on after SIGINT if their child has caught it
    uptime_clock: str  # the name, in `time`, of the clock that also counts sleep
    watches_whole_trees: bool  # and not each folder by itself
    sandbox: Sandbox
    service_manager: ServiceManager
    notifier: Notifier
    inhibitor: Inhibitor
    has_dark_wakes: bool
    fsync_empties_drive_cache: bool
    guarded_folders: tuple[str, ...]  # in the home folder; a service needs leave to read them
    stops_when_idle: bool


LINUX = Platform(
    marking=Marking.LIMIT,
    has_fork_server=True,
    forks_after_networking=True,
    tells_ignored_signals=True,
    waiting_shells=("bash", "ksh", "mksh"),
    uptime_clock="CLOCK_BOOTTIME",
    watches_whole_trees=False,
    sandbox=Sandbox.BUBBLEWRAP,
    service_manager=ServiceManager.SYSTEMD,
    notifier=Notifier.NOTIFY_SEND,
    inhibitor=Inhibitor.SYSTEMD_INHIBIT,
    has_dark_wakes=False,
    fsync_empties_drive_cache=True,
    guarded_folders=(),
    stops_when_idle=False,
)
WSL = replace(LINUX, stops_when_idle=True)
MACOS = Platform(
    marking=Marking.VARIABLE_AND_SESSIONS,
    has_fork_server=False,  # its frameworks crash in a forked process
    forks_after_networking=False,
    tells_ignored_signals=False,
    waiting_shells=("bash", "ksh", "mksh", "sh"),  # its sh is bash
    uptime_clock="CLOCK_MONOTONIC",
    watches_whole_trees=True,  # that costs nothing there, and many folders are slow
    sandbox=Sandbox.SEATBELT,
    service_manager=ServiceManager.LAUNCHD,
    notifier=Notifier.OSASCRIPT,
    inhibitor=Inhibitor.CAFFEINATE,
    has_dark_wakes=True,
    fsync_empties_drive_cache=False,
    guarded_folders=("Documents", "Desktop", "Downloads", "Library/Mobile Documents"),
    stops_when_idle=False,
)
# A Mac's choices, but for those that need Apple's programs or kernel.
PORTABLE = replace(
    MACOS,
    sandbox=LINUX.sandbox,
    service_manager=LINUX.service_manager,
    notifier=LINUX.notifier,
    inhibitor=LINUX.inhibitor,
    has_dark_wakes=LINUX.has_dark_wakes,
    fsync_empties_drive_cache=LINUX.fsync_empties_drive_cache,
    guarded_folders=LINUX.guarded_folders,
)


def _native() -> Platform:
    system = os.uname()
    if system.sysname == "Darwin":
        return MACOS
    if system.sysname != "Linux":
        return PORTABLE
    return WSL if "microsoft" in system.release.lower() else LINUX


NATIVE = _native()


def current() -> Platform:
    if NATIVE is not MACOS and os.environ.get(PORTABLE_VARIABLE):
        return PORTABLE
    return NATIVE
