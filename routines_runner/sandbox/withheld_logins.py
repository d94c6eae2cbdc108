"""Say how a run could get the login for a person's mirror, which the sandbox keeps from it."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from routines_runner.models.routine import Routine
from routines_runner.sandbox import environment, tool_home, tool_settings
from routines_runner.sandbox.toolchains import Toolchain, place_of
from routines_runner.system.environment import matches_any


def advice(routine: Routine, env: Mapping[str, str]) -> str | None:
    """Return a warning for a run whose `setup` has failed, if a login was kept from it."""
    own = environment.persons_own(routine, env)
    fixes = []
    for tool in tool_settings.tools_allowed_by(routine.network):
        fixes += [f"add {file} to `sandbox.read`" for file in _files(routine, tool, own)]
        fixes += [f"list {name} under `secrets`" for name in _variables(routine, tool, own)]
    if not fixes:
        return None
    how = " or ".join(dict.fromkeys(fixes))
    return f"the sandbox keeps your logins from it; if a registry needs one, {how}"


def _files(routine: Routine, tool: Toolchain, env: Mapping[str, str]) -> Iterator[str]:
    """Yield the settings files that it gets less their logins."""
    assert routine.sandbox
    named = [*routine.sandbox.read, *routine.sandbox.write]
    for name in tool.settings:
        file = place_of(name, env)
        text = tool_settings.text_of(file)
        whole = tool_settings.for_inside(text, with_logins=True)
        if tool_settings.for_inside(text) != whole and not tool_home.is_named(file, named):
            yield f"~/{name}" if file == Path.home() / name else str(file)


def _variables(routine: Routine, tool: Toolchain, env: Mapping[str, str]) -> Iterator[str]:
    """Yield the variables that it gets less their logins."""
    for name, value in env.items():
        has_login = tool_settings.without_login(value) != value
        if has_login and matches_any(name, tool.variables) and name not in routine.secrets:
            yield name
