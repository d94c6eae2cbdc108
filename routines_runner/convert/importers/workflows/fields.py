"""Read the values of a workflow's frontmatter, and name those that are left over."""

from collections.abc import Iterable

from routines_runner.convert.importers.task import Task
from routines_runner.definition.document import Data

Fields = dict[str, Data]


def mapping(data: object) -> Fields:
    """Return a copy, from which to take each field that is carried over."""
    return dict(data) if isinstance(data, dict) else {}


def texts(data: object) -> list[str]:
    """Return a list's texts, or the one that stands in place of a list."""
    items = data if isinstance(data, list) else [data]
    return [item for item in items if isinstance(item, str) and item]


def take_texts(fields: Fields, name: str) -> list[str]:
    """Take out a field's texts. One that only GitHub can fill in stays, and gives none."""
    return [] if has_expression(fields.get(name)) else texts(fields.pop(name, None))


def is_true(data: object) -> bool:
    return str(data).lower() == "true"


def is_false(data: object) -> bool:
    return str(data).lower() == "false"


def has_expression(data: object) -> bool:
    """Whether it holds something that only GitHub can fill in."""
    return "${{" in str(data)


def switched_on(fields: Fields) -> Fields:
    """Leave out what is `false`. A tool or an output with no value is on."""
    return {name: value for name, value in fields.items() if not is_false(value)}


def lose(task: Task, parent: str, names: Iterable[str]) -> None:
    if listed := ", ".join(names):
        task.lost.append(f"under `{parent}`: {listed}")
