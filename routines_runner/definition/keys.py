"""The keys of the frontmatter. Defaults are on `Routine`."""

from enum import Enum, auto
from typing import Any

from msgspec import Struct

from routines_runner.cadence.durations import format_duration
from routines_runner.definition import values as v
from routines_runner.definition import widening as w
from routines_runner.definition.actions import ACTIONS
from routines_runner.definition.document import Document, Entry
from routines_runner.definition.fallback import FALLBACK
from routines_runner.definition.github import GITHUB
from routines_runner.definition.mappings import (
    AFTER,
    COMMIT_STYLE,
    ON_COMMIT,
    PULL_REQUEST,
    SANDBOX,
    SHARED,
)
from routines_runner.definition.near_misses import letters, meant
from routines_runner.definition.problems import Place, Problem
from routines_runner.errors import did_you_mean
from routines_runner.models.actions import Send
from routines_runner.models.routine import (
    Approval,
    Deliver,
    Ending,
    Follow,
    Permissions,
    Session,
    WhenPending,
)
from routines_runner.system.text import dollars


class Needs(Enum):
    """What a key makes no sense without. The others are named after their keys."""

    ENGINE_SUPPORT = auto()
    WORKTREE = auto()
    GATE = auto()
    NOTIFY = auto()
    AFTER = auto()
    SANDBOX = auto()


class Key(Struct, frozen=True):
    type: v.ValueType
    widens: w.Rule | w.Cannot  # which edits to it hold a routine until it is enabled again
    meaning: str
    needs: Needs | None = None
    aliases: tuple[str, ...] = ()
    sets: str | None = None  # when it is another way to give that key


_AGENT = Needs.ENGINE_SUPPORT
_WORKTREE = Needs.WORKTREE
_HARMLESS = w.Cannot.HARMLESS
_ARMED = w.Cannot.ARMED
_INDIRECT = w.Cannot.INDIRECT

KEYS = {
    "description": Key(v.DESCRIPTION, _HARMLESS, "One line that says what it does."),
    "extends": Key(v.TEXT, _INDIRECT, "The routine or base file to inherit from."),
    # When it fires
    "frequency": Key(
        v.FORMS,
        _ARMED,
        "When it runs.",
        aliases=("schedule", "cron", "cron_expression", "interval"),
    ),
    "timezone": Key(v.ZONE, _ARMED, "An IANA time zone.", aliases=("tz", "schedule_tz")),
    "active_hours": Key(v.HOURS, _ARMED, "The hours in which automatic runs may start."),
    "jitter": Key(v.DURATION_OR_OFF, _ARMED, "The most that a stable offset delays each due time."),
    "catch_up": Key(v.DURATION_OR_OFF, _ARMED, "How old a missed time may be and still get a run."),
    "after": Key(AFTER, _ARMED, "Fire when another routine's run ends."),
    "on": Key(v.one_of(Ending), _ARMED, "Which ending `after` waits for.", Needs.AFTER),
    "watch": Key(v.PATHS, _ARMED, "Fire when the content of these files changes."),
    "on_commit": Key(ON_COMMIT, _ARMED, "Fire when this branch gets commits."),
    "github": Key(GITHUB, _ARMED, "Fire on these events from GitHub's webhook."),
    "gate": Key(v.SHELL, w.NEW_COMMAND, "A command whose exit code says whether there is work."),
    "gate_timeout": Key(v.GATE_TIMEOUT, _HARMLESS, "The time that `gate` and `for_each` each get."),
    "gate_fail_open": Key(
        v.BOOLEAN, w.leaves(False), "Whether to run when the gate cannot tell.", Needs.GATE
    ),
    "for_each": Key(v.SHELL, w.NEW_COMMAND, "A command that prints work items, one a line."),
    "approval": Key(
        v.one_of(Approval), w.leaves(Approval.REQUIRED), "Whether automatic runs wait for a person."
    ),
    "shared": Key(SHARED, w.CHANGED, "Whether a team runs each occurrence once between them."),
    "follow": Key(
        v.one_of(Follow), w.changed("this clone"), "Read the file from the remote's default branch."
    ),
    # What runs
    "engine": Key(v.WORD, w.CHANGED, "The agent CLI, or `command`."),
    "command": Key(v.SHELL, w.NEW_COMMAND, "A shell command in place of an agent."),
    "model": Key(v.TEXT, _HARMLESS, "The model.", _AGENT),
    "fallback": Key(
        FALLBACK, w.OTHER_ENGINES, "Models or engines to take when its own is unavailable.", _AGENT
    ),
    "effort": Key(v.WORD, _HARMLESS, "The reasoning effort.", _AGENT),
    "agent": Key(v.TEXT, w.CHANGED, "One of the engine's named agents.", _AGENT),
    "permissions": Key(
        v.one_of(Permissions), w.higher(Permissions), "What the agent may do.", _AGENT
    ),
    "allowed_tools": Key(v.TEXTS, w.ADDS, "Tools to approve in advance.", _AGENT),
    "disallowed_tools": Key(v.TEXTS, w.DROPS, "Tools to remove.", _AGENT),
    "mcp_config": Key(v.TEXTS, w.ADDS, "Files that list MCP servers.", _AGENT),
    "sandbox": Key(SANDBOX, w.WIDER_SANDBOX, "Whether it reaches only what it was given."),
    "network": Key(v.HOSTS, w.ADDS, "The hosts that the sandbox lets it reach.", Needs.SANDBOX),
    "runs_on": Key(
        v.LABEL, w.changed("this machine"), "The label of the fleet workers that run it."
    ),
    "cwd": Key(v.PATH, w.CHANGED, "The folder inside the project to run in."),
    "inputs": Key(v.INPUTS, _HARMLESS, "Names with defaults, for `{{ inputs.name }}`."),
    "env": Key(v.ENVIRONMENT, w.OTHER_VARIABLES, "Extra environment variables."),
    "secrets": Key(v.VARIABLES, w.ADDS, "Names of stored secrets to pass on."),
    "memory": Key(v.BOOLEAN, _HARMLESS, "Whether notes carry over between runs."),
    "session": Key(v.one_of(Session), _HARMLESS, "Whether runs share one agent session.", _AGENT),
    # Limits
    "timeout": Key(v.DURATION, w.limit(format_duration), "The time that one attempt gets."),
    "timeout_minutes": Key(v.MINUTES, _INDIRECT, "`timeout`, in minutes.", sets="timeout"),
    "idle_timeout": Key(v.DURATION_OR_OFF, _HARMLESS, "The time that an attempt may stay silent."),
    "max_turns": Key(v.whole_number(1, 100_000), w.limit(), "The most turns in a run.", _AGENT),
    "budget": Key(v.DOLLARS, w.limit(dollars), "The most US dollars for a run.", _AGENT),
    "daily_budget": Key(
        v.DOLLARS, w.limit(dollars), "The most US dollars for a day's runs.", _AGENT
    ),
    "retries": Key(v.whole_number(0, 10), w.limit(), "Further attempts after a temporary failure."),
    "retry_delay": Key(
        v.DURATION_OR_OFF, _HARMLESS, "The wait before the first retry; then it doubles."
    ),
    "concurrency": Key(v.whole_number(1, 1000), w.limit(), "Runs of this routine at once."),
    "until": Key(v.DAY, w.limit(), "The last day on which it runs by itself."),
    "max_runs": Key(v.whole_number(1, 100_000), w.limit(), "The automatic runs before it ends."),
    # Results
    "worktree": Key(v.BOOLEAN, w.leaves(True), "Whether to run in a fresh git worktree."),
    "base": Key(
        v.REVISION,
        w.changed("the default branch"),
        "The branch that the worktree starts from.",
        _WORKTREE,
    ),
    "fetch": Key(
        v.BOOLEAN, w.leaves(False), "Whether to start from what others have pushed.", _WORKTREE
    ),
    "copy": Key(v.PATHS, w.ADDS, "Ignored files to bring into the worktree.", _WORKTREE),
    "setup": Key(v.SHELL, w.NEW_COMMAND, "A command to run before the agent."),
    "verify": Key(v.SHELL, w.NEW_COMMAND, "A command that must pass after the agent."),
    "paths": Key(
        v.PATHS_OR_EXCLUSIONS,
        w.WIDER_PATTERNS,
        "The only files that a run may change. A leading ! leaves files out.",
        _WORKTREE,
    ),
    "when_pending": Key(
        v.one_of(WhenPending),
        w.leaves(WhenPending.SKIP),
        "What to do while a proposal waits.",
        _WORKTREE,
    ),
    "max_pending": Key(
        v.whole_number(1, 1000),
        w.limit(),
        "No new item starts while this many proposals wait.",
        _WORKTREE,
    ),
    "deliver": Key(v.one_of(Deliver), w.higher(Deliver), "Where the proposal goes.", _WORKTREE),
    "pull_request": Key(PULL_REQUEST, w.DIFFERS, "How its pull request is opened.", _WORKTREE),
    "follow_up": Key(v.FOLLOW_UP, w.ADDS, "What on its pull request starts a run.", _WORKTREE),
    "commit": Key(COMMIT_STYLE, w.DIFFERS, "The author and sign-off of its commits.", _WORKTREE),
    "notify": Key(v.TEXTS, w.ADDS, "Channels to send the answer to."),
    "send": Key(
        v.one_of(Send),
        w.leaves(Send.REVIEW),
        "Whether that message waits for a person.",
        Needs.NOTIFY,
    ),
    "actions": Key(ACTIONS, w.WIDER_ACTIONS, "What a run may ask the runner to do."),
    "output": Key(
        v.PATH, _HARMLESS, "A file in documents/routine_reports/ to append the answer to."
    ),
}


_SPELLINGS = {spelling: name for name, key in KEYS.items() for spelling in (name, *key.aliases)}
_BY_LETTERS = {letters(spelling): name for spelling, name in _SPELLINGS.items()}
# What to say of other tools' keys that look as if they did something here.
_ADVICE = {
    "enabled": "does nothing in a file; enable or disable the routine instead",
    "tools": "limits nothing here; use `permissions`, `allowed_tools` and `disallowed_tools`",
    "permissionmode": "limits nothing here; use `permissions`",
    "isolation": "does nothing here; use `worktree: true`",
}


def canonical_key(spelling: str) -> str | None:
    """Return the name in `KEYS` that a file may spell this way."""
    return _BY_LETTERS.get(letters(spelling))


def key_set_by(entry: Entry) -> str | None:
    """Return the key that gets the entry's value, such as `timeout` for `timeoutMinutes`."""
    name = canonical_key(entry.key)
    if name is None:
        return None
    return KEYS[name].sets or name


class FileKeys(Struct):
    """The keys that a file sets, read but not yet checked against each other."""

    values: dict[str, Any] = {}
    places: dict[str, Place] = {}  # also of a key that is written with no value
    body: str = ""
    problems: list[Problem] = []


def read_keys(document: Document) -> FileKeys:
    written = FileKeys(body=document.body, problems=list(document.problems))
    strays = [stray for stray in document.strays if _looks_like_a_key(stray.key)]
    if strays:
        message = (
            f"`{strays[0].key}` is outside the frontmatter; "
            "start the file with a line of ---, then the keys, then another ---"
        )
        written.problems.append(strays[0].place.error(message))
    for entry in document.entries:
        if name := canonical_key(entry.key):
            _add(written, name, entry)
        elif problem := _unknown(entry):
            written.problems.append(problem)
    return written


def _add(written: FileKeys, name: str, entry: Entry) -> None:
    """Add the entry's value to `written`, or what is wrong with it."""
    swallowed = [word for word in entry.indented_keys if _looks_like_a_key(word)]
    if swallowed:
        message = (
            f"`{swallowed[0]}` is indented, so it would be part of `{entry.key}`; "
            "start each key at the left margin, or put the whole text in quotes"
        )
        written.problems.append(entry.place.error(message))
    target = KEYS[name].sets or name
    if earlier := written.places.get(target):
        message = f"`{entry.key}` sets what line {earlier.line} already set; keep one"
        written.problems.append(entry.place.error(message))
        return
    written.places[target] = entry.place
    is_blank = isinstance(entry.data, str) and not entry.data.strip()
    if is_blank and not entry.verbatim:
        return
    try:
        written.values[target] = KEYS[name].type.read(entry)
    except ValueError as error:
        written.problems.append(entry.place.error(f"{entry.key}: {error}"))


def _looks_like_a_key(spelling: str) -> bool:
    return bool(canonical_key(spelling) or meant(spelling, _SPELLINGS))


def _unknown(entry: Entry) -> Problem | None:
    """Return an error for a misspelt key, and a warning for any other but `name`."""
    key = entry.key[:60]
    if letters(key) == "name":
        return None
    if advice := _ADVICE.get(letters(key)):
        return entry.place.warning(f"`{key}` {advice}")
    if spelling := meant(key, _SPELLINGS):
        return entry.place.error(f"unknown key `{key}`; did you mean '{spelling}'?")
    hint = did_you_mean(key, _SPELLINGS) or "; it is ignored"
    return entry.place.warning(f"unknown key `{key}`{hint}")
