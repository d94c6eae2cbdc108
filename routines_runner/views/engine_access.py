"""Try an engine, its login and TLS as an automatic run will meet them."""

from msgspec import Struct

from routines_runner.daemon import environment
from routines_runner.engines import ENGINES
from routines_runner.models.routine import Routine
from routines_runner.run.variables import engine_environment
from routines_runner.sandbox import login_reach, tls
from routines_runner.sandbox.engine_needs import NEEDS
from routines_runner.settings import Settings
from routines_runner.system.environment import matches_any
from routines_runner.system.secrets import secrets_by_name

Variables = tuple[tuple[str, str], ...]


class EngineReport(Struct, frozen=True):
    executable: str | None
    version: str | None = None
    login: str | None = None


def find_engine(
    name: str, settings: Settings, search_path: str | None, own: Variables = ()
) -> EngineReport:
    """Find an engine as an automatic run would. `own` are the logins that its routine brings."""
    engine = ENGINES[name]
    env = _automatic_environment(name, settings, search_path)
    executable = engine.find(settings, env.get("PATH"))
    if executable is None:
        return EngineReport(None)
    env |= dict(own)
    return EngineReport(executable, engine.version(executable, env), engine.login(executable, env))


def login_trouble(routine: Routine, settings: Settings, search_path: str | None) -> str | None:
    """Say what to do if the routine is sandboxed, and its engine finds a login only outside."""
    if not (routine.sandbox and routine.is_agent) or routine.runs_on:
        return None
    engine = ENGINES[routine.engine]
    env = _automatic_environment(engine.name, settings, search_path)
    executable = engine.find(settings, env.get("PATH"))
    env |= dict(own_logins(routine))
    if executable and login_reach.is_missing_inside(routine, executable, env):
        fix = NEEDS[engine.name].how_to_log_in
        return f"the login of {engine.name} does not reach the sandbox; {fix}"
    return None


def tls_trouble(routine: Routine, settings: Settings, search_path: str | None) -> str | None:
    """Say what to do if the routine is sandboxed, and TLS works for it only outside."""
    if not routine.sandbox or routine.runs_on:
        return None
    return tls.trouble(routine, _automatic_environment(routine.engine, settings, search_path))


def _automatic_environment(
    engine: str, settings: Settings, search_path: str | None
) -> dict[str, str]:
    inherited = environment.of_daemon()
    if search_path:
        inherited = inherited | {"PATH": search_path}
    return engine_environment(engine, settings, inherited, secrets_by_name())


def own_logins(routine: Routine) -> Variables:
    """Return what the routine's `env` and `secrets` say about who pays."""
    secrets = {name: value for name, value in secrets_by_name().items() if name in routine.secrets}
    own = routine.env | secrets
    logins = ENGINES[routine.engine].login_variables
    return tuple((name, value) for name, value in own.items() if matches_any(name, logins))
