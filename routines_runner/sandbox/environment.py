"""Which variables a sandboxed step gets."""

from collections.abc import Mapping
from pathlib import Path

from routines_runner.engines import ENGINES
from routines_runner.models.routine import Routine
from routines_runner.sandbox import runtime, tool_settings
from routines_runner.sandbox.engine_needs import FOLDER_VARIABLES
from routines_runner.sandbox.toolchains import TOOLCHAINS
from routines_runner.system.environment import cloud_variables, matches_any

# These name a file or a folder, which is then readable inside.
_NAMING_PATHS = """
    SSL_CERT_FILE SSL_CERT_DIR *_CA_BUNDLE NODE_EXTRA_CA_CERTS GIT_SSL_CAINFO
    JAVA_HOME GOROOT PYENV_ROOT RBENV_ROOT VOLTA_HOME ASDF_DATA_DIR
"""
_LOGIN_PATHS = """
    GOOGLE_APPLICATION_CREDENTIALS OPENCODE_CONFIG OPENCODE_CONFIG_DIR
    CLAUDE_CODE_CLIENT_CERT CLAUDE_CODE_CLIENT_KEY
"""
_BASICS = """
    PATH PWD USER LOGNAME SHELL LANG LANGUAGE LC_* TZ TERM NODE_USE_SYSTEM_CA
    GIT_CEILING_DIRECTORIES MISE_TRUSTED_CONFIG_PATHS ROUTINE_*
"""
_PROXIES = "HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY"
_SET_BY_THE_SANDBOX = (*_PROXIES.split(), *_PROXIES.lower().split(), *FOLDER_VARIABLES)


def persons_own(routine: Routine, env: Mapping[str, str]) -> dict[str, str]:
    """Return the variables less those from the routine's file, which must open nothing."""
    return {name: value for name, value in env.items() if name not in routine.env}


def variables(
    routine: Routine, env: Mapping[str, str], home: Path, tmp: Path, cache: Path
) -> dict[str, str]:
    """Return a step's variables inside.

    Of `env` it keeps the basics, the engine's login, the mirrors and the routine's own. The rest
    point at the private folders.
    """
    logins = [*ENGINES[routine.engine].login_variables]
    if routine.is_agent:
        logins += cloud_variables(env)
    wanted = [*_BASICS.split(), *_NAMING_PATHS.split(), *logins, *routine.env, *routine.secrets]
    kept = {
        name: value
        for name, value in env.items()
        if matches_any(name, wanted) and not matches_any(name, _SET_BY_THE_SANDBOX)
    }
    for_tools = {
        name: value.format(cache=cache, home=home)
        for tool in TOOLCHAINS.values()
        for name, value in tool.env.items()
    }
    for_tools["XDG_CACHE_HOME"] = str(cache)
    for_tools |= runtime.mechanism().variables(tmp)
    return for_tools | tool_settings.variables(env) | kept | {"HOME": str(home), "TMPDIR": str(tmp)}


def named_paths(routine: Routine, env: Mapping[str, str]) -> list[Path]:
    """Return the files and folders that the person's variables point at.

    The routine's own variables open nothing, since `read` is for that.
    """
    logins = ENGINES[routine.engine].login_variables
    patterns = _NAMING_PATHS.split()
    patterns += [name for name in _LOGIN_PATHS.split() if matches_any(name, logins)]
    persons = persons_own(routine, env)
    named = [Path(value) for name, value in persons.items() if matches_any(name, patterns)]
    return [*named, *tool_settings.certificates(persons)]
