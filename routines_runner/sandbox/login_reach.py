"""Tell whether an engine's login reaches the sandbox. One in a keychain, for instance, does not."""

import re
import subprocess
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from routines_runner.engines import ENGINES
from routines_runner.engines.base import Environment, probe, with_interpreter
from routines_runner.models.routine import Routine
from routines_runner.sandbox import environment, home, runtime
from routines_runner.sandbox.engine_needs import NEEDS, has_login_file, real_path, text_of
from routines_runner.sandbox.launch import Command, Launcher
from routines_runner.sandbox.policy import Policy
from routines_runner.system.environment import CREDENTIALS, cloud_variables, matches_any

_FETCHED = re.compile(r"apiKeyHelper|\{file:")  # settings that take a key from elsewhere
_OPEN_FILES = "add the files that it needs to `sandbox.read`, and its hosts to `network`"


def obstacle(
    engine: str, outside: Mapping[str, str], inside: Mapping[str, str], error: str = ""
) -> str | None:
    """Say how to give the sandbox a login that has failed there. None if it had that already."""
    needs = NEEDS[engine]
    if "keychain" in error.lower():  # Claude Code renews no login that it could not store there
        return needs.how_to_log_in
    settings = text_of(needs.endpoint_files, outside)
    for name in outside.keys() - inside.keys():
        if matches_any(name, CREDENTIALS) and re.search(rf"\b{re.escape(name)}\b", settings):
            return f"list {name} under `secrets`"
    if _FETCHED.search(settings):
        return _OPEN_FILES
    if clouds := cloud_variables(inside):
        has_key = any(matches_any(name, clouds) and _is_a_key(name) for name in inside)
        return None if has_key else _OPEN_FILES
    has_file = has_login_file(engine, outside)
    logins = ENGINES[engine].login_variables
    if has_file or any(matches_any(name, logins) and _is_a_key(name) for name in inside):
        return None
    return needs.how_to_log_in


def file_with_another_login(engine: str, outside: Mapping[str, str], own_home: Path) -> str | None:
    """Return a copy of the owner's settings to which the run has added a login."""
    settings_in = ENGINES[engine].login_settings_in
    for name in NEEDS[engine].endpoint_files:
        if settings_in(own_home / name) - settings_in(real_path(name, outside)):
            return name
    return None


def _is_a_key(variable: str) -> bool:
    return matches_any(variable, (*CREDENTIALS, "*_CREDENTIALS"))


def is_missing_inside(routine: Routine, executable: str, env: Mapping[str, str]) -> bool:
    """Ask the engine in a sandbox, with the files and variables that a run gets, for its login.

    False if the sandbox does not start, which is another fault.
    """
    with (
        suppress(runtime.SandboxError, OSError),
        tempfile.TemporaryDirectory(prefix="routines-", dir="/tmp") as temporary,
    ):
        folder = Path(temporary).resolve()
        launcher = Launcher(runtime.find(env.get("PATH", "")), folder, {})
        own_home = folder / "home"
        home.copy_engine_files(own_home, routine.engine, env, session=None)
        program = with_interpreter(executable, env.get("PATH"))

        def ask(argv: list[str], env: Environment) -> subprocess.CompletedProcess[str] | None:
            command = Command([*program, *argv[1:]], env, own_home)
            wrapped = launcher.wrap(command, Policy(writable=[own_home]))
            answer = probe(list(wrapped.argv), wrapped.env, wrapped.cwd)
            if answer is None or not launcher.result().started:
                raise runtime.SandboxError("it gave no answer")
            return answer

        inside = environment.variables(routine, env, own_home, own_home, own_home)
        return not ENGINES[routine.engine].has_login_in_sandbox(executable, inside, ask)
    return False
