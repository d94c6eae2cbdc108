"""The kinds of run: what each starts from, what is kept of it, and what follows it.

To add one, write a subclass in a module here and return it from `kind_of`. Subclass `OrdinaryKind`
if it is part of the routine's life, and `TrialKind` if it is not. `RunKind` lists every step.
"""

from routines_runner.kinds.base import RunKind
from routines_runner.kinds.merge_trial import MergeTrialKind
from routines_runner.kinds.ordinary import OrdinaryKind
from routines_runner.kinds.replay import ReplayKind
from routines_runner.kinds.reply import ReplyKind
from routines_runner.kinds.trial import TrialKind
from routines_runner.models.routine import Routine
from routines_runner.models.runs import Run
from routines_runner.store.context import Context


def kind_of(run: Run) -> RunKind:
    """Return the kind of a run, which follows from how it was asked for."""
    if run.like:
        return ReplayKind(run.trial)
    if run.is_try and run.trial.merge:
        return MergeTrialKind(run.trial)
    if run.is_try:
        return TrialKind(run.trial)
    if run.request.reply:
        return ReplyKind()
    return OrdinaryKind()


def routine_of(ctx: Context, run: Run) -> Routine | None:
    """Return the routine that a run follows, as it is now. None if that is gone or invalid."""
    if own := kind_of(run).own_routine():
        return own
    return ctx.library.routine_for(run.trigger, run.routine)
