"""A release's state, as a fixture. Make one with `python -m tests.compatibility.snapshots`.

A snapshot is a state file with the files beside it, the repository that it belongs to, and the
JSON that the release gave. Once released, it never changes.
"""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from routines_runner.models.project import Project
from routines_runner.run.undo.record import Record
from routines_runner.store.schema import MIGRATIONS
from routines_runner.system import paths
from routines_runner.system.secrets import set_secret
from tests.benchmarks.bench import sandbox
from tests.support.repo import Repo
from tests.support.world import World, configure

HERE = Path(__file__).parent
PLACE, TOKEN = "/project", "0" * 32
SECRET = "made-up-0123456789"
_BESIDE_THE_STATE = ("texts", "checkouts", "sealing.key")


def rehome(database, old, new):
    """A project is known by its path, so moving it means replacing that path and its id."""
    pairs = ((old.id, new.id), (old.path, new.path), (old.token, new.token))
    with closing(sqlite3.connect(database)) as connection, connection:
        columns = """
            SELECT t.name, c.name FROM sqlite_master AS t, pragma_table_info(t.name) AS c
            WHERE t.type = 'table'
            AND c.name IN ('project', 'id', 'path', 'git_dir', 'log', 'token')
        """
        for table, column in connection.execute(columns).fetchall():
            for pair in pairs:
                connection.execute(f"UPDATE {table} SET {column} = replace({column}, ?, ?)", pair)


def restore(snapshot, root):
    repo = Repo(root)
    root.mkdir()
    repo.git("init", "-q", "-b", "main")
    repo.git("fetch", "-q", "--update-head-ok", snapshot / "project.bundle", "refs/*:refs/*")
    repo.git("reset", "-q", "--hard")
    repo.write(".git/routines/id", TOKEN)
    state = shutil.copy(snapshot / "state.db", paths.state_folder())
    for name in _BESIDE_THE_STATE:
        _copy(snapshot / name, paths.state_dir() / name)
    rehome(state, Project(PLACE, TOKEN), Project(str(root), TOKEN))
    return repo


def _copy(source, target):
    if source.is_dir():
        shutil.copytree(source, target, dirs_exist_ok=True)
    elif source.exists():
        shutil.copy(source, target)


def observe(repo):
    """What a person would see of it."""
    commands = (
        ["list"],
        ["history", "-n", "100"],
        ["inbox"],
        ["items", "queue"],
        ["memory", "docs"],
    )
    if (repo.root / ".claude/routines/asks.md").exists():  # from the second schema on
        commands += (["thread", "asks"],)
    seen = {words[0]: repo.json(*words) for words in commands}
    return json.loads(json.dumps(seen).replace(str(repo.root), PLACE))


def _use(repo):
    configure('alerts = ["desktop"]')
    world = World(repo)
    world.arm("nightly", frequency="0 2 * * *", timezone="Europe/Berlin", jitter="10m", budget=2)
    world.arm("failing", frequency="1d", retries=0, active_hours="07:00-22:00")
    world.arm("second", frequency="on-demand", after="nightly", approval="required")
    world.arm("events", frequency="on-demand", watch="inbox/*.md", on_commit="main")
    for days in (1, 1, 3):
        world.advance(days=days)
        world.finish(name="nightly", cost=0.25, answer="Nothing risky.")
        world.finish("timeout", name="failing")
    notes = "echo '<routine-notes>Kept.</routine-notes>'; echo Added a line."
    # The two proposals differ, since one that was rejected is not made again.
    command = f"echo ${{ROUTINE_PAYLOAD:-line}} >> NOTES.md; {notes}"
    repo.routine("docs", command=command, worktree=True, memory=True)
    repo.routine("queue", command='[ "$ROUTINE_ITEM" = a ]', for_each="echo a; echo b")
    repo.trigger("docs", "--text", "li")
    repo.routines("reject", "docs", "--reason", "Too short.")
    repo.routine("long", command="seq 200")
    repo.trigger("docs"), repo.trigger("queue"), repo.trigger("long")
    repo.routine("asks", command="echo Which one?; echo Routine-Status: ask")
    repo.trigger("asks")
    (
        repo.routines("reply", "asks", "This one."),
        repo.routines("reply", "asks", "--keep", "Be brief."),
    )
    repo.routines("try", "docs", "--last", 1)
    repo.routines("token", "create", "events")
    set_secret("TOKEN", SECRET)
    repo.routine("told", command='echo "$ROUTINE_GUIDANCE" > ~/told')
    repo.routines("reply", "told", "--keep", f"Use {SECRET}.")
    _delete_an_uncommitted_file(world)
    return world


def _delete_an_uncommitted_file(world):
    world.arm("tidy", frequency="1m")
    world.advance(minutes=1)
    record = Record(world.runs("tidy")[0].id, 1)
    draft = world.repo.write("draft.md", "Not committed.\n")
    record.begin(world.project)
    draft.unlink()
    world.finish(name="tidy", checkout_changes=len(record.finish(world.project).files))


def make():
    snapshot = HERE / f"schema-{len(MIGRATIONS)}"
    snapshot.mkdir()
    with sandbox() as folder:
        repo = Repo.create(folder / "project")
        world = _use(repo)
        (snapshot / "seen.json").write_text(json.dumps(observe(repo), indent=1) + "\n")
        for name in _BESIDE_THE_STATE:
            _copy(paths.state_dir() / name, snapshot / name)
        repo.git("bundle", "create", "-q", snapshot / "project.bundle", "--all")
        with closing(sqlite3.connect(world.store.database.path)) as source:
            with source:
                for table in ("switches", "projects"):
                    source.execute(f"UPDATE {table} SET search_path = '/usr/bin:/bin'")
                source.execute("UPDATE runs SET log = NULL WHERE trigger = 'try'")
                source.execute(
                    "UPDATE messages SET body = replace(body, ?, ?)", (str(repo.root), PLACE)
                )
            source.execute("VACUUM INTO ?", (str(snapshot / "state.db"),))
        rehome(snapshot / "state.db", world.project, Project(PLACE, TOKEN))
        with closing(sqlite3.connect(snapshot / "state.db")) as copy:
            copy.executescript("VACUUM; PRAGMA journal_mode = WAL")


if __name__ == "__main__":
    make()
