"""A bare remote and its members, each with a clone and a state folder of its own."""

import json
import os
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

from routines_runner.operations import switches
from routines_runner.operations.projects import open_project, registered
from routines_runner.scheduling.claim import start_ready
from routines_runner.system import clock, paths
from routines_runner.team import membership
from routines_runner.triggers.schedule import fire_due
from tests.support.repo import Repo
from tests.support.waiting import eventually

REF = "refs/routine-team/job"


@dataclass
class Member(Repo):
    team: "Team"
    name: str

    @contextmanager
    def machine(self):
        before = os.environ["ROUTINES_HOME"]
        os.environ["ROUTINES_HOME"] = str(self.team.folder / f"{self.name}-state")
        try:
            yield
        finally:
            os.environ["ROUTINES_HOME"] = before

    @contextmanager
    def ctx(self):
        """At the team's time."""
        with self.machine():
            ctx = open_project(self.root).at(self.team.now)
            try:
                yield ctx
            finally:
                ctx.store.database.close()

    def routines(self, *arguments, code=0):
        with self.machine():
            return super().routines(*arguments, code=code)

    def enable(self, *options, name="job"):
        said = self.routines("enable", name, "--no-warmup", *options).out
        with self.ctx() as ctx:  # `enable` goes by the real clock
            switch = ctx.switch(name)
            ctx.store.switches.update(switch, next_due=switch.armed.cadence.next_after(ctx.now))
        return said

    def join(self, pin=False):
        """The part of `enable` that most tests need, at a third of its cost."""
        with self.ctx() as ctx:
            routine = ctx.library.on_remote("job", "origin/main").valid()
            switches.arm(registered(ctx), routine, routine.triggers, pin=pin)

    def approve_guidance(self, name="job"):
        version = self.json("memory", name)["team_guidance_version"]
        self.routines("memory", name, "--approve", version)

    def push(self, body="", /, name="job", **keys):
        """Write the shared routine, and push it."""
        self.git("pull", "-q", "--rebase")
        self.routine(name, body, **{"shared": True, "frequency": "1h", **keys})
        self.git("push", "-q")

    def start(self):
        with self.ctx() as ctx:
            fire_due(ctx)
            start_ready(ctx, self.team.launch)

    def turn(self):
        """Do what the daemon would now, to the end. Return how the latest run stands."""
        with self.ctx() as ctx:
            fire_due(ctx)

            while self._run_what_is_ready(ctx):
                pass
            own = [run for run in ctx.store.runs.all() if run.due_count]
            return own[-1].verdict if own else None

    def _run_what_is_ready(self, ctx):
        attempts = paths.state_folder("attempts")
        started = start_ready(ctx.at(ctx.now), self.team.launch)
        eventually(lambda: not (ctx.store.runs.running() or any(attempts.iterdir())))
        return started

    def poll(self):
        with self.ctx() as ctx:
            membership.poll(ctx.store, ctx.settings, ctx.now)

    def runs(self):
        with self.ctx() as ctx:
            return ctx.store.runs.all()


class Team:
    def __init__(self, folder, fork_server=None):
        self.folder = folder
        self._fork_server = fork_server
        # What the members' daemons take for the time: the last whole hour, until a test moves it.
        self.now = clock.now().replace(minute=0, second=1, microsecond=0)
        first = Repo.create(folder / "first")
        first.git("clone", "-q", "--bare", "--template=", first.root, folder / "remote.git")
        self.remote = Repo(folder / "remote.git")
        self.remote.git("config", "receive.autoGC", "false")

    def launch(self, run, lock):
        self._fork_server.launch(run, lock, self.now)

    def member(self, name):
        root = self.folder / name
        named = ("-c", f"routines.member={name}")
        self.remote.git("clone", "-q", "--template=", *named, self.remote.root, root)
        return Member(root.resolve(), self, name)

    def of_one(self, body="", /, **keys):
        ann = self.member("ann")
        ann.push(body, **keys), ann.join()
        return ann

    def of_two(self, body="", /, **keys):
        """Ann pushes the routine, and both join. Bob fetches it, and never pulls."""
        bob, ann = self.member("bob"), self.of_one(body, **keys)
        bob.git("fetch", "-q"), bob.join()
        return ann, bob

    def advance(self, **delta):
        self.now += timedelta(**delta)

    def record(self, ref=REF):
        return json.loads(self.remote.git("cat-file", "blob", f"{ref}:record.json"))

    @contextmanager
    def offline(self):
        away = self.remote.root.rename(self.folder / "away.git")
        try:
            yield
        finally:
            away.rename(self.remote.root)
