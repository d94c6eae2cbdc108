"""Which worker gets a run."""

from datetime import timedelta

import msgspec
import pytest

from routines_runner.executors.workers import Slots
from routines_runner.models.fleet import PROTOCOL, Roster, Worker
from routines_runner.models.runs import Run
from routines_runner.models.triggers import Trigger
from routines_runner.run.folder import AttemptFolder
from routines_runner.scheduling.claim import start_ready
from routines_runner.store.key_values import StateKey
from routines_runner.system import clock, daemon_ipc, locks
from routines_runner.triggers.schedule import fire_due
from tests.support.waiting import eventually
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


def test_a_sandboxed_run_is_handed_over_though_its_worker_has_left_since_the_claim(
    repo, tmp_path, fork_server
):
    configure('[fleet]\naddress = "127.0.0.1:1"')
    world = World(repo, clock.now() - timedelta(hours=1))
    world.arm(command="true", runs_on="gpu", sandbox=True)
    repo.git("clone", "-q", "--bare", repo.root, tmp_path / "remote.git")
    repo.git("remote", "add", "origin", tmp_path / "remote.git")
    world.now = clock.now()
    world.store.key_values.set(StateKey.ROSTER, Roster(world.now, (worker("one"),)))

    def leave_and_launch(run, lock):
        world.store.key_values.set(StateKey.ROSTER, Roster(world.now))
        fork_server.launch(run, lock)

    with locks.try_lock(daemon_ipc.lock_file()):  # as a daemon does
        fire_due(world.ctx)
        start_ready(world.ctx, leave_and_launch)
    [run] = world.runs()
    eventually(lambda: AttemptFolder(run).handover.read() or world.runs()[0].ended)
    assert (world.verdicts(), world.switch().strikes) == (["running"], 0)
