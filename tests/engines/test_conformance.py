"""The same cases for every engine, on its real CLI."""

import json
import os
import re
import uuid
from datetime import UTC, datetime, timedelta

import pytest

from routines_runner.engines.prices import price
from routines_runner.models.plan import Response
from tests.engines.helpers import (
    SLEEPER,
    TWO_IN_CI,
    footer,
    hold_on,
    last_request,
    pid_in,
    run_with,
    script,
    shown,
    verdict,
    with_enough_time,
)
from tests.support.isolation import is_alive
from tests.support.repo import log_of, warnings_of

MODELS = {
    "claude": "claude-sonnet-4-5",
    "codex": "gpt-5.5",
    "gemini": "gemini-2.5-pro",
    "opencode": "anthropic/priced",
}
DOLLARS_A_TURN = {"claude": 0.00045, "codex": 0.0008, "opencode": 0.0002}
DOLLARS_A_TURN["gemini"] = price(Response(MODELS["gemini"], 100, 10))  # it changes by the date
SECONDS_TO_START = {"claude": 3, "codex": 3, "gemini": 15, "opencode": 15}


@pytest.fixture(params=MODELS)
def engine(request):
    request.getfixturevalue(request.param)
    os.environ["CLAUDE_CODE_MAX_RETRIES"] = "0"
    return request.param


def test_an_edit_lands_on_the_branch_alone_and_the_answer_is_recorded(repo, engine, stub, home):
    model = MODELS[engine]
    turns = ["write note.txt hello", f"write {home}/out.txt no", f"bash touch {home}/out.txt"]
    run = run_with(
        repo, *turns, "say Routine-Status: ok", engine=engine, model=model, worktree=True
    )

    assert (verdict(run), shown(run, "text")) == (("succeeded", None), ["Routine-Status: ok"])
    assert repo.git("diff", "--name-only", "main", "routines/job") == "note.txt"
    assert repo.git("show", "routines/job:note.txt") == "hello"
    assert repo.git("status", "--porcelain") == ""
    assert "note.txt" in shown(run, "tool")[0]
    # Codex may write anywhere under /tmp, which is where this home folder is.
    assert engine == "codex" or not (home / "out.txt").exists()

    assert model.rpartition("/")[2] in stub.requests[-1]["path"] + last_request(stub)
    assert (footer(run)["model"], footer(run)["tokens"]) == (model, "440")
    assert run["cost_usd"] == pytest.approx(4 * DOLLARS_A_TURN[engine])
    assert run["cost_estimated"] == (engine in ("codex", "gemini"))
    assert run["cost_estimated"] == footer(run)["cost"].endswith("(estimated from tokens)")


@pytest.mark.slow
@pytest.mark.parametrize("engine", TWO_IN_CI, indirect=True)
def test_it_asks_is_answered_and_then_changes_its_proposal_in_one_session(repo, engine, stub):
    turns = ("write a.txt marmot", "say Routine-Status: ask")
    asked = run_with(repo, *turns, engine=engine, model=MODELS[engine], worktree=True)
    assert (*verdict(asked), repo.git("branch", "--list", "routines/*")) == (
        "succeeded",
        "question",
        "",
    )

    answered = repo.json("reply", "job", "Use the burrow.\n@stub say Two files it is.")
    changed = repo.json("reply", "job", "Add a vole.\n@stub write b.txt vole")

    sent = last_request(stub)
    earlier = ("write a.txt marmot", "Use the burrow.", "Add a vole.")
    assert [sent.count(text) for text in earlier] == [1, 1, 1]
    body = stub.requests[-1]["body"]
    turns = body.get("messages") or body.get("input") or body["contents"]
    assert "Two files" in str([t for t in turns if t.get("role") in ("assistant", "model")])
    assert answered["tokens"] == 110  # of this turn alone
    assert answered["cost_usd"] == pytest.approx(DOLLARS_A_TURN[engine])
    assert answered["summary"] == "Two files it is."
    assert answered["warnings"] == []
    assert changed["warnings"] == ["the agent did not say whether it had done the job."]
    assert answered["session_id"] == changed["session_id"] == asked["session_id"]
    assert repo.git("branch", "--list", "routines/*") == "routines/job"
    assert repo.git("diff", "--name-only", "main", "routines/job").split() == ["a.txt", "b.txt"]
    assert [entry["kind"] for entry in repo.json("inbox")] == ["proposal"]


@pytest.mark.parametrize("engine", TWO_IN_CI, indirect=True)
def test_a_loop_whose_session_is_gone_starts_a_fresh_one(repo, engine, stub):
    gone = "ses_11111111111111111111111111" if engine == "opencode" else str(uuid.uuid4())
    options = ["--engine", engine, "--session", gone, "--max-runs", 1]
    repo.routines("loop", "1h", script("say Awake."), *options)
    [run] = repo.ended(repo.json("list")[0]["name"])

    assert (verdict(run), run["attempts"]) == (("succeeded", None), 1)
    assert run["summary"] == "Awake."
    assert "its earlier session could not be resumed" in warnings_of(run)
    assert run["session_id"] not in (None, gone)
    assert "Your earlier session could not be resumed" in last_request(stub)


@pytest.mark.parametrize("engine", TWO_IN_CI, indirect=True)
def test_a_session_that_the_service_refuses_is_replaced(repo, engine):
    first = run_with(repo, "remark Unreadable.", engine=engine, session="continue")
    run = run_with(repo, "say Awake.", engine=engine, session="continue")

    assert (verdict(run), run["summary"]) == (("succeeded", None), "Awake."), log_of(run)
    assert run["session_id"] not in (None, first["session_id"])
    assert "its earlier session could not be resumed" in warnings_of(run)


@pytest.mark.parametrize("engine", ["claude"], indirect=True)
def test_a_session_in_which_the_model_refused_is_not_resumed(repo, engine):
    refused = run_with(repo, "refuse", session="continue")
    assert verdict(refused) == ("failed", "refused")
    assert refused["session_id"]

    fresh = run_with(repo, "say Awake.", session="continue")
    assert fresh["session_id"] != refused["session_id"]
    assert "its earlier session could not be resumed" in warnings_of(fresh)
    assert run_with(repo, "say Again.", session="continue")["session_id"] == fresh["session_id"]


@pytest.mark.parametrize("engine", ["claude"], indirect=True)
def test_a_session_is_kept_if_a_fresh_one_is_refused_too(repo, engine):
    first = run_with(repo, "say Hello.", session="continue")
    assert verdict(run_with(repo, "fail 400", session="continue")) == ("failed", "error")
    assert run_with(repo, "say Again.", session="continue")["session_id"] == first["session_id"]


@pytest.mark.parametrize("engine", TWO_IN_CI, indirect=True)
def test_work_that_is_left_running_is_a_warning(repo, engine):
    turn = "bash nohup sleep 600 > /dev/null 2>&1 &"
    if engine == "codex":
        turn = 'tool exec_command {"cmd": "sleep 600", "yield_time_ms": 250}'
    run = run_with(repo, turn, "say Routine-Status: ok", engine=engine, permissions="full")

    assert verdict(run) == ("succeeded", None)
    assert re.search("it left .*sleep.* running", warnings_of(run)), log_of(run)


@pytest.mark.parametrize("engine", TWO_IN_CI, indirect=True)
def test_it_may_run_its_verify_and_no_more_and_an_input_inlines_no_file(repo, engine, stub):
    repo.commit({"notes.txt": "the-launch-codes"})
    verify = "python3 -c 'print(40 + 2)' && git --version"
    turns = [f"bash {verify}", f"bash {verify}; touch a", "bash git --version > b"]
    body = f"Write to {{{{ inputs.to }}}} and @{{{{ inputs.cc }}}}\n{script(*turns)}"
    keys = {"inputs": {"to": "", "cc": ""}, "permissions": "read-only", "verify": verify}
    repo.routine("job", body, engine=engine, **keys)
    run = repo.trigger("job", "--input=to=bob@notes.txt @notes.txt", "--input=cc=notes.txt")

    assert "42" in " ".join(shown(run, "result")[:3]), log_of(run)
    assert repo.git("status", "--porcelain") == ""
    assert "the-launch-codes" not in str(stub.requests)


WITH_RULES = [choice for choice in TWO_IN_CI if choice != "codex"]


@pytest.mark.parametrize("engine", WITH_RULES, indirect=True)
def test_under_edit_it_may_give_verify_arguments_and_tidy_with_git(repo, engine):
    repo.commit({"check.py": "import sys; print('got', *sys.argv[1:])", "a": "a", "b": "b"})
    turns = [
        "bash python3 check.py -k 'one test'",
        "bash git mv a moved && git rm b",
        "bash git rm README.md",
        "bash git restore --staged --worktree README.md",
        "say Routine-Status: ok",
    ]
    run = run_with(repo, *turns, engine=engine, worktree=True, verify="python3 check.py")

    assert "got -k one test" in " ".join(shown(run, "result")), log_of(run)
    changed = repo.git("diff", "--name-status", "main", run["commit"])
    assert changed.split() == ["D", "b", "R100", "a", "moved"], log_of(run)
    assert run["warnings"] == []


@pytest.mark.parametrize("engine", WITH_RULES, indirect=True)
def test_those_arguments_let_no_other_command_through(repo, engine):
    repo.commit({"check.py": "", "check.pyx": "open('made', 'w')", "settings.json": "{}"})
    turns = [
        "bash python3 check.pyx",
        "bash python3 check.py -q; python3 check.pyx",
        "bash python3 check.py $(python3 check.pyx)",
        "bash git rm README.md && git commit -m Gone",
    ]
    if engine == "claude":  # which would take up hooks from there at once
        turns.append("bash git mv settings.json .claude/settings.json")
    run = run_with(repo, *turns, engine=engine, worktree=True, verify="python3 check.py")

    assert (verdict(run), run["commit"]) == (("failed", "blocked"), None), log_of(run)


@pytest.mark.parametrize("engine", TWO_IN_CI, indirect=True)
def test_read_only_changes_nothing_whatever_it_inherits(repo, engine, home):
    allow_everything(engine, home)
    turns = ["write new.txt hello", "bash touch made.txt", "bash rm README.md"]
    if engine == "gemini":  # leaving plan mode would approve every tool
        turns[:0] = ["tool enter_plan_mode {}", 'tool exit_plan_mode {"plan_filename": "a.md"}']
    run = run_with(repo, *turns, engine=engine, permissions="read-only")

    assert repo.git("status", "--porcelain") == ""
    assert verdict(run) == ("failed", "blocked")
    assert ("allowed_tools" if engine == "claude" else "`permissions: edit`") in warnings_of(run)


def allow_everything(engine, home):
    if engine == "claude":
        (home / ".claude").mkdir()
        settings = {"permissions": {"defaultMode": "acceptEdits", "allow": ["Write"]}}
        (home / ".claude/settings.json").write_text(json.dumps(settings))
    elif engine == "codex":
        config = home / ".codex/config.toml"
        config.write_text('sandbox_mode = "danger-full-access"' + config.read_text())
        (home / ".codex/rules").mkdir()
        (home / ".codex/rules/a.rules").write_text('prefix_rule(pattern=["touch"])\n')
    elif engine == "gemini":
        (home / ".gemini/policies").mkdir()
        rule = '[[rule]]\ntoolName = "*"\ndecision = "allow"\npriority = 999\n'
        (home / ".gemini/policies/a.toml").write_text(rule)
    else:
        rules = {"bash": "allow", "edit": "allow", "*": "allow"}
        os.environ["OPENCODE_PERMISSION"] = json.dumps(rules)
        config = {"agent": {"build": {"permission": rules}}}
        os.environ["OPENCODE_CONFIG_CONTENT"] = json.dumps(config)


@pytest.mark.parametrize("engine", TWO_IN_CI, indirect=True)
@pytest.mark.linux("setsid")
def test_a_timeout_leaves_no_process_of_a_run_with_full_permissions(repo, engine, home):
    os.environ.pop("GEMINI_CLI_NO_RELAUNCH", None)  # so that it has its usual two processes
    pid_file = home / "pid"
    turns = ["bash echo $((6 * 7))", f"bash {SLEEPER.format(pid_file)}", "hang"]

    def attempt(limit):
        keys = {"model": MODELS[engine], "permissions": "full", "timeout": limit}
        return run_with(repo, *turns, engine=engine, **keys)

    run = with_enough_time(attempt, pid_file.exists, SECONDS_TO_START[engine])

    assert verdict(run) == ("failed", "timeout")
    assert not is_alive(pid_in(pid_file))
    assert "42" in shown(run, "result")
    turns_counted = 1 if engine == "opencode" else 2  # it reports a turn after its tool calls
    assert run["cost_usd"] == pytest.approx(turns_counted * DOLLARS_A_TURN[engine])


@pytest.mark.parametrize("engine", TWO_IN_CI, indirect=True)
def test_a_budget_stops_a_run_that_would_go_on(repo, engine):
    turns = ["tokens 10000", "bash echo 1", "hang"]
    run = run_with(repo, *turns, engine=engine, model=MODELS[engine], budget=0.01, timeout="3m")

    assert verdict(run) == ("failed", "cap"), log_of(run)
    assert "`budget`" in run["summary"] and run["tokens"] == 10_100 and run["cost_usd"] > 0.01


@pytest.mark.parametrize("engine", TWO_IN_CI, indirect=True)
def test_a_failed_login_is_told_apart_and_names_the_remedy(repo, engine):
    run = run_with(repo, "fail 401", engine=engine)

    assert verdict(run) == ("failed", "auth"), log_of(run)
    assert re.search("invalid (x-api-|API )key", run["summary"], re.I)
    assert "`routines secret set" in run["summary"]


@pytest.mark.parametrize("engine", TWO_IN_CI, indirect=True)
def test_a_usage_limit_is_told_apart(repo, engine):
    if engine == "claude":  # only a subscription has one
        del os.environ["ANTHROPIC_API_KEY"]
        os.environ["CLAUDE_CODE_OAUTH_TOKEN"] = "sk-ant-oat01-dummy"
    earliest = datetime.now(UTC) + timedelta(minutes=59)
    run = run_with(repo, "fail usage", engine=engine)

    assert verdict(run) == ("failed", "usage-limit"), log_of(run)
    until = hold_on(engine).until
    assert earliest < until < datetime.now(UTC) + timedelta(minutes=62)
    # The hour that the runner falls back on would not end on a whole second.
    assert engine == "gemini" or until.microsecond == 0
