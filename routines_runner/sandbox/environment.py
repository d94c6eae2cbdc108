"""Which variables a sandboxed step gets."""

from collections.abc import Mapping
from pathlib import Path

from routines_runner.engines import ENGINES
from routines_runner.models.routine import Routine
from routines_runner.sandbox.engine_needs import FOLDER_VARIABLES, NEEDS
from routines_runner.system.environment import cloud_variables, matches_any

# These name a file or a folder, which is then readable inside.
_NAMING_PATHS = """
    SSL_CERT_FILE SSL_CERT_DIR *_CA_BUNDLE NODE_EXTRA_CA_CERTS GIT_SSL_CAINFO
    JAVA_HOME GOROOT PYENV_ROOT RBENV_ROOT RUSTUP_HOME VOLTA_HOME ASDF_DATA_DIR MISE_DATA_DIR
"""
_LOGIN_PATHS = """
    GOOGLE_APPLICATION_CREDENTIALS OPENCODE_CONFIG OPENCODE_CONFIG_DIR
    CLAUDE_CODE_CLIENT_CERT CLAUDE_CODE_CLIENT_KEY
"""
_BASICS = """
    PATH PWD USER LOGNAME SHELL LANG LANGUAGE LC_* TZ TERM NODE_USE_SYSTEM_CA
    GIT_CEILING_DIRECTORIES ROUTINE_*
"""
_CACHES = {
    "XDG_CACHE_HOME": "",
    "npm_config_cache": "npm",
    "CARGO_HOME": "cargo",
    "GOMODCACHE": "go-modules",
    "GRADLE_USER_HOME": "gradle",
}
_THE_SANDBOXS_OWN = ("*_PROXY", "*_proxy", *FOLDER_VARIABLES)


def variables(
    routine: Routine, env: Mapping[str, str], home: Path, tmp: Path, cache: Path
) -> dict[str, str]:
    """Return the variables inside: the basics, the engine's login, and the routine's own."""
    logins = [*ENGINES[routine.engine].login_variables]
    logins += cloud_variables(env) if routine.is_agent else []
    wanted = [*_BASICS.split(), *_NAMING_PATHS.split(), *logins, *routine.env, *routine.secrets]
    kept = {
        name: value
        for name, value in env.items()
        if matches_any(name, wanted) and not matches_any(name, _THE_SANDBOXS_OWN)
    }
    caches = {name: str(cache / folder) for name, folder in _CACHES.items()}
    engines = {n: v.format(cache=cache, tmp=tmp) for n, v in NEEDS[routine.engine].env.items()}
    return caches | kept | engines | {"HOME": str(home), "TMPDIR": str(tmp)}


def named_paths(routine: Routine, env: Mapping[str, str]) -> list[Path]:
    """Return what the person's variables point at.

    The routine's own open nothing: `read` is for that.
    """
    logins = ENGINES[routine.engine].login_variables
    names = [*_NAMING_PATHS.split(), *(n for n in _LOGIN_PATHS.split() if matches_any(n, logins))]
    return [Path(v) for n, v in env.items() if matches_any(n, names) and n not in routine.env]
