"""The runner's own requests over the network: a message through Apprise, and the heartbeat.

Once a process on macOS has used the network, its children can crash before they start. So there
each request is made by a short-lived helper, which is this module.
"""

import logging
import subprocess
import sys
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct

from routines_runner.errors import RoutinesError, UnreachableError
from routines_runner.messages import failures
from routines_runner.messages.failures import InDoubtError, RefusedError
from routines_runner.system import platform
from routines_runner.system.programs import python_module, run_program

if TYPE_CHECKING:
    from apprise import NotifyBase

_HEARTBEAT_SECONDS = 10
_HELPER_SECONDS = 300  # Apprise has timeouts of its own, but pauses between a message's parts
_MOST_PARTS = 5  # roughly, since each also has the title
_CUT = "\n[Cut here; `routines logs` has the rest.]"
# The kind of an error decides whether the message is sent again, so the helper reports it.
_ERRORS = {
    kind.__name__: kind for kind in (RoutinesError, UnreachableError, RefusedError, InDoubtError)
}


class Notification(Struct, frozen=True, tag=True):
    channel: str
    address: str  # it holds a token, so no error shows it
    title: str
    body: str

    def make(self) -> None:
        import apprise

        # Its log tells how a message failed. It can hold the address, so nothing else may see it.
        apprise.logger.setLevel(logging.DEBUG)
        apprise.logger.propagate = False
        service = apprise.Apprise()
        if not service.add(self.address):
            raise RoutinesError(
                f"the channel '{self.channel}' in config.toml is not an Apprise address"
            )
        body = self.body
        if "overflow=" not in self.address:
            body = _fitted(service[0], body)
        text = apprise.NotifyFormat.TEXT
        with service.notify(body, self.title, body_format=text, log_level=logging.DEBUG) as result:
            if not result:
                log = [entry for of_service in result.results for entry in of_service.logs()]
                raise failures.of_apprise(self.channel, log)


class Heartbeat(Struct, frozen=True, tag=True):
    url: str

    def make(self) -> None:
        from http.client import HTTPException
        from urllib.request import urlopen

        try:
            urlopen(self.url, timeout=_HEARTBEAT_SECONDS).close()
        except (OSError, HTTPException, ValueError) as error:
            cause = type(error).__name__
            raise RoutinesError(f"`heartbeat_url` did not answer ({cause})") from error


Request = Notification | Heartbeat


class _Failure(Struct, frozen=True):
    kind: str
    arguments: tuple[str, ...]


def make(request: Request) -> None:
    """Make the request, or raise an error whose kind says whether it may have arrived."""
    if platform.current().forks_after_networking:
        request.make()
    elif failure := _ask_a_helper(request):
        raise _ERRORS[failure.kind](*failure.arguments)


def _ask_a_helper(request: Request) -> _Failure | None:
    argv = python_module("routines_runner.messages.online")
    try:
        done = run_program(argv, _HELPER_SECONDS, stdin=msgspec.json.encode(request).decode())
        return msgspec.json.decode(done.stdout, type=_Failure | None)
    except OSError as error:
        raise UnreachableError(f"its sender could not start ({error.strerror})") from error
    except (subprocess.TimeoutExpired, msgspec.DecodeError):
        raise InDoubtError("its sender died") from None


def _fitted(service: "NotifyBase", body: str) -> str:
    """Have a service with a limit split the text, and cut what would take too many parts."""
    from apprise import NotifyBase, OverflowMode

    if service.body_maxlen == NotifyBase.body_maxlen:  # it states none, as with mail
        return body
    service.overflow_mode = OverflowMode.SPLIT
    room = service.body_maxlen * _MOST_PARTS
    return body if len(body) <= room else body[: room - len(_CUT)] + _CUT


def _serve_as_helper() -> None:
    """Make the request that stdin holds, and write its failure or `null` to stdout."""
    request: Request = msgspec.json.decode(sys.stdin.buffer.read(), type=Request)
    failure = None
    try:
        request.make()
    except RoutinesError as error:
        failure = _Failure(type(error).__name__, error.args)
    sys.stdout.buffer.write(msgspec.json.encode(failure))


if __name__ == "__main__":
    _serve_as_helper()
