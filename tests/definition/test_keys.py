import pytest

from routines_runner.cadence.parse import parse_active_hours
from routines_runner.models.routine import After, OnCommit, PullOptions

BESIDE = {"gate_fail_open": "gate: x", "send": "notify: desktop"}
BESIDE |= dict.fromkeys(("pull_request", "follow_up"), "deliver: pr")
PLAIN = {
    "description": ("Tidy up", "Tidy up"),
    "gate": ("test -s inbox", "test -s inbox"),
    "gate_timeout": ("2m", 120),
    "gate_fail_open": ("no", False),
    "for_each": ("ls inbox", "ls inbox"),
    "approval": ("required", "required"),
    "engine": ("Claude", "claude"),
    "command": ("make", "make"),
    "model": ("4.10", "4.10"),
    "effort": ("High", "high"),
    "agent": ("reviewer", "reviewer"),
    "permissions": ("readOnly", "read-only"),
    "allowed_tools": ("Bash(a, b), Read", ("Bash(a, b)", "Read")),
    "disallowed_tools": ("[WebFetch]", ("WebFetch",)),
    "mcp_config": (".mcp.json", (".mcp.json",)),
    "cwd": ("docs", "docs"),
    "inputs": ("{at: 17:30, mode: off}", {"at": "17:30", "mode": "off"}),
    "env": ("A=1, B=x=y", {"A": "1", "B": "x=y"}),
    "secrets": ("[TOKEN]", ("TOKEN",)),
    "memory": ("TRUE", True),
    "timeout": ("1h30m", 5400),
    "idle_timeout": ("false", 0),
    "max_turns": ("40", 40),
    "budget": ("$0.50", 0.5),
    "daily_budget": ("5 USD", 5),
    "retries": ("0", 0),
    "retry_delay": ("5m", 300),
    "concurrency": ("3", 3),
    "base": ("origin/main", "origin/main"),
    "copy": ("[.env]", (".env",)),
    "setup": ("npm ci", "npm ci"),
    "verify": ("pytest -q", "pytest -q"),
    "paths": ("[docs/**, *.md]", ("docs/**", "*.md")),
    "when_pending": ("skip", "skip"),
    "max_pending": ("3", 3),
    "deliver": ("PR", "pr"),
    "pull_request": (
        '{draft: yes, labels: [bot], reviewers: ["@ann", acme/core]}',
        PullOptions(draft=True, labels=("bot",), reviewers=("ann", "acme/core")),
    ),
    "follow_up": ("Reviews, checks", ("reviews", "checks")),
    "session": ("continue", "continue"),
    "notify": ("desktop", ("desktop",)),
    "send": ("review", "review"),
    "output": ("digest.md", "digest.md"),
}
TRIGGERS = {
    "catch_up": ("false", 0),
    "after": ("a, b", (After("a"), After("b"))),
    "watch": ("inbox/*.md", ("inbox/*.md",)),
    "on_commit": ("main", OnCommit("main")),
}


@pytest.mark.parametrize("key", PLAIN)
def test_a_key_sets_its_value(folder, key):
    text, value = PLAIN[key]
    routine = folder.routine(f"{key}: {text}\nworktree: on\n{BESIDE.get(key, '')}")
    assert (getattr(routine, key), routine.worktree) == (value, True)


@pytest.mark.parametrize("key", TRIGGERS)
def test_a_key_sets_its_trigger(folder, key):
    text, value = TRIGGERS[key]
    assert getattr(folder.routine(f"{key}: {text}").triggers, key) == value


def test_four_keys_make_the_cadence(folder):
    keys = "frequency: hourly\ntimezone: Asia/Tokyo\nactive_hours: 07:00-22:00\njitter: 10m"
    cadence = folder.routine(keys).triggers.cadence
    assert (cadence.crons, cadence.zone, cadence.jitter) == (("0 * * * *",), "Asia/Tokyo", 600)
    assert cadence.active == parse_active_hours("07:00-22:00")


def test_a_file_without_frontmatter_has_the_defaults(folder):
    r = folder.load("One.\n\n---\nNote: two.\n---\nThree.\n").valid()
    assert r.body == "One.\n\n---\nNote: two.\n---\nThree.\n"
    assert (r.engine, r.permissions, r.worktree, r.concurrency) == ("claude", "edit", False, 1)
    assert (r.timeout, r.idle_timeout, r.retries, r.retry_delay) == (1800, 600, 2, 60)
    assert r.triggers.cadence.on_demand


def test_a_command_implies_its_engine_and_keeps_its_body_unchanged(folder):
    r = folder.load("---\ncommand: cat\nfrequency: 1s\n---\n\n\n  {{ x }}\n\n").valid()
    assert (r.engine, r.idle_timeout, r.body) == ("command", None, "\n\n  {{ x }}\n\n")


@pytest.mark.parametrize("key", ["Schedule", "cron", "cronExpression", "INTERVAL"])
def test_frequency_has_other_spellings(folder, key):
    cadence = folder.routine(f"{key}: 2h\nschedule-tz: Asia/Tokyo").triggers.cadence
    assert (cadence.every, cadence.zone) == (7200, "Asia/Tokyo")


def test_the_timeout_can_be_given_in_minutes(folder):
    assert folder.routine("timeout_minutes: 45").timeout == 2700


@pytest.mark.parametrize(
    "keys",
    ["after: *\non: disabled", 'after: {routine: "*", on: disabled}'],
)
def test_after_takes_an_ending(folder, keys):
    assert folder.routine(keys).triggers.after == (After("*", "disabled"),)


def test_on_commit_takes_paths_and_a_fetch_interval(folder):
    keys = "on_commit:\n  branch: origin/main\n  paths: [*.py]\n  fetch_every: 1m"
    assert folder.routine(keys).triggers.on_commit == OnCommit("origin/main", ("*.py",), 60)


@pytest.mark.parametrize(
    ("keys", "line", "message"),
    [
        ("\n\n# why\ntimeout: 30", 5, "'30' has no unit; write 30s, 30m, 30h or 30d"),
        ("model: a\nfrequency: often", 3, "'often' is not a frequency"),
        ("frequency: 30s", 2, "too often for an agent"),
        ("frequency: daily\nactive_hours: 10:00-12:00", 3, "never falls within 10:00-12:00"),
        ("cron: daily\nschedule: daily", 3, "line 2 already set"),
        ("timeout: 1m\ntimeout_minutes: 1", 3, "line 2 already set"),
        ("engine: claud", 2, "did you mean 'claude'?"),
        ("engine: command", 2, "add `command:`"),
        ("command: ls\nengine: claude", 3, "remove `engine: claude`"),
        ("command: ls\nmodel: sonnet", 3, "cannot honour `model`"),
        ("effort: huge", 2, "not an effort"),
        ("permissions: all", 2, "use one of read-only, edit, full"),
        ("worktree: maybe", 2, "neither true nor false"),
        ("deliver: pr", 2, "without `worktree: true`"),
        ("on: failed", 2, "without `after`"),
        ("after: {routine: a, on: failed}\non: finished", 3, "an `on` of its own"),
        ("after: {routine: *, on: failed}", 2, "put quotes round"),
        ("on_commit: true", 2, "not a branch"),
        ("budget: 1,5", 2, "US dollars, such as 2 or 0.50"),
        ("concurrency: 0", 2, "from 1 to 1000"),
        ("gate: x\ngate_timeout: 5m", 3, "the most is 120s"),
        ("cwd: ../other", 2, "leads outside"),
        ("output: /tmp/x", 2, "leads outside"),
        ("watch:\n  - !drafts/**", 2, "cannot leave files out"),
        ("secrets: [MY-KEY]", 2, "cannot name a variable"),
        ("inputs: a=1, a=2", 2, "given twice"),
        ("inputs: [a-b, a_b]", 2, "rename one"),
        ("model: [a, b]", 2, "takes one value"),
    ],
)
def test_an_error_names_its_file_and_line(folder, keys, line, message):
    definition = folder.keys(keys)
    [error] = definition.errors
    assert str(error).startswith(f".claude/routines/x.md:{line}: ")
    assert message in error.message
    assert definition.routine is None


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("retry: 3", "unknown key `retry`; did you mean 'retries'?"),
        ("content: x", "unknown key `content`"),
        ("enabled: true", "enable or disable the routine"),
        ("frequency: */90 * * * *", "write an interval such as 90m"),
        ("notify: team", "no channel 'team'"),
    ],
)
def test_a_warning_leaves_the_routine_valid(folder, keys, message):
    definition = folder.keys(keys)
    [warning] = definition.problems
    assert (warning.level, warning.line, definition.valid().name) == ("warning", 2, "x")
    assert message in warning.message


def test_a_name_is_ignored_quietly(folder):
    definition = folder.keys("name: other")
    assert (definition.valid().name, definition.problems) == ("x", [])


def test_an_agent_needs_a_prompt(folder):
    assert "there is no prompt" in folder.load("---\nmodel: a\n---\n\n").errors[0].message


def test_a_message_is_one_short_clean_line(folder):
    [error] = folder.keys(f"budget: \x1b[2J{'1' * 100_000}x").errors
    assert error.message.isprintable()
    assert len(error.message) < 500
    assert error.message.endswith("such as 2 or 0.50")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("worktree: true\nfollow_up: reviews", "does nothing without `deliver: pr`"),
        ("worktree: true\ndeliver: push\npull_request: {draft: true}", "without `deliver: pr`"),
        ("follow_up: comments", "use one of reviews, checks"),
        ("pull_request: draft", "this takes a mapping"),
        ("pull_request: {label: bot}", "did you mean 'labels'"),
        ("pull_request: {reviewers: Ann Lee}", "is no login or team"),
        ("session: continue\nconcurrency: 2", "must take turns"),
        ("session: continue\ncommand: make", "cannot honour `session`"),
    ],
)
def test_keys_for_a_conversation_say_what_is_wrong_with_them(folder, keys, message):
    [problem] = folder.keys(keys).problems
    assert message in problem.message


def test_of_several_unknown_fields_the_first_is_named(folder):
    fields = ", ".join(f"{letter}: x" for letter in "qabcdefgh")
    [error] = folder.keys(f"sandbox: {{{fields}}}").errors
    assert error.message.startswith("sandbox: 'q' is not known here")
