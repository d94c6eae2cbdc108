"""The key `fallback`: how it is read, and what in a file cannot go along to another engine."""

import re
from collections.abc import Iterator

from routines_runner.definition.document import Entry
from routines_runner.definition.values import TEXTS, Kind
from routines_runner.engines import ENGINES
from routines_runner.errors import did_you_mean
from routines_runner.models.choices import Choice
from routines_runner.models.routine import Routine

_MOST = 5
# Without these a run could do more, so they cannot be left behind as `allowed_tools` is.
_RESTRAINTS = ("disallowed_tools", "agent", "max_turns")
_SKILL = re.compile(r"/[\w:-]+(?=\s|$)")


def _choice(text: str) -> Choice:
    """A model's own name may have a colon in it, so only an engine's is split off."""
    first, *model = re.split(r"[:\s]\s*", text, maxsplit=1)
    if first.lower() == "command":
        raise ValueError("`command` is no agent; name a model or an agent CLI")
    if first.lower() in ENGINES:
        return Choice(first.lower(), "".join(model) or None)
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


FALLBACK = Kind(_read, TEXTS.schema)


def with_own_engine_left_out(fallback: tuple[Choice, ...], engine: str) -> tuple[Choice, ...]:
    """`claude:sonnet` on Claude Code is only another model, and so needs no new `enable`."""
    return tuple(Choice(model=c.model) if c.engine == engine else c for c in fallback)


def conflicts(routine: Routine) -> Iterator[str]:
    said = set(ENGINES[routine.engine].objections(routine))
    for choice in routine.choices[1:]:
        engine, there = ENGINES[choice.engine], routine.on(choice)
        for key in _RESTRAINTS:
            if getattr(routine, key) and key not in engine.keys:
                yield f"{engine.name} cannot honour `{key}`, so could do more; remove one of them"
        yield from (found[1] for found in engine.objections(there) if found not in said)


def doubts(routine: Routine) -> Iterator[str]:
    for choice in routine.fallback:
        name = (choice.model or "").partition(":")[0]
        if not choice.engine and name.isalpha() and (hint := did_you_mean(name, ENGINES)):
            yield f"'{choice.model}' is taken for a model of {routine.engine}{hint}"
    for engine in routine.engines[1:]:
        lost = [f"`{key}`" for key in ("allowed_tools", "mcp_config") if getattr(routine, key)]
        if skill := _SKILL.match(routine.body.strip()):
            lost.append(f"the skill {skill[0]}")
        if lost:
            yield f"a run on {engine} has to do without {' and '.join(lost)}"
