"""The tools. A model reads their docstrings and parameters, so those are written for it."""

from typing import Annotated, Any

from pydantic import Field

from routines_runner.cadence.words import describe
from routines_runner.definition.document import compose
from routines_runner.definition.keys import KEYS, canonical_key
from routines_runner.errors import UsageError, did_you_mean
from routines_runner.mcp.answers import facts_json, present
from routines_runner.models.replies import Speaker
from routines_runner.models.routine import Permissions
from routines_runner.models.runs import Run
from routines_runner.operations import (
    authority,
    manual_runs,
    review,
    routine_files,
    switches,
    verbs,
)
from routines_runner.operations.later import remind
from routines_runner.operations.manual_runs import TriggerOptions
from routines_runner.operations.projects import registered
from routines_runner.store.context import Context
from routines_runner.system import clock, daemon_ipc
from routines_runner.system.text import abridged
from routines_runner.views import files, history, logs, status, teams, threads
from routines_runner.views.checks import check
from routines_runner.views.descriptions import powers
from routines_runner.views.inbox import entries_of
from routines_runner.views.json_views import (
    Json,
    entry_json,
    routine_detail_json,
    routine_json,
    routines_json,
    run_json,
    turn_json,
)
from routines_runner.views.report import Report
from routines_runner.views.switches import Options, growth

_ANSWER_BYTES = 20_000
_INBOX_TEXT_BYTES = 2000
_INBOX_ENTRIES = 25

NameOrRun = Annotated[
    str, Field(description="A routine's name, or the id of a run or an inbox entry.")
]
Item = Annotated[str, Field(description="Which item's run, for a routine with `for_each`.")]
Settings = Annotated[
    dict[str, Any] | None,
    Field(
        description='Frontmatter keys, such as {"allowed_tools": ["Bash(gh pr list *)"], '
        '"budget": 1, "timeout": "10m"}. `permissions` is read-only unless set to edit or full.'
    ),
]


def list_routines(ctx: Context) -> Json:
    """List the project's routines, each with its state, cadence, last run and next run."""
    routines = routines_json(ctx, status.list_routines(ctx))
    notice = _notice(teams.unheard([ctx]))
    return {"routines": routines, "daemon_running": daemon_ipc.daemon_runs()} | notice


def show_routine(ctx: Context, name: str) -> Json:
    """Show one routine: its state, next times, powers, settings and the text of its file."""
    detail = routine_detail_json(ctx, status.show(ctx, name))
    try:
        file: Json = {"text": files.text_of(ctx.library, name)}
    except UsageError as error:
        file = {"text": None, "no_text": str(error)}
    return detail | _outlook(ctx, name) | file | _notice(teams.unheard([ctx], name))


def read_history(
    ctx: Context, name: str = "", limit: Annotated[int, Field(ge=1, le=200)] = 20
) -> Json:
    """List runs, newest first, of one routine or of all. A skipped run says why."""
    runs = [run_json(ctx, run) for run in history.history(ctx, name or None, limit)]
    return {"runs": runs} | _notice(teams.unheard([ctx], name))


def read_log(
    ctx: Context,
    name_or_run: NameOrRun,
    last_bytes: Annotated[int, Field(ge=100, le=200_000)] = 20_000,
) -> Json:
    """Read the end of a run's log, or of a routine's latest."""
    run, excerpt = logs.end_of_log(ctx, name_or_run, last_bytes)
    return {"run": run_json(ctx, run), "text": excerpt.text, "cut": excerpt.start > 0}


def read_inbox(ctx: Context) -> Json:
    """List what awaits the user: questions, approvals, drafts, proposals, failures and answers.

    Long texts are cut; read_log has the rest. This marks nothing as read.
    """
    notices = review.refresh(ctx)
    entries = entries_of(ctx)
    shown = [_with_texts_cut(entry_json(entry)) for entry in entries[:_INBOX_ENTRIES]]
    return {"entries": shown, "total": len(entries)} | _notice(notices)


def _with_texts_cut(entry: Json) -> Json:
    entry["text"] = abridged(entry["text"], _INBOX_TEXT_BYTES)
    for run in (*entry["runs"], *entry["verdicts"]):
        run["answer"] = abridged(run["answer"], _INBOX_TEXT_BYTES // len(entry["runs"]))
    return entry


def create_routine(
    ctx: Context,
    name: Annotated[str, Field(description="Short, such as open-prs.")],
    prompt: Annotated[str, Field(description="The agent sees only this.")],
    frequency: Annotated[
        str,
        Field(
            description="Such as 30m, hourly, daily:02:00, weekdays:09:00, weekly:fri:17:00 or "
            "five-field cron, in the user's time zone. Without it, the routine runs on demand."
        ),
    ] = "",
    description: Annotated[str, Field(description="One line.")] = "",
    settings: Settings = None,
) -> Json:
    """Write a routine's file and give its next three times. It stays off until enable_routine.

    Name each shell command that it needs in `allowed_tools`, and set a `budget` in US dollars.
    Add a `gate`, a shell command that exits 1 when there is no work. If it changes files, set
    `permissions: edit`, `worktree: true` and a `verify` command.
    """
    keys = {"description": description, "frequency": frequency, **_least_permission(settings)}
    text = compose(keys, prompt)
    report = routine_files.create(ctx, name, text)
    return _standing(ctx, report.result.name) | present(report)


def update_routine(
    ctx: Context,
    name: str,
    text: Annotated[str, Field(description="The whole file: show_routine's `text`, edited.")],
) -> Json:
    """Replace a routine's file, unless the new text has an error.

    If the routine is on, its next run uses the new prompt. A new cadence or more permission takes
    effect only after enable_routine.
    """
    report = routine_files.update(ctx, name, text)
    return _standing(ctx, name) | present(report)


def delete_routine(ctx: Context, name: str) -> Json:
    """Switch a routine off, end its token and delete its file, whose text is returned.

    `needed_by` lists the routines that extend it, start it or run after it. You must change them.
    """
    text = files.text_of(ctx.library, name)
    needed_by = routine_files.needed_by(ctx, name)
    report = routine_files.delete(ctx, name)
    return {"deleted": name, "text": text, "needed_by": needed_by} | present(report)


def enable_routine(
    ctx: Context,
    name: str,
    frequency: Annotated[str, Field(description="A cadence to use in place of the file's.")] = "",
    warmup: Annotated[bool, Field(description="Whether a real run starts in a minute.")] = True,
) -> Json:
    """Switch a routine on, so that it runs unattended and at the user's expense.

    Tell the user its `powers` first, and the result's `disclosure` afterwards. It refuses if the
    file has gained powers since a tool last showed them; ask the user again.
    """
    delay = switches.WARMUP_SECONDS if warmup else None
    asked = switches.EnableOptions(Options(frequency or None), warmup=delay)
    report = switches.enable(ctx, name, authority.ByName(), asked)
    enabled = report.result
    details = {
        "warmup": run_json(ctx, enabled.warmup) if enabled.warmup else None,
        "dropped_options": enabled.dropped or None,
        "disclosure": facts_json(report),
    }
    return _standing(ctx, name) | details | present(report)


def disable_routine(ctx: Context, name: str) -> Json:
    """Switch a routine off. Its queued automatic runs are cancelled; a running one finishes."""
    report = switches.disable(ctx, name)
    return routine_json(ctx, status.show(ctx, name)) | present(report)


def trigger_routine(
    ctx: Context,
    name: str,
    inputs: Annotated[dict[str, str] | None, Field(description="Values for its `inputs`.")] = None,
    text: Annotated[str, Field(description="Data to hand to this run.")] = "",
    wait_seconds: Annotated[int, Field(ge=0, le=600)] = 45,
) -> Json:
    """Run a routine now. A run that outlasts the wait goes on; read_history shows how it ends."""
    started = manual_runs.trigger(ctx, name, TriggerOptions(inputs or {}, text))
    answer = _outcome(ctx, started, wait_seconds)
    if started.warnings:
        answer["notice"] = "\n".join(map(str, started.warnings))
    return answer


def read_thread(ctx: Context, name_or_run: NameOrRun, item: Item = "") -> Json:
    """Read a run's conversation, oldest first: each reply, each answer and what it changed."""
    notices = review.refresh(ctx, name_or_run)
    turns = []
    for turn in threads.conversation(ctx, name_or_run, item or None):
        turns.append(turn_json(ctx, turn) | {"answer": abridged(turn.run.answer, _ANSWER_BYTES)})
    return {"turns": turns} | _notice(notices)


def _notice(notices: list[str]) -> Json:
    return {"notice": "\n".join(notices)} if notices else {}


def reply_to_run(
    ctx: Context,
    name_or_run: NameOrRun,
    text: Annotated[str, Field(description="What the user wants said.")],
    item: Item = "",
    wait_seconds: Annotated[int, Field(ge=0, le=600)] = 45,
) -> Json:
    """Answer a run's question, or ask for a change to its proposal, draft or answer.

    Its agent carries on, and is told that you relayed this. Only `routines reply` in the user's
    own terminal counts as their instruction. A routine with a `command` has no agent: a reply runs
    that command again, so do not use this to ask it why.
    """
    to = verbs.recipient(ctx, name_or_run, item or None)
    return _outcome(to.ctx, verbs.reply(to, Speaker.AGENT, text), wait_seconds)


def reject_entry(
    ctx: Context,
    id: Annotated[str, Field(description="An entry's `id` from read_inbox, or a run's id.")],
    reason: Annotated[str, Field(description="Why, in the user's words. Later runs hear it.")] = "",
) -> Json:
    """Turn down an entry of the inbox, if the user has asked you to.

    That drops a proposal or unfinished changes, puts back what a run changed in the checkout,
    denies a waiting run, discards a draft, dismisses a question, or calls an answer not useful.
    Only the user can accept one, with `routines accept ID`.
    """
    report = verbs.reject(ctx, id, options=verbs.Options(speaker=Speaker.AGENT, reason=reason))
    return {"done": not report.failed} | present(report)


def set_reminder(
    ctx: Context,
    when: Annotated[str, Field(description="Such as 'in 45 minutes' or 'tomorrow 9am'.")],
    prompt: Annotated[str, Field(description="What a fresh agent should do then.")],
    settings: Settings = None,
) -> Json:
    """Run a prompt once, later, with no file. Its answer goes to the inbox."""
    report = remind(ctx, when, prompt, _least_permission(settings))
    return run_json(ctx, report.result) | present(report)


def cancel_run(ctx: Context, name_or_run: NameOrRun) -> Json:
    """Take back a reminder, or stop a run or all of a routine's."""
    report = manual_runs.cancel(ctx, name_or_run)
    return {"runs": [run_json(ctx, run) for run in report.result]} | present(report)


def _outcome(ctx: Context, started: Report[Run], seconds: float) -> Json:
    """Wait for a run, and return it with its answer."""
    report = manual_runs.await_outcome(ctx, started, seconds)
    run = report.result
    return run_json(ctx, run) | {"answer": abridged(run.answer, _ANSWER_BYTES)} | present(report)


def _standing(ctx: Context, name: str) -> Json:
    """Return how a routine stands after a change."""
    ctx = registered(ctx).at(clock.now())
    overview = status.show(ctx, name)
    problems = [str(problem) for problem in check(ctx, [name])]
    summary = routine_json(ctx, overview) | {"file": overview.file, "problems": problems}
    return summary | _outlook(ctx, name)


def _least_permission(settings: Json | None) -> Json:
    """Return the keys, read-only by default. Refuse a misspelt one, which may be a limit."""
    keys: Json = {}
    for spelling, value in (settings or {}).items():
        if (key := canonical_key(spelling)) is None:
            hint = did_you_mean(spelling, KEYS) or f"; use one of {', '.join(KEYS)}"
            raise UsageError(f"'{spelling}' is not a key{hint}")
        keys[key] = value
    if not any(keys.get(key) for key in ("permissions", "command", "extends")):
        keys["permissions"] = Permissions.READ_ONLY.value
    return keys


def _outlook(ctx: Context, name: str) -> Json:
    """Return when a routine would run and what it may do, which then counts as shown."""
    overview = status.show(ctx, name)
    routine = overview.routine
    if routine is None:
        return {}
    if not overview.enabled or growth(overview.switch, routine):  # it awaits enable_routine
        authority.note_shown(ctx, routine)
    times = status.next_local_times(ctx, name, 3)
    return {
        "cadence": describe(status.cadence_of(ctx, name)),
        "next_times": [time.isoformat(timespec="seconds") for time in times],
        "powers": list(powers(ctx.project, routine)),
    }
