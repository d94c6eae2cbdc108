"""Find what works in this shell and would not on the timer."""

import os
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
from routines_runner.system import daemon_ipc, environment, keychain, paths, platform
from routines_runner.system.environment import CLOUD_VARIABLES, SSH_AGENT, matches_any
from routines_runner.system.secrets import secrets_by_name

_USE_OF_A_VARIABLE = re.compile(r"\$\{?([A-Za-z]\w*)")
_SET_FOR_EACH_RUN = ("PATH", "PWD", "OLDPWD", "SHLVL", "ROUTINE_*")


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
    daemon = daemon_environment.of_daemon()
    missing = _access_that_differs(routine, daemon) | _unset_in_its_scripts(routine, daemon)
    configured = engine_environment(routine.engine, settings, {}, secrets_by_name())
    return missing - {*configured, *routine.env, *routine.secrets}


def _access_that_differs(routine: Routine, daemon: dict[str, str]) -> set[str]:
    """Return this shell's logins, proxies and the like, where the daemon has another or none."""
    shell = os.environ
    access = [*environment.ACCESS, *ENGINES[routine.engine].login_variables, *CLOUD_VARIABLES]
    different = {name for name, value in shell.items() if daemon.get(name) != value}
    if environment.ssh_agent_answers(daemon) or not environment.ssh_agent_answers(shell):
        different.discard(SSH_AGENT)  # each login has a socket of its own
    return {name for name in different if matches_any(name, access)}


def _unset_in_its_scripts(routine: Routine, daemon: dict[str, str]) -> set[str]:
    """Return the variables that its scripts use, and that only this shell has."""
    scripts = (routine.command, routine.gate, routine.for_each, routine.setup, routine.verify)
    used = _USE_OF_A_VARIABLE.findall("\n".join(filter(None, scripts)))
    only_here = os.environ.keys() - daemon
    return {name for name in used if name in only_here and not matches_any(name, _SET_FOR_EACH_RUN)}


def keychain_trouble(names: Sequence[str]) -> str | None:
    """Say why the daemon could not read these from the keychain now."""
    try:
        found = keychain.read(names, daemon_environment.of_daemon())
    except keychain.KeychainError as error:
        cause = str(error)
        if daemon_ipc.daemon_runs() and keychain.is_open():
            cause = "only this shell reaches the keychain; run `routines daemon restart`"
        return f"runs that need {', '.join(names)} wait, as {cause}"
    for name in names:
        if name not in found:
            fix = command("secret", "set", "--keychain", name)
            return f"{name} is gone from the keychain; run {fix}"
    return None


def machine_warnings(settings: Settings) -> Iterator[str]:
    env = daemon_environment.of_daemon() | settings.env
    if env.get(SSH_AGENT) and not environment.ssh_agent_answers(env):
        fix = "run `routines daemon restart` in a shell where `ssh-add -l` works"
        if SSH_AGENT in settings.env:
            fix = f"correct {SSH_AGENT} in {paths.config_file()}"
        yield f"its SSH agent at {env[SSH_AGENT]} is dead, so git over SSH may fail; {fix}"
    if platform.current().stops_when_idle:
        yield "WSL stops when it is idle, and the daemon with it; keep a WSL terminal open"


def folder_warning(project: Project) -> str | None:
    # Case does not count on macOS, so a project in the home folder keeps its logs in Documents.
    logs = Path(str(project.logs).casefold())
    for name in platform.current().guarded_folders:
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
