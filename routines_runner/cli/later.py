"""The `remind` and `loop` commands, which run a prompt that has no file."""

from typing import Annotated

import typer

from routines_runner.cadence.durations import looks_like_duration
from routines_runner.cli.common import AsJson, invocation, project
from routines_runner.cli.output import present, print_json
from routines_runner.cli.runs import present_run
from routines_runner.models.routine import Permissions
from routines_runner.operations import later
from routines_runner.views import status
from routines_runner.views.json_views import routine_json

Engine = Annotated[str | None, typer.Option(metavar="NAME", help="The agent CLI.")]
Model = Annotated[str | None, typer.Option(metavar="NAME", help="The model.")]
Level = Annotated[
    Permissions | None,
    typer.Option(metavar="|".join(Permissions), help="What the agent may do; edit by default."),
]
Tools = Annotated[
    str | None, typer.Option(metavar="TOOLS", help="Tools to approve, such as 'Bash(gh *)'.")
]
Budget = Annotated[str | None, typer.Option(metavar="USD", help="The most US dollars for one run.")]


def remind(
    cli: typer.Context,
    when: Annotated[str, typer.Argument(help="Such as 'in 45 minutes' or 'tomorrow 9am'.")],
    prompt: Annotated[list[str], typer.Argument(help="What the agent should do then.")],
    engine: Engine = None,
    model: Model = None,
    permissions: Level = None,
    allowed_tools: Tools = None,
    budget: Budget = None,
    as_json: AsJson = False,
) -> None:
    """Run a prompt once, later, with no file. By default it may edit the files in your checkout."""
    ctx = project(cli)
    keys = _keys(engine, model, permissions, allowed_tools, budget)
    present_run(ctx, later.remind(ctx, when, " ".join(prompt), keys), as_json=as_json)


def loop(
    cli: typer.Context,
    words: Annotated[
        list[str] | None,
        typer.Argument(metavar="[INTERVAL] [PROMPT]", help="Such as: 5m 'check the deploy'."),
    ] = None,
    max_runs: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="End after this many runs.")
    ] = None,
    session: Annotated[
        str | None, typer.Option(metavar="ID", help="Continue this agent session.")
    ] = None,
    engine: Engine = None,
    model: Model = None,
    permissions: Level = None,
    allowed_tools: Tools = None,
    budget: Budget = None,
    as_json: AsJson = False,
) -> None:
    """Repeat a prompt in one agent session, for 7 days at most.

    With no interval it paces itself. With no prompt it reads .claude/loop.md.
    """
    words = list(words or ())
    interval = None
    if words and (looks_like_duration(words[0]) or words[0].isdecimal()):
        interval = words.pop(0)
    prompt = " ".join(words) if words else None
    keys = _keys(engine, model, permissions, allowed_tools, budget)
    ctx = project(cli)
    report = later.start_loop(ctx, interval, prompt, keys, max_runs=max_runs, session=session)
    if as_json:
        ctx = invocation(cli).refreshed()
        print_json(routine_json(ctx, status.show(ctx, report.result.routine)))
    else:
        present(report)


def _keys(*values: str | None) -> dict[str, object]:
    names = ("engine", "model", "permissions", "allowed_tools", "budget")
    return dict(zip(names, values, strict=True))
