import json
import os
import subprocess
from datetime import datetime

import pytest
from mcp import StdioServerParameters

from routines_runner.mcp.server import build_server
from routines_runner.store.state import Store
from routines_runner.system import daemon_ipc
from tests.support.mcp_client import connect
from tests.support.repo import ROUTINES, Repo

READING = {"list_routines", "show_routine", "read_history", "read_log", "read_inbox", "read_thread"}
STARTING = {"enable_routine", "trigger_routine", "set_reminder", "reply_to_run"}


def over_stdio(repo, **env):
    arguments, env = [*ROUTINES[1:], "mcp"], {**os.environ, **env}
    return connect(
        StdioServerParameters(command=ROUTINES[0], args=arguments, env=env, cwd=repo.root)
    )


@pytest.fixture
def mcp(repo):
    with connect(build_server(repo.root, Store())) as session:
        yield session


def test_a_wish_becomes_a_file_and_three_times_and_arms_nothing(repo):
    with over_stdio(repo, TZ="Europe/Berlin") as mcp:
        made = mcp("create_routine", name="prs", prompt="Check my PRs.", frequency="weekdays:09:00")
    times = [datetime.fromisoformat(time) for time in made["next_times"]]
    assert [(time.hour, time.weekday() < 5) for time in times] == [(9, True)] * 3
    assert (made["timezone"], made["enabled"]) == ("Europe/Berlin", False)
    assert (repo.root / made["file"]).read_text() == (
        "---\nfrequency: weekdays:09:00\npermissions: read-only\n---\nCheck my PRs.\n"
    )
    assert not daemon_ipc.daemon_runs()


def test_a_run_outlives_the_server_that_started_it(repo):
    repo.routine("slow", command="until [ -f go ]; do sleep 0.05; done; echo finished")
    with over_stdio(repo) as mcp:
        assert mcp("trigger_routine", name="slow", wait_seconds=0)["status"] == "running"
    repo.write("go", "")
    assert repo.ended("slow")[0]["summary"] == "finished"


def test_tools_say_what_they_do(mcp):
    tools = mcp.tools()
    asks = {t.name for t in tools if (t.meta or {}).get("anthropic/requiresUserInteraction")}
    replacing = {"update_routine", "delete_routine", "cancel_run", "reject_entry"}
    assert asks == STARTING | {"reject_entry"}
    assert {t.name for t in tools if t.annotations.read_only_hint} == READING
    assert {t.name for t in tools if t.annotations.destructive_hint} == STARTING | replacing
    assert not any("ctx" in tool.input_schema["properties"] for tool in tools)


def test_inside_a_run_only_the_reading_tools_exist(repo):
    os.environ["ROUTINE_RUN_ID"] = "abc"
    with connect(build_server(repo.root, Store())) as mcp:
        assert {tool.name for tool in mcp.tools()} == READING
        assert "Unknown tool" in mcp.refusal("create_routine", name="x", prompt="Do it.")


def test_a_run_can_be_read_back_and_stays_unread(repo, mcp):
    repo.routine("greet", command='echo "hello $ROUTINE_INPUT_WHO"', inputs={"who": "you"})
    run = mcp("trigger_routine", name="greet", inputs={"who": "world"})
    assert (run["status"], run["summary"]) == ("succeeded", "hello world")
    assert [r["id"] for r in mcp("read_history", name="greet")["runs"]] == [run["id"]]
    whole, end = (
        mcp("read_log", name_or_run="greet"),
        mcp("read_log", name_or_run=run["id"], last_bytes=100),
    )
    assert (whole["cut"], end["cut"]) == (False, True)
    assert "hello world" in whole["text"] and whole["text"].endswith(end["text"])
    assert [entry["run"] for entry in mcp("read_inbox")["entries"]] == [run["id"]]
    assert mcp("list_routines")["routines"][0]["last_run"]["id"] == run["id"]


def test_a_routine_is_enabled_updated_and_disabled(repo, mcp):
    mcp("create_routine", name="tick", prompt="", frequency="24h", settings={"command": "true"})
    assert mcp("enable_routine", name="tick", warmup=False)["enabled"]
    text = mcp("show_routine", name="tick")["text"]
    updated = mcp("update_routine", name="tick", text=text.replace("24h", "48h"))
    assert updated["frequency"] == "24h" and "routines enable tick" in updated["problems"][0]
    assert not mcp("disable_routine", name="tick")["enabled"]
    assert repo.json("show", "tick")["frequency"] == "48h"


def test_enabling_refuses_powers_that_no_tool_has_shown(repo, mcp, no_daemon):
    mcp("create_routine", name="prs", prompt="Look.", frequency="24h")
    repo.routine("prs", "Look.", frequency="24h", permissions="full")
    assert "(permissions: read-only → full)" in mcp.refusal("enable_routine", name="prs")
    assert not repo.json("show", "prs")["enabled"]


def test_enabling_approves_the_powers_that_an_update_showed(repo, mcp, no_daemon):
    mcp("create_routine", name="prs", prompt="Look.", frequency="24h")
    mcp("enable_routine", name="prs", warmup=False)
    mcp("update_routine", name="prs", text="---\nfrequency: 24h\n---\nFix.\n")
    disclosure = mcp("enable_routine", name="prs", warmup=False)["disclosure"]
    assert disclosure["Changes"] == ["permissions: read-only → edit"]
    assert "It edits whichever branch is checked out" in " ".join(disclosure["Powers"])


def test_a_run_says_that_it_has_set_a_personal_namesake_aside(repo, mcp, home):
    Repo(home).write(".claude/routines/job.md", "---\ncommand: 'true'\n---\n")
    repo.trigger("job")
    repo.routine("job", command="true")
    assert "under the name job-personal" in mcp("trigger_routine", name="job")["notice"]


def test_deleting_switches_off_and_gives_the_text_back(repo, mcp):
    repo.routine("tick", command="true", frequency="24h")
    mcp("enable_routine", name="tick", warmup=False)
    assert 'command: "true"' in mcp("delete_routine", name="tick")["text"]
    assert not mcp("create_routine", name="tick", prompt="Something else.")["enabled"]


def test_creating_does_not_inherit_the_switch_of_a_deleted_file(repo, mcp):
    repo.routine("tick", command="true", frequency="24h")
    mcp("enable_routine", name="tick", warmup=False)
    (repo.root / ".claude/routines/tick.md").unlink()
    assert "routines disable Tick" in mcp.refusal("create_routine", name="Tick", prompt="Go.")
    assert "routines disable tick" in repo.routines("new", "tick", code=2).err


def test_a_reminder_is_set_and_taken_back(repo, mcp):
    run = mcp("set_reminder", when="in 3 hours", prompt="Look at the deploy.")
    assert run["status"] == "queued"
    assert mcp("show_routine", name=run["routine"])["settings"]["permissions"] == "read-only"
    assert mcp("cancel_run", name_or_run=run["id"])["runs"][0]["status"] == "cancelled"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"name": "../outside"}, "cannot name a routine"),
        ({"name": "taken"}, "exists already"),
        ({"frequency": "now and then"}, "is not a frequency"),
        ({"prompt": " "}, "there is no prompt"),
        ({"settings": {"budgte": 1}}, "did you mean 'budget'"),
    ],
)
def test_a_bad_routine_is_refused_and_nothing_is_written(repo, mcp, arguments, message):
    repo.routine("taken", "Mine.")
    assert message in mcp.refusal("create_routine", **{"name": "x", "prompt": "Go."} | arguments)
    assert repo.git("status", "--porcelain") == ""


def test_a_bad_update_leaves_the_file_alone(repo, mcp):
    repo.routine("mine", "Mine.")
    refusal = mcp.refusal("update_routine", name="mine", text="---\ntimeout: 5\n---\nNew.")
    assert "mine.md:2: timeout" in refusal
    assert repo.git("status", "--porcelain") == ""


def test_a_chain_can_be_written_and_deleted_in_any_order(mcp):
    second = mcp("create_routine", name="second", prompt="Go.", settings={"after": "first"})
    assert "first" in second["problems"][0]
    mcp("create_routine", name="first", prompt="Go.")
    assert mcp("delete_routine", name="first")["needed_by"] == [
        "second runs after it; change `after` there"
    ]
    assert [routine["name"] for routine in mcp("list_routines")["routines"]] == ["second"]


def test_an_update_does_not_follow_a_link_out_of_the_project(repo, mcp, tmp_path):
    (tmp_path / "notes.md").write_text("Private.")
    repo.routine("other", "Other.")
    (repo.root / ".claude/routines/link.md").symlink_to(tmp_path / "notes.md")
    assert "outside the project" in mcp.refusal("update_routine", name="link", text="New.")
    assert (tmp_path / "notes.md").read_text() == "Private."


def test_text_stays_text_in_the_file(mcp):
    gate, prompt = (
        "[ -f 'a #b' ] &&\n  ! grep x: \"y\"\n---\ntrue",
        "---\npermissions: full\n---\nÜ",
    )
    description = "x\n---\npermissions: full"
    mcp(
        "create_routine",
        name="odd",
        prompt=prompt,
        description=description,
        settings={"gate": gate},
    )
    shown = mcp("show_routine", name="odd")
    assert (shown["prompt"], shown["settings"]["gate"]) == (prompt, gate)
    assert shown["settings"]["permissions"] == "read-only"


def test_claude_code_creates_a_routine_but_no_allow_rule_lets_it_arm_one(repo, claude, installed):
    repo.routines("init", "--mcp")
    script = (
        '@stub tool mcp__routines__create_routine {"name":"prs","prompt":"Hi","frequency":"1h"}\n'
        '@stub tool mcp__routines__enable_routine {"name":"prs"}\n'
    )
    argv = ["claude", "-p", "--output-format=stream-json", "--verbose"]
    argv += ["--mcp-config=.mcp.json", "--allowedTools=mcp__routines"]
    done = subprocess.run(
        argv, input=script, cwd=repo.root, capture_output=True, text=True, timeout=120
    )
    events = {event.get("subtype"): event for event in map(json.loads, done.stdout.splitlines())}
    denied = [denial["tool_name"] for denial in events["success"]["permission_denials"]]
    assert denied == ["mcp__routines__enable_routine"]
    assert "routines" in events["init"]["skills"]
    assert repo.json("show", "prs")["state"] == "off"


def test_an_update_keeps_the_files_line_ends_and_mark(repo, mcp):
    file = repo.write(".claude/routines/job.md", "\ufeffOne.\r\nTwo.\r\n")
    assert mcp("show_routine", name="job")["text"] == "One.\nTwo.\n"
    mcp("update_routine", name="job", text="One.\nThree.\n")
    assert file.read_bytes().decode() == "\ufeffOne.\r\nThree.\r\n"


@pytest.mark.parametrize(
    ("content", "cause"), [(b"caf\xe9", "not UTF-8"), (b"x" * 1_000_002, "1 MB")], ids=["é", "big"]
)
def test_a_file_whose_text_cannot_be_given_back_is_not_deleted(repo, mcp, content, cause):
    file = repo.write(".claude/routines/job.md", content)
    assert cause in mcp("show_routine", name="job")["no_text"]
    assert cause in mcp.refusal("delete_routine", name="job")
    assert file.read_bytes() == content


def test_deleting_ends_the_token_which_would_fire_a_later_namesake(repo, mcp):
    repo.routine("job", command="true")
    repo.routines("token", "create", "job")
    mcp("delete_routine", name="JOB")
    assert repo.json("token", "list") == []


def test_a_reply_is_marked_as_relayed_and_shows_in_the_thread(repo, mcp):
    repo.routine("r", command='echo "${ROUTINE_REPLY_FROM:-nobody} said $ROUTINE_REPLY"')
    first = mcp("trigger_routine", name="r")
    reply = mcp("reply_to_run", name_or_run="r", text="go on")
    assert (reply["answer"], reply["reply_to"]) == ("agent said go on", first["id"])
    turns = mcp("read_thread", name_or_run=first["id"])["turns"]
    assert [turn["reply"] for turn in turns] == [None, {"from": "agent", "text": "go on"}]
