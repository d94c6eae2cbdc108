"""Read the key `fallback`, and check that the rest of a file can go along to another engine."""

import re
from collections.abc import Iterator

from routines_runner.definition.document import Entry
from routines_runner.definition.values import TEXTS, ValueType
from routines_runner.engines import ENGINES
from routines_runner.errors import did_you_mean
from routines_runner.models.choices import Choice
from routines_runner.models.routine import Routine

_MOST = 5
# Without these a run could do more, so they cannot be left behind as `allowed_tools` is.
_RESTRAINTS = ("disallowed_tools", "agent", "max_turns")
_SKILL = re.compile(r"/[\w:-]+(?=\s|$)")


def _choice(text: str) -> Choice:
    """Read one entry. A model's name may have a colon in it, so only an engine's is split off."""
    first, *model = re.split(r"[:\s]\s*", text, maxsplit=1)
    engine = first.lower()
    if engine == "command":
        raise ValueError("`command` is no agent; name a model or an agent CLI")
    if engine in ENGINES:
        return Choice(engine, "".join(model) or None)
    if len(text.split()) > 1:
        raise ValueError(f"'{text}' is not one model; write a list such as [sonnet, codex:MODEL]")
    return Choice(model=text)


def _read(entry: Entry) -> tuple[Choice, ...]:
    items = entry.data if isinstance(entry.data, list) else [entry.data]
    if any(isinstance(item, dict) for item in items):
        raise ValueError("this takes a list, with no space after a colon: [sonnet, codex:MODEL]")
    choices = tuple(map(_choice, TEXTS.read(entry)))
    if len(choices) > _MOST:
        raise ValueError(f"it has {len(choices)} entries; keep {_MOST} at most")
    return choices


FALLBACK = ValueType(_read, TEXTS.schema)


def with_own_engine_left_out(fallback: tuple[Choice, ...], engine: str) -> tuple[Choice, ...]:
    """Drop the engine from each choice that names the routine's own.

    `claude:sonnet` on Claude Code is only another model, and so needs no new `enable`.
    """
    choices = []
    for choice in fallback:
        if choice.engine == engine:
            choice = Choice(model=choice.model)
        choices.append(choice)
    return tuple(choices)


def errors(routine: Routine) -> Iterator[str]:
    """Yield each reason why a choice in `fallback` could not run the routine."""
    if not routine.fallback:
        return
    already_said = set(ENGINES[routine.engine].objections(routine))
    for choice in routine.choices[1:]:
        engine = ENGINES[choice.engine]
        for key in _RESTRAINTS:
            if getattr(routine, key) and key not in engine.keys:
                yield f"{engine.name} cannot honour `{key}`, so could do more; remove one of them"
        for key, message in engine.objections(routine.on(choice)):
            if (key, message) not in already_said:
                yield message


def warnings(routine: Routine) -> Iterator[str]:
    """Yield each model that looks like a misspelt engine, and what other engines would lack."""
    if not routine.fallback:
        return
    for choice in routine.fallback:
        name = (choice.model or "").partition(":")[0]
        if choice.engine or not name.isalpha():
            continue
        if hint := did_you_mean(name, ENGINES):
            yield f"'{choice.model}' is taken for a model of {routine.engine}{hint}"
    for engine in routine.engines[1:]:
        lost = [f"`{key}`" for key in ("allowed_tools", "mcp_config") if getattr(routine, key)]
        if skill := _SKILL.match(routine.body.strip()):
            lost.append(f"the skill {skill[0]}")
        if lost:
            yield f"a run on {engine} has to do without {' and '.join(lost)}"
