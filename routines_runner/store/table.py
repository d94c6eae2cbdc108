"""Models as rows: one column for each field. Whatever is written has its secrets sealed."""

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, Generic, TypeVar

import msgspec
from msgspec import Struct

from routines_runner.store.database import Database
from routines_runner.system import known_secrets
from routines_runner.system.hiding import sealed, sealed_fields
from routines_runner.system.prose import names_something

Model = TypeVar("Model", bound=Struct)


def _stored(value: object) -> object:
    if isinstance(value, Struct | tuple):
        return msgspec.json.encode(value).decode()
    return value


def as_json(value: object) -> bytes:
    """Return what to store of a value that takes up one column."""
    return msgspec.json.encode(sealed(value))


class Queries:
    def __init__(self, database: Database) -> None:
        self.database = database


class Table(Queries, Generic[Model]):
    name: ClassVar[str]
    key: ClassVar[tuple[str, ...]]
    model: type[Model]

    @property
    def _by_key(self) -> str:
        return " AND ".join(f"{column} = ?" for column in self.key)

    def get(self, *key: object) -> Model | None:
        return self._first(self._by_key, *key)

    def add(self, record: Model) -> bool:
        """Insert the record. Return False if a unique key says that it is there already."""
        return self._insert(record, "NOTHING")

    def put(self, record: Model) -> None:
        """Insert the record, or overwrite the row that has its key."""
        columns = ", ".join(f'"{f}" = excluded."{f}"' for f in record.__struct_fields__)
        self._insert(record, f"UPDATE SET {columns}")

    def _update(self, record: Model, changes: Mapping[str, Any]) -> Model:
        """Store the changes, and return the record with them.

        Each table's own `update` names the fields that may change, so that mypy checks them.
        """
        changes = sealed_fields(changes)
        columns = ", ".join(f'"{column}" = ?' for column in changes)
        self.database.execute(
            f"UPDATE {self.name} SET {columns} WHERE {self._by_key}",
            *map(_stored, changes.values()),
            *self._key_of(record),
        )
        return msgspec.structs.replace(record, **changes)

    def reseal(self) -> None:
        """Seal the secrets that rows hold in clear."""
        for rowid in self._rows_with_secrets():
            if self._resealed(rowid):
                with self.database.transaction(synced=False):
                    if record := self._resealed(rowid):  # it may have changed meanwhile
                        self.put(record)

    def _rows_with_secrets(self) -> list[int]:
        """Return the ids of the rows that may need sealing.

        Some do not, as the secret is only in a name inside a JSON column.
        """
        sql = "SELECT name FROM pragma_table_info(?) WHERE type LIKE '%TEXT'"
        columns = [row[0] for row in self.database.rows(sql, self.name)]
        texts = (f"""ifnull("{name}", '')""" for name in columns if not names_something(name))
        text = " || ' ' || ".join(["''", *texts])
        redactor = known_secrets.redactor_without_words()
        rows = self.database.rows(f"SELECT rowid, {text} FROM {self.name}")
        return [row[0] for row in rows if redactor.spans(row[1])]

    def _resealed(self, rowid: int) -> Model | None:
        """Return the row with its secrets sealed, or None if they all are."""
        for row in list(self.database.rows(f"SELECT * FROM {self.name} WHERE rowid = ?", rowid)):
            record = Table._model(self, dict(row))  # with its long texts left in their file
            new = sealed(record)
            if new != record:
                return new
        return None

    def remove(self, record: Model) -> None:
        sql = f"DELETE FROM {self.name} WHERE {self._by_key}"
        self.database.execute(sql, *self._key_of(record))

    def all(self) -> list[Model]:
        return self._where("true")

    def _each(self, condition: str, *parameters: object) -> Iterator[Model]:
        sql = f"SELECT * FROM {self.name} WHERE {condition}"
        columns: list[str] = []
        for row in self.database.rows(sql, *parameters):
            if not columns:
                columns = row.keys()
            yield self._model(dict(zip(columns, row, strict=True)))

    def _model(self, row: dict[str, Any]) -> Model:
        return msgspec.convert(row, self.model, strict=False)

    def _where(self, condition: str, *parameters: object) -> list[Model]:
        return list(self._each(condition, *parameters))

    def _first(self, condition: str, *parameters: object) -> Model | None:
        found = self._where(f"{condition} LIMIT 1", *parameters)
        return found[0] if found else None

    def _key_of(self, record: Model) -> list[object]:
        return [getattr(record, column) for column in self.key]

    def _insert(self, record: Model, on_conflict: str) -> bool:
        fields = record.__struct_fields__
        columns = ", ".join(f'"{field}"' for field in fields)
        sql = f"INSERT INTO {self.name} ({columns}) VALUES ({', '.join('?' * len(fields))})"
        values = map(_stored, msgspec.structs.astuple(sealed(record)))
        return self.database.execute(f"{sql} ON CONFLICT DO {on_conflict}", *values) > 0
