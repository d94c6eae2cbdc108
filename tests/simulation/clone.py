"""One person's machine: a clone, a state folder, a daemon and its supervisors."""

import hashlib
import os
from contextlib import ExitStack
from pathlib import Path

from routines_runner.daemon import backlogs, housekeeping
from routines_runner.debts import paying
from routines_runner.errors import RoutinesError
from routines_runner.operations.projects import open_project
from routines_runner.scheduling.claim import start_ready
from routines_runner.supervisor import recovery
from routines_runner.supervisor.caller import Caller
from routines_runner.system import paths
from routines_runner.team import membership
from routines_runner.triggers.schedule import fire_due
from tests.simulation import ledger, machine
from tests.simulation.supervisors import Supervisor
from tests.support.github import gh_script
from tests.support.repo import Repo

_REMOTE = "../line.git"  # a link, which is gone while this machine is offline
_LISTING_POINTS = "SELECT * FROM marks WHERE name = 'listed'"
_CLOSED_KEYS = "SELECT label FROM closed_keys"
_OPEN = ("draft", "pending", "sending")
_NOT_THE_OWNERS = (".git", "documents")


class Clone:
    def __init__(self, world, name):
        self.world = world
        self.name = name
        self.folder = world.folder / name
        self.repo = Repo(self.folder / "project")
        self.names = {letter: spec.name for letter, spec in world.specs.items()}  # in its state
        self.wants_on = set()  # the letters that its owner has enabled, and not disabled
        self.supervisors = []
        self.advanced = None  # the run whose supervisor was the last to go on
        self.disk_is_full = False
        self.has_noticed_the_clock = True
        self._callers = {}
        self._context = None
        self._set_up()

    def _set_up(self):
        (self.folder / "state").mkdir(parents=True)
        (self.folder / "state/config.toml").write_text(self.world.config)
        self._install_programs()
        self.go_online()
        named = ("-c", f"routines.member={self.name}")
        self.world.remote.git("clone", "-q", "--template=", *named, ".", self.repo.root)
        self.repo.git("remote", "set-url", "origin", _REMOTE)
        self.repo.git("branch", "mine")
        self.repo.write("README.md", "Put aside.\n")
        self.repo.git("stash", "-q")
        self.repo.write("draft.txt", "Not committed.\n")

    def _install_programs(self):
        programs = self.folder / "bin"
        programs.mkdir()
        for script in ("job.sh", "list.sh", "send.sh", "verify.sh"):
            (programs / script).symlink_to(Path(__file__).with_name(script))
        (programs / "claude").symlink_to(programs / "job.sh")
        if self.world.github:
            offline = f'[ -e {self.folder}/line.git ] || {{ echo "no route to host" >&2; exit 1; }}'
            trace = '[ -z "$GIT_TRACE" ] || echo "gh pr" >> "$GIT_TRACE"'
            real = gh_script("debian", self.world.github, _REMOTE)
            (programs / "gh").write_text(f"#!/bin/sh\n{trace}\n{offline}\n{real}\n")
            (programs / "gh").chmod(0o755)

    def sit_down(self):
        """Let all that follows happen on this machine."""
        os.environ["ROUTINES_HOME"] = str(self.folder / "state")
        os.environ["PATH"] = f"{self.folder / 'bin'}:{self.world.search_path}"
        os.environ["SIM_CLONE"] = self.name
        machine.conditions.disk_is_full = self.disk_is_full

    @property
    def ctx(self):
        self.sit_down()
        if self._context is None:
            self._context = open_project(self.repo.root)
        return self._context.at(machine.conditions.now)

    def routines(self, *arguments):
        """Use the command line. It may refuse."""
        self.sit_down()
        output = self.repo.routines(*arguments, code=None)
        self.forget_project()  # which may have been registered, or moved
        return output

    def json(self, *arguments):
        self.sit_down()
        return self.repo.json(*arguments)

    def close_state(self):
        if self._context:
            self._context.store.database.close()

    def forget_project(self):
        self.close_state()
        self._context = None

    # What goes wrong.

    @property
    def is_online(self):
        return (self.folder / "line.git").exists()

    def go_online(self):
        (self.folder / "line.git").symlink_to(self.world.remote.root)

    def go_offline(self):
        (self.folder / "line.git").unlink()

    @property
    def is_broken(self):
        """Whether it lacks a program that `setup` needs."""
        return (self.folder / "broken").exists()

    # Its processes.

    def launch(self, run, lock):
        self.supervisors.append(Supervisor(run, lock))

    def as_caller(self, queue):
        """Queue a person's run, and wait for it in the background as their command would."""
        with ExitStack() as stack:
            caller = stack.enter_context(Caller.open())
            try:
                queue(caller)
            except RoutinesError:  # it was refused
                return
            self._callers[caller.name] = (caller, stack.pop_all())
        self.forget_project()
        self._guarded(self._start_for_callers)

    def take_turn(self, *, fires=True):
        """Do once all that the daemon does. With `fires` off, no due time is looked at."""
        ctx = self.ctx
        store = ctx.store
        self._guarded(lambda: recovery.recover_all(store, ctx.settings))
        if not self.has_noticed_the_clock:
            self._guarded(lambda: housekeeping.tidy(store, ctx.settings, ctx.now))
            self.has_noticed_the_clock = not self.disk_is_full
        self._guarded(lambda: backlogs.poll(store, ctx.settings, ctx.now))
        if fires:
            self._guarded(lambda: fire_due(self.ctx))
        self._guarded(lambda: start_ready(self.ctx, self.launch))
        self._guarded(self._start_for_callers)
        self._guarded(lambda: paying.pay_due(store, ctx.settings, ctx.now))
        self._guarded(lambda: membership.poll(store, ctx.settings, ctx.now))

    def _start_for_callers(self):
        for name, (_, stack) in list(self._callers.items()):
            if all(run.ended for run in self.ctx.store.runs.of_caller(name)):
                stack.close()
                del self._callers[name]
            else:
                paths.caller_lock(name).touch()
                start_ready(self.ctx, self.launch, name)

    def _guarded(self, job):
        try:
            job()
        except (RoutinesError, OSError) as error:
            assert self.disk_is_full, f"a chore failed with nothing wrong: {error}"

    @property
    def has_callers(self):
        return bool(self._callers)

    @property
    def descriptors(self):
        held = [caller._lock.fileno() for caller, _ in self._callers.values()]
        return held + [each for supervisor in self.supervisors for each in supervisor.descriptors]

    def shut_down(self):
        self.sit_down()
        for supervisor in self.supervisors:
            supervisor.kill()
        for _, stack in self._callers.values():
            stack.close()
        self.forget_project()

    # What it has.

    def look(self):
        """Read its state and its repository, for the steps to choose from and the checks to see."""
        store = self.ctx.store
        self.runs = {run.id: run for run in store.runs.all()}
        self.items = store.items.all()
        self.proposals = store.proposals.all()
        self.messages = store.messages.all()
        self.requests = {m.channel: m for m in self.messages if m.errand and m.state in _OPEN}
        self.closed_keys = {label for (label,) in store.database.rows(_CLOSED_KEYS)}
        self.debts = store.debts.all()
        self.listing_points = list(map(tuple, store.database.rows(_LISTING_POINTS)))
        self.switches = {switch.routine[0]: switch for switch in store.switches.all()}
        self.refs = self.world.refs_of(self.repo)
        self.files = self._read_checkout()

    def has_on(self, letter):
        return letter in self.switches and self.switches[letter].enabled

    @property
    def pending(self):
        return [proposal for proposal in self.proposals if proposal.state == "pending"]

    @property
    def runs_started(self):
        """What its `fix` actions have done."""
        own = [run for run in self.runs.values() if run.trigger == "action" and run.request.item]
        items = [run.request.item for run in own if run.request.allowed]
        return [ledger.Deed(self.name, f"fix {i.id}", i.text.splitlines()[-1]) for i in items]

    @property
    def is_idle(self):
        return not self.supervisors and all(run.status != "running" for run in self.runs.values())

    def _read_checkout(self):
        root = self.repo.root
        files = [root / ".git/HEAD", root / ".git/index"]
        for folder, folders, names in os.walk(root):
            folders[:] = [name for name in folders if name not in _NOT_THE_OWNERS]
            files += [Path(folder, name) for name in names]
        start = len(str(root)) + 1
        return {str(file)[start:]: hashlib.sha1(file.read_bytes()).digest() for file in files}
