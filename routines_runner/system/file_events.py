"""Hear from the system which paths have changed. It misses some, so it is only ever a hint."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path


class FileEvents:
    """It listens until it is dropped. Raises OSError if it cannot, as at inotify's limit."""

    def __init__(self, root: Path, folders: Iterable[str]) -> None:
        import watchfiles

        # macOS follows a whole tree at no cost, and is slow to take many folders.
        whole_tree = sys.platform == "darwin"
        self._names: dict[str, list[str]] = {}  # through links, a folder can have several
        for folder in folders:
            self._names.setdefault(os.path.realpath(f"{root}/{folder}"), []).append(folder)
        self._batches = watchfiles.watch(
            *([root] if whole_tree else self._names),
            recursive=whole_tree,
            watch_filter=None,
            force_polling=False,
            step=1,
            debounce=1,
            rust_timeout=1,
            yield_on_timeout=True,
        )
        self.take()  # which starts it

    def take(self) -> set[str]:
        """The paths, from the root, that have changed since the last call. It does not wait."""
        try:
            changes = [path.rpartition("/") for _, path in next(self._batches)]
        except RuntimeError as error:  # as for a name that is not UTF-8
            raise OSError(str(error)) from error
        return {
            f"{folder}/{name}".removeprefix("/")
            for parent, _, name in changes
            for folder in self._names.get(parent, ())
        }
