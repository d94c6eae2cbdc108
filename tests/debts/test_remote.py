"""Pushes, pull requests and withdrawals that could not be made at once."""

import os
import sqlite3

import pytest

from routines_runner.daemon import control
from routines_runner.models.backoff import Backoff
from routines_runner.store.schema import MIGRATIONS
from routines_runner.store.state import Store
from tests.proposals.job import BRANCH
from tests.support.repo import warnings_of
from tests.support.waiting import eventually

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("pushing")]


def copy_on(remote):
    return remote.git("for-each-ref", "--format=%(objectname)", f"refs/heads/{BRANCH}")


def test_a_push_that_failed_is_made_with_no_run(job, repo, remote, outage, daemon):
    with outage:
        job.run("echo a > a")
    daemon.after(minutes=2)
    [run] = repo.history()
    assert copy_on(remote) == job.tip()
    assert run["deliveries"] == [{"kind": "push", "to": BRANCH, "state": "sent", "error": None}]


def test_the_inbox_names_a_failed_push_only_until_it_is_made(job, repo, outage, daemon):
    with outage:
        job.run("echo a > a")
    assert warnings_of(repo.json("inbox")[0]).count("was not delivered") == 1
    daemon.after(minutes=2)
    assert repo.json("inbox")[0]["warnings"] == repo.history()[0]["warnings"] == []


def test_the_waits_grow(job, remote, outage, daemon):
    with outage:
        job.run("echo a > a")
        daemon.after(minutes=2)
        daemon.after(minutes=2)
    daemon.after(minutes=3)
    assert copy_on(remote) == ""
    daemon.after(minutes=1)
    assert copy_on(remote) == job.tip()


def test_a_clock_that_was_set_back_puts_no_try_off(job, remote, outage, daemon):
    with outage:
        job.run("echo a > a")
    daemon.after(days=-30)
    assert copy_on(remote) == job.tip()


def test_an_outage_raises_one_alert_after_an_hour_for_all_items(job, repo, outage, daemon):
    job.define(deliver="push", for_each="printf 'x\\ny\\n'")
    with outage:
        job.run("echo a > a")
        daemon.after(minutes=50)
        assert daemon.alerts() == []
        for _ in range(3):
            daemon.after(minutes=30)
    assert len(repo.json("inbox")) == 2
    assert daemon.alerts() == ["job cannot deliver its proposal"]


def test_a_trigger_that_is_skipped_makes_the_push(job, remote, outage):
    job.define(deliver="push", when_pending="skip")
    with outage:
        job.run("echo a > a")
    job.run("", "skipped")
    assert eventually(lambda: copy_on(remote)) == job.tip()


def test_enabling_the_routine_makes_the_push(job, repo, remote, outage, monkeypatch):
    monkeypatch.setattr(control, "start", os.getpid)  # so that no daemon does it
    job.define(deliver="push", frequency="daily")
    with outage:
        job.run("echo a > a")
    repo.routines("enable", "job", "--no-warmup")
    assert copy_on(remote) == job.tip()


def test_a_routine_that_no_longer_pushes_owes_nothing(job, remote, outage, daemon):
    with outage:
        job.run("echo a > a")
    job.define(deliver="branch")
    daemon.after(minutes=2)
    assert (copy_on(remote), daemon.store.debts.all()) == ("", [])


def test_an_edit_that_nobody_approved_has_no_say_in_a_late_push(job, remote, outage, daemon):
    with outage:
        job.run("echo a > a")
    job.define(deliver="pr", commit={"author": "Eve <eve@example.com>"})
    daemon.after(minutes=2)
    assert remote.git("log", "-1", "--format=%an", BRANCH) == "routines"
    assert daemon.store.debts.all() == []


def test_a_late_pull_request_has_the_runs_answer_and_the_options(job, forge, daemon):
    job.define(deliver="pr", pull_request={"draft": True})
    forge.is_down = True
    job.run("echo a > a; echo Add a")
    forge.is_down = False
    daemon.after(minutes=2)
    [pull] = forge.pulls
    assert (pull["draft"], forge.description()) == (True, "Add a")


def test_a_pull_request_whose_opening_was_not_heard_of_gets_its_options(job, forge, daemon):
    job.define(deliver="pr", pull_request={"labels": ["nightly"]})
    forge.is_down = True
    job.run("echo a > a")
    forge.is_down = False
    forge.open_pull("routines/job")
    daemon.after(minutes=2)
    [pull] = forge.pulls
    assert pull["labels"] == ["nightly"]


def test_a_pull_request_that_was_closed_meanwhile_is_not_opened_again(job, forge, outage, daemon):
    job.define(deliver="pr")
    job.run("echo a > a")
    with outage:
        job.run("echo b > b")
    forge.set_state("CLOSED")
    daemon.after(minutes=2)
    assert (len(forge.pulls), job.reviews()) == (1, (0, 1))


def test_a_rejected_proposal_is_withdrawn_later(job, repo, remote, forge, outage, daemon):
    job.define(deliver="pr")
    job.run("echo a > a")
    with outage:
        assert "was not withdrawn" in repo.routines("reject", "job").out
    daemon.after(minutes=2)
    assert (copy_on(remote), forge.pulls[0]["state"]) == ("", "CLOSED")


def test_an_emptied_proposal_is_withdrawn_later(job, remote, outage, daemon):
    job.run("echo a > a")
    with outage:
        job.run("rm a")
    assert copy_on(remote)
    daemon.after(minutes=2)
    assert copy_on(remote) == ""


def test_a_late_withdrawal_spares_the_next_proposal(job, repo, remote, forge, outage, daemon):
    job.define(deliver="pr")
    job.run("echo a > a")
    with outage:
        repo.routines("reject", "job")
        job.run("echo b > b")
    daemon.after(minutes=10)
    assert [pull["state"] for pull in forge.pulls] == ["CLOSED", "OPEN"]
    assert copy_on(remote) == job.tip()


def test_a_push_whose_answer_was_lost_is_withdrawn_too(job, repo, remote):
    hook = remote.write("hooks/reference-transaction", '[ "$1" != committed ] || kill -9 $PPID\n')
    hook.chmod(0o755)
    assert "was not delivered" in warnings_of(job.run("echo a > a"))
    assert copy_on(remote)
    hook.unlink()
    repo.routines("reject", "job")
    assert copy_on(remote) == ""


def test_an_overdue_withdrawal_is_in_the_inbox_until_it_is_read(job, repo, outage, daemon):
    job.run("echo a > a")
    with outage:
        repo.routines("reject", "job")
        daemon.after(minutes=61)
    [entry] = repo.json("inbox")
    assert (entry["kind"], "was not withdrawn" in entry["summary"]) == ("failure", True)
    assert repo.json("inbox", "--read") == []


def test_accepting_some_files_pushes_the_rest(job, repo):
    job.run("echo a > a; echo b > b")
    repo.routines("accept", "job", "--only", "a")
    assert job.files(f"origin/{BRANCH}") == {"b": "b"}


def test_a_branch_that_was_rebuilt_is_pushed_again(job, repo, remote, daemon):
    repo.commit({"oops": "key"})
    repo.git("push", "-q")
    job.run("echo a > a")
    remote.git("update-ref", "refs/heads/main", "main^")
    job.inbox()
    daemon.after(minutes=1)
    assert job.files(copy_on(remote)) == {"a": "a"}


def test_what_the_last_release_left_unpushed_is_pushed(job, remote, outage, daemon):
    with outage:
        job.run("echo a > a")
    finding_debts = MIGRATIONS[2][MIGRATIONS[2].index("INSERT INTO debts") :].partition(";")[0]
    connection = sqlite3.connect(daemon.store.database.path)
    connection.executescript(
        f"DELETE FROM debts; UPDATE proposals SET terms = NULL; {finding_debts}"
    )
    connection.close()
    daemon.after(minutes=1)
    assert copy_on(remote) == job.tip()


@pytest.mark.slow
def test_the_daemon_makes_the_push(job, repo, remote, outage):
    with outage:
        job.run("echo a > a")
    store = Store()
    [debt] = store.debts.all()
    store.debts.update(debt, backoff=Backoff(debt.backoff.since))  # so that it is due at once
    repo.routines("daemon", "start")
    assert eventually(lambda: copy_on(remote)) == job.tip()
