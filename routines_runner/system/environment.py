"""Which environment variables pass from one process to the next."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import lru_cache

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
# How this user reaches the network, git remotes and GitHub.
ACCESS = (
    *("*_PROXY", "*_proxy"),
    *("SSL_CERT_*", "*_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "NODE_USE_SYSTEM_CA"),
    *(SSH_AGENT, "GIT_SSH*", "GIT_SSL_*", "GIT_CONFIG_GLOBAL", "GH_HOST", "GH_CONFIG_DIR"),
    *("GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"),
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
    """Patterns for the login of each cloud that an agent is sent to."""
    return [pattern for name, patterns in _CLOUDS.items() if env.get(name) for pattern in patterns]


def matches_any(name: str, patterns: Iterable[str]) -> bool:
    """A pattern has one `*` at most. fnmatch would cost each new process a regex for each."""
    names, ends = _names_and_ends(tuple(patterns))
    return name in names or any(name.startswith(a) and name.endswith(z, len(a)) for a, z in ends)


@lru_cache
def _names_and_ends(patterns: tuple[str, ...]) -> tuple[frozenset[str], list[list[str]]]:
    """The plain names, and the start and end of each pattern with a star."""
    starred = [pattern for pattern in patterns if "*" in pattern]
    return frozenset(patterns).difference(starred), [each.split("*", 1) for each in starred]


def tidy_own_environment() -> None:
    """Make this process's environment safe to hand to one that works in another folder."""
    for name in _GIT_LOCATION.split():
        os.environ.pop(name, None)
    if os.environ.get("ROUTINES_HOME"):
        os.environ["ROUTINES_HOME"] = str(paths.state_dir())


def for_background(env: Mapping[str, str], also: Iterable[str]) -> dict[str, str]:
    """What describes the user and the machine, without what one project's shell has added."""
    patterns = [*_USER_AND_MACHINE.split(), *also]
    kept = {name: value for name, value in env.items() if matches_any(name, patterns)}
    return kept | {"PATH": lasting_path(env)}


def lasting_path(env: Mapping[str, str] = os.environ) -> str:
    """The PATH, with each link that lasts only as long as its shell replaced by its target."""
    entries = env.get("PATH", os.defpath).split(os.pathsep)
    return os.pathsep.join(os.path.realpath(e) if is_per_shell(e) else e for e in entries)


def is_per_shell(entry: str) -> bool:
    """The Node version manager fnm makes such a link for each shell."""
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
