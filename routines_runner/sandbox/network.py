"""Say which hosts the sandbox refused, and how to allow them."""

import re
from collections.abc import Iterable

from routines_runner.models.routine import HOST, Routine
from routines_runner.sandbox.engine_needs import NEEDS

_MOST_SHOWN = 5
_LONGEST_LINE = 400  # a summary is cut at 1,000 characters


def advice(routine: Routine, refused: Iterable[str]) -> str | None:
    """Return a warning for the summary, if a refusal is worth one."""
    hosts = _worth_naming(routine, refused)[:_MOST_SHOWN]
    if not hosts:
        return None
    what = f"the sandbox refused {', '.join(hosts)}"
    if all(host in routine.network for host in hosts):
        return f"{what}, whose address is this machine's own"
    listed = dict.fromkeys([*routine.network, *hosts])
    line = ", ".join(map(_as_yaml, listed))
    if len(line) > _LONGEST_LINE:
        return f"{what}; to allow that, add it to `network`"
    return f"{what}; to allow that, write `network: [{line}]`"


def _worth_naming(routine: Routine, refused: Iterable[str]) -> list[str]:
    """Return each host once. `refused` came from inside, so only real host names count."""
    unneeded = NEEDS[routine.engine].unneeded_hosts
    names = dict.fromkeys(re.sub(r":(80|443)$", "", address.lower()) for address in refused)
    return [name for name in names if HOST.fullmatch(name) and name not in unneeded]


def _as_yaml(host: str) -> str:
    return f'"{host}"' if host.startswith(("*", "[")) else host
