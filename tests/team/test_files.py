"""What a shared routine's file may say, and which edits hold it."""

import os
import time
from datetime import UTC, datetime, timedelta

import pytest

from routines_runner.definition.grants import excess, grant_for

SHARED = "shared: true\n"


@pytest.mark.parametrize(
    ("keys", "fault"),
    [
        ("watch: src/**", "`watch` sees the files of one machine"),
        ("github: issues", "`github` sends an event to each machine"),
        ("frequency: auto", "each machine would pick its own times"),
        ("session: continue", "a session stays on the machine"),
        ("max_runs: 3", "each machine counts `max_runs`"),
        ("frequency: daily", "add `timezone`"),
        ("frequency: 1h\nactive_hours: 09:00-17:00", "add `timezone`"),
        ("worktree: true", "add `deliver: push`"),
        ("on_commit: main", "write `on_commit: origin/main`"),
        ("worktree: true\ndeliver: pr\nbase: dev", "write `base: origin/dev`"),
        ("on_commit: release/2", "write `on_commit: origin/release/2`"),
    ],
)
def test_what_cannot_be_shared_is_an_error(repo, keys, fault):
    repo.git("remote", "add", "origin", repo.root)
    repo.write(".claude/routines/job.md", f"---\n{SHARED}{keys}\n---\nWork.")
    assert fault in repo.routines("check", code=None).out


@pytest.mark.parametrize(
    "keys",
    [
        "frequency: 7m\njitter: 3m",
        "frequency: every other week\ntimezone: Asia/Tokyo\njitter: 1h",
        "frequency: CRON_TZ=Europe/Berlin 0 9 * * *",
    ],
)
def test_members_agree_on_due_times_wherever_and_whenever_they_enable_it(folder, keys):
    def as_enabled(zone, when, path):
        os.environ["TZ"] = zone
        time.tzset()
        routine = folder.routine(SHARED + keys)
        return routine.triggers.cadence.started(when, path), grant_for(routine)

    now = datetime(2027, 1, 4, 8, 1, 2, tzinfo=UTC)
    assert as_enabled("UTC", now, "/a") == as_enabled("Asia/Dubai", now + timedelta(days=8), "/b")


@pytest.mark.parametrize(
    ("old", "new", "difference"),
    [
        ("follow: remote\ngate: a", "follow: remote\ngate: b", ["the text of gate changes"]),
        ("follow: remote\nverify: a", "follow: remote", ["the text of verify changes"]),
        ("follow: remote\nfrequency: 1h", "follow: remote\nfrequency: 2h", []),
        (f"{SHARED}frequency: 1h", f"{SHARED}frequency: 2h", ["when it runs changes"]),
        (f"{SHARED}model: a", f"{SHARED}model: b", []),
        (SHARED, "follow: remote", ["shared: true → false", "when it runs changes"]),
        ("gate: a", "gate: b", []),
        (f"{SHARED}env: {{A: a}}", f"{SHARED}env: {{A: b}}", ["env changes A"]),
        (f"{SHARED}inputs: {{x: a}}", f"{SHARED}inputs: {{x: b}}", []),
        (
            f"{SHARED}gate: a\ninputs: {{x: a}}",
            f"{SHARED}gate: a\ninputs: {{x: b}}",
            ["a default in inputs changes"],
        ),
    ],
)
def test_a_pushed_command_or_cadence_needs_a_new_enable(folder, old, new, difference):
    assert excess(grant_for(folder.routine(old)), folder.routine(new)) == difference


def test_a_personal_routine_cannot_be_shared_and_a_shared_one_cannot_be_exported(repo, home):
    (home / ".claude/routines").mkdir(parents=True)
    (home / ".claude/routines/mine.md").write_text(f"---\n{SHARED}---\nWork.")
    assert "a personal routine is on no remote" in repo.routines("check", "mine", code=None).out
    repo.routine("job", command="true", shared=True)
    assert "it would run twice" in repo.routines("export", "job", "--github-actions", code=2).err
