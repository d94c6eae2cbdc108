"""Every command, by its group in the help. Only the one that is asked for is imported."""

from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from routines_runner import __version__
from routines_runner.cli.common import invocation
from routines_runner.cli.output import say

_GROUPS = {
    "Everyday": {
        "new": "routine_files.new",
        "trigger": "runs.trigger",
        "enable": "switches.enable",
        "list": "queries.list_routines",
        "logs": "runs.logs",
    },
    "Review what runs did": {
        "inbox": "review.inbox",
        "diff": "review.diff",
        "reply": "replies.reply",
        "thread": "replies.thread",
        "dismiss": "replies.dismiss",
        "accept": "review.accept",
        "reject": "review.reject",
        "approve": "review.approve",
        "deny": "review.deny",
        "open": "review.open_session",
        "web": "web.web",
    },
    "Look closer": {
        "why": "health.why",
        "doctor": "health.doctor",
        "show": "queries.show",
        "history": "queries.history",
        "next": "queries.next_times",
        "stats": "queries.stats",
        "memory": "memory.notes",
        "items": "memory.items",
    },
    "Control runs": {
        "disable": "switches.disable",
        "cancel": "runs.cancel",
        "pause": "switches.pause",
        "resume": "switches.resume",
        "remind": "later.remind",
        "loop": "later.loop",
    },
    "Write routines": {
        "init": "routine_files.init",
        "catalog": "routine_files.list_templates",
        "check": "routine_files.check",
        "import": "integrations.import_routines",
        "export": "integrations.export",
        "schema": "routine_files.print_schema",
        "mcp": "integrations.mcp",
    },
    "Look after the machine": {
        "gc": "health.gc",
        "forget": "health.forget",
        "worker": "fleet.worker",
        "daemon": "daemon.app",
        "sandbox": "sandbox.app",
        "secret": "secret.app",
        "token": "web.token_app",
        "fleet": "fleet.app",
    },
}
HELP = ("-h", "--help")
COMMANDS = {name: (group, at) for group, names in _GROUPS.items() for name, at in names.items()}


def build_app(wanted: str | None = None) -> typer.Typer:
    """With all commands, or with the wanted one alone and no option but its own.

    For any option that is more than a flag, and for `--help`, typer loads pydantic, which is slow.
    """
    alone = wanted is not None
    app = typer.Typer(
        name="routines",
        help="Run the Markdown files in .claude/routines/ on a schedule, each with a fresh agent.",
        no_args_is_help=True,
        add_completion=not alone,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": [] if alone else [*HELP]},
        callback=_begin if alone else _options,
    )
    for name, (group, place) in COMMANDS.items():
        if name == wanted or not alone:
            module, attribute = place.split(".")
            command = getattr(import_module(f"routines_runner.cli.{module}"), attribute)
            if isinstance(command, typer.Typer):
                app.add_typer(command, name=name, rich_help_panel=group)
            else:
                app.command(name, rich_help_panel=group)(command)
    return app


def _show_version(wanted: bool) -> None:
    if wanted:
        say(f"routines {__version__}")
        raise typer.Exit


def _options(
    cli: typer.Context,
    folder: Annotated[
        Path, typer.Option("-C", metavar="DIR", help="Work in this folder.", show_default=False)
    ] = Path(),
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    invocation(cli).folder = folder
    _begin(cli)


def _begin(cli: typer.Context) -> None:
    invocation(cli).wants_notice = cli.invoked_subcommand != "doctor"
