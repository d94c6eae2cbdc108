"""A routine with other values for a few keys, for one try."""

from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from routines_runner.definition.document import Data, Entry
from routines_runner.definition.keys import KEYS, Needs
from routines_runner.definition.loading import Definition
from routines_runner.definition.problems import Place
from routines_runner.engines import ENGINES
from routines_runner.errors import UsageError, did_you_mean
from routines_runner.models.choices import Choice
from routines_runner.models.routine import Routine, SandboxOptions


class Overrides(Struct, frozen=True, kw_only=True):
    engine: str | None = None
    model: str | None = None
    effort: str | None = None
    sandbox: bool = False
    copy: tuple[str, ...] = ()

    def of_the_agent(self) -> dict[str, str]:
        """Return those of engine, model and effort that are given."""
        values = {"engine": self.engine, "model": self.model, "effort": self.effort}
        return {key: value for key, value in values.items() if value is not None}

    def __str__(self) -> str:
        """Return words such as ", with --model haiku", or nothing."""
        flags = [f"--{key} {value}" for key, value in self.of_the_agent().items() if value]
        if self.sandbox:
            flags.append("--sandbox")
        flags += [f"--copy {pattern}" for pattern in self.copy]
        if not flags:
            return ""
        return f", with {' '.join(flags)}"


def overridden(definition: Definition, overrides: Overrides) -> Routine:
    """Return the routine with the overrides, which are read and checked as its own keys are."""
    routine = definition.valid()
    given = overrides.of_the_agent()
    if given and not routine.is_agent:
        raise UsageError(f"{routine.name} runs a command, so --{min(given)} has nothing to change")
    values = {key: read_option(key, value) for key, value in given.items()}
    if values.get("engine", routine.engine) != routine.engine:
        routine = routine.on(Choice(values["engine"]))
    routine = replace(routine, **values)
    if overrides.copy:
        more = read_option("copy", list(overrides.copy))
        routine = replace(routine, copy=(*routine.copy, *more))
    if overrides.sandbox and not routine.sandbox:
        routine = replace(routine, sandbox=SandboxOptions())
    _check(routine, {*definition.places, *given})
    return routine


def read_option(key: str, value: Data) -> Any:
    """Read the value of a command's option as the key of that name is read."""
    try:
        return KEYS[key].type.read(Entry(key, value, Place("")))
    except ValueError as error:
        raise UsageError(f"--{key}: {error}") from None


def _check(routine: Routine, keys: set[str]) -> None:
    if routine.copy and routine.runs_on:
        raise UsageError("ignored files do not reach a fleet worker; leave out --copy")
    if not routine.is_agent:
        return
    agents = [name for name in ENGINES if name != "command"]
    if routine.engine not in agents:
        hint = did_you_mean(routine.engine, agents) or f"; use one of {', '.join(agents)}"
        raise UsageError(f"--engine: '{routine.engine}' is not an agent's engine{hint}")
    engine = ENGINES[routine.engine]
    for key in sorted(keys - engine.keys):
        if KEYS[key].needs is Needs.ENGINE_SUPPORT and getattr(routine, key):
            raise UsageError(f"the engine `{engine.name}` cannot honour `{key}`; try it without")
    for _, message in engine.objections(routine):
        raise UsageError(message)
