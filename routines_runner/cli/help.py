"""The help of a command. Typer would show each argument's Python type, such as <list[str]>."""

from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup


class Command(TyperCommand):
    """Lists an argument by its name alone. An option that takes a value needs a `metavar`."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        arguments = []
        options = []
        for parameter in self.get_params(ctx):
            record = parameter.get_help_record(ctx)
            if record is None:
                continue
            term, explanation = record
            if parameter.param_type_name == "argument":
                arguments.append((term.partition(" <")[0], explanation))
            else:
                options.append(record)
        for title, records in (("Arguments", arguments), ("Options", options)):
            if records:
                with formatter.section(title):
                    formatter.write_dl(records)


class _Group(TyperGroup):
    """Lists each subcommand with all of its help, which Typer would cut off."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, each.help) for name, each in self.commands.items()])


def group(help: str) -> typer.Typer:
    """Return a command that has subcommands."""
    return typer.Typer(help=help, cls=_Group, no_args_is_help=True)
