import pytest

from routines_runner.scheduling import queue
from routines_runner.scheduling.queue import DEPTH_LIMIT


@pytest.mark.parametrize(
    ("keys", "fired"),
    [
        ({"command": "true"}, {"succeeded", "finished"}),
        ({"command": "false"}, {"failed", "finished"}),
        ({"command": "true", "gate": "false"}, set()),
    ],
)
def test_on_picks_the_endings_that_fire(repo, crank, keys, fired):
    repo.routine("first", **keys)
    endings = ("succeeded", "failed", "finished", "disabled")
    for ending in endings:
        crank.enable(ending, command="true", after="first", on=ending)
    repo.trigger("first")
    assert {ending for ending in endings if repo.history(ending)} == fired


def test_only_enable_arms_it_and_it_gets_no_warmup(repo, crank):
    repo.routine("first", command="true")
    repo.routine("second", command="true", after="first")
    repo.trigger("first")
    repo.routines("enable", "second")
    assert repo.history("second") == []
    repo.trigger("first")
    assert [run["trigger"] for run in repo.history("second")] == ["after"]


def test_it_gets_the_answer_or_the_end_of_a_failed_log(repo, crank):
    repo.routine("good", command="echo the answer; echo noise >&2; echo in full")
    repo.routine("bad", command="seq 9000; echo the cause; echo later; exit 3")
    crank.enable("any", command="true", after={"routine": "*", "on": "finished"})
    repo.trigger("good")
    repo.trigger("bad")
    crank.turn()
    answer, log = crank.payloads("any")  # and its own two runs fired no more
    assert answer.endswith("the answer\nin full") and "noise" not in answer
    assert " the cause\n" in log and "exit code: 3" in log and "  1\n" not in log


def test_with_worktrees_it_starts_from_the_earlier_commit(repo, crank):
    repo.routine("plan", command="echo step one > PLAN", worktree=True)
    crank.enable("build", command="cat PLAN | tee BUILT", worktree=True, after="plan")
    plan = repo.trigger("plan")
    crank.turn()
    [build] = repo.history("build")
    assert build["summary"] == "step one"
    assert repo.git("rev-parse", f"{build['commit']}^") == plan["commit"]


def test_a_routine_hears_of_one_that_switched_itself_off(repo, crank):
    crank.enable("broken", command="echo no disk; false", frequency="1h", retries=0)
    endings = [{"routine": "*", "on": "disabled"}, {"routine": "broken", "on": "failed"}]
    crank.enable("repair", command="true", after=endings)
    for hour in (1, 2, 3):
        crank.turn(ahead=hour * 3600)
    payloads = crank.payloads("repair")
    assert ["switched itself off" in payload for payload in payloads] == [False] * 3 + [True]
    assert "no disk" in payloads[-1]


@pytest.mark.parametrize(
    ("a", "b", "message"),
    [
        ("b", "a", "a → b → a"),
        ("a", "a", "a → a"),
        ("*", "a", "a → b → a"),
        ("c", "a", "no routine"),
    ],
)
def test_check_and_enable_refuse_a_cycle_or_an_unknown_name(repo, a, b, message):
    repo.routine("a", command="true", after=a)
    repo.routine("b", command="true", after=b)
    assert message in repo.json("check", code=1)[0]["message"]
    assert message in repo.routines("enable", "a", code=2).err


def test_a_cycle_through_what_is_armed_is_refused_too(repo, crank):
    repo.routine("a", command="true")
    crank.enable("b", command="true", after="a")
    repo.routine("b", command="true")
    repo.routine("a", command="true", after="b")
    assert "goes round" in repo.routines("enable", "a", code=2).err


def test_a_chain_stops_at_its_depth_limit_and_says_so(repo, crank, home):
    repo.routine("r0", command="true")
    for number in range(1, DEPTH_LIMIT + 2):
        crank.enable(f"r{number}", command="true", after=f"r{number - 1}")
    repo.trigger("r0")
    crank.turn()
    assert [run["routine"] for run in repo.history()] == [f"r{n}" for n in range(11)]
    assert "refused 1 event" in repo.routines("why", "r11").out
    assert "r11 refused an event" in next(home.rglob("daemon.log")).read_text()


def test_a_full_queue_drops_no_follower(repo, crank, monkeypatch):
    monkeypatch.setattr(queue, "QUEUE_LIMIT", 1)
    repo.routine("first", command="true")
    crank.enable("second", command="true", after="first", approval="required")
    for _ in range(3):
        repo.trigger("first")
    assert [run["status"] for run in repo.history("second")] == ["waiting"] * 3


def test_a_long_answer_is_cut_between_lines_and_the_follower_says_so(repo, crank):
    repo.routine("first", command=f"yes {'é' * 49}x | head -1000")  # 100 bytes a line
    crank.enable("second", command='echo "$ROUTINE_PAYLOAD" | tail -1 | wc -c', after="first")
    repo.trigger("first")
    crank.turn()
    [run] = repo.history("second")
    assert run["summary"] == "100"
    assert run["warnings"] == ["the answer of first is cut after 655 lines, as it is over 64 KB."]


def test_a_reply_replaces_the_follower_that_waits(repo, crank):
    repo.routine("plan", command='echo "${ROUTINE_REPLY:-Use spaces}" > PLAN', worktree=True)
    keys = {"worktree": True, "approval": "required", "when_pending": "skip"}
    crank.enable("build", command="cat PLAN | tee BUILT", after="plan", **keys)
    repo.trigger("plan")
    repo.routines("reply", "plan", "Use tabs")
    old, new = repo.history("build")
    assert (old["status"], old["reason"]) == ("skipped", "superseded")
    repo.routines("approve", new["id"])
    crank.turn()
    assert repo.history("build")[1]["summary"] == "Use tabs"


def test_a_follower_hears_that_a_commands_answer_is_only_its_last_lines(repo, crank):
    repo.routine("first", command="seq -f %098g 1000")
    crank.enable("second", command="true", after="first")
    [warning] = repo.trigger("first")["warnings"]
    heading, _, answer = crank.payloads("second")[0].partition("\n\n")
    assert "the last 64 KB" in warning and warning in heading
    assert answer.split() == [f"{number:098}" for number in range(355, 1001)]


@pytest.mark.parametrize(
    ("command", "told"),
    [
        ("seq -f %098g 1000", "the answer of first is only the last 64 KB of what it printed"),
        ("seq -f %098g 100; false", "only the last 8 KB of the log of first are given"),
        ("seq 3; false", ""),
    ],
)
def test_a_followers_variable_says_what_its_payload_lacks(repo, crank, home, command, told):
    repo.routine("first", command=command)
    after = {"routine": "first", "on": "finished"}
    crank.enable("second", command='printf %s "$ROUTINE_CUT" > ~/told', after=after)
    repo.routines("trigger", "first", code=int("false" in command))
    crank.turn()
    assert (home / "told").read_text() == told


def test_nothing_is_built_on_a_proposal_that_was_rejected_meanwhile(repo, crank):
    repo.routine("plan", command="echo step one > PLAN", worktree=True)
    crank.enable("build", command="cp PLAN BUILT", after="plan", worktree=True)
    repo.trigger("plan")
    repo.routines("reject", "plan")
    crank.turn()
    [build] = repo.history("build")
    assert (build["status"], build["reason"]) == ("skipped", "superseded")
