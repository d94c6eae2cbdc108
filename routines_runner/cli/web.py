"""web, token."""

from collections.abc import Callable

import typer

COMMANDS: dict[str, Callable[..., None]] = {}
GROUPS: dict[str, typer.Typer] = {}
