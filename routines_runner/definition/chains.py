"""Checks on `after` that need the whole project."""

from collections.abc import Iterator, Mapping, Sequence

from routines_runner.definition.sources import folded
from routines_runner.errors import did_you_mean
from routines_runner.models.routine import After, Ending

ANY = "*"
Chains = Mapping[str, Sequence[After]]


def follows(name: str, after: After, other: str) -> bool:
    """Whether this entry of the routine's `after` names the other routine."""
    if after.routine == ANY:
        return other != name
    return folded(after.routine) == folded(other)


def chain_fault(name: str, chains: Chains) -> str | None:
    """Say what is wrong with this routine's `after`, given that of every routine."""
    for after in chains[name]:
        if after.routine != ANY and not any(follows(name, after, other) for other in chains):
            hint = did_you_mean(after.routine, chains) or "; name one of this project"
            return f"`after` names '{after.routine}', which is no routine{hint}"
    if cycle := _shortest_cycle(name, chains):
        return f"`after` goes round: {' → '.join(cycle)}; break the cycle"
    return None


def _shortest_cycle(name: str, chains: Chains) -> list[str] | None:
    """Return the routines by which this one fires itself, in the order in which they run."""
    paths = [[name]]
    seen = set()
    while paths:
        path = paths.pop(0)
        for earlier in _fired_by(path[0], chains):
            if earlier == name:
                return [name, *path]
            if earlier not in seen:
                seen.add(earlier)
                paths.append([earlier, *path])
    return None


def _fired_by(name: str, chains: Chains) -> Iterator[str]:
    for after in chains[name]:
        if after.on is not Ending.DISABLED:  # a routine that is off runs no more, which ends it
            yield from (other for other in chains if follows(name, after, other))
