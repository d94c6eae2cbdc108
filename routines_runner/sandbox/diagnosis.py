"""Find out whether the sandbox starts on this machine, and if not, what to install or allow."""

import os
import subprocess
import tempfile
from pathlib import Path

from routines_runner.sandbox import runtime
from routines_runner.sandbox.launch import Command, Launcher
from routines_runner.sandbox.policy import Policy
from routines_runner.settings import Settings
from routines_runner.system.programs import run_program
from routines_runner.system.text import last_line

_SECONDS = 60
_APPARMOR = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
_ALLOW_NAMESPACES = "allow user namespaces, which a container or the kernel's settings may forbid"
_ALLOW_IN_APPARMOR = (
    "allow user namespaces with `sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`"
)


def trouble(settings: Settings, search_path: str | None = None) -> str | None:
    """Start an empty sandbox. Return why that failed, with the fix, or None."""
    search_path = _search_path(settings, search_path)
    try:
        with tempfile.TemporaryDirectory(prefix="routines-", dir="/tmp") as folder:
            launcher = Launcher(runtime.find(search_path), Path(folder).resolve(), {})
            command = launcher.wrap(Command(["/bin/sh", "-c", ":"], {}, Path("/")), Policy())
            done = run_program(command.argv, _SECONDS, command.env, command.cwd)
            result = launcher.result()
    except runtime.SandboxError as error:
        return str(error)
    except (OSError, subprocess.TimeoutExpired) as error:
        return f"the sandbox does not start: {error}"
    if result.started:
        return None
    cause = result.error or last_line(done.stderr)
    return f"the sandbox does not start ({cause}); {_fix(cause)}"


def lacks_only_the_download(settings: Settings) -> bool:
    """Whether `routines sandbox install` is all that it needs, as far as can be told before."""
    return runtime.lacks_only_the_package(_search_path(settings))


def _search_path(settings: Settings, usual: str | None = None) -> str:
    return settings.env.get("PATH") or usual or os.environ.get("PATH", os.defpath)


def _fix(cause: str) -> str:
    if not any(word in cause for word in ("bwrap", "bubblewrap", "apply-seccomp")):
        return "it needs Node 20.11 or newer, on x86-64 or ARM64"
    is_restricted = _APPARMOR.exists() and _APPARMOR.read_text().strip() == "1"
    return _ALLOW_IN_APPARMOR if is_restricted else _ALLOW_NAMESPACES
