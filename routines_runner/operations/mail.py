"""List a folder's messages for `for_each`, and send an action's reply to the sender of one."""

import subprocess
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path

import msgspec
from msgspec.structs import replace

from routines_runner.errors import RoutinesError, UsageError
from routines_runner.system import mentions
from routines_runner.system.mail import Mail, read, reply_to

_DAY = timedelta(days=1)
_MOST_IN_A_DAY = 3  # from one sender; this ends a loop with a program that passes for a person


def recent(folder: Path, now: datetime, days: int) -> Iterator[Mail]:
    """Yield the messages that arrived in the last days, oldest first."""
    arrivals: dict[str, list[datetime]] = defaultdict(list)
    for arrived, mail in sorted(_saved(folder, now - days * _DAY), key=lambda each: each[0]):
        from_the_same = arrivals[mail.sender.lower()]
        from_the_same.append(arrived)
        if mail.hold:
            yield mail
        elif now - arrived > _DAY:
            yield replace(mail, hold="it is over a day old, and may have been answered")
        elif sum(arrived - each < _DAY for each in from_the_same) > _MOST_IN_A_DAY:
            yield replace(mail, hold=f"its sender has written over {_MOST_IN_A_DAY} times in a day")
        else:
            yield mail


def _saved(folder: Path, since: datetime) -> Iterator[tuple[datetime, Mail]]:
    for file in sorted(folder.rglob("[!.]*")):
        is_being_written = file.relative_to(folder).parent.name == "tmp"  # in a Maildir
        if is_being_written or not file.is_file():
            continue
        modified = datetime.fromtimestamp(file.stat().st_mtime, UTC)
        if modified >= since:
            mail, received = read(file.read_bytes())
            arrived = min(received or modified, modified)
            if arrived >= since:
                yield arrived, mail


def reply(program: Sequence[str], text: str, variables: Mapping[str, str]) -> int:
    """Hand the program the reply to an action's item, and return its exit code as a shell would."""
    try:
        mail = msgspec.json.decode(variables.get("ROUTINE_ITEM", ""), type=Mail)
    except msgspec.DecodeError:
        raise UsageError(
            "this is for the action of a run on an item of `routines mail list`"
        ) from None
    is_automatic = not variables.get("ROUTINE_ACTION_ACCEPTED")
    if not text.strip():
        raise RoutinesError("the reply has no text")
    message = reply_to(mail, mentions.restored(text), is_automatic=is_automatic)
    if is_automatic and mail.hold:
        raise RoutinesError(f"only you can send this reply, as {mail.hold}")
    code = subprocess.run([*program, mail.sender], input=message, check=False).returncode
    return code if code >= 0 else 128 - code
