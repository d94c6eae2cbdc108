"""What differs between the operating systems' means of confining a process."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import ClassVar

from msgspec import Struct

from routines_runner.sandbox.policy import Policy


class Terms(Struct, frozen=True, kw_only=True):
    """How sandbox-runtime is told to enforce a policy."""

    deny_read: list[Path]
    allow_read: list[Path]
    network: dict[str, object]  # its settings for that, besides the hosts
    settings: dict[str, object]  # any others
    rules: str = ""  # for the end of a Seatbelt profile


class Mechanism(ABC):
    """Bubblewrap or Seatbelt. `runtime.mechanism` gives this machine's."""

    programs: ClassVar[dict[str, str]] = {}  # each that it needs, and what to install to get it
    has_own_loopback: ClassVar[bool]
    has_own_processes: ClassVar[bool]  # so all that is inside ends with the script
    withholds_system_trust: ClassVar[bool]  # the service that verifies certificates
    last_lines: ClassVar[str] = ""  # of the script, once the command has ended

    @abstractmethod
    def shared_folders(self, *, unix_sockets: bool) -> list[Path]:
        """Return the folders to hide because other programs keep their things there."""

    @abstractmethod
    def terms(self, policy: Policy, programs: Mapping[str, Path], cwd: Path) -> Terms:
        """Return the terms for a command that starts in `cwd`."""

    @abstractmethod
    def first_lines(self, policy: Policy, programs: Mapping[str, Path]) -> Iterator[str]:
        """Yield the lines of bash that make the inside ready."""

    def variables(self, tmp: Path) -> dict[str, str]:
        """Return the defaults that programs need inside."""
        return {}

    def furnish(self, tmp: Path, search_path: str) -> str:
        """Put stand-ins in `tmp` for programs that fail inside. Return the PATH for inside."""
        return search_path
