"""The first release recorded fewer of a routine's keys, and in another form."""

import json
import sqlite3
from contextlib import closing

import pytest

from routines_runner.daemon.housekeeping import tidy
from routines_runner.definition.grants import excess
from routines_runner.store.database import Database
from routines_runner.store.runs import Runs
from routines_runner.store.schema import MIGRATIONS
from tests.compatibility.snapshots import HERE, restore
from tests.support.world import START, World

RELEASED_GRANT = {
    "engine": "command",
    "permissions": "full",
    "worktree": False,
    "shell_keys": ["command"],
    "allowed_tools": [],
    "disallowed_tools": [],
    "mcp_config": [],
    "secrets": ["B", "A"],
    "deliver": "branch",
    "approval": "none",
    "send": "auto",
    "runs_on": None,
    "pin": None,
}


def add_key(repo, line):
    file = repo.root / ".claude/routines/nightly.md"
    file.write_text(file.read_text().replace("---\n", f"---\n{line}\n", 1))


def test_a_switch_stays_on_and_records_the_other_keys_at_its_next_run(tmp_path):
    repo = restore(HERE / "schema-1", tmp_path / "project")
    world = World(repo, START)
    add_key(repo, "env: {A: b}")
    world.advance(days=6)
    assert world.finish(name="nightly").succeeded
    add_key(repo, "concurrency: 2")
    world.advance(days=1)
    assert "(concurrency: 1 → 2)" in world.runs("nightly")[-1].summary


def test_the_daemon_records_them_as_it_starts(tmp_path):
    repo = restore(HERE / "schema-1", tmp_path / "project")
    world = World(repo, START)
    tidy(world.store, world.ctx.settings, world.now)
    add_key(repo, "env: {BASH_ENV: x.sh}")
    world.advance(days=6)
    assert "(env changes BASH_ENV)" in world.runs("nightly")[-1].summary


@pytest.mark.parametrize(
    ("keys", "more"),
    [("env: {A: b}\ntimeout: 2h", []), ("verify: y", ["a new shell command in verify"])],
)
def test_a_run_for_later_keeps_its_grant(tmp_path, folder, keys, more):
    file = tmp_path / "state.db"
    Database(file, MIGRATIONS[:1]).close()
    with closing(sqlite3.connect(file)) as old, old:
        required = [row[1] for row in old.execute("PRAGMA table_info(runs)") if row[3]]
        row = dict.fromkeys(required, 0) | {"id": "a", "trigger": "later", "status": "queued"}
        row["request"] = json.dumps({"allowed": RELEASED_GRANT})
        marks = ", ".join("?" * len(row))
        old.execute(f"INSERT INTO runs ({', '.join(row)}) VALUES ({marks})", [*row.values()])
    with closing(Database(file)) as database:
        grant = Runs(database).get("a").request.allowed
    assert excess(grant, folder.routine(f"command: x\nsecrets: A, B\n{keys}")) == more
