"""Hear from the system which paths have changed. It misses some, so it is only ever a hint."""

import os
from collections.abc import Iterable
from pathlib import Path

from routines_runner.system import platform


class FileEvents:
    """Listens for changes directly inside some folders, until it is dropped.

    Raises OSError if it cannot listen, as at inotify's limit.
    """

    def __init__(
        self, folders: Iterable[str], *, within: Path | None = None, may_poll: bool = False
    ) -> None:
        """`within` is a folder that holds them all, for when they are many.

        `may_poll` lets watchfiles scan them where events are unreliable, as under WSL.
        """
        import watchfiles

        # Through links, one real folder can have several names.
        self._names_by_real_path: dict[str, list[str]] = {}
        for folder in folders:
            self._names_by_real_path.setdefault(os.path.realpath(folder), []).append(folder)
        whole_tree = within is not None and platform.current().watches_whole_trees
        watched = [str(within)] if whole_tree else list(self._names_by_real_path)
        self._batches = watchfiles.watch(
            *watched,
            recursive=whole_tree,
            watch_filter=None,
            force_polling=None if may_poll else False,
            step=1,
            debounce=1,
            rust_timeout=1,
            yield_on_timeout=True,
        )
        self.take()  # watchfiles starts to listen only when it is first asked

    def take(self) -> set[str]:
        """Return the paths that changed since the last call. It does not wait."""
        try:
            batch = next(self._batches)
        except RuntimeError as error:  # as for a name that is not UTF-8
            raise OSError(str(error)) from error
        changed = set()
        for _change, path in batch:
            parent, _, name = path.rpartition("/")
            for folder in self._names_by_real_path.get(parent, ()):
                changed.add(f"{folder.removesuffix('/')}/{name}")
        return changed
