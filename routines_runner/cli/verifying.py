"""The `check --verify` command, which runs the routines' `verify`."""

from collections.abc import Sequence
from functools import partial

from routines_runner.cli.live import LiveView, attend_until_over
from routines_runner.cli.output import quote, say, warn
from routines_runner.definition.problems import Problem
from routines_runner.operations import tries, verifying
from routines_runner.operations.projects import registered
from routines_runner.store.context import Context
from routines_runner.system import clock


def run_on_the_base(ctx: Context, names: Sequence[str], *, as_json: bool) -> list[Problem]:
    """Run each set of commands in turn, show the end of a failure, and return the problems."""
    tell = warn if as_json else say
    problems: list[Problem] = []
    for definition in verifying.to_verify(ctx, names):
        tell(verifying.introduction(definition))
        ctx = registered(ctx).at(clock.now())
        queue = partial(tries.queue, ctx, verifying.prepare(ctx, definition))
        [run], interrupted = attend_until_over(ctx, queue, LiveView(ctx, silent=True).update)
        if interrupted:
            raise KeyboardInterrupt
        if run.succeeded:
            tell("That passed.")
        elif run.diagnostics and not as_json:
            quote(run.diagnostics.rstrip())
        problems += verifying.problems(definition, run)
    return problems
