"""What a command may reach, in terms that suit every operating system."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec import Struct

_LOOPBACK = re.compile(r"(?P<host>localhost|127\.0\.0\.1|\[::1\]):(?P<port>\d+)")


class Policy(Struct, frozen=True):
    """What a command can reach.

    What is not hidden can be read. Of the paths that a file is in, the nearest decides, and one
    that is both hidden and opened is open. All are real paths, with no link on the way.
    """

    hidden: Sequence[Path] = ()
    readable: Sequence[Path] = ()  # although they are in something hidden
    writable: Sequence[Path] = ()
    protected: Sequence[Path] = ()  # although they are in something writable
    links: Sequence[Path] = ()  # they can be followed, although they are in something hidden
    hosts: Sequence[str] = ()
    hosts_by_leave: Sequence[str] = ()  # each connection waits for `Launcher.give_leave`
    unix_sockets: bool = False
    system_trust: bool = False
    host_loopback: bool = False

    @property
    def loopback_ports(self) -> dict[int, str]:
        """Each allowed port on this machine, with the name of its host."""
        ports = {}
        for host in self.hosts:
            if found := _LOOPBACK.fullmatch(host):
                ports[int(found["port"])] = found["host"]
        return ports


def is_in(path: Path, folders: Iterable[Path]) -> bool:
    """Return whether the path is one of the folders, or below one."""
    return any(path.is_relative_to(folder) for folder in folders)
