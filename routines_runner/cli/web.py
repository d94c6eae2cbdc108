"""The `web` command, which serves the pages and opens them."""

import threading
import webbrowser
from ipaddress import ip_address
from typing import Annotated

import typer

from routines_runner.cli.common import invocation
from routines_runner.cli.output import say, warn
from routines_runner.operations import access
from routines_runner.system import clock


def web(
    cli: typer.Context,
    host: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Listen here, not on 127.0.0.1.")
    ] = None,
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65_535, metavar="N", help="Listen on this port; 0 for any."),
    ] = None,
    no_open: Annotated[bool, typer.Option("--no-open", help="Only print the link.")] = False,
) -> None:
    """Open the routines of all your projects in the browser."""
    from routines_runner.web import server  # which is too slow to load for `--help`

    call = invocation(cli)
    settings = call.project.settings
    access.open_from(call.project)
    call.wants_notice = False

    def invite(address: str) -> None:
        link = access.login_link(call.store, address, clock.now())
        say(f"Log in with this link, which works once: {link}")
        if not no_open:
            link = access.login_link(call.store, address, clock.now())
            # A browser in the terminal would not return until it is closed.
            threading.Thread(target=webbrowser.open, args=[link]).start()

    if address := server.find_running(call.store, settings.web, host, port):
        say(f"The web view is running at {address}.")
        invite(address)
        return
    with server.listening(settings.web, host, port) as listener:
        say(f"Serving at {listener.address} until Ctrl-C.")
        if not ip_address(listener.socket.getsockname()[0]).is_loopback:
            warn("This is plain HTTP: whoever can read the network can take over your login.")
        invite(listener.address)
        server.serve(listener, call.store, settings)
