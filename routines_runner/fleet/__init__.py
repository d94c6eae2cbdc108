"""Run attempts on workers, over Temporal. The daemon keeps the clock and the queue."""

import importlib.util

NEEDS_EXTRA = "the fleet needs Temporal's library; install routines with its `[fleet]` extra"


def is_installed() -> bool:
    return importlib.util.find_spec("temporalio") is not None
