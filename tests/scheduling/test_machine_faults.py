"""A full disk or an unreadable `secrets.env` is a hold, and never a strike."""

import os

import pytest

from routines_runner.models.plan import setup_failed
from routines_runner.run.blame import blame_machine
from routines_runner.scheduling.holds import update_hold
from routines_runner.system import paths
from routines_runner.system.secrets import set_secret
from tests.support.repo import Repo
from tests.support.world import World, result


@pytest.fixture
def full_folders(monkeypatch):
    """Those put in this set have no free block. Filling a real disk takes a mount, and so root."""
    full, statvfs = set(), os.statvfs

    def measure(folder):
        disk = statvfs(folder)
        return os.statvfs_result((*disk[:3], 0, 0, *disk[5:])) if folder in full else disk

    monkeypatch.setattr(os, "statvfs", measure)
    return full


def open_secrets_to_all():
    set_secret("KEY", "hunter2")
    paths.secrets_file().chmod(0o644)


def test_unreadable_secrets_hold_every_run_until_they_are_mended(repo, crank):
    crank.enable("job", command="true", frequency="1h")
    open_secrets_to_all()
    crank.turn(ahead=3600)
    crank.turn(ahead=3700)
    [run] = repo.history()
    assert (run["status"], run["attempts"]) == ("queued", 1)
    assert f"run `chmod 600 {paths.secrets_file()}`" in repo.routines("why", "job").out
    paths.secrets_file().chmod(0o600)
    crank.turn(ahead=3800)
    assert [run["status"] for run in repo.history()] == ["succeeded"]
    assert crank.ctx().store.holds.all() == []


def test_a_full_disk_holds_only_its_own_project(world, tmp_path, full_folders):
    other = World(Repo.create(tmp_path / "other"))
    world.arm(), other.arm()
    full_folders.add(world.project.root)
    world.run_once("machine")
    world.advance(minutes=30), other.advance(minutes=90)
    assert (world.verdicts(), other.verdicts()) == (["queued"], ["running"])
    full_folders.clear()
    world.advance(seconds=1)
    assert world.verdicts() == ["running"]


def test_a_disk_that_keeps_filling_up_is_one_alert_and_no_strike(world):
    world.arm(retries=0)
    for _ in range(3):
        world.run_once("machine")
    assert world.verdicts() == ["failed (machine)"] * 3
    assert (world.switch().enabled, world.switch().strikes, len(world.alerts())) == (True, 0, 1)


def test_the_machine_is_blamed_only_for_a_failure_that_it_explains(world, full_folders):
    world.arm()
    world.advance(hours=1)
    plan = world.store.plans.get(world.launched[0].id)

    def reasons(*results):
        return [blame_machine(plan, result).outcome.reason for result in results]

    no_room = setup_failed("git failed: No space left on device").result
    assert reasons(no_room, result("setup"), result("error")) == ["machine", "setup", "error"]
    full_folders.add(world.project.root)
    assert reasons(result("error"), result("auth"), result()) == ["machine", "auth", None]


def test_a_workers_fault_is_its_own_but_one_here_holds_its_runs_too(world):
    world.arm()
    world.advance(hours=1)
    plan = world.store.plans.get(world.launched[0].id)
    run = world.store.runs.update(plan.run, runs_on="linux", worker="one")
    update_hold(world.ctx, plan, run, result("machine"))
    assert (world.store.holds.all(), world.alerts()) == ([], ["The worker one is paused"])
    open_secrets_to_all()
    update_hold(world.ctx, plan, run, result("machine"))
    assert list(world.store.holds.active(world.now)) == ["the machine"]
