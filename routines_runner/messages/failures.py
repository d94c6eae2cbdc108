"""Tell whether a message that failed may have arrived all the same. Only if not is it resent."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from routines_runner.errors import RoutinesError, UnreachableError
from routines_runner.models.records import IN_DOUBT

if TYPE_CHECKING:
    from apprise import NotifyLogEntry

_NO_CONNECTION = re.compile(
    r"Failed to establish a new connection|NameResolutionError|ConnectTimeoutError"
    r"|CERTIFICATE_VERIFY_FAILED|Unable to connect to proxy|Connection refused"
    r"|Network is unreachable|Name or service not known|in name resolution|nodename nor servname"
)
_MAIL_REFUSAL = re.compile(r"Socket Exception: \([45]\d\d,")
_STATUS = re.compile(r"\b(?:error=|HTTP )(\d{3})\b")


class RefusedError(RoutinesError):
    """The service answered that it did not take the message."""


class InDoubtError(RoutinesError):
    """It failed in a way that leaves open whether it arrived."""

    def __str__(self) -> str:
        return f"{super().__str__()}, so {IN_DOUBT}"


def of_apprise(channel: str, entries: Sequence["NotifyLogEntry"]) -> RoutinesError:
    """Return the error that Apprise's log amounts to. It reports causes in no other way.

    None of the log is quoted, since it holds the address, and so its token.
    """
    failure = f"'{channel}' did not take the message"
    if any(entry.level == "INFO" for entry in entries):  # as for each part or recipient that did
        return RoutinesError(f"'{channel}' took only a part of the message")
    faults = [entry.message for entry in entries if entry.message.startswith("Socket Exception")]
    warnings = " ".join(entry.message for entry in entries if entry.level == "WARNING")
    statuses = _STATUS.findall(warnings)
    is_certain = all(map(_is_a_refusal, statuses)) and all(map(_came_before_sending, faults))
    parts = sum("send() completed" in entry.message for entry in entries)
    is_each_explained = len(statuses) + len(faults) >= max(parts, 1)
    if not (is_certain and is_each_explained):
        return InDoubtError(f"'{channel}' did not confirm the message")
    if any(map(_NO_CONNECTION.search, faults)):
        return UnreachableError(f"{failure}; check its address and network")
    return RefusedError(f"{failure}; check its address")


def _is_a_refusal(status: str) -> bool:
    """Whether the HTTP status proves that the message was not taken.

    The other server errors can come after the work was done, as from a gateway's timeout.
    """
    return status.startswith("4") or status == "503"


def _came_before_sending(fault: str) -> bool:
    return bool(_NO_CONNECTION.search(fault) or _MAIL_REFUSAL.match(fault))
