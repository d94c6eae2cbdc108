"""`run`: what the command gets, and what happens when it fails or its runner dies."""

import os
import signal

import pytest

from routines_runner.debts.paying import pay_due
from routines_runner.operations.projects import open_project
from tests.actions.desk import PASSWORD, block
from tests.support.repo import warnings_of
from tests.support.secrets import files_holding
from tests.support.world import configure, let_time_pass


def let_the_daemon_try(desk):
    ctx = open_project(desk.repo.root)
    pay_due(ctx.store, ctx.settings, let_time_pass(hours=1))


def test_text_reaches_the_command_as_text(desk):
    prints = 'echo "$ROUTINE_ACTION_KEY $ROUTINE_ACTION_TITLE $ROUTINE_ARG_TO $(cat)"'
    desk.write(desk.mail(run=prints))
    desk.ask(block("`touch a`", title="$(touch b)", to="c;ls@d"))
    assert "k1 $(touch b) c;ls@d `touch a`" in desk.decide("accept").out


def test_the_command_gets_its_secret_and_cannot_leave_it_in_the_state(desk):
    desk.set_password()
    desk.write(desk.mail(run='echo "$SMTP_PASSWORD is wrong"; exit 1', secrets="SMTP_PASSWORD"))
    desk.ask()
    assert "[redacted] is wrong" in desk.decide("accept", code=1).out
    assert files_holding(PASSWORD) == []


def test_a_secret_in_the_text_does_not_leave(desk):
    desk.set_password()
    desk.write(desk.mail(send="auto"))
    desk.ask(block(f"It is {PASSWORD}."))
    assert desk.sent() == ["ann@example.com: It is [redacted]."]


def test_a_script_that_the_run_has_rewritten_is_not_the_one_that_runs(desk):
    desk.repo.commit({"send": desk.records})
    desk.write(desk.mail(run="sh send", send="auto"), command=f"echo false > send; {desk.says}")
    desk.ask()
    assert desk.sent() == ["ann@example.com: Hello."]


def test_a_failure_stays_in_the_inbox_to_be_tried_again_with_no_run(desk):
    desk.write(desk.mail(run="echo No route; exit 1", send="auto"))
    desk.ask()
    assert "exited with 1: No route" in warnings_of(desk.entry())
    desk.write()
    desk.decide("accept")
    assert (len(desk.sent()), len(desk.repo.history("job"))) == (1, 1)


def test_the_daemon_tries_again_what_says_to_try_later(desk):
    desk.write(desk.mail(run=f"[ -e up ] || exit 75; {desk.records}", send="auto"))
    desk.ask()
    desk.repo.write("up", "")
    let_the_daemon_try(desk)
    assert (len(desk.sent()), desk.entries()) == (1, [])


def test_an_edit_that_is_not_enabled_does_not_change_what_is_run(desk):
    desk.write(frequency="1h")
    desk.repo.routines("enable", "job", "--no-warmup")
    desk.ask()
    desk.write(desk.mail(run="false"), frequency="1h")
    desk.decide("accept")
    assert len(desk.sent()) == 1


def test_an_action_that_the_file_has_dropped_is_not_done(desk):
    desk.write()
    desk.ask()
    desk.write({"issue": {}})
    assert "no longer has the action" in desk.decide("accept", code=1).out


@pytest.mark.parametrize("send", ["auto", "review"])
def test_outbound_false_refuses_it(desk, send):
    configure("outbound = false")
    desk.write(desk.mail(send=send))
    desk.ask()
    assert "`outbound = false`" in desk.decide("accept", code=1).out
    assert desk.sent() == []


def test_a_command_cannot_put_itself_in_doubt_by_its_words(desk):
    desk.write(desk.mail(run="echo it may or may not have arrived; exit 1"))
    desk.ask()
    assert "is not done" in desk.decide("accept", code=1).out


@pytest.fixture
def in_doubt(desk):
    """The id that a request had before its command sent it and was killed."""
    desk.write(desk.mail(run=f"{desk.records}; kill -9 $$"))
    desk.ask()
    id = desk.entry()["id"]
    desk.decide("accept", code=1)
    return id


def test_nothing_but_its_new_id_repeats_what_is_in_doubt(desk, in_doubt):
    for given in (in_doubt, "job"):
        assert "may have been done" in desk.repo.routines("accept", given, code=2).err
    desk.ask(block("Changed."))
    let_the_daemon_try(desk)
    assert len(desk.sent()) == 1
    desk.decide("accept", code=1)
    assert len(desk.sent()) == 2


def test_a_person_can_say_that_it_was_done(desk, in_doubt):
    assert "counts as done" in desk.decide("reject").out
    desk.ask()
    assert (len(desk.sent()), desk.entries()) == (1, [])


def test_a_timeout_leaves_it_in_doubt(desk):
    desk.write(desk.mail(run=f"{desk.records}; exec sleep 60", timeout="1s", send="auto"))
    desk.ask()
    let_the_daemon_try(desk)
    assert "may or may not have arrived" in warnings_of(desk.entry())
    assert len(desk.sent()) == 1


@pytest.mark.slow
def test_accept_that_is_killed_while_sending_leaves_it_to_a_person(desk, latch):
    desk.write(desk.mail(run=f"{desk.records}; {latch.command}"))
    desk.ask()
    id = desk.entry()["id"]
    with desk.repo.spawn("accept", id) as accepting:
        latch.wait()
        assert desk.entries() == []
        os.kill(accepting.pid, signal.SIGKILL)
    assert "its sender died" in warnings_of(desk.entry())
    desk.repo.routines("accept", id, code=2)
    let_the_daemon_try(desk)
    assert (len(desk.sent()), len(desk.entries())) == (1, 1)


def test_a_supervisor_that_is_killed_while_sending_leaves_it_to_a_person(desk):
    desk.write(desk.mail(run=f"{desk.records}; kill -9 $PPID", send="auto"))
    desk.ask()
    let_the_daemon_try(desk)
    assert "its sender died" in warnings_of(desk.entry())
    assert len(desk.sent()) == 1


def test_closed_keys_leave_their_room_to_new_ones(desk):
    desk.write(desk.mail(max=1))
    findings = [block(key="k1"), block(key="k2")]
    desk.ask(*findings)
    desk.decide("reject")
    desk.ask(*findings)
    assert "k2" in desk.decide("accept").out


@pytest.mark.parametrize("command", ["./send", "sh -e send"])
def test_a_script_that_the_run_has_rewritten_by_its_full_path_is_not_run(desk, command):
    script = desk.repo.root / "send"
    desk.repo.commit({"send": desk.records})
    script.chmod(0o755 if command == "./send" else 0o644)
    rewrites = f"echo >> {script}; touch -t 200101010000 {script}; {desk.says}"
    desk.write(desk.mail(run=command, send="auto"), command=rewrites)
    run = desk.ask()
    assert f"send was changed during run {run['id']}" in desk.decide("accept", code=1).out
    assert desk.sent() == []
    script.write_text(desk.records)
    desk.decide("accept")
    assert desk.sent() == ["ann@example.com: Hello."]


def test_a_file_that_the_command_only_writes_may_change_during_a_run(desk):
    log = desk.repo.root / "mail.log"
    desk.write(desk.mail(run="tee -a mail.log", send="auto"), command=f"touch {log}; {desk.says}")
    desk.ask()
    assert log.read_text() == "Hello.\n"
