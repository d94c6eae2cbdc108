"""Find what works in this shell and would not on the timer."""

import os
import platform
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from routines_runner.daemon import environment as daemon_environment
from routines_runner.engines import ENGINES
from routines_runner.errors import command
from routines_runner.models.project import Project
from routines_runner.models.routine import Routine
from routines_runner.models.switch import Switch
from routines_runner.run.variables import engine_environment
from routines_runner.settings import Settings
from routines_runner.system import daemon_ipc, environment, keychain, paths
from routines_runner.system.environment import CLOUD_VARIABLES, SSH_AGENT, matches_any
from routines_runner.system.secrets import secrets_by_name

_USE_OF_A_VARIABLE = re.compile(r"\$\{?([A-Za-z]\w*)")
_SET_FOR_EACH_RUN = ("PATH", "PWD", "OLDPWD", "SHLVL", "ROUTINE_*")
_PRIVATE_ON_MACOS = ("Documents", "Desktop", "Downloads", "Library/Mobile Documents")


def missing_variables(routine: Routine, settings: Settings) -> Iterator[str]:
    """Name this shell's variables that the routine may need and its automatic runs will lack."""
    if routine.runs_on:
        return
    missing = _missing(routine, settings)
    carried = daemon_environment.for_background().keys()
    if names := ", ".join(sorted(missing & carried)):
        yield f"The daemon lacks this shell's {names}; `routines daemon restart` passes that on."
    if names := ", ".join(sorted(missing - carried)):
        yield (
            f"Automatic runs do not get this shell's {names}. If they need that, use `secrets`, "
            f"or [env] in {paths.config_file()}."
        )


def _missing(routine: Routine, settings: Settings) -> set[str]:
    shell = os.environ
    daemon = daemon_environment.of_daemon()
    access = [*environment.ACCESS, *ENGINES[routine.engine].login_variables, *CLOUD_VARIABLES]
    missing = {n for n in shell if matches_any(n, access) and daemon.get(n) != shell[n]}
    if environment.ssh_agent_answers(daemon) or not environment.ssh_agent_answers(shell):
        missing.discard(SSH_AGENT)  # each login has a socket of its own
    scripts = (routine.command, routine.gate, routine.for_each, routine.setup, routine.verify)
    used = _USE_OF_A_VARIABLE.findall("\n".join(filter(None, scripts)))
    missing |= {
        n for n in shell.keys() - daemon if n in used and not matches_any(n, _SET_FOR_EACH_RUN)
    }
    configured = engine_environment(routine.engine, settings, {}, secrets_by_name())
    return missing - {*configured, *routine.env, *routine.secrets}


def keychain_trouble(names: Sequence[str]) -> str | None:
    """Say why the daemon could not read these from the keychain now."""
    try:
        found = keychain.read(names, daemon_environment.of_daemon())
    except keychain.KeychainError as error:
        is_stale = daemon_ipc.daemon_runs() and keychain.is_open()
        cause = "only this shell reaches the keychain; run `routines daemon restart`"
        return f"runs that need {', '.join(names)} wait, as {cause if is_stale else error}"
    if gone := next((name for name in names if name not in found), None):
        fix = command("secret", "set", "--keychain", gone)
        return f"{gone} is gone from the keychain; run {fix}"
    return None


def machine_warnings(settings: Settings) -> Iterator[str]:
    env = daemon_environment.of_daemon() | settings.env
    if env.get(SSH_AGENT) and not environment.ssh_agent_answers(env):
        fix = "run `routines daemon restart` in a shell where `ssh-add -l` works"
        if SSH_AGENT in settings.env:
            fix = f"correct {SSH_AGENT} in {paths.config_file()}"
        yield f"its SSH agent at {env[SSH_AGENT]} is dead, so git over SSH may fail; {fix}"
    if "microsoft" in platform.release().lower():
        yield "WSL stops when it is idle, and the daemon with it; keep a WSL terminal open"


def folder_warning(project: Project, system: str = sys.platform) -> str | None:
    if system != "darwin":
        return None
    # Case does not count on macOS, so a project in the home folder keeps its logs in Documents.
    logs = Path(str(project.logs).casefold())
    for name in _PRIVATE_ON_MACOS:
        if logs.is_relative_to(str(Path.home() / name).casefold()):
            return (
                f"macOS may keep a service out of ~/{name}; move the project, or give "
                f"{Path(sys.executable).resolve()} Full Disk Access in System Settings"
            )
    return None


def path_warning(switch: Switch) -> str | None:
    for entry in switch.search_path.split(os.pathsep):
        if environment.is_per_shell(entry):
            return f"its PATH has {entry}, which goes with its shell; run {switch.enable_again()}"
    return None
