"""Say which hosts the sandbox refused, and how to allow them."""

import re
from collections.abc import Iterable

from routines_runner.models.routine import HOST, Routine
from routines_runner.sandbox.engine_needs import NEEDS

_MOST_SHOWN = 5
_LONGEST_LINE = 400  # a summary is cut at 1,000 characters


def advice(routine: Routine, refused: Iterable[str]) -> str | None:
    """Return a warning for the summary.

    `refused` came from inside, so only real host names count.
    """
    names = (re.sub(r":(80|443)$", "", address.lower()) for address in refused)
    unneeded = NEEDS[routine.engine].unneeded_hosts
    hosts = [n for n in dict.fromkeys(names) if HOST.fullmatch(n) and n not in unneeded]
    if not (hosts := hosts[:_MOST_SHOWN]):
        return None
    if all(host in routine.network for host in hosts):
        return f"the sandbox refused {', '.join(hosts)}, whose address is this machine's own"
    listed = dict.fromkeys([*routine.network, *hosts])
    line = ", ".join(f'"{host}"' if host.startswith(("*", "[")) else host for host in listed)
    fix = f"write `network: [{line}]`" if len(line) <= _LONGEST_LINE else "add it to `network`"
    return f"the sandbox refused {', '.join(hosts)}; to allow that, {fix}"
