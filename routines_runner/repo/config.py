"""Read git's settings, and write them as a config file."""

import os
import re
from collections.abc import Collection, Iterable
from pathlib import Path

from routines_runner.repo.git import Git

_SCOPES = ("system", "global", "local", "worktree")  # all but the runner's own command line
_KNOWN_FILTER = re.compile(r"""["']?(/\S*/)?git-(lfs|crypt)["']? [\w% -]+""")

Setting = tuple[str, str]  # a key, which may come more than once, and its value


def read_config(git: Git, scopes: Collection[str] = _SCOPES) -> list[Setting]:
    """Return the settings of those scopes, with their includes, in the order that git reads."""
    fields = git("config", "-z", "--show-scope", "--list").split("\0")
    settings = []
    for scope, entry in zip(fields[::2], fields[1::2], strict=False):
        key, has_value, value = entry.partition("\n")
        if scope in scopes:
            settings.append((key, value if has_value else "true"))
    return settings


def write_config(file: Path, settings: Iterable[Setting]) -> None:
    lines = []
    for key, value in settings:
        section, *subsection, name = key.split(".")
        if subsection:
            section += " " + _quoted(".".join(subsection))
        lines.append(f"[{section}]\n\t{name} = {_quoted(value)}\n")
    file.write_bytes(os.fsencode("".join(lines)))


def as_variables(settings: Iterable[Setting]) -> dict[str, str]:
    """Return the variables that give git these settings, after any that it inherits."""
    count = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
    variables = {}
    for key, value in settings:
        variables[f"GIT_CONFIG_KEY_{count}"] = key
        variables[f"GIT_CONFIG_VALUE_{count}"] = value
        count += 1
    return variables | {"GIT_CONFIG_COUNT": str(count)}


def is_known_filter(command: str) -> bool:
    """Whether it is Git LFS or git-crypt, which execute none of the project's files."""
    return bool(_KNOWN_FILTER.fullmatch(command))


def _quoted(text: str) -> str:
    escaped = re.sub(r'["\\]', r"\\\g<0>", text).replace("\n", "\\n")
    return f'"{escaped}"'
