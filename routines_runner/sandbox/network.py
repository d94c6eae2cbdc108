"""Say which hosts the sandbox refused, and how to allow them."""

import re
from collections.abc import Iterable

from routines_runner.models.routine import HOST, Routine

_MOST_SHOWN = 5
_LONGEST_LINE = 400  # a summary is cut at 1,000 characters


def advice(routine: Routine, refused: Iterable[str]) -> str | None:
    """Return a warning for the summary, if a refusal is worth one."""
    hosts = _worth_naming(refused)[:_MOST_SHOWN]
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


def _worth_naming(refused: Iterable[str]) -> list[str]:
    """Return each host once. `refused` came from inside, so only real host names count."""
    names = dict.fromkeys(map(host_of, refused))
    return [name for name in names if HOST.fullmatch(name)]


def host_of(address: str) -> str:
    """Return an address as `network` would list it."""
    return re.sub(r":(80|443)$", "", address.lower())


def _as_yaml(host: str) -> str:
    return f'"{host}"' if host.startswith(("*", "[")) else host
