"""Hear from the system which paths have changed. It misses some, so it is only ever a hint."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path


class FileEvents:
    """Listens for changes in some folders below `root`, until it is dropped.

    Raises OSError if it cannot listen, as at inotify's limit.
    """

    def __init__(self, root: Path, folders: Iterable[str]) -> None:
        import watchfiles

        # Through links, one real folder can have several names.
        self._names_by_real_path: dict[str, list[str]] = {}
        for folder in folders:
            real_path = os.path.realpath(f"{root}/{folder}")
            self._names_by_real_path.setdefault(real_path, []).append(folder)
        # macOS follows a whole tree at no cost, and is slow to take many folders.
        whole_tree = sys.platform == "darwin"
        watched = [str(root)] if whole_tree else list(self._names_by_real_path)
        self._batches = watchfiles.watch(
            *watched,
            recursive=whole_tree,
            watch_filter=None,
            force_polling=False,
            step=1,
            debounce=1,
            rust_timeout=1,
            yield_on_timeout=True,
        )
        self.take()  # watchfiles starts to listen only when it is first asked

    def take(self) -> set[str]:
        """Return the paths, from the root, that changed since the last call. It does not wait."""
        try:
            batch = next(self._batches)
        except RuntimeError as error:  # as for a name that is not UTF-8
            raise OSError(str(error)) from error
        changed = set()
        for _change, path in batch:
            parent, _, name = path.rpartition("/")
            for folder in self._names_by_real_path.get(parent, ()):
                changed.add(f"{folder}/{name}".removeprefix("/"))
        return changed
