import msgspec
import pytest

from routines_runner.definition.grants import excess, grant_for
from routines_runner.definition.keys import KEYS
from routines_runner.definition.widening import Cannot, Rule
from routines_runner.models.grant import Grant
from routines_runner.models.routine import Routine

PULL = "worktree: true\ndeliver: pr"


@pytest.mark.parametrize("name", KEYS)
def test_every_key_declares_how_it_can_widen_a_routine(name):
    widens = KEYS[name].widens
    if name in Routine.__struct_fields__:  # so an edit reaches the next run
        assert isinstance(widens, Rule) or widens is Cannot.HARMLESS
    else:
        assert widens in (Cannot.ARMED, Cannot.INDIRECT)


@pytest.mark.parametrize(
    ("less", "more", "difference"),
    [
        ("permissions: read-only", "", "permissions: read-only → edit"),
        ("worktree: true", "", "worktree: true → false"),
        ("allowed_tools: Read", "allowed_tools: Read, Bash", "allowed_tools adds Bash"),
        ("disallowed_tools: Bash", "", "disallowed_tools drops Bash"),
        ("", "mcp_config: a.json", "mcp_config adds a.json"),
        ("", "secrets: KEY", "secrets adds KEY"),
        ("gate: x", "gate: y\nverify: y", "a new shell command in verify"),
        ("gate: x\ngate_fail_open: no", "gate: x", "gate_fail_open: false → true"),
        ("budget: 1", "budget: 2.5", "budget: $1.00 → $2.50"),
        ("budget: 1", "", "budget: $1.00 → none"),
        ("daily_budget: 5", "", "daily_budget: $5.00 → none"),
        ("max_turns: 5", "", "max_turns: 5 → none"),
        ("", "timeout_minutes: 90", "timeout: 30m → 1h 30m"),
        ("retries: 0", "", "retries: 0 → 2"),
        ("", "concurrency: 4", "concurrency: 1 → 4"),
        ("notify: a", "notify: b, a", "notify adds b"),
        ("worktree: true", "worktree: true\ncopy: .env", "copy adds .env"),
        ("worktree: true\npaths: docs", "worktree: true", "paths: docs → any"),
        ("worktree: true\npaths: a/b/*.md", "worktree: true\npaths: a/**", "paths adds a/**"),
        ("worktree: true\npaths: a", "worktree: true\npaths: a, ab", "paths adds ab"),
        ("worktree: true\npaths: a/*", "worktree: true\npaths: a/*, a/*/b", "paths adds a/*/b"),
        ("worktree: true\npaths: !a", "worktree: true", "paths drops !a"),
        ("worktree: true\npaths: a, !a/b", "worktree: true\npaths: a", "paths drops !a/b"),
        ("worktree: true\npaths: !a/**", "worktree: true\npaths: !a/b", "paths drops !a/**"),
        ("worktree: true\npaths: a, !a/b", "worktree: true\npaths: !a/b", "paths: a → any"),
        ("worktree: true", "worktree: true\ndeliver: pr", "deliver: branch → pr"),
        (PULL, f"{PULL}\nfollow_up: checks", "follow_up adds checks"),
        ("approval: required", "", "approval: required → none"),
        ("notify: desktop\nsend: review", "notify: desktop", "send: review → auto"),
    ],
)
def test_asking_for_more_exceeds_a_grant_and_asking_for_less_does_not(
    folder, less, more, difference
):
    less, more = folder.routine(less), folder.routine(more)
    assert excess(grant_for(less), more) == [difference]
    assert excess(grant_for(more), less) == []


def test_another_engine_exceeds_a_grant(folder):
    more = excess(grant_for(folder.routine("")), folder.routine("command: x"))
    assert more[0] == "engine: claude → command"


def test_other_edits_exceed_only_a_pinned_grant(folder):
    old, new = folder.routine("model: a"), folder.routine("model: b")
    assert excess(grant_for(old), new) == []
    assert excess(grant_for(old, pin=True), new) == ["the file was edited, and it is pinned"]
    assert excess(grant_for(old, pin=True), folder.routine("Model: 'a'  # same")) == []


@pytest.mark.parametrize(
    ("one", "other", "start"),
    [
        ("", "env: {BASH_ENV: x.sh}", "env changes BASH_ENV"),
        ("env: {PATH: /bin, A: b}", "env: {PATH: ./bin, A: b}", "env changes PATH"),
        (PULL, f"{PULL}\npull_request: {{auto_merge: true}}", "pull_request changes"),
        ("", "cwd: docs", "cwd: "),
        ("", "agent: reviewer", "agent: "),
        ("worktree: true", "worktree: true\nbase: topic", "base: "),
    ],
)
def test_for_some_keys_a_change_either_way_is_more(folder, one, other, start):
    one, other = folder.routine(one), folder.routine(other)
    for old, new in ((one, other), (other, one)):
        [difference] = excess(grant_for(old), new)
        assert difference.startswith(start) and "bin" not in difference


def test_a_grant_that_was_stored_still_covers_its_routine(folder):
    routine = folder.routine(f"{PULL}\npull_request: {{labels: [a]}}\nfollow_up: checks")
    stored = msgspec.json.decode(msgspec.json.encode(grant_for(routine)), type=Grant)
    assert excess(stored, routine) == []
