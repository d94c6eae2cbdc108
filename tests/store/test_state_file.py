import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from routines_runner.errors import StoreError
from routines_runner.store.database import Database, StoreUnavailableError
from routines_runner.store.schema import MIGRATIONS

FIRST = """
CREATE TABLE a (n INTEGER PRIMARY KEY);
CREATE TABLE b (n REFERENCES a ON DELETE CASCADE, data JSON TEXT);
"""


@pytest.fixture
def file(tmp_path):
    """A state file at version 1, with a row in each table."""
    with opened(tmp_path / "state.db") as database:
        database.execute("INSERT INTO a VALUES (1)")
        database.execute("INSERT INTO b VALUES (1, '[2]')")
    return database.path


def opened(file, *later):
    return closing(Database(file, [FIRST, *later]))


def test_a_new_file_gets_the_whole_schema(tmp_path):
    with closing(Database(tmp_path / "a?b #c.db")) as database:
        assert database.value("PRAGMA user_version") == len(MIGRATIONS)
        assert database.value("PRAGMA journal_mode") == "wal"
        assert database.value("SELECT count(*) FROM runs") == 0


def test_many_can_create_it_at_once(tmp_path):
    def insert(n):
        with opened(tmp_path / "state.db") as database:
            database.execute("INSERT INTO a VALUES (?)", n)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(insert, range(8)))
    with opened(tmp_path / "state.db") as database:
        assert database.value("SELECT count(*) FROM a") == 8


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: b"", "is damaged .it is empty."),
        (lambda data: b"x", "is damaged"),
        (lambda data: b"Some notes.\n" * 500, "is damaged"),
        (lambda data: data[:5000], "is damaged"),
        (lambda data: data[:4096] + b"\xff" * (len(data) - 4096), "is damaged"),
        (lambda data: data.replace(b"[2]", b"[2,"), "is damaged"),
        (lambda data: data[:60] + bytes(4) + data[64:], "no schema version"),
        (lambda data: data[:63] + b"\x09" + data[64:], "newer release .*schema 9"),
    ],
)
def test_a_file_that_cannot_be_trusted_is_reported_and_left_untouched(file, spoil, message):
    file.write_bytes(spoilt := spoil(file.read_bytes()))
    with pytest.raises(StoreError, match=message), opened(file) as database:
        database.value("SELECT data FROM b")
    assert file.read_bytes() == spoilt


def test_a_file_that_was_moved_aside_leaves_nothing_in_the_new_one(file, tmp_path):
    fresh = tmp_path / "fresh.db"
    with opened(file) as database:
        database.execute("INSERT INTO a VALUES (2)")
        shutil.copy(f"{file}-wal", f"{fresh}-wal")  # as a crash leaves it
    with opened(fresh) as database:
        assert database.value("SELECT count(*) FROM a") == 0


def test_a_folder_that_is_gone_is_reported(tmp_path):
    with pytest.raises(StoreUnavailableError, match="cannot be used now"):
        Database(tmp_path / "gone/state.db")


def test_migrations_run_in_order_and_once(file):
    steps = ("ALTER TABLE a ADD t DEFAULT 'a;b'", "UPDATE a SET t = t || '!'; -- done")
    for _ in range(2):
        with opened(file, *steps) as database:
            assert database.value("SELECT t FROM a") == "a;b!"
            assert database.value("PRAGMA user_version") == 3


def test_a_migration_can_rebuild_a_table_without_losing_what_refers_to_it(file):
    rebuild = """
    CREATE TABLE c (n INTEGER PRIMARY KEY); INSERT INTO c SELECT n FROM a;
    DROP TABLE a; ALTER TABLE c RENAME TO a;
    """
    with opened(file, rebuild) as database:
        assert database.value("SELECT data FROM b") == [2]
        database.execute("DELETE FROM a")
        assert database.value("SELECT count(*) FROM b") == 0


@pytest.mark.parametrize("fault", ["INSERT INTO a VALUES (1)", "UPDATE a SET n = 'open"])
def test_a_migration_that_fails_changes_nothing(file, fault):
    before = file.read_bytes()
    with pytest.raises(StoreError, match="could not be upgraded"):
        opened(file, "DELETE FROM b", f"CREATE TABLE c (n); {fault}")
    assert file.read_bytes() == before


def test_an_older_release_stops_writing_once_a_newer_one_has_migrated(file):
    with opened(file) as old, opened(file, "CREATE TABLE c (n)"):
        with pytest.raises(StoreError, match="newer release"):
            old.execute("DELETE FROM a")
        assert old.value("SELECT n FROM a") == 1


def test_a_transaction_that_raises_changes_nothing(file):
    with opened(file) as database:
        with pytest.raises(KeyError), database.transaction():
            database.execute("DELETE FROM a")
            raise KeyError
        assert database.value("SELECT n FROM a") == 1


def test_a_locked_file_can_be_tried_again(file):
    with opened(file) as database, closing(sqlite3.connect(file)) as other:
        database.value("PRAGMA busy_timeout = 0")
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(StoreUnavailableError):
            database.execute("DELETE FROM a")
        other.rollback()
        assert database.execute("DELETE FROM a") == 1


def test_a_file_that_was_replaced_takes_no_write_and_leaves_its_successor_alone(file, tmp_path):
    backup, aside = shutil.copy(file, tmp_path / "backup.db"), tmp_path / "aside.db"
    with opened(file) as database:
        database.execute("INSERT INTO a VALUES (2)")
        file.rename(aside), backup.rename(file)
        with pytest.raises(StoreError, match="moved or replaced"):
            database.execute("INSERT INTO a VALUES (3)")
        database.empty_log()
    for path, count in ((aside, 2), (file, 1)):
        with opened(path) as database:
            assert database.value("SELECT count(*) FROM a") == count


def test_a_commit_reaches_a_macs_disk_and_not_only_its_cache(file):
    with opened(file) as database:
        assert database.value("PRAGMA fullfsync") == 1
