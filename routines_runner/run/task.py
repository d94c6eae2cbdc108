"""The first part of a prompt: the routine's body, with its placeholders filled in."""

import re
from pathlib import Path

from routines_runner.engines import ENGINES
from routines_runner.engines.base import Engine
from routines_runner.models.plan import RunPlan
from routines_runner.models.runs import Request
from routines_runner.models.triggers import TRAITS
from routines_runner.run.blocks import untrusted, without_tags
from routines_runner.system.hiding import revealed

_PLACEHOLDER = re.compile(r"\{\{\s*([\w.-]+)\s*\}\}")
_SPELLINGS = {"gateOutput": "gate_output"}
_IN_A_SENTENCE = {"item": "the item below", "gate_output": "the gate's output below"}
_FAILED_GATE = "(The gate failed, so its output is missing. Look for the work yourself.)"
_NO_GATE = "(The gate was not run, so its output is missing. Look for the work yourself.)"
_GIVEN = "\0"  # marks where an input begins, while the body is filled in
# An `@` of the author's whose path would run on into an input.
_MENTION_OF_GIVEN = re.compile(rf'(?<!\\)@(?=(?:\S*"[^"\n]*|\S*){_GIVEN})')
# What follows an `@`, if it could only be a path below the agent's folder. Claude Code also has
# `@agent-NAME` and `@SERVER:RESOURCE`.
_PATH_BELOW = re.compile(r"(?!agent-|\S*(\.\.|:\S))(?P<start>[A-Za-z0-9]+)")


def task(plan: RunPlan, folder: Path) -> list[str]:
    """Return the body, and then the data that it has no place for. The agent works in `folder`."""
    request = plan.run.request
    engine = ENGINES[plan.routine.engine]
    values = _values(plan, engine, folder)
    blocks = _blocks(plan)
    placed = set()

    def fill(match: re.Match[str]) -> str:
        name = _SPELLINGS.get(match[1], match[1])
        if name not in blocks:
            return values.get(name, match[0])
        if not _has_its_own_line(match):
            return _IN_A_SENTENCE[name]
        placed.add(name)
        return blocks[name]

    body = _PLACEHOLDER.sub(fill, revealed(plan.routine.body).strip())  # a reminder's is stored
    parts = [_keep_inputs_as_text(body, engine)]
    parts += [block for name, block in blocks.items() if name not in placed]
    if request.payload:
        traits = TRAITS[plan.run.occasion.trigger]
        parts.append(untrusted("fire-payload", traits.payload, request.payload))
    if request.cuts:
        parts.append(f"You were not given everything: {'; '.join(request.cuts)}.")
    return parts


def _blocks(plan: RunPlan) -> dict[str, str]:
    request = plan.run.request
    blocks = {}
    if request.gate_output:
        blocks["gate_output"] = untrusted("gate-output", "from the gate", request.gate_output)
    if request.item:
        blocks["item"] = untrusted("item", "the item to work on", request.item.text)
    return blocks


def _values(plan: RunPlan, engine: Engine, folder: Path) -> dict[str, str]:
    """Return the text of each placeholder that needs no block."""
    request = plan.run.request
    values = {
        "commit": plan.memory.commit or "(none)",
        "last_commit": plan.memory.last_commit or "(none)",
    }
    if plan.routine.gate:
        values["gate_output"] = _instead_of_the_gates_output(request)
    for name, default in plan.routine.inputs.items():  # which is the author's own text
        values[f"inputs.{name}"] = default
    for name, given in request.inputs.items():
        values[f"inputs.{name}"] = _GIVEN + _without_mentions(without_tags(given), engine, folder)
    return values


def _instead_of_the_gates_output(request: Request) -> str:
    if request.gate_failed:
        return _FAILED_GATE
    return _NO_GATE if request.force else ""


def _has_its_own_line(match: re.Match[str]) -> bool:
    before = match.string[: match.start()].rpartition("\n")[2]
    after = match.string[match.end() :].partition("\n")[0]
    return not (before + after).strip()


def _without_mentions(text: str, engine: Engine, folder: Path) -> str:
    """Escape each `@` at which the engine might inline a file. One such as `@hourly` stays."""
    names = [entry.name.lower() for entry in folder.glob("*")]

    def escape(at: re.Match[str]) -> str:
        path = _PATH_BELOW.match(text, at.end())
        if path is None or engine.searches_for_mentions:
            return r"\@"
        may_exist = any(name.startswith(path["start"].lower()) for name in names)
        return r"\@" if may_exist else "@"

    return re.sub(engine.mention, escape, text)


def _keep_inputs_as_text(body: str, engine: Engine) -> str:
    """Escape what the inputs would otherwise trigger.

    An input must not complete a mention of the author's, or open the prompt with a command.
    """
    mention = re.compile(engine.mention)

    def escape(at: re.Match[str]) -> str:
        return r"\@" if mention.match(body, at.start()) else "@"

    body = _MENTION_OF_GIVEN.sub(escape, body)
    return re.sub(f"^{_GIVEN}+/", " /", body).replace(_GIVEN, "")
