"""Which worker gets a run."""

import msgspec
import pytest

from routines_runner.executors.workers import Slots
from routines_runner.models.fleet import PROTOCOL, Roster, Worker
from routines_runner.models.runs import Run
from routines_runner.models.triggers import Trigger
from routines_runner.store.key_values import StateKey
from routines_runner.system import clock, daemon_ipc, locks
from tests.support.world import START, World, configure

RUN = Run(
    project="p",
    routine="job",
    trigger=Trigger.MANUAL,
    occurrence="",
    due_at=START,
    not_before=START,
    runs_on="gpu",
)
# As release 0.2.0 describes itself.
OLD = msgspec.json.decode(
    b'{"name": "old", "labels": ["gpu"], "slots": 9, "knows_sandbox": true}', type=Worker
)


def take(*workers):
    return Slots(Roster(START, workers), [], START).take(RUN)


def worker(name, slots=1, protocol=PROTOCOL):
    return Worker(name, ("gpu",), slots, protocol=protocol)


def test_the_worker_with_the_most_free_slots_gets_it():
    assert take(worker("small"), worker("large", slots=2)).name == "large"


def test_a_worker_of_an_older_release_is_passed_over():
    assert take(OLD, worker("current")).name == "current"


def test_a_worker_of_a_newer_release_gets_no_run():
    assert "next has a newer release" in take(worker("next", protocol=PROTOCOL + 1))


@pytest.mark.parametrize("command", [("why", "job"), ("fleet", "status")])
def test_a_person_is_told_that_the_only_worker_is_of_another_release(repo, command):
    configure('[fleet]\naddress = "127.0.0.1:1"')
    world = World(repo, clock.now())
    world.arm(command="true", runs_on="gpu")
    world.store.runs.add(
        msgspec.structs.replace(RUN, project=world.project.id, not_before=world.now)
    )
    world.store.key_values.set(StateKey.ROSTER, Roster(clock.now(), (OLD,)))
    with locks.try_lock(daemon_ipc.lock_file()):  # as a daemon does
        assert "old has an older release of routines" in repo.routines(*command).out
