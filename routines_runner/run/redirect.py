"""Turn paths that lead to the owner's checkout into paths that lead to a run's worktree."""

import os
import re
import stat
from collections.abc import Callable, Collection
from functools import cache
from pathlib import Path

_LARGEST_TEXT = 1_000_000
_NOT_IN_A_PATH = r"""\s"'`:;,|&<>()\[\]{}\\"""


class Redirect:
    """A path's twin is the same place in the worktree.

    A path has one if that exists, or if it is in `on_base`, since then a run has deleted it.
    """

    def __init__(
        self, checkout: Path, worktree: Path, on_base: Callable[[], Collection[str]]
    ) -> None:
        self.checkout = checkout
        self.worktree = worktree
        self._on_base = cache(on_base)
        self._mention = re.compile(
            rf"(?<![\w.-]){re.escape(str(checkout))}(/[^{_NOT_IN_A_PATH}]*)?(?![^{_NOT_IN_A_PATH}])"
        )

    def twin(self, path: str | Path) -> Path | None:
        path = Path(os.path.normpath(path))
        if not path.is_relative_to(self.checkout):
            return None
        name = path.relative_to(self.checkout)
        twin = self.worktree / name
        if os.path.lexists(twin) or str(name) in self._on_base():
            return twin
        return None

    def mentions(self, text: str) -> list[str]:
        """Return the paths in a text that lead into the checkout."""
        return [found[0] for found in self._mention.finditer(text)]

    def in_text(self, text: str) -> str:
        """Return the text with each path replaced by its twin."""
        return self._mention.sub(lambda found: self._twin_as_written(found[0]), text)

    def in_copy(self, file: Path) -> None:
        """Do that in a text file or a link that was copied, such as a virtual environment has."""
        status = file.lstat()
        if stat.S_ISLNK(status.st_mode):
            if twin := self.twin(file.readlink()):
                file.unlink()
                file.symlink_to(twin)
            return
        if status.st_size > _LARGEST_TEXT:
            return
        content = file.read_bytes()
        if bytes(self.checkout) in content and b"\0" not in content:
            file.unlink()  # it may be read-only
            file.touch(mode=0o600)
            file.write_bytes(os.fsencode(self.in_text(os.fsdecode(content))))
            file.chmod(status.st_mode)

    def _twin_as_written(self, path: str) -> str:
        if self.twin(path) is None:
            return path
        return str(self.worktree) + path.removeprefix(str(self.checkout))
