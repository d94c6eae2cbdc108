"""The typer application. It loads only the command that is asked for, so that it starts quickly."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperGroup
from typer.main import get_group

from routines_runner import __version__
from routines_runner.cli.commands import COMMANDS, GROUPS
from routines_runner.cli.invocation import invocation

_HELP = ["-h", "--help"]
_TEXT = (str, list[str])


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

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _spare_pydantic(self)
        return super().parse_args(ctx, args)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, COMMANDS))
        for title, group in GROUPS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), line) for name, (_, line) in group.items()])


class _LoadedOnDemand(Mapping[str, Any]):
    def __getitem__(self, name: str) -> Any:
        module, attribute = COMMANDS[name].split(".")
        command = getattr(import_module(f"routines_runner.cli.{module}"), attribute)
        holder = typer.Typer(rich_markup_mode=None)
        if isinstance(command, typer.Typer):
            holder.add_typer(command, name=name)
        else:
            holder.command(name)(command)
        loaded = get_group(holder).commands[name]
        _adjust(loaded)
        for inner in getattr(loaded, "commands", {}).values():
            _adjust(inner)
            inner.short_help = inner.help  # or a long one is cut off
        return loaded

    def __iter__(self) -> Iterator[str]:
        return iter(COMMANDS)

    def __len__(self) -> int:
        return len(COMMANDS)


def _adjust(command: Any) -> None:
    _spare_pydantic(command)
    for parameter in command.params:
        if parameter.metavar is None or parameter.param_type_name == "argument":
            parameter.display_type_rich = partial(_name_of_value, parameter)


def _name_of_value(parameter: Any, ctx: Any) -> str:
    """For the help, where typer would give a Python type, such as <list[str]>."""
    kind = parameter.type_descriptor
    if parameter.param_type_name == "argument":
        return ""
    if kind.is_choice:
        return "|".join(kind.choices)
    return "N" if kind.annotation is int else "PATH" if kind.is_path else "TEXT"


def _spare_pydantic(command: Any) -> None:
    for parameter in command.get_params(typer.Context(command, help_option_names=_HELP)):
        parameter.get_runtime_param = _Check(parameter.get_runtime_param)


class _Check:
    """typer loads pydantic, which takes 100 ms, even for text or for an option's own default."""

    def __init__(self, typers_own: Callable[[], Any]) -> None:
        self._typers_own = typers_own

    def __call__(self) -> "_Check":
        return self

    def coerce(self, value: object, param: Any, ctx: Any) -> object:
        if value is None or value is param.default or param.type_descriptor.annotation in _TEXT:
            return value
        return self._typers_own().coerce(value, param=param, ctx=ctx)
