"""The typer application. It loads only the command that is asked for, so that it starts quickly."""

from collections.abc import Iterator, Mapping
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperGroup
from typer.main import get_group

from routines_runner import __version__
from routines_runner.cli.commands import COMMANDS, GROUPS
from routines_runner.cli.help import Command
from routines_runner.cli.invocation import invocation

_HELP = ["-h", "--help"]


def build_app() -> typer.Typer:
    return typer.Typer(
        name="routines",
        help="Run the Markdown files in .claude/routines/ on a schedule, each with a fresh agent.",
        cls=_Routines,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": _HELP, "max_content_width": 100},
        callback=_options,
    )


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"routines {__version__}")
        raise typer.Exit


def _options(
    cli: typer.Context,
    folder: Annotated[
        str, typer.Option("-C", metavar="DIR", help="Work in this folder.", show_default=False)
    ] = ".",
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    invocation(cli).folder = Path(folder)
    invocation(cli).wants_notice = cli.invoked_subcommand != "doctor"


class _Routines(TyperGroup):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.commands = _LoadedOnDemand()  # type: ignore[assignment]  # nothing adds to it

    def format_options(self, ctx: Any, formatter: Any) -> None:
        """Put the commands first, in their groups."""
        width = max(map(len, COMMANDS))
        for title, group in GROUPS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), line) for name, (_, line) in group.items()])
        super().format_options(ctx, formatter)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        """Leave out the plain list that would follow the options."""


class _LoadedOnDemand(Mapping[str, Any]):
    def __getitem__(self, name: str) -> Any:
        module, attribute = COMMANDS[name].split(".")
        command = getattr(import_module(f"routines_runner.cli.{module}"), attribute)
        holder = typer.Typer(rich_markup_mode=None)
        if isinstance(command, typer.Typer):
            holder.add_typer(command, name=name)
        else:
            holder.command(name, cls=Command)(command)
        return get_group(holder).commands[name]

    def __iter__(self) -> Iterator[str]:
        return iter(COMMANDS)

    def __len__(self) -> int:
        return len(COMMANDS)
