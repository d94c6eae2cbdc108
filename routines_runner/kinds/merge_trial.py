"""A try that runs `setup` and `verify` on what `accept` is about to make."""

from routines_runner.kinds.trial import TrialKind
from routines_runner.models.plan import RunPlan
from routines_runner.models.work import Start
from routines_runner.store.context import Context


class MergeTrialKind(TrialKind):
    def start(self, ctx: Context, plan: RunPlan) -> Start:
        """Return the merge as unreviewed work on the base, which a sandbox and its cache go by."""
        assert self.trial.merge
        return self.trial.merge
