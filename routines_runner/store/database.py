"""Opening the state file, transactions, and SQLite's failures as messages."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec

from routines_runner.errors import StoreError
from routines_runner.store.conversion import Conversion, wait_until_safe
from routines_runner.store.schema import MIGRATIONS
from routines_runner.system import daemon_ipc, locks
from routines_runner.system.files import identity

_BUSY_SECONDS = 15
_TRANSIENT = ("BUSY", "LOCKED", "FULL", "IOERR", "CANTOPEN", "READONLY", "PROTOCOL", "NOMEM")

sqlite3.register_adapter(datetime, datetime.timestamp)
sqlite3.register_converter("JSON", msgspec.json.decode)


class StoreUnavailableError(StoreError):
    """It is locked or the disk is full. Nothing was changed, and a later try may work."""


class Database:
    """The open state file. Threads can share it, as each gets a connection of its own."""

    def __init__(
        self,
        path: Path,
        migrations: Sequence[str] = MIGRATIONS,
        conversion: Conversion = Conversion.WHEN_SAFE,
    ) -> None:
        self.path = path
        self._migrations = migrations
        self._local = threading.local()
        try:
            with self._explained():
                self._open(conversion)
        except BaseException:
            self.close()
            raise

    def execute(self, sql: str, *parameters: object) -> int:
        """Run a statement in a transaction, and return how many rows it changed."""
        with self.transaction():
            return self._connection.execute(sql, parameters).rowcount

    def rows(self, sql: str, *parameters: object) -> Iterator[sqlite3.Row]:
        try:
            with closing(self._connection.execute(sql, parameters)) as cursor:
                yield from cursor
        except msgspec.DecodeError as error:
            raise self._damaged(str(error)) from error
        except sqlite3.DatabaseError:
            with self._explained():  # only now, as it costs as much as a small query
                raise

    def value(self, sql: str, *parameters: object) -> Any:
        rows = list(self.rows(sql, *parameters))
        return rows[0][0] if rows else None

    @contextmanager
    def transaction(self, *, synced: bool = True) -> Iterator[None]:
        """Hold the write lock throughout a block. An inner transaction is part of the outer.

        One that is not `synced` outlasts any crash of a process, and reaches the disk with the next
        that is. A power cut before that undoes it whole, so nothing may have been done about it.
        """
        with self._explained():
            connection = self._connection
            if connection.in_transaction:
                yield
                return
            if self.is_displaced():  # the write would be lost, or damage the new file's log
                raise StoreError(f"{self.path} was moved or replaced while in use; start again")
            changes = connection.total_changes
            connection.execute(f"PRAGMA synchronous = {'FULL' if synced else 'NORMAL'}")
            connection.execute("BEGIN IMMEDIATE")
            try:
                self._known_version()  # a newer release may have migrated it under us
                yield
                connection.commit()
            finally:
                connection.rollback()
        if connection.total_changes != changes:
            daemon_ipc.wake()

    def check_integrity(self) -> None:
        verdict = self.value("PRAGMA quick_check(1)")
        if verdict != "ok":
            raise self._damaged(verdict.splitlines()[-1])

    def is_displaced(self) -> bool:
        """Whether the path no longer leads to the file that was opened."""
        return identity(self.path) != self._identity

    def empty_log(self) -> None:
        """Move the write-ahead log's pages into the file that was opened.

        A displaced file is then whole, and nothing is replayed into the one in its place.
        """
        with suppress(sqlite3.Error):
            self._connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    @property
    def changes(self) -> int:
        """How many rows this thread has changed so far."""
        return self._connection.total_changes

    def drop_old_pages(self) -> None:
        """Erase what rows used to hold from the file and from its log."""
        with self._explained():
            self._connection.execute("VACUUM")
            if self.value("PRAGMA wal_checkpoint(TRUNCATE)"):
                raise StoreUnavailableError(f"{self.path} cannot be used now: it is being read")

    def close(self) -> None:
        if connection := self._local.__dict__.pop("connection", None):
            connection.close()

    @property
    def _connection(self) -> sqlite3.Connection:
        connection: sqlite3.Connection | None = getattr(self._local, "connection", None)
        if connection is None:
            connection = sqlite3.connect(
                f"{self.path.as_uri()}?mode=rw",
                uri=True,
                timeout=_BUSY_SECONDS,
                isolation_level=None,
                detect_types=sqlite3.PARSE_DECLTYPES,
            )
            connection.row_factory = sqlite3.Row
            connection.execute("PRAGMA foreign_keys = ON")
            connection.execute("PRAGMA fullfsync = ON")  # or a Mac's drive may lose a commit
            connection.execute("PRAGMA cache_size = -512")  # KiB; there is one for each thread
            self._local.connection = connection
        return connection

    def _open(self, conversion: Conversion) -> None:
        try:
            if not self.path.exists():
                with locks.locked(self._beside(".lock")):
                    if not self.path.exists():
                        self._create()
                        conversion = Conversion.AT_ONCE  # no daemon has used it yet
            size = self.path.stat().st_size
            self._identity = identity(self.path)
        except OSError as error:
            raise StoreUnavailableError(f"{self.path} cannot be used now: {error}") from error
        if size == 0:  # SQLite would take it for a new database
            raise self._damaged("it is empty")
        if self._is_converted() or conversion is Conversion.NEVER:
            return
        if conversion is Conversion.WHEN_SAFE:
            wait_until_safe(self._is_converted)
        self._migrate()

    def _is_converted(self) -> bool:
        return self._known_version() == len(self._migrations)

    def _beside(self, suffix: str) -> Path:
        return self.path.with_name(self.path.name + suffix)

    def _create(self) -> None:
        """Build the file aside and move it into place, so that one with no schema is damaged."""
        # SQLite would replay the log of a file that was moved aside into the new one.
        if self._beside("-wal").exists():
            self._beside("-wal").replace(self._beside("-wal.old"))
        for leftover in ("-shm", ".new", ".new-journal", ".new-wal", ".new-shm"):
            self._beside(leftover).unlink(missing_ok=True)
        with closing(sqlite3.connect(self._beside(".new"))) as connection:
            connection.executescript(
                "PRAGMA fullfsync = ON;"
                f"BEGIN; {self._migrations[0]}; PRAGMA user_version = 1; COMMIT;"
                "PRAGMA journal_mode = WAL;"
            )
        self._beside(".new").replace(self.path)

    def _known_version(self) -> int:
        version: int = self.value("PRAGMA user_version")
        if version <= 0:
            raise self._damaged("it has no schema version")
        if version > len(self._migrations):
            raise StoreError(
                f"{self.path} is from a newer release of routines (schema {version}; this one "
                f"knows {len(self._migrations)}) and was left untouched; upgrade routines"
            )
        return version

    def _migrate(self) -> None:
        # A step that rebuilds a table drops the old one, which must not cascade.
        self._connection.execute("PRAGMA foreign_keys = OFF")
        try:
            with self.transaction():
                for script in self._migrations[self._known_version() :]:
                    self._apply(script)
                self._connection.execute(f"PRAGMA user_version = {len(self._migrations)}")
        except sqlite3.DatabaseError as error:
            raise StoreError(
                f"{self.path} could not be upgraded ({error}) and was left as it was; "
                "go back to the release that you had"
            ) from error
        self._connection.execute("PRAGMA foreign_keys = ON")

    def _apply(self, script: str) -> None:
        statement = ""
        for piece in script.split(";"):  # executescript would commit halfway
            statement += f"{piece};"
            if sqlite3.complete_statement(statement):
                self._connection.execute(statement)
                statement = ""
        self._connection.execute(statement)  # one that never ended is an error

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            kind = getattr(error, "sqlite_errorname", "").removeprefix("SQLITE_")
            if kind.startswith(_TRANSIENT):
                raise StoreUnavailableError(f"{self.path} cannot be used now: {error}") from error
            if kind.startswith(("CORRUPT", "NOTADB")) or "no such" in str(error):
                raise self._damaged(str(error)) from error
            raise

    def _damaged(self, detail: str) -> StoreError:
        return StoreError(
            f"{self.path} is damaged ({detail}) and was left untouched; run `routines daemon "
            "stop`, then restore it from a backup, or move it aside and enable your routines again"
        )
