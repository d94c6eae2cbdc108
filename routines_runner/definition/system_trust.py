"""Tell which commands need `sandbox.system_trust` on a Mac.

There, Go programs and pip from 24.2 on have the system verify each certificate. No variable stops
Go from that, and the one for pip is an error to older versions.
"""

import re
from collections.abc import Iterable

_USES = {
    "pip": re.compile(r"(?<!uv )\bpip3? (install|download|wheel)\b"),
    "Go": re.compile(r"\bgo (build|generate|get|install|list|mod|run|test|vet)\b"),
    "gh": re.compile(r"\bgh [a-z]"),
}


def users_in(scripts: Iterable[str | None]) -> list[str]:
    """Return the names of such programs that the scripts run."""
    text = "\n".join(filter(None, scripts))
    return [name for name, use in _USES.items() if use.search(text)]
