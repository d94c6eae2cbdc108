"""The runner is killed at each step, and nothing is lost or done twice."""

import signal
import subprocess
import sys

import psutil
import pytest

from routines_runner.operations.projects import open_project
from routines_runner.system import locks, paths
from tests.actions.desk import block
from tests.actions.test_commands import let_the_daemon_try
from tests.actions.test_github import on_item
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

_DIES_AT = """
import os, signal, sys
from routines_runner.cli.main import run
from routines_runner.debts.couriers import ActionCourier
setattr(ActionCourier, sys.argv[1], lambda self: os.kill(os.getpid(), signal.SIGKILL))
run(["accept", sys.argv[2]])
"""


def accept_die_and_recover(desk, step):
    id = desk.entry()["id"]
    died = subprocess.run(
        [sys.executable, "-c", _DIES_AT, step, id], cwd=desk.repo.root, check=False
    )
    assert died.returncode == -signal.SIGKILL
    let_the_daemon_try(desk)
    desk.repo.routines("accept", id, code=None)


@pytest.mark.parametrize("step", ["begin", "deliver", "arrived", "afterwards"])
@pytest.mark.parametrize("name", ["issue", "fix"])
def test_what_can_be_looked_for_is_done_once(desk, forge, name, step):
    desk.repo.routine("fixer", command="true")
    desk.write({"issue": {}, "fix": {"trigger": "fixer"}})
    desk.ask(block(name=name, title="Wrong totals"))
    accept_die_and_recover(desk, step)
    assert len(forge.issues + desk.repo.history("fixer")) == 1
    assert desk.entries() == []


@pytest.mark.parametrize("step", ["begin", "deliver", "arrived", "afterwards"])
def test_a_comment_is_posted_once(desk, forge, step):
    on_item(desk, {"comment": {}}, block("Thanks.", name="comment"))
    accept_die_and_recover(desk, step)
    assert (len(forge.lists["issues/12/comments"]), desk.entries()) == (1, [])


@pytest.mark.exhaustive
@pytest.mark.parametrize("step", ["begin", "deliver", "arrived", "afterwards"])
def test_a_label_is_not_lost(desk, forge, step):
    on_item(desk, {"label": {"labels": "bug"}}, block("", name="label", labels="bug"))
    accept_die_and_recover(desk, step)
    assert (set(forge.labels[12]), desk.entries()) == ({"bug"}, [])  # GitHub keeps a set


@pytest.mark.parametrize(
    ("step", "sent", "left"),
    [("begin", 1, []), ("deliver", 0, ["doubt"]), ("arrived", 1, ["doubt"]), ("afterwards", 1, [])],
)
def test_a_command_is_run_once_or_left_to_a_person(desk, step, sent, left):
    desk.write()
    desk.ask()
    accept_die_and_recover(desk, step)
    assert (len(desk.sent()), [entry["about"] for entry in desk.entries()]) == (sent, left)


def test_the_daemon_does_what_a_supervisor_stored_before_it_was_killed(desk, tmp_path):
    desk.write(desk.mail(send="auto"), command=f"{desk.says}; echo $PPID > {tmp_path}/supervisor")
    desk.will_say(block())
    store = open_project(desk.repo.root).store
    lock = locks.try_lock(paths.outbox_lock())
    with desk.repo.spawn("trigger", "job") as caller, lock:
        eventually(lambda: store.messages.in_state("pending"))
        psutil.Process(int((tmp_path / "supervisor").read_text())).kill()
        caller.kill()
    assert desk.sent() == []
    let_the_daemon_try(desk)
    assert len(desk.sent()) == 1
