"""web, token."""

import threading
from ipaddress import ip_address
from typing import Annotated

import typer

from routines_runner.cli.common import AsJson, invocation, project
from routines_runner.cli.layout import print_table
from routines_runner.cli.output import print_fields, print_json, say, warn
from routines_runner.errors import UsageError, command
from routines_runner.operations import tokens, web_access
from routines_runner.operations.authority import require_a_person
from routines_runner.operations.projects import registered
from routines_runner.store.context import Context
from routines_runner.store.credentials import FireToken, Webhook
from routines_runner.system import clock
from routines_runner.views.lookup import routine_name

Routine = Annotated[str | None, typer.Argument(help="The routine, unless --github is given.")]
ForGitHub = Annotated[bool, typer.Option("--github", help="The secret of the project's webhook.")]

token_app = typer.Typer(help="Let other programs and GitHub fire routines.", no_args_is_help=True)


def web(
    cli: typer.Context,
    host: Annotated[str | None, typer.Option(help="Listen here, not on 127.0.0.1.")] = None,
    port: Annotated[
        int | None, typer.Option(min=0, max=65_535, help="Listen on this port; 0 for any.")
    ] = None,
    no_open: Annotated[bool, typer.Option("--no-open", help="Only print the link.")] = False,
) -> None:
    """Open the routines of all your projects in the browser."""
    from routines_runner.web import server

    ctx = project(cli)
    require_a_person(ctx.store, "log in to the web view")
    if ctx.project.git_dir or ctx.project.routines.is_dir():
        web_access.remember(registered(ctx))
    invocation(cli).wants_notice = False

    def invite(address: str) -> None:
        say(f"Log in with this link, which works once: {_link(ctx, address)}")
        if not no_open:
            import webbrowser

            # A browser in the terminal would not return until it is closed.
            opening = threading.Thread(target=webbrowser.open, args=[_link(ctx, address)])
            opening.start()

    if address := server.find_running(ctx, host, port):
        say(f"The web view is running at {address}.")
        invite(address)
        return
    with server.listening(ctx.settings.web, host, port) as listener:
        say(f"Serving at {listener.address} until Ctrl-C.")
        if not ip_address(listener.socket.getsockname()[0]).is_loopback:
            warn("This is plain HTTP: whoever can read the network can take over your login.")
        invite(listener.address)
        server.serve(listener, ctx.store, ctx.settings)


@token_app.command()
def create(
    cli: typer.Context,
    name: Routine = None,
    github: ForGitHub = False,
    as_json: AsJson = False,
) -> None:
    """Print a routine's URL and a new token, once. It replaces the one before."""
    name = _one_of(name, github)
    issued = (
        tokens.create_token(project(cli), name) if name else tokens.create_webhook(project(cli))
    )
    if as_json:
        print_json({"url": issued.url, "token": issued.token})
        return
    ctx, kind = invocation(cli).refreshed(), "token" if name else "secret"
    print_fields([("URL", issued.url), (kind.capitalize(), issued.token)])
    earlier = " The one before no longer works." if issued.replaced else ""
    say("", f"The {kind} is not shown again.{earlier}")
    if not name:
        say("Add both to the repository's webhooks, or pass them to `gh webhook forward`.")
    elif not ctx.enabled_switch(routine_name(ctx, name)):
        say(f"{name} is off, and fires only after {command('enable', name)}.")
    if not (web_access.running_at() or ctx.settings.web.enabled):
        say("Nothing listens yet: run `routines web`, or set `enabled = true` under [web].")


@token_app.command("list")
def list_tokens(cli: typer.Context, as_json: AsJson = False) -> None:
    """List the URLs, never the tokens."""
    ctx = project(cli)
    webhook = ctx.store.webhooks.of_project(ctx.project.id)
    found: list[tuple[str | None, FireToken | Webhook]] = [
        *((token.routine, token) for token in ctx.store.tokens.of_project(ctx.project.id)),
        *([(None, webhook)] if webhook else []),
    ]
    rows = [(name, each.created_at, tokens.url_of(ctx, each)) for name, each in found]
    if as_json:
        print_json([{"routine": n, "created_at": clock.iso(at), "url": url} for n, at, url in rows])
    elif rows:
        cells = ((name or "(GitHub)", clock.stamp(at), url) for name, at, url in rows)
        print_table(("ROUTINE", "CREATED", "URL"), cells)
    else:
        say("There are no tokens; `routines token create NAME` makes one.")


@token_app.command()
def revoke(cli: typer.Context, name: Routine = None, github: ForGitHub = False) -> None:
    """End a routine's token."""
    if name := _one_of(name, github):
        is_off = tokens.revoke_token(project(cli), name)
        off = " Nothing else fires it, so it is now off." if is_off else ""
        say(f"The token of {name} no longer works.{off}")
    else:
        tokens.revoke_webhook(project(cli))
        say("The webhook's secret no longer works.")


def _link(ctx: Context, address: str) -> str:
    return web_access.login_link(ctx.store, address, clock.now())


def _one_of(name: str | None, github: bool) -> str | None:
    if bool(name) == github:
        raise UsageError("name a routine, or give --github for the whole project's webhook")
    return name
