"""remind, loop."""

from typing import Annotated

import typer

from routines_runner.cadence.durations import looks_like_duration
from routines_runner.cadence.words import describe
from routines_runner.cli.common import AsJson, invocation, project
from routines_runner.cli.output import print_json, say
from routines_runner.cli.runs import confirm_later
from routines_runner.errors import command
from routines_runner.models.routine import Permissions
from routines_runner.operations import later
from routines_runner.system import clock
from routines_runner.system.text import counted
from routines_runner.triggers.later import parse_when
from routines_runner.views import descriptions, status
from routines_runner.views.json_views import routine_json

Engine = Annotated[str | None, typer.Option(help="The agent CLI.")]
Model = Annotated[str | None, typer.Option(help="The model.")]
Level = Annotated[Permissions | None, typer.Option(help="What the agent may do; edit by default.")]
Tools = Annotated[str | None, typer.Option(help="Tools to approve, such as 'Bash(gh *)'.")]
Budget = Annotated[str | None, typer.Option(help="The most US dollars for one run.")]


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
    run = later.remind(ctx, parse_when(when, ctx.now), " ".join(prompt), keys)
    confirm_later(ctx, run, as_json=as_json)
    if not as_json:
        ctx = invocation(cli).refreshed().at(ctx.now)
        routine = ctx.library.require(run.routine).valid()
        say(" ".join(descriptions.powers(ctx.project, routine)))


def loop(
    cli: typer.Context,
    words: Annotated[
        list[str] | None,
        typer.Argument(metavar="[INTERVAL] [PROMPT]", help="Such as: 5m 'check the deploy'."),
    ] = None,
    max_runs: Annotated[int | None, typer.Option(min=1, help="End after this many runs.")] = None,
    session: Annotated[str | None, typer.Option(help="Continue this agent session.")] = None,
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
    timed = bool(words) and (looks_like_duration(words[0]) or words[0].isdecimal())
    interval = words.pop(0) if timed else None
    keys = _keys(engine, model, permissions, allowed_tools, budget)
    prompt = " ".join(words) if words else None
    switch = later.start_loop(
        project(cli), interval, prompt, keys, max_runs=max_runs, session=session
    )
    ctx = invocation(cli).refreshed()
    overview = status.show(ctx, switch.routine)
    if as_json:
        print_json(routine_json(ctx.store, overview))
        return
    assert switch.loop and overview.routine
    runs = f", after {counted(max_runs, 'run')}" if max_runs else ""
    say(
        f"{switch.routine} runs now, and then {describe(switch.armed.cadence)}.",
        " ".join(descriptions.powers(ctx.project, overview.routine)),
        f"It ends on {clock.stamp(switch.loop.expires_at)}{runs}, "
        f"or with {command('disable', switch.routine)}.",
    )


def _keys(*values: str | None) -> dict[str, object]:
    names = ("engine", "model", "permissions", "allowed_tools", "budget")
    return dict(zip(names, values, strict=True))
