import signal

import pytest

from tests.support.isolation import is_alive
from tests.support.processes import HOLD
from tests.support.repo import log_of
from tests.support.waiting import eventually

pytestmark = [pytest.mark.slow, pytest.mark.whole_program, pytest.mark.linux("setsid")]

# Each way that a child has of getting away, with its process id in ~/pids. Where a variable
# carries the mark, an orphan that drops both that and its session is not found.
ESCAPE = """
note='echo $$ >> ~/pids; exec sleep 600'
sh -c "$note" &
setsid sh -c "$note" &
(nohup sh -c "$note" >/dev/null 2>&1 &)
[ -n "$_ROUTINES_MARK" ] || leave=setsid
($leave env -i HOME="$HOME" PATH="$PATH" sh -c "$note" >/dev/null 2>&1 &)
(setsid sh -c "trap '' INT TERM HUP; $note" &)
until [ "$(cat ~/pids 2>/dev/null | wc -l)" = 5 ]; do sleep 0.02; done
"""


def living(home):
    pids = list(map(int, (home / "pids").read_text().split()))
    assert len(pids) == 5
    return list(filter(is_alive, pids))


def test_a_clean_exit_leaves_no_descendant(repo, home):
    repo.routine("job", command=ESCAPE)
    assert repo.trigger("job")["status"] == "succeeded"
    assert living(home) == []


def test_a_timeout_stops_every_descendant(repo, home):
    repo.routine("job", command=ESCAPE + HOLD, timeout="4s")
    run = repo.trigger("job")
    assert (run["reason"], run["summary"]) == (
        "timeout",
        "Stopped after 4s; raise `timeout` if it needs more.",
    )
    assert living(home) == []


@pytest.mark.parametrize("by", ["routine", "id"])
def test_cancel_stops_every_descendant(repo, home, by):
    repo.routine("job", command=ESCAPE + HOLD)
    run = repo.json("trigger", "job", "--detach")
    eventually((home / "started").exists)
    assert "is cancelled" in repo.routines("cancel", run[by]).out
    assert living(home) == []
    assert "\nstatus: cancelled\n" in log_of(run)
    assert "already ended" in repo.routines("cancel", run["id"], code=2).err


def test_ctrl_c_cancels_the_run_and_exits_130(repo, home):
    repo.routine("job", command=ESCAPE + HOLD)
    with repo.spawn("trigger", "job") as trigger:
        eventually((home / "started").exists)
        trigger.send_signal(signal.SIGINT)
        out, err = trigger.communicate()
    assert (trigger.returncode, err) == (130, "Stopping it.\n")
    assert "job cancelled" in out
    assert living(home) == []


def test_signals_escalate_from_int_through_term_to_kill(repo, home):
    traps = "trap 'echo INT >> ~/signals' INT; trap 'echo TERM >> ~/signals' TERM"
    repo.routine("job", command=f"{traps}; {HOLD}")
    repo.routines("trigger", "job", "--detach")
    eventually((home / "started").exists)
    repo.routines("cancel", "job")
    assert (home / "signals").read_text().split() == ["INT", "TERM"]
    assert repo.history()[0]["exit_code"] == -9


def test_silence_ends_an_attempt_as_stalled(repo):
    repo.routine("job", command=f"echo hello; {HOLD}", idle_timeout="1s")
    assert repo.trigger("job")["reason"] == "stalled"
