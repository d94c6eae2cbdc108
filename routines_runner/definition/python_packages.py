"""Which packages a Python project's files name. A word in a comment or a setting is none."""

import re
from collections.abc import Iterable

from routines_runner.definition.manifests import Manifests

PYPROJECT = "pyproject.toml"
REQUIREMENTS = r"requirements([-_./](dev|tests?))?\.txt|(dev|tests?)[-_]requirements\.txt"
GROUPS = ("dependency-groups",)
EXTRAS = ("project", "optional-dependencies")
POETRY_GROUPS = ("tool", "poetry", "group")
_NAME = re.compile(r"\s*([a-z0-9][\w.-]*)", re.IGNORECASE)


def declared(manifests: Manifests) -> set[str]:
    """Return those that the project itself asks for, in any group."""
    names = in_requirements(manifests)
    for keys in (("project",), ("tool", "uv"), ("tool", "poetry")):
        table = manifests.table(PYPROJECT, *keys)
        names |= _names(table.get("dependencies")) | _names(table.get("dev-dependencies"))
    for parts in (GROUPS, EXTRAS, POETRY_GROUPS):
        names.update(*by_part(manifests, parts).values())
    return names


def by_part(manifests: Manifests, keys: Iterable[str]) -> dict[str, set[str]]:
    """Return those of each group or extra under these keys of pyproject.toml."""
    parts = {}
    for name, part in manifests.table(PYPROJECT, *keys).items():
        parts[name] = _names(part.get("dependencies") if isinstance(part, dict) else part)
    return parts


def in_requirements(manifests: Manifests) -> set[str]:
    text = "\n".join(map(manifests.text, manifests.matching(REQUIREMENTS)))
    return _names(text.splitlines())


def locked(manifests: Manifests, lock_file: str) -> set[str]:
    """Return those that it installs. It also lists what each of them needs for its own tests."""
    return set(re.findall(r'^\[\[package\]\]\s+name = "(.+)"', manifests.text(lock_file), re.M))


def has_pytest(names: Iterable[str]) -> bool:
    """Whether pytest is among them, or a plugin that brings it."""
    return any(name.partition("-")[0] == "pytest" for name in names)


def _names(requirements: object) -> set[str]:
    """Return the names in a list of requirements, or the keys of Poetry's table of them."""
    if not isinstance(requirements, list | dict):
        return set()
    matches = (_NAME.match(each) for each in requirements if isinstance(each, str))
    return {found[1].lower().replace("_", "-") for found in matches if found}
