"""Explain a failure that comes from what only a Mac's sandbox withholds."""

import re

from routines_runner.models.outcomes import Outcome, Reason, Status
from routines_runner.models.routine import Routine
from routines_runner.sandbox import runtime, tls

_REFUSED = re.compile(r"EPERM|PermissionError|not permitted")
_NO_SYSTEM_TRUST = "OSStatus -26276"
_ALLOW_LOOPBACK = (
    "a Mac's sandbox has no loopback of its own; if a program must listen there, add "
    "`host_loopback: true` under `sandbox`, which also opens this machine's servers"
)


def advice(routine: Routine, outcome: Outcome) -> str | None:
    """Return a warning for a failed run, if a key could mend it."""
    if outcome.status is not Status.FAILED:
        return None
    if _NO_SYSTEM_TRUST in outcome.summary:
        return tls.add_system_trust("a program")
    if _REFUSED.search(outcome.summary) and not _can_listen(routine):
        return _ALLOW_LOOPBACK
    return tls.lack_of_system_trust(routine) if outcome.reason is Reason.SETUP else None


def _can_listen(routine: Routine) -> bool:
    """Return whether a program in its sandbox can listen on loopback."""
    assert routine.sandbox
    return runtime.mechanism().has_own_loopback or bool(routine.sandbox.host_loopback)
