"""The real scheduling code and store, with a clock that the test turns and no processes."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

from routines_runner.models.outcomes import Outcome, Reason, Status
from routines_runner.models.plan import RunResult, Usage
from routines_runner.operations import switches
from routines_runner.operations.projects import open_project, registered
from routines_runner.scheduling.claim import start_ready
from routines_runner.scheduling.settle import settle
from routines_runner.settings import load_settings
from routines_runner.store.context import Context
from routines_runner.system import clock, paths, timeline
from routines_runner.triggers.schedule import fire_due

START = datetime(2027, 1, 4, 8, 0, tzinfo=UTC)  # a Monday


def configure(text):
    paths.state_folder()
    paths.config_file().write_text(text)


def let_time_pass(**delta):
    """Return a later time, which the machine has been up to see, unlike a jump of the clock."""
    later = clock.now() + timedelta(**delta)
    timeline.save(timeline.Timeline(later.timestamp(), clock.uptime()))
    return later


def result(reason=None, cost=None, model=None, estimated=False, **fields):
    failed = reason not in (None, "quiet")
    outcome = Outcome(
        Status.FAILED if failed else Status.SUCCEEDED, reason and Reason(reason), "So."
    )
    usage = Usage(cost_usd=cost, model=model, estimated=estimated)
    return RunResult(outcome=outcome, usage=usage, **fields)


def _folder_with_a_stand_in(engine):
    """Nothing is started in a `World`, so an empty program does for an installed agent."""
    folder = Path.home() / "stand-ins" / engine
    folder.mkdir(parents=True, exist_ok=True)
    (folder / engine).touch(0o700)
    return folder


class World:
    def __init__(self, repo, now=START):
        self.repo, self.now, self.launched = repo, now, []
        ctx = registered(open_project(repo.root))
        self.store, self.project = ctx.store, ctx.project

    @property
    def ctx(self):
        return Context.of(self.store, self.project, load_settings(), self.now)

    def write(self, name="job", **keys):
        self.repo.routine(name, "Do the job.", **{"frequency": "1h", **keys})

    def arm(self, name="job", *, pin=False, **keys):
        self.write(name, **keys)
        routine = self.ctx.library.require(name).valid()
        switch = switches.arm(self.ctx, routine, routine.triggers, pin=pin)[0]
        if not routine.is_agent:
            return switch
        search_path = f"{switch.search_path}:{_folder_with_a_stand_in(routine.engine)}"
        return self.store.switches.update(switch, search_path=search_path)

    def advance(self, **delta):
        """Jump ahead, as after a sleep, and do what the daemon would."""
        self.now += timedelta(**delta)
        ctx = self.ctx
        fire_due(ctx)
        while start_ready(ctx, lambda run, lock: self.launched.append(run)):
            pass

    def finish(self, reason=None, name="job", **fields):
        """End the attempt that the routine is running."""
        run = next(run for run in self.store.runs.running() if run.routine == name)
        settle(self.ctx, self.store.plans.get(run.id), result(reason, **fields))
        return self.store.runs.fresh(run)

    def run_once(self, reason=None, name="job", **fields):
        self.advance(hours=1)
        return self.finish(reason, name, **fields)

    def runs(self, name="job"):
        """In the order in which they were queued."""
        own = self.project.id, name
        return [run for run in self.store.runs.all() if (run.project, run.routine) == own]

    def verdicts(self, name="job"):
        return [run.verdict for run in self.runs(name)]

    def switch(self, name="job"):
        return self.ctx.switch(name)

    def alerts(self):
        return [message.title for message in self.store.messages.all() if message.kind == "alert"]
