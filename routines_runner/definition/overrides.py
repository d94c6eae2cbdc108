"""A routine with other values for a few keys, for one try."""

from typing import Any

from msgspec import Struct
from msgspec.structs import asdict, replace

from routines_runner.definition.document import Data, Entry
from routines_runner.definition.keys import KEYS, Needs
from routines_runner.definition.loading import Definition
from routines_runner.definition.problems import Place
from routines_runner.engines import ENGINES
from routines_runner.errors import UsageError, did_you_mean
from routines_runner.models.choices import Choice
from routines_runner.models.routine import Routine, SandboxOptions

_OF_AN_AGENT = ("engine", "model", "effort")


class Overrides(Struct, frozen=True, kw_only=True):
    engine: str | None = None
    model: str | None = None
    effort: str | None = None
    sandbox: bool = False
    copy: tuple[str, ...] = ()

    def __str__(self) -> str:
        """Such as ", with --model haiku", or nothing."""
        flags = [f"--{key} {value}" for key in _OF_AN_AGENT if (value := getattr(self, key))]
        flags += ["--sandbox"] * self.sandbox + [f"--copy {pattern}" for pattern in self.copy]
        return f", with {' '.join(flags)}" if flags else ""


def overridden(definition: Definition, overrides: Overrides) -> Routine:
    """The values are read and checked as the file's own would be."""
    routine = definition.valid()
    given = {k: v for k, v in asdict(overrides).items() if k in _OF_AN_AGENT and v is not None}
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
    """The value of a command's option, read as the key of that name is."""
    try:
        return KEYS[key].kind.read(Entry(key, value, Place("")))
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
    for key in sorted(keys & KEYS.keys() - engine.keys):
        if KEYS[key].needs is Needs.ENGINE_SUPPORT and getattr(routine, key):
            raise UsageError(f"the engine `{engine.name}` cannot honour `{key}`; try it without")
    for _, message in engine.objections(routine):
        raise UsageError(message)
