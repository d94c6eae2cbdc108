"""The JSON that every front end gives. Its fields are part of the interface."""

from typing import Any

import msgspec

from routines_runner.definition.keys import KEYS, Needs
from routines_runner.definition.values import Schema
from routines_runner.engines import ENGINES
from routines_runner.models.actions import ActionRequest
from routines_runner.models.records import Message
from routines_runner.models.routine import Routine, Session
from routines_runner.models.runs import Cost, Run
from routines_runner.proposals import turns
from routines_runner.proposals.evidence import Evidence
from routines_runner.run import log
from routines_runner.scheduling.overview import Overview
from routines_runner.store.context import Context
from routines_runner.system import clock
from routines_runner.views.comparisons import Comparison, Side
from routines_runner.views.inbox import Entry
from routines_runner.views.threads import Turn

Json = dict[str, Any]


def run_json(ctx: Context, run: Run) -> Json:
    return _run_json(run, ctx.store.messages.of_run(run.id))


def _run_json(run: Run, messages: list[Message]) -> Json:
    return {
        "id": run.id,
        "routine": run.routine,
        "trigger": run.trigger,
        "status": run.status,
        "reason": run.reason,
        "summary": run.summary,
        "warnings": list(run.warnings),
        "due_at": clock.iso(run.due_at),
        "due_count": run.due_count,
        "started_at": run.started_at and clock.iso(run.started_at),
        "finished_at": run.finished_at and clock.iso(run.finished_at),
        "attempts": run.attempts,
        "exit_code": run.exit_code,
        "cost_usd": run.cost_usd,
        "cost_estimated": run.cost_estimated,
        "tokens": run.tokens,
        "engine": run.engine or None,
        "model": run.model,
        "fallback": run.fallback,
        "session_id": run.session_id,
        "worker": run.worker,
        "member": run.member,
        "member_outcome": msgspec.to_builtins(run.elsewhere.outcome) if run.elsewhere else None,
        "item": run.item_id or None,
        "reply_to": run.request.reply.to if run.request.reply else None,
        "commit": run.commit,
        "checkout_changes": run.checkout_changes,
        "log": run.log and str(log.file_of(run) or run.log),
        "diagnostics": run.diagnostics,
        "deliveries": [_delivery_json(message) for message in messages],
    }


def turn_json(ctx: Context, turn: Turn) -> Json:
    """Return a run with what it was told, what it answered and what it changed."""
    run = turn.run
    reply = run.request.reply
    return run_json(ctx, run) | {
        "reply": {"from": reply.speaker, "text": reply.text} if reply else None,
        "answer": run.answer,
        "question_open": run.asking,
        "changes": turn.changes,
    }


def comparison_json(ctx: Context, comparison: Comparison) -> Json:
    """Return a try, and the run that it is like."""
    return {
        "then": comparison.then and _side_json(ctx, comparison.then),
        "now": _side_json(ctx, comparison.now),
        "regressed": comparison.regressed,
        "same_as": msgspec.to_builtins(comparison.same_as),
        "remarks": comparison.remarks,
    }


def _side_json(ctx: Context, side: Side) -> Json:
    told = {"verify": side.verify, "files": side.files, "review": side.review}
    return run_json(ctx, side.run) | told | {"answer": side.run.answer}


def routine_json(ctx: Context, overview: Overview) -> Json:
    return routines_json(ctx, [overview])[0]


def routines_json(ctx: Context, overviews: list[Overview]) -> list[Json]:
    messages = ctx.store.messages.of_each([each.last_run.id for each in overviews if each.last_run])
    return [_routine_json(overview, messages) for overview in overviews]


def _routine_json(overview: Overview, messages: dict[str, list[Message]]) -> Json:
    cadence = overview.cadence
    last = overview.last_run
    lifespan = overview.lifespan
    return {
        "name": overview.name,
        "description": overview.routine.description if overview.routine else "",
        "frequency": cadence.text if cadence else None,
        "timezone": cadence.zone if cadence else None,
        "enabled": overview.enabled,
        "state": overview.state,
        "reason": overview.reason,
        "next_run": overview.next_run and clock.iso(overview.next_run),
        "next_run_needs": overview.next_run_needs,
        "until": lifespan.last_day and lifespan.last_day.isoformat(),
        "runs_left": lifespan.runs_left,
        "last_run": _run_json(last, messages[last.id]) if last else None,
        "problems": overview.problems,
    }


def routine_detail_json(ctx: Context, overview: Overview) -> Json:
    routine = overview.routine
    return routine_json(ctx, overview) | {
        "file": overview.file,
        "personal": overview.personal,
        "settings": settings_json(routine) if routine else None,
        "prompt": routine.body.strip() if routine else None,
    }


def settings_json(routine: Routine) -> Json:
    """Return the settings by the names of the file's keys, with lengths of time in seconds."""
    settings: Json = msgspec.to_builtins(msgspec.structs.asdict(routine))  # with the defaults
    triggers = routine.triggers
    cadence = routine.triggers.cadence
    for field in ("name", "body", "digest", "personal", "description", "triggers"):
        del settings[field]
    events = {key: getattr(triggers, key) for key in triggers.__struct_fields__ if key != "cadence"}
    hours = str(cadence.active) if cadence.active else None
    return settings | {
        "sandbox": (settings["sandbox"] or True) if routine.sandbox else False,
        "fallback": [":".join(filter(None, (c.engine, c.model))) for c in routine.fallback],
        "active_hours": hours,
        "jitter": cadence.jitter,
        **msgspec.to_builtins(events),
    }


def _delivery_json(sent: Message) -> Json:
    return {"kind": sent.kind, "to": sent.channel, "state": sent.state, "error": sent.error}


def entry_json(entry: Entry) -> Json:
    fields = msgspec.structs.asdict(entry)
    del fields["evidence"]
    fields["item"] = entry.item or None
    fields["request"] = _request_json(entry.request) if entry.request else None
    return fields | {"at": clock.iso(entry.at)} | _evidence_json(entry.evidence)


def _request_json(request: ActionRequest) -> Json:
    return {
        "name": request.name,
        "key": request.key,
        "title": request.heading,
        "args": request.args,
    }


def _evidence_json(evidence: Evidence | None) -> Json:
    """Return the same fields for every entry. Only a proposal's have anything in them."""
    if evidence is None:
        names = ("conflicts", "also_merges", "second_look", "verdicts", "runs")
        lists: Json = {name: [] for name in names}
        return {"verified": None, "cost_usd": None, "cost_estimated": False} | lists
    cost = evidence.cost or Cost(None)
    return {
        "verified": evidence.verified,
        "cost_usd": cost.usd,
        "cost_estimated": cost.estimated,
        "conflicts": evidence.conflicts,
        "also_merges": [commit.id for each in evidence.borrowed for commit in each.commits],
        "second_look": msgspec.to_builtins(evidence.second_look),
        "verdicts": [_words_json(run) for run in evidence.verdicts],
        "runs": [_part_json(turn) for turn in evidence.turns],
    }


def _part_json(turn: turns.Turn) -> Json:
    return _words_json(turn.run) | {
        "warnings": turn.warnings,
        "commits": [commit.id for commit in turn.commits],
    }


def _words_json(run: Run) -> Json:
    return {
        "id": run.id,
        "routine": run.routine,
        "status": run.status,
        "reason": run.reason,
        "summary": run.summary,
        "answer": run.answer,
    }


def settings_in_use(routine: Routine) -> Json:
    """Return the settings that have a value and a bearing on this routine."""
    settings = settings_json(routine)

    def matters(key: str) -> bool:
        needs = KEYS[key].needs
        if needs is Needs.ENGINE_SUPPORT:
            return routine.is_agent
        if key == "gate_timeout":
            return routine.is_gated
        return needs is None or bool(settings.get(needs.name.lower()))

    settings["commit"] = {name: value for name, value in settings["commit"].items() if value}
    in_use = {key: v for key, v in settings.items() if v and v not in ("none", Session.FRESH)}
    return {key: v for key, v in in_use.items() if matters(key)}


def frontmatter_schema() -> Schema:
    """Return the JSON Schema. It allows unknown keys, as a file does; `check` finds typos."""
    properties: Schema = {}
    for name, key in KEYS.items():
        value = {"enum": list(ENGINES)} if name == "engine" else key.type.schema
        properties[name] = {"description": key.meaning, "anyOf": [value, {"type": "null"}]}
        for alias in key.aliases:
            properties[alias] = {"$ref": f"#/properties/{name}"}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "Routine",
        "description": "The frontmatter of a file in .claude/routines/.",
        "type": "object",
        "properties": properties,
    }
