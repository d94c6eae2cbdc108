"""Find the daemon's systemd unit or launchd agent, and read which installation it starts."""

import plistlib
import re
import sys
from contextlib import suppress
from pathlib import Path
from xml.parsers.expat import ExpatError

from platformdirs.unix import Unix

from routines_runner.system import paths, platform
from routines_runner.system.platform import ServiceManager

UNIT = "routines.service"
LABEL = "routines-runner.daemon"
_EXEC_START = re.compile(r'^ExecStart="([^"\\%$]+)"', re.MULTILINE)


def path() -> Path:
    if platform.current().service_manager is ServiceManager.LAUNCHD:
        return Path.home() / f"Library/LaunchAgents/{LABEL}.plist"
    return Unix().user_config_path / "systemd/user" / UNIT


def program(file: Path) -> Path | None:
    """Return the interpreter that the file names, or None if it is not one that we wrote."""
    with suppress(OSError, ValueError, LookupError, ExpatError):
        if file.suffix == ".plist":
            return Path(plistlib.loads(file.read_bytes())["ProgramArguments"][0])
        return Path(_EXEC_START.findall(file.read_bytes().decode())[0])
    return None


def other_installation() -> Path | None:
    """Return the interpreter of a service that serves this state folder, unless it is ours."""
    file = path()
    named = program(file)
    if named is None or is_ours(named):
        return None
    serves_this_folder = str(paths.daemon_log()) in file.read_text(errors="replace")
    return named if serves_this_folder else None


def is_ours(interpreter: Path) -> bool:
    """Return whether the interpreter is this installation's.

    It compares folders, since every virtual environment's interpreter links to the same few.
    """
    return interpreter.parent.resolve() == Path(sys.executable).parent.resolve()
