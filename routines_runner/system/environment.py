"""Which environment variables pass from one process to the next."""

import os
from collections.abc import Iterable, Mapping

from routines_runner.system import paths

# Set by git for its hooks and aliases; they would aim every git call at the caller's repository.
_GIT_LOCATION = """
    GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE GIT_COMMON_DIR GIT_PREFIX GIT_NAMESPACE
    GIT_OBJECT_DIRECTORY GIT_ALTERNATE_OBJECT_DIRECTORIES GIT_QUARANTINE_PATH GIT_GRAFT_FILE
    GIT_SHALLOW_FILE GIT_CONFIG_PARAMETERS
"""
_USER_AND_MACHINE = """
    HOME USER LOGNAME SHELL PATH LANG LANGUAGE LC_* TZ TMPDIR TMP TEMP *_PROXY *_proxy
    SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE SSH_AUTH_SOCK
    DISPLAY WAYLAND_DISPLAY XAUTHORITY DBUS_SESSION_BUS_ADDRESS XDG_* ROUTINES_*
"""


def matches_any(name: str, patterns: Iterable[str]) -> bool:
    """A pattern has one `*` at most. fnmatch would cost each new process a regex for each."""
    return any(
        name.startswith(start) and name.endswith(end, len(start)) if star else name == start
        for start, star, end in (pattern.partition("*") for pattern in patterns)
    )


def tidy_own_environment() -> None:
    """Make this process's environment safe to hand to one that works in another folder."""
    for name in _GIT_LOCATION.split():
        os.environ.pop(name, None)
    if os.environ.get("ROUTINES_HOME"):
        os.environ["ROUTINES_HOME"] = str(paths.state_dir())


def for_background(env: Mapping[str, str], also: Iterable[str]) -> dict[str, str]:
    """What describes the user and the machine, without what one project's shell has added."""
    patterns = [*_USER_AND_MACHINE.split(), *also]
    return {name: value for name, value in env.items() if matches_any(name, patterns)}


def automatic_runs_disabled() -> bool:
    return os.environ.get("ROUTINES_DISABLE", "").lower() not in ("", "0", "false")
