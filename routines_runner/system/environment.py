"""Which environment variables pass from one process to the next."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress

from routines_runner.system import paths

# Set by git for its hooks and aliases; they would aim every git call at the caller's repository.
_GIT_LOCATION = """
    GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE GIT_COMMON_DIR GIT_PREFIX GIT_NAMESPACE
    GIT_OBJECT_DIRECTORY GIT_ALTERNATE_OBJECT_DIRECTORIES GIT_QUARANTINE_PATH GIT_GRAFT_FILE
    GIT_SHALLOW_FILE GIT_CONFIG_PARAMETERS
"""
_USER_AND_MACHINE = """
    HOME USER LOGNAME SHELL PATH LANG LANGUAGE LC_* TZ TMPDIR TMP TEMP
    DISPLAY WAYLAND_DISPLAY XAUTHORITY DBUS_SESSION_BUS_ADDRESS XDG_* ROUTINES_*
"""
SSH_AGENT = "SSH_AUTH_SOCK"
GH_TOKENS = ("GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")
# How this user reaches the network, git remotes and GitHub.
ACCESS = (
    *("*_PROXY", "*_proxy"),
    *("SSL_CERT_*", "*_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "NODE_USE_SYSTEM_CA"),
    *(SSH_AGENT, "GIT_SSH*", "GIT_SSL_*", "GIT_CONFIG_GLOBAL", "GH_HOST", "GH_CONFIG_DIR"),
    *GH_TOKENS,
)
CREDENTIALS = ("*_KEY", "*_TOKEN", "*_SECRET", "*_PASSWORD", "*_PASSPHRASE", "AWS_BEARER_TOKEN_*")
# Each variable that sends Claude Code to a cloud, with those that the cloud's SDK logs in by.
_CLOUDS = {
    "CLAUDE_CODE_USE_BEDROCK": ("AWS_*",),
    "CLAUDE_CODE_USE_VERTEX": ("GOOGLE_CLOUD_*", "GCLOUD_PROJECT", "CLOUDSDK_*"),
    "CLAUDE_CODE_USE_FOUNDRY": ("AZURE_*",),
}
CLOUD_VARIABLES = tuple(pattern for patterns in _CLOUDS.values() for pattern in patterns)


def cloud_variables(env: Mapping[str, str]) -> list[str]:
    """Return patterns for the login variables of each cloud that an agent is sent to."""
    return [pattern for name, patterns in _CLOUDS.items() if env.get(name) for pattern in patterns]


def matches_any(name: str, patterns: Iterable[str]) -> bool:
    """Return whether a variable's name fits any of the patterns, which have one `*` at most."""
    return any(_matches(name, pattern) for pattern in patterns)


def _matches(name: str, pattern: str) -> bool:
    # fnmatch would compile a regex for each pattern in each new process, before its job starts.
    start, star, end = pattern.partition("*")
    if not star:
        return name == pattern
    return name.startswith(start) and name.removeprefix(start).endswith(end)


def tidy_own_environment() -> None:
    """Make this process's environment safe to hand to one that works in another folder."""
    for name in _GIT_LOCATION.split():
        os.environ.pop(name, None)
    if os.environ.get("ROUTINES_HOME"):
        os.environ["ROUTINES_HOME"] = str(paths.state_dir())


def for_background(env: Mapping[str, str], also: Iterable[str]) -> dict[str, str]:
    """Return the variables that describe the user and the machine, and those in `also`.

    That leaves out what one project's shell has added.
    """
    patterns = [*_USER_AND_MACHINE.split(), *also]
    kept = {name: value for name, value in env.items() if matches_any(name, patterns)}
    return kept | {"PATH": lasting_path(env)}


def lasting_path(env: Mapping[str, str] = os.environ) -> str:
    """Return the PATH, with each link that goes away with its shell replaced by its target."""
    entries = []
    for entry in env.get("PATH", os.defpath).split(os.pathsep):
        if is_per_shell(entry):
            entry = os.path.realpath(entry)
        entries.append(entry)
    return os.pathsep.join(entries)


def is_per_shell(entry: str) -> bool:
    """Return whether a PATH entry is a link that fnm, a Node manager, made for one shell."""
    return "/fnm_multishell" in entry


def ssh_agent_answers(env: Mapping[str, str]) -> bool:
    import socket

    if not env.get(SSH_AGENT):
        return False
    with suppress(OSError), socket.socket(socket.AF_UNIX) as probe:
        probe.settimeout(1)
        probe.connect(env[SSH_AGENT])
        return True
    return False


def automatic_runs_disabled() -> bool:
    return os.environ.get("ROUTINES_DISABLE", "").lower() not in ("", "0", "false")
