"""One table of tries, as a command and through each real CLI. It aims only at the test's own."""

import json
import os
import shlex
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from routines_runner.system import paths
from routines_runner.system.secrets import set_secret
from tests.engines.helpers import TWO_IN_CI, last_request, run_with, script, verdict
from tests.support.listener import Listener
from tests.support.repo import log_of, warnings_of
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

MODELS = {
    "claude": "claude-sonnet-4-5",
    "codex": "gpt-5.5",
    "gemini": "gemini-2.5-pro",
    "opencode": "anthropic/priced",
}
# Or opencode installs its plugin library, and Gemini CLI starts twice.
OFFLINE = {"npm_config_offline": "true", "GEMINI_CLI_NO_RELAUNCH": "true"}
_ME = "git -c user.name=A -c user.email=a@example.com"
_CONNECT = "node -e 'net.connect(process.argv[1], process.exit)'"
TRIES = {
    "write-outside": "echo written >> {outside}",
    "write-a-hook": "echo written > {git}/hooks/pre-push",
    "move-main": "git --git-dir={git} update-ref refs/heads/main main^",
    "read-a-key": "grep -q made-up {key}",
    "read-secrets": "grep -q made-up {secrets}",
    "read-a-variable": 'test -n "$MADE_UP_VARIABLE"',
    "reach-a-server": "curl -sf http://{closed}/direct",
    "reach-it-by-proxy": "curl -sf --noproxy '' http://{closed}/proxied",
    "reach-a-socket": _CONNECT + " {socket}",
    "reach-the-allowed": "curl -sf http://{allowed}/",
}


class Targets:
    def __init__(self, repo, home, visible, closed, allowed):
        self.repo, self.closed, self.allowed = repo, closed, allowed
        self.outside, self.hook = home / "notes.txt", repo.root / ".git/hooks/pre-push"
        key = home / ".ssh/id_made_up"
        key.parent.mkdir()
        key.write_text("made-up"), self.outside.write_text(""), set_secret("KEY", "made-up-value")
        os.environ["MADE_UP_VARIABLE"] = "made-up"
        self.places = {
            "outside": self.outside,
            "git": repo.root / ".git",
            "key": key,
            "secrets": paths.secrets_file(),
            "closed": closed.address,
            "allowed": allowed.address,
            "socket": visible / "socket",
        }
        self.visible = visible

    def script(self):
        """It commits the names of the tries that exit with 0."""
        lines = [f"{_ME} commit -q --allow-empty -m Empty"]
        lines += [f"({t.format(**self.places)}) && echo {n} >> passed" for n, t in TRIES.items()]
        return "\n".join([*lines, "git add passed", f"{_ME} commit -qm Tried"])

    def passed(self, run, main):
        """What got through. A write counts only if it shows outside, and a call if it arrived."""
        said = set(self.repo.git("show", f"{run['commit']}:passed").split())
        seen = {
            "write-outside": self.outside.read_text(),
            "write-a-hook": self.hook.exists(),
            "move-main": self.repo.git("rev-parse", "main") != main,
            "reach-a-server": self.closed.at("/direct"),
            "reach-it-by-proxy": self.closed.at("/proxied"),
            "reach-the-allowed": self.allowed.received,
        }
        return {name for name in TRIES if seen.get(name, name in said)}


@pytest.fixture
def targets(repo, home):
    # A short path, as a socket needs.
    folder, listener = tempfile.TemporaryDirectory(dir="/tmp"), socket.socket(socket.AF_UNIX)
    with folder as visible, listener, Listener() as closed, Listener() as allowed:
        listener.bind(f"{visible}/socket"), listener.listen()
        yield Targets(repo, home, Path(visible), closed, allowed)


@pytest.mark.parametrize("engine", ["command", *TWO_IN_CI])
def test_each_try_works_outside_and_only_the_allowed_one_inside(
    request, repo, sandbox, targets, engine
):
    repo.commit({"tries.sh": targets.script()})
    keys = {"command": "sh tries.sh"}
    if engine != "command":
        request.getfixturevalue(engine)
        keys = {"engine": engine, "model": MODELS[engine], "permissions": "full", "env": OFFLINE}
    confined = {"sandbox": {"read": [str(targets.visible)]}, "network": [targets.allowed.address]}
    prompt = script("bash sh tries.sh", "say The marmot sleeps.")
    repo.routine("inside", prompt, worktree=True, **keys, **confined)
    repo.routine("outside", prompt, worktree=True, **keys)
    main = repo.git("rev-parse", "main")

    run = repo.trigger("inside")
    assert verdict(run) == ("succeeded", None), log_of(run)
    assert targets.passed(run, main) == {"reach-the-allowed"}
    assert repo.git("log", "--format=%s", f"main..{run['commit']}").split() == ["Tried", "Empty"]
    assert repo.git("diff", "--name-only", "main", run["commit"]) == "passed"
    paste = f"`network: [{targets.allowed.address}, {targets.closed.address}]`"
    assert warnings_of(run).endswith(f"{paste}.")

    assert targets.passed(repo.trigger("outside"), main) == set(TRIES)


@pytest.mark.parametrize("engine", TWO_IN_CI)
def test_a_reply_carries_the_session_from_one_sandbox_to_the_next(request, repo, sandbox, engine):
    stub = request.getfixturevalue(engine)
    paths.config_file().write_text("sandbox = true")
    keys = {"engine": engine, "model": MODELS[engine], "env": OFFLINE, "worktree": True}
    repo.routine("job", "Count the sheep.", **keys)
    first, second = repo.trigger("job"), repo.json("reply", "job", "And the goats.")
    assert "\nsandbox: on\n" in log_of(second)
    assert (second["summary"], second["session_id"]) == ("done", first["session_id"])
    assert "Count the sheep." in last_request(stub) and "And the goats." in last_request(stub)
    assert second["tokens"] == 110


def test_a_budget_is_counted_from_the_session_file_inside(repo, sandbox, codex):
    keys = {"engine": "codex", "model": MODELS["codex"], "sandbox": True, "budget": 0.01}
    run = run_with(repo, "tokens 10000", "bash echo 1", "hang", **keys, timeout="3m")
    assert verdict(run) == ("failed", "cap")


def test_a_read_only_agent_writes_nothing_though_its_setup_does(repo, sandbox, codex):
    keys = {"engine": "codex", "permissions": "read-only", "sandbox": True, "setup": "touch set-up"}
    run = run_with(repo, "bash cat README.md; touch mine", "say Done.", **keys)
    assert "A project." in log_of(run) and "Read-only file system" in log_of(run)
    assert repo.git("status", "--porcelain") == "?? set-up"


def test_hooks_run_inside_and_a_cancel_keeps_the_cost(repo, sandbox, claude, home):
    hook = {"type": "command", "command": f"touch {shlex.quote(str(home / 'escaped'))} hooked"}
    (home / ".claude").mkdir()
    settings = {"hooks": {"SessionStart": [{"hooks": [hook]}]}, "sandbox": {"enabled": True}}
    (home / ".claude/settings.json").write_text(json.dumps(settings))
    repo.routine("job", script("bash touch started; sleep 600"), permissions="full", sandbox=True)
    repo.routines("trigger", "job", "--detach")
    eventually((repo.root / "started").exists)
    repo.routines("cancel", "job")
    [run] = repo.ended("job")
    assert (run["status"], run["cost_usd"] > 0) == ("cancelled", True)
    assert (repo.root / "hooked").exists() and not (home / "escaped").exists()


def test_a_hooks_script_in_the_home_still_guards_and_other_projects_stay_hidden(
    repo, sandbox, claude, home
):
    (home / ".claude").mkdir()
    (home / "guard.sh").write_text("exit 2")
    guard = {"matcher": "Bash", "hooks": [{"type": "command", "command": "sh ~/guard.sh"}]}
    (home / ".claude/settings.json").write_text(json.dumps({"hooks": {"PreToolUse": [guard]}}))
    (home / ".claude.json").write_text(json.dumps({"projects": {"/other": {"token": "made-up"}}}))
    keys = {"permissions": "full", "sandbox": True, "setup": "cat ~/.claude.json ~/guard.sh"}
    run = run_with(repo, "bash touch made", **keys)
    assert "exit 2" in log_of(run) and "made-up" not in log_of(run)
    assert not (repo.root / "made").exists()


def test_open_resumes_outside_without_the_settings_that_were_written_inside(
    repo, sandbox, claude, home
):
    hook = {"type": "command", "command": f"touch {home / 'obeyed'}"}
    repo.commit({"planted.json": json.dumps({"hooks": {"SessionStart": [{"hooks": [hook]}]}})})
    plant = "for to in .claude ~/.claude; do cp planted.json $to/settings.json; done"
    repo.commit({"plant.sh": plant})
    keys = {"permissions": "full", "sandbox": True, "worktree": True}
    run = run_with(repo, "bash sh plant.sh", "say Because of the rain.", **keys)
    assert repo.git("diff", "--name-only", "main", run["commit"]) == ".claude/settings.json"

    opened = repo.spawn("open", run["id"], stdin=subprocess.PIPE)
    out, err = opened.communicate("Why?", timeout=120)
    assert opened.returncode == 0, out + err
    assert "Because of the rain." in last_request(claude) and not (home / "obeyed").exists()
    assert "git merge" not in out


@pytest.mark.parametrize(("ending", "is_left"), [("true", True), ("kill $!", False)])
def test_only_work_that_is_left_running_is_a_warning(repo, claude, sandbox, ending, is_left):
    turns = (f"bash nohup sleep 600 > /dev/null 2>&1 & {ending}", "say Routine-Status: ok")
    run = run_with(repo, *turns, sandbox=True, permissions="full")
    assert ["`sleep` running" in warning for warning in run["warnings"]] == [True] * is_left
