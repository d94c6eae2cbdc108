"""The server's process: one per user, found by the address in its lock file."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

import uvicorn
from msgspec import Struct
from starlette.applications import Starlette

from routines_runner.errors import RoutinesError, UsageError
from routines_runner.operations import administration
from routines_runner.settings import Settings, Web, address_of
from routines_runner.store.state import Store
from routines_runner.system import locks, paths
from routines_runner.system.clock import wait_for
from routines_runner.views import addresses
from routines_runner.web.app import create_app
from routines_runner.web.site import Site

_LOCK_SECONDS = 1  # others hold the lock for an instant, to see whether it is free
_START_SECONDS = 30
_STOP_SECONDS = 3


class Listener(Struct, frozen=True):
    socket: socket.socket
    host: str
    address: str


def find_running(store: Store, web: Web, host: str | None, port: int | None) -> str | None:
    """Return the address of the server that runs, or that the daemon is meant to keep running."""
    address = addresses.running_at()
    if address is None and web.enabled and (host, port) == (None, None):
        address = _started_by_the_daemon(store)
    if address:
        running = urlsplit(address)
        wanted = address_of(host or running.hostname or "", port or running.port or 0)
        if wanted != address:
            raise UsageError(
                f"the web view is running at {address} already; "
                "leave out --host and --port to open it, or stop it first"
            )
    return address


@contextmanager
def listening(web: Web, host: str | None = None, port: int | None = None) -> Iterator[Listener]:
    host = host or web.host
    port = web.port if port is None else port
    lock = locks.wait_for_lock(addresses.lock_file(), _LOCK_SECONDS)
    if lock is None:
        raise RoutinesError("the web view is running already; `routines web` opens it")
    with lock:
        lock.truncate(0)
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            bound = socket.create_server((host, port), family=family)
        except (OSError, TypeError) as error:  # the second for what cannot be a host's name
            cause = str(getattr(error, "strerror", None) or error).partition(" (while")[0]
            raise RoutinesError(
                f"cannot listen on {host} port {port}: {cause}; "
                "change --host or --port, or `host` or `port` under [web] in config.toml"
            ) from None
        with bound:
            address = address_of(host, bound.getsockname()[1])
            lock.write(address.encode())
            yield Listener(bound, host, address)


def serve(listener: Listener, store: Store, settings: Settings) -> None:
    """Serve until a signal comes."""
    site = Site(store, settings, listener.host, listener.address, lambda: server.should_exit)
    server: uvicorn.Server = uvicorn.Server(configuration(create_app(site)))
    server.run([listener.socket])


def configuration(app: Starlette) -> uvicorn.Config:
    return uvicorn.Config(
        app,
        log_config=None,
        access_log=False,  # it would hold login links
        lifespan="off",
        ws="none",
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=_STOP_SECONDS,
    )


def _started_by_the_daemon(store: Store) -> str:
    administration.start_daemon(store)
    if address := wait_for(addresses.running_at, _START_SECONDS):
        return address
    raise RoutinesError(f"the daemon did not start the web view; see {paths.daemon_log()}")
