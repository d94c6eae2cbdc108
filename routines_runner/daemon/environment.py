"""The daemon's environment: what it takes from a shell, and how a service comes by that.

Anyone who can list a user's services can read their files, so logins go into a private one.
"""

import json
import logging
import os
from collections.abc import Mapping
from pathlib import Path

from routines_runner.daemon import service
from routines_runner.run.variables import access_variables
from routines_runner.system import daemon_ipc, environment, paths
from routines_runner.system.environment import SSH_AGENT
from routines_runner.system.files import write_atomically
from routines_runner.system.processes import environment_of

_log = logging.getLogger(__name__)


def for_background() -> dict[str, str]:
    """Return the environment for a daemon that this process starts."""
    return environment.for_background(os.environ, also=access_variables(os.environ))


def of_daemon() -> dict[str, str]:
    """Return the environment of the running daemon, or else the one that it would get."""
    given = _given_to_daemon()
    return given | _saved_for(given)


def _given_to_daemon() -> dict[str, str]:
    pid = daemon_ipc.daemon_pid()
    if pid and (running := environment_of(pid)):
        return dict(running)
    if service.is_installed():
        return environment.for_background(os.environ, also=()) | service.variables()
    return for_background()


def saved_file() -> Path:
    return paths.state_dir() / "service-environment.json"


def worth_saving() -> dict[str, str]:
    """Return this shell's logins and proxies, which a service would lack."""
    patterns = access_variables(os.environ)
    names = [name for name in os.environ if environment.matches_any(name, patterns)]
    return {name: os.environ[name] for name in sorted(names)}


def save() -> None:
    paths.state_folder()
    write_atomically(saved_file(), json.dumps(worth_saving()).encode(), mode=0o600, durable=True)


def load_saved() -> None:
    """Add the saved variables to this process's environment, for all that it starts."""
    os.environ.update(_saved_for(os.environ))


def _saved_for(given: Mapping[str, str]) -> dict[str, str]:
    """Return the saved variables that a daemon with this environment takes on."""
    if not (service.is_installed() and saved_file().exists()):
        return {}
    try:
        saved: dict[str, str] = dict(json.loads(saved_file().read_bytes()))
    except (OSError, ValueError, TypeError):
        _log.error("%s cannot be read; `routines daemon restart` writes it anew", saved_file())
        return {}
    taken = {name: value for name, value in saved.items() if name not in given}
    # The shell's agent has the keys. Once it is dead, the service manager's is the better hope.
    if SSH_AGENT in given and environment.ssh_agent_answers(saved):
        taken[SSH_AGENT] = saved[SSH_AGENT]
    return taken
