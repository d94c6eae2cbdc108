"""A remote, its clones, a chat service and a clock. Each step that is taken in it is checked."""

import json
import os
import shutil
from contextlib import ExitStack
from datetime import timedelta

from tests.simulation import action_promises, ledger, machine, promises
from tests.simulation.clone import Clone
from tests.support.github import GitHub
from tests.support.listener import Listener
from tests.support.repo import Repo

_CONFIG = """
max_events_per_hour = 1000
alerts = ["pager"]
[channels]
team = "json://{address}/team"
pager = "json://{address}/pager"
[retention]
logs = 2
"""
_LOSE_ANSWER = '#!/bin/sh\n[ "$1" != committed ] || kill -KILL $PPID\n'
_LONG_TEXT = "A ticket with much to say. " * 20


class World:
    """`enabled` maps each clone's name to the letters of the routines that it begins with on."""

    def __init__(self, folder, specs, enabled):
        self.folder = folder
        self.specs = {spec.letter: spec for spec in specs}
        self.search_path = os.environ["PATH"]
        self.tickets = {}
        self.notes = 0
        self.mail_fault = ""
        self.steps_taken = 0
        self.posts = []  # what the chat service has taken
        self.memory = promises.Memory()
        self.verdicts = action_promises.Verdicts()
        self._tokens = {}
        self._stack = ExitStack()
        vars(machine.conditions).update(vars(machine.Conditions()))
        self._set_up_services()
        self.clones = {name: Clone(self, name) for name in enabled}
        for name, letters in enabled.items():
            for letter in letters:
                said = self.clones[name].routines("enable", letter, "--no-warmup")
                assert said.code == 0, said
            self.clones[name].wants_on = set(letters)
        self.look(*self.clones.values())

    def _set_up_services(self):
        first = Repo.create(self.folder / "first")
        first.commit({"contested.txt": "Everybody changes this.\n", **self.routine_files()})
        first.commit({"notes/n0": "n0\n"}, "Note n0")
        first.git("clone", "-q", "--bare", "--template=", first.root, self.folder / "remote.git")
        self.remote = Repo(self.folder / "remote.git")
        self.remote.git("config", "receive.autoGC", "false")
        (self.remote.root / "hooks").mkdir()
        self.chat = self._stack.enter_context(Listener())
        self.config = _CONFIG.format(address=self.chat.address)
        self.github = None
        if any(spec.deliver == "pr" for spec in self.specs.values()):
            self.github = self._stack.enter_context(GitHub(self.remote))
        os.environ["SIM_WORLD"] = str(self.folder)
        for name in ("jobs", "deeds", "listings", "tickets"):
            (self.folder / name).touch()
        self.add_ticket()

    def close(self):
        for clone in self.clones.values():
            clone.shut_down()
        self._stack.close()
        machine.close_connections()
        machine.conditions.disk_is_full = False
        os.environ["PATH"] = self.search_path

    def remove(self):
        shutil.rmtree(self.folder)

    def do(self, step, *arguments):
        """Take one step, and check every promise. A clone is given by its name."""
        clone = self.clones.get(arguments[0]) if arguments else None
        self.steps_taken += 1
        before = promises.Before(self, clone)
        self.pass_time(timedelta(seconds=1))
        if clone:
            clone.sit_down()
            step(clone, *arguments[1:])
            self.look(clone)
        else:
            step(self, *arguments)
            self.look()
        promises.check(self, before, step)

    def look(self, *clones):
        for clone in clones:
            clone.look()
        if clones:
            self.remote_refs = self.refs_of(self.remote)
        self.jobs = ledger.read(self.folder / "jobs", ledger.Job)
        self.deeds = ledger.read(self.folder / "deeds", ledger.Deed)
        for clone in self.clones.values():
            self.deeds += clone.runs_started
        if self.chat.status == 200:
            self.posts += self.chat.received
        self.chat.received.clear()

    @property
    def now(self):
        return machine.conditions.now

    def pass_time(self, delta):
        machine.conditions.now += delta
        machine.conditions.uptime += delta.total_seconds()

    def spec_of(self, label):
        """Return the routine that a request with that label is from."""
        _, key = label.split()
        return self.specs[key[0]]

    def routine_files(self):
        return {f".claude/routines/{s.name}.md": s.text(self.specs) for s in self.specs.values()}

    def add_ticket(self, line=None):
        id = f"t{len(self.tickets)}"
        self.tickets[id] = line or json.dumps({"id": id, "text": _LONG_TEXT})
        self.write_tickets()

    def write_tickets(self):
        lines = [f"{id} {line}\n" for id, line in self.tickets.items() if line]
        (self.folder / "tickets").write_text("".join(lines))

    @property
    def listings(self):
        return ledger.read(self.folder / "listings", ledger.Listing)

    @property
    def loses_answers(self):
        return self._hook.exists()

    def lose_answers(self, is_on):
        """Have the remote carry out each push, and die before it says so."""
        self._hook.unlink(missing_ok=True)
        if is_on:
            self._hook.write_text(_LOSE_ANSWER)
            self._hook.chmod(0o755)

    @property
    def _hook(self):
        return self.remote.root / "hooks/reference-transaction"

    @staticmethod
    def refs_of(repo):
        listed = repo.git("for-each-ref", "--format=%(refname) %(objectname)")
        return dict(line.split() for line in listed.splitlines())

    def tokens_in(self, repo, commit):
        """Return the tokens of the jobs whose changes a commit has."""
        if commit not in self._tokens:
            listed = repo.git("ls-tree", "--name-only", commit, "work/")
            self._tokens[commit] = {name.removeprefix("work/") for name in listed.split()}
        return self._tokens[commit]
