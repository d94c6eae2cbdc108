"""An enabled routine with an open pull request, for the tests of `follow_up`."""

from routines_runner.models.outcomes import Outcome, Reason, Status
from routines_runner.scheduling.end import end_run
from routines_runner.triggers import follow_up
from tests.support.world import configure


class Watched:
    """An enabled routine with an open pull request, and the daemon's looks at it."""

    def __init__(self, job, crank):
        self.job, self.crank = job, crank

    def open(self, **keys):
        configure('alerts = ["desktop"]')
        self.job.define(**{"deliver": "pr", "follow_up": ["reviews", "checks"], **keys})
        self.job.repo.routines("enable", "job", "--no-warmup")
        return self.job.run("echo a > a; echo Add a")

    def look(self, ahead=0):
        """Return the reply that is queued, if any."""
        ctx = self.crank.ctx(ahead)
        follow_up.poll(ctx.store, ctx.settings, ctx.now)
        queued = ctx.store.runs.unfinished(ctx.project.id, "job")
        assert len(queued) <= 1
        return queued[0].request.reply if queued else None

    def run(self, script):
        (self.job.home / "job.sh").write_text(script)
        self.crank.turn()
        return self.job.repo.history("job")[-1]

    def skip_the_run(self):
        ctx = self.crank.ctx()
        [run] = ctx.store.runs.unfinished(ctx.project.id, "job")
        end_run(ctx, run, Outcome(Status.SKIPPED, Reason.GATE, "Not the point of this test."))

    def alerts(self):
        return [m.title for m in self.crank.ctx().store.messages.all() if m.kind == "alert"]
