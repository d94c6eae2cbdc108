"""Read the files that say how a project is built, as far as a worktree would have them."""

import json
import re
import tomllib
from collections.abc import Collection
from typing import Any

from routines_runner.errors import JSON_ERRORS
from routines_runner.models.project import Project
from routines_runner.repo.git import git_of


class Manifests:
    """A file that is missing or malformed reads as empty. Its own tool will say what is wrong."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._paths = _not_ignored(project)

    def has(self, path: str) -> bool:
        return path in self._paths

    def matching(self, pattern: str) -> list[str]:
        """Return the paths that match a regular expression."""
        return sorted(filter(re.compile(pattern).fullmatch, self._paths))

    def text(self, path: str) -> str:
        file = self._project.root / path
        if not (self.has(path) and file.is_file()):
            return ""
        return file.read_text(encoding="utf-8-sig", errors="replace")

    def table(self, path: str, *keys: str) -> dict[str, Any]:
        """Return a TOML or JSON file, or the table in it that the keys lead to."""
        parse = json.loads if path.endswith(".json") else tomllib.loads
        try:
            data = parse(self.text(path))
        except (tomllib.TOMLDecodeError, *JSON_ERRORS):
            return {}
        for key in keys:
            data = data.get(key) if isinstance(data, dict) else None
        return data if isinstance(data, dict) else {}

    def ignores(self, path: str) -> bool:
        """Whether git would ignore something at this path. A folder's ends with a slash."""
        whole = self._project.prefix + path
        return bool(git_of(self._project).ask("check-ignore", "--no-index", "--", whole))


def _not_ignored(project: Project) -> Collection[str]:
    if project.git_dir is None:  # so there can be no worktree
        return ()
    git = git_of(project).within(project.root)
    return set(git.names("ls-files", "--cached", "--others", "--exclude-standard"))
