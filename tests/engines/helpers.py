import json
import re
from pathlib import Path

import pytest

from routines_runner.store.state import Store
from tests.support.repo import log_of

# It leaves its session, and says so in a file named by the test.
SLEEPER = "setsid sh -c 'echo $$ > {0}.tmp; mv {0}.tmp {0}; exec sleep 600' & sleep 600"
# Gemini CLI and opencode take ten times as long to start as the other two.
TWO_IN_CI = [
    *("claude", "codex"),
    *(pytest.param(name, marks=pytest.mark.exhaustive) for name in ("gemini", "opencode")),
]


def script(*turns):
    """A prompt that tells the model stub what to do."""
    return "\n".join(f"@stub {turn}" for turn in turns)


def run_with(repo, *turns, **keys):
    repo.routine("job", script(*turns), **keys)
    return repo.trigger("job")


def verdict(run):
    return run["status"], run["reason"]


def footer(run):
    return dict(re.findall(r"^([\w ]+): (.*)", log_of(run).partition("--- result ---")[2], re.M))


def shown(run, label):
    """The lines of the log that carry this label."""
    return re.findall(rf"^\d\d:\d\d:\d\d {label} +(.*)", log_of(run), re.M)


def hold_on(engine):
    store = Store()
    try:
        return next((h for h in store.holds.all() if h.subject.startswith(engine)), None)
    finally:
        store.database.close()


def last_request(stub):
    return json.dumps(stub.requests[-1]["body"])


def pid_in(file):
    return int(Path(file).read_text())


def with_enough_time(attempt, got_far_enough, seconds):
    """Repeat with a longer limit while the machine is too slow to reach the point of the test."""
    for limit in (seconds, seconds * 3, seconds * 9):
        run = attempt(f"{limit}s")
        if got_far_enough():
            return run
    raise AssertionError(log_of(run))
