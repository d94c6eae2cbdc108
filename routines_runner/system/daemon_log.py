"""The daemon's log, which all background processes share as their stderr."""

import logging
import os
import shutil

from routines_runner.system import paths
from routines_runner.system.hiding import hidden

_MOST_BYTES = 5_000_000


class _WithoutSecrets(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return hidden(super().format(record))


def to_stderr() -> None:
    """Send this process's logging to its stderr, with the secrets hidden."""
    handler = logging.StreamHandler()
    handler.setFormatter(_WithoutSecrets("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    logging.basicConfig(handlers=[handler])
    logging.getLogger("routines_runner").setLevel(logging.INFO)
    logging.getLogger("urllib3").setLevel(logging.CRITICAL)  # it can print a channel's address


def rotate() -> None:
    """Move a long log aside. It is copied, since running supervisors hold it open."""
    file = paths.daemon_log()
    if file.exists() and file.stat().st_size > _MOST_BYTES:
        shutil.copyfile(file, file.with_suffix(".log.1"))
        os.truncate(file, 0)
