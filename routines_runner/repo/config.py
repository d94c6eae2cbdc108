"""Read git's settings, and write them as a config file."""

import os
import re
from collections.abc import Collection, Iterable
from pathlib import Path

from routines_runner.repo.git import Git

OF_THE_REPOSITORY = ("local", "worktree")
IN_FILES = ("system", "global", *OF_THE_REPOSITORY)
_EVERY_SCOPE = (*IN_FILES, "command", "unknown")  # the last is what Apple's git is shipped with
_KNOWN_FILTER = re.compile(r"""["']?(/\S*/)?git-(lfs|crypt)["']? [\w% -]+""")

Setting = tuple[str, str]  # a key, which may come more than once, and its value


class Config:
    """git's settings at one moment, with their includes, in the order that git reads them.

    A key is in lower case, but for its middle part, such as a branch's name.
    """

    def __init__(self, git: Git) -> None:
        fields = git("config", "-z", "--show-scope", "--list").split("\0")
        self._entries: list[tuple[str, Setting]] = []
        for scope, entry in zip(fields[::2], fields[1::2], strict=False):
            key, has_value, value = entry.partition("\n")
            self._entries.append((scope, (key, value if has_value else "true")))

    def settings(self, scopes: Collection[str] = _EVERY_SCOPE) -> list[Setting]:
        return [setting for scope, setting in self._entries if scope in scopes]

    def get(self, key: str, scopes: Collection[str] = _EVERY_SCOPE) -> str | None:
        return dict(self.settings(scopes)).get(key)

    def subsections(self, section: str) -> list[str]:
        """Return the names that a section is used with, such as those of the remotes."""
        rests = (key.partition(".") for key, _ in self.settings())
        names = {rest.rpartition(".")[0] for first, _, rest in rests if first == section}
        return sorted(names - {""})


def read_config(git: Git) -> list[Setting]:
    """Return the settings in the user's files."""
    return Config(git).settings(IN_FILES)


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
