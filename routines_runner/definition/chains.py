"""Checks on `after` that need the whole project."""

from collections.abc import Mapping, Sequence

from routines_runner.definition.sources import folded
from routines_runner.errors import did_you_mean
from routines_runner.models.routine import After, Ending

ANY = "*"
Chains = Mapping[str, Sequence[After]]


def follows(name: str, after: After, other: str) -> bool:
    return other != name if after.routine == ANY else folded(after.routine) == folded(other)


def chain_fault(name: str, chains: Chains) -> str | None:
    """What is wrong with this routine's `after`, given that of every routine."""
    for after in chains[name]:
        if after.routine != ANY and not any(follows(name, after, other) for other in chains):
            hint = did_you_mean(after.routine, chains) or "; `routines list` shows them all"
            return f"`after` names '{after.routine}', which is no routine{hint}"
    paths, seen = [[name]], set()
    while paths:
        path = paths.pop(0)
        for after in chains[path[0]]:
            if after.on is Ending.DISABLED:  # a routine that is off runs no more, which ends it
                continue
            for earlier in (other for other in chains if follows(path[0], after, other)):
                if earlier == name:
                    return f"`after` goes round: {' → '.join([name, *path])}; break the cycle"
                if earlier not in seen:
                    seen.add(earlier)
                    paths.append([earlier, *path])
    return None
