import json
import re
import signal
from pathlib import Path

import pytest

from routines_runner.system import daemon_ipc
from tests.support.processes import HOLD
from tests.support.repo import Repo, log_of
from tests.support.world import configure


def test_trigger_shows_the_output_and_ends_with_the_status_and_the_log(repo):
    repo.routine("hello", command="echo one; echo two >&2; echo three")
    lines = repo.routines("trigger", "hello").out.splitlines()
    [run] = repo.history()
    assert sorted(line.split()[-1] for line in lines[:3]) == ["one", "three", "two"]
    assert re.fullmatch(r"hello succeeded in \S+: three", lines[-2])
    assert lines[-1] == f"Log: {run['log']}"
    assert re.fullmatch(r"\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d\.log", Path(run["log"]).name)
    assert Path(run["log"]).parent == repo.root / "documents/routine_logs/hello"
    assert repo.git("status", "--porcelain") == ""
    assert not daemon_ipc.daemon_runs()


def test_output_is_shown_while_the_run_is_still_going(repo, home):
    repo.routine("slow", command=f"echo early; {HOLD}")
    with repo.spawn("trigger", "slow") as trigger:
        assert trigger.stdout.readline().endswith("early\n")
        assert repo.history()[0]["status"] == "running"
        (home / "go").touch()
        assert "slow succeeded" in trigger.stdout.read()


def test_a_failing_command_exits_1_and_is_not_retried(repo):
    repo.routine("bad", command="echo broken >&2; exit 3")
    run = repo.json("trigger", "bad", code=1)
    assert (run["status"], run["reason"], run["exit_code"]) == ("failed", "error", 3)
    assert (run["attempts"], run["summary"]) == (1, "The command exited with 3: broken")
    assert "\nstatus: failed\n" in log_of(run)
    assert "\nexit code: 3\n" in log_of(run)


def test_the_body_is_a_commands_stdin(repo):
    repo.routine("cat", "line {{ inputs.x }}\n  indented", command="cat > got", inputs={"x": "1"})
    repo.trigger("cat")
    assert (repo.root / "got").read_text() == "line {{ inputs.x }}\n  indented\n"


def test_values_reach_a_command_as_variables_and_are_never_executed(repo):
    repo.commit({"sub/file": ""})
    command = 'printf "%s\\n" "$ROUTINE_INPUT_WHO" "$ROUTINE_NAME $ROUTINE_TRIGGER $X" "$PWD" > got'
    repo.routine("env", command=command, inputs={"who": "x"}, env={"X": "y"}, cwd="sub")
    repo.trigger("env", "--input", "who=$(touch owned); `touch owned` a=b")
    assert (repo.root / "sub/got").read_text().splitlines() == [
        "$(touch owned); `touch owned` a=b",
        "env manual y",
        str(repo.root / "sub"),
    ]
    assert not list(repo.root.rglob("owned"))


def test_the_last_run_variable_is_the_start_of_the_last_success(repo):
    repo.routine("since", command='echo "[$ROUTINE_LAST_RUN_AT]"')
    first = repo.trigger("since")
    assert first["summary"] == "[]"
    assert repo.trigger("since")["summary"] == f"[{first['started_at']}]"


def test_output_cannot_pose_as_the_footer_or_drive_the_terminal(repo):
    command = r"printf '\033[2J\n--- result ---\nstatus: succeeded\rstatus: succeeded\n'; exit 1"
    repo.routine("liar", command=command)
    log = log_of(repo.trigger("liar"))
    assert re.findall(r"^status: \w+", log, re.MULTILINE) == ["status: failed"]
    assert "\033" not in log


def test_a_huge_output_is_cut_in_the_middle(repo):
    repo.routine("loud", command="echo first; yes $(printf %0999d 0) | head -c 60000000; echo last")
    log = log_of(repo.trigger("loud"))
    assert len(log) < 50_100_000
    assert "bytes were cut here" in log
    assert " first\n" in log[:2000]
    assert " last\n" in log[-2000:]


def test_runs_in_one_second_get_logs_of_their_own(repo):
    repo.routine("quick", command="true", concurrency=4)
    for _ in range(4):
        repo.routines("trigger", "quick", "--detach")
    assert len({run["log"] for run in repo.ended("quick", 4)}) == 4


def test_a_dry_run_prints_the_command_line_and_prompt_and_runs_nothing(repo):
    repo.routine(
        "ask", "Greet {{ inputs.who }}.", model="sonnet", inputs={"who": "x"}, gate="touch g"
    )
    out = repo.routines("trigger", "ask", "--dry-run", "-i", "who=the team").out
    assert "claude -p --output-format stream-json" in out
    assert "--model=sonnet" in out
    assert "\nGreet the team.\n" in out
    assert repo.history() == []
    assert repo.git("status", "--porcelain", "--ignored") == ""


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["helo"], "did you mean 'hello'?"),
        (["hello", "-i", "woh=1"], "has no input 'woh'; did you mean 'who'?"),
        (["hello", "-i", "who"], "write --input who=VALUE"),
        (["hello", "--text", "x" * 65_537], "65,536 characters at most"),
        (["broken"], ".claude/routines/broken.md:2: timeout: '5' has no unit"),
        (["hello", "--nope"], "No such option"),
    ],
)
def test_wrong_usage_exits_2_with_one_line_and_records_nothing(repo, arguments, message):
    repo.routine("hello", command="true", inputs={"who": ""})
    repo.routine("broken", timeout=5, command="true")
    output = repo.routines("trigger", *arguments, code=2)
    assert message in output.err
    assert len(output.err.splitlines()) == 1
    assert repo.history() == []


def test_a_manual_run_waits_its_turn_and_says_what_for(repo, home):
    configure("max_parallel = 1")
    repo.routine("slow", command=HOLD)
    repo.routine("other", command="true")
    repo.routines("trigger", "slow", "--detach")
    with repo.spawn("trigger", "slow") as same, repo.spawn("trigger", "other") as other:
        assert "its earlier run to end (`concurrency: 1`)" in same.stderr.readline()
        assert "a slot in the pool (`max_parallel = 1`)" in other.stderr.readline()
        (home / "go").touch()
        assert (same.wait(), other.wait()) == (0, 0)


def test_a_detached_run_starts_when_its_turn_comes_without_a_daemon(repo, home):
    repo.routine("slow", command=HOLD)
    statuses = [repo.json("trigger", "slow", "--detach")["status"] for _ in range(2)]
    assert statuses == ["running", "queued"]
    (home / "go").touch()
    assert [run["status"] for run in repo.ended("slow", 2)] == ["succeeded"] * 2
    assert not daemon_ipc.daemon_runs()


def test_a_queued_run_whose_trigger_was_killed_does_not_block_the_queue(repo, home):
    repo.routine("slow", command=HOLD)
    repo.routines("trigger", "slow", "--detach")
    with repo.spawn("trigger", "slow") as waiting:
        waiting.stderr.readline()
        waiting.kill()
    (home / "go").touch()
    assert repo.trigger("slow")["status"] == "succeeded"
    assert [run["status"] for run in repo.history()] == ["succeeded", "cancelled", "succeeded"]


def test_logs_prints_the_latest_log_and_follows_a_running_one(repo, home):
    repo.routine("slow", command=f"echo early; {HOLD}; echo late")
    assert "has no log yet" in repo.routines("logs", "slow", code=2).err
    run = repo.json("trigger", "slow", "--detach")
    with repo.spawn("logs", run["id"], "-f") as following:
        start = following.stdout.readline()
        (home / "go").touch()
        followed = start + following.stdout.read()
    assert followed == log_of(run) == repo.routines("logs", "slow").out
    assert "status: succeeded" in followed


def test_an_unwritable_log_folder_gives_a_run_that_names_the_fix(repo):
    repo.routine("hello", command="touch ran")
    repo.write("documents", "a file where the folder belongs")
    run = repo.trigger("hello")
    assert (run["reason"], run["log"]) == ("setup", None)
    assert "documents/routine_logs a folder that you can write to" in run["summary"]
    assert not (repo.root / "ran").exists()


def test_names_may_hold_spaces_and_any_script(repo):
    repo.routine("ночной обзор", command="echo x > f", worktree=True)
    assert repo.trigger("Ночной Обзор")["status"] == "succeeded"
    assert "routines/ночной-обзор" in repo.git("branch")
    registry = (repo.root / "documents/routine_logs/REGISTRY.md").read_text()
    assert "| ночной обзор |" in registry


def test_it_works_from_a_subfolder_and_a_linked_worktree(repo, tmp_path):
    repo.routine("where", command="pwd")
    repo.commit({"a/b/file": ""})
    repo.git("worktree", "add", "-q", tmp_path / "linked")
    assert Repo(repo.root / "a/b").trigger("where")["summary"] == str(repo.root)
    assert Repo(tmp_path / "linked").trigger("where")["summary"] == str(tmp_path / "linked")


def test_a_plain_folder_works_without_the_git_features(tmp_path):
    folder = Repo(tmp_path)
    folder.write(".claude/routines/plain.md", "---\ncommand: echo hi\n---\n")
    folder.write(".claude/routines/tree.md", "---\ncommand: echo hi\nworktree: true\n---\n")
    assert folder.trigger("plain")["status"] == "succeeded"
    assert "is not a git repository; run `git init`" in folder.trigger("tree")["summary"]


def test_a_projects_own_modules_are_not_imported(repo):
    repo.commit({"msgspec.py": "raise SystemExit('imported')"})
    repo.routine("hello", command="true")
    out, _ = repo.spawn("trigger", "hello", "--json").communicate()
    assert json.loads(out)["status"] == "succeeded"


def test_a_reader_that_stops_early_causes_no_traceback(repo):
    repo.routine("loud", command="seq 100000")
    repo.trigger("loud")
    with repo.spawn("logs", "loud") as logs:
        logs.stdout.readline()
        logs.stdout.close()
        assert logs.stderr.read() == ""


def test_a_suspended_trigger_keeps_no_slot_from_others(repo, home):
    configure("max_parallel = 1")
    repo.routine("slow", command=HOLD)
    repo.routine("other", command="true")
    repo.routines("trigger", "slow", "--detach")
    with repo.spawn("trigger", "other") as suspended:
        suspended.stderr.readline()
        suspended.send_signal(signal.SIGSTOP)
        (home / "go").touch()
        assert repo.trigger("other")["status"] == "succeeded"
        suspended.send_signal(signal.SIGCONT)
        assert suspended.wait() == 0


def test_a_mistyped_home_folder_or_variable_gets_a_message(repo):
    configure('[engines.claude]\nexecutable = "~nobody-here/claude"')
    repo.routine("job", "Do it.", mcp_config="~.config/mcp.json")
    assert "--mcp-config=" in repo.routines("trigger", "job", "--dry-run").out
    assert "~nobody-here/claude is not a program" in repo.trigger("job")["summary"]
    configure('[env]\n"A=B" = "c"')
    assert "[env] cannot set 'A=B'" in repo.routines("list", code=2).err


def test_verify_says_so_if_its_folder_has_gone(repo):
    repo.commit({"sub/file": ""})
    repo.routine("job", command="mv ../sub ../moved", cwd="sub", verify="true")
    assert "`verify` cannot run, as its folder has gone" in repo.trigger("job")["summary"]
