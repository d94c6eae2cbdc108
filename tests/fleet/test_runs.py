import json
import os
import re
import subprocess

import pytest

from routines_runner.system import paths
from routines_runner.system.secrets import set_secret
from tests.support.processes import HOLD, processes_of
from tests.support.repo import log_of, warnings_of
from tests.support.sandbox import lend_runtime
from tests.support.waiting import eventually
from tests.support.world import configure


def test_runs_go_to_their_label_and_use_its_slots_not_the_pool(fleet, repo, home):
    configure(f"max_parallel = 1\n{fleet.config}")
    fleet.add_worker("one", "gpu", slots=2), fleet.add_worker("two", "mac")
    fleet.routine("train", command=f"{HOLD}; basename $HOME", concurrency=5)
    shared = {"shared": True, "frequency": "30d", "deliver": "push"}
    fleet.routine("build", command="basename $HOME", runs_on="mac", **shared)
    repo.routine("local", command=HOLD)
    repo.git("push", "-q", "origin", "main")
    fleet.assemble()
    repo.routines("trigger", "local", "--detach")
    statuses = [repo.json("trigger", "train", "--detach")["status"] for _ in range(3)]
    assert statuses == ["running", "running", "queued"]
    assert "waiting for a slot on a `gpu` worker" in repo.routines("why", "train").out
    eventually(lambda: "one\tgpu\t2 of 2 busy\ttrain (" in repo.routines("fleet", "status").out)
    repo.routines("enable", "build", "--no-warmup")
    built = repo.trigger("build")
    record = ("--git-dir", fleet.remote, "show", "refs/routine-team/build:record.json")
    eventually(lambda: json.loads(repo.git(*record))["lines"][0].get("status") == "succeeded")
    assert (built["summary"], built["worker"]) == ("two", "two")
    assert "\ttwo\t" in repo.routines("history", "build").out
    (fleet.home("one") / "go").touch(), (home / "go").touch()
    assert [(run["summary"], run["worker"]) for run in repo.ended("train", 3)] == [("one",) * 2] * 3


def test_an_edit_comes_back_as_a_proposal_that_the_next_run_continues(fleet, repo, claude):
    fleet.add_worker("one")
    script = (
        "@stub bash echo line >> notes.txt\n@stub say Added. <routine-notes>kept</routine-notes>"
    )
    fleet.routine("edit", script, permissions="full", memory=True, verify="test -s notes.txt")
    fleet.assemble()
    first = repo.trigger("edit")
    assert (first["status"], first["cost_usd"] > 0) == ("succeeded", True)
    assert "\nworker: one\n" in log_of(first)
    repo.commit({"later.txt": ""})
    assert "origin lacks" in repo.trigger("edit")["summary"]
    repo.git("push", "-q", "origin", "main")
    assert repo.trigger("edit")["status"] == "succeeded"
    assert repo.json("memory", "edit") == {"notes": "kept"}
    assert "is on the worker one" in repo.routines("open", first["id"], code=2).err
    repo.routines("accept", "edit")
    assert (repo.root / "notes.txt").read_text() == "line\nline\n"
    [tried] = repo.json("try", "edit", "--last", 1)  # on the proposal, which the remote never had
    assert (tried["now"]["worker"], tried["same_as"]["review"]) == ("one", "accepted")
    assert "routine-runs" not in repo.git("ls-remote", "origin")
    assert list((fleet.home("one") / "routines/worktrees").iterdir()) == []


@pytest.mark.exhaustive
def test_a_worker_resolves_a_conflict_and_verifies_the_merge(fleet, repo, claude):
    fleet.add_worker("one")
    script = "@stub bash grep -sv '^[<=>]' a > b; echo more >> b; mv b a"
    fleet.routine("edit", script, permissions="full", verify="test -s a")
    fleet.assemble()
    repo.trigger("edit")
    repo.commit({"a": "base\n"})
    repo.git("push", "-q", "origin", "main")
    assert repo.trigger("edit")["status"] == "succeeded"
    repo.commit({"later": ""})
    repo.git("push", "-q", "origin", "main")
    assert "Running `verify`" in repo.routines("accept", "edit").out
    assert (repo.root / "a").read_text() == "base\nmore\nmore\n"


@pytest.mark.exhaustive
def test_a_failed_verify_is_retried_with_the_work_so_far(fleet, repo):
    fleet.add_worker("one")
    keys = {"verify": "[ $(wc -l < f) = 2 ]", "retry_delay": "0s", "frequency": "1h"}
    fleet.routine("mend", command="echo line >> f", **keys)
    fleet.assemble()
    repo.routines("enable", "mend", "--warmup", "0s", "--wait")
    [run] = repo.history()
    assert (run["attempts"], repo.git("show", "routines/mend:f")) == (2, "line\nline")
    assert re.findall(r"^--- (.*) ---", log_of(run), re.M) == ["attempt 1", "attempt 2", "result"]


@pytest.mark.exhaustive
@pytest.mark.linux("setsid")
def test_the_log_is_live_and_whole_at_10_mb_and_cancel_leaves_nothing(fleet, repo):
    fleet.add_worker("one")
    noise = "head -c 7500000 /dev/urandom | base64 -w 999 | tee ~/printed"
    fleet.routine("loud", command=f"echo early; {HOLD}; {noise}")
    fleet.routine("stuck", command="echo edit > f; setsid sleep 600 & echo ready; sleep 600")
    fleet.assemble()
    with repo.spawn("trigger", "loud") as trigger:
        assert trigger.stdout.readline().endswith("early\n")
        (fleet.home("one") / "go").touch()
        trigger.communicate()
    lines = re.findall(r"^\S+ out    (.*\n)", log_of(repo.history("loud")[0]), re.MULTILINE)
    assert "".join(lines[1:]) == (fleet.home("one") / "printed").read_text()

    run = repo.json("trigger", "stuck", "--detach")
    eventually(lambda: "out    ready" in repo.routines("logs", run["id"], code=None).out)
    assert "is cancelled" in repo.routines("cancel", "stuck").out
    assert processes_of(run["id"]) == []
    assert "+edit" in repo.routines("diff", run["id"]).out
    told_at_once = re.compile(r"Completed +routines-cancel-")
    eventually(lambda: told_at_once.search(fleet.server.ask("workflow", "list").stdout))


@pytest.mark.linux("setsid")
def test_secrets_are_the_workers_own_and_none_passes_through_temporal(fleet, repo):
    configure(f'[env]\nOURS = "coordinator-only"\n{fleet.config}')
    fleet.add_worker("one"), fleet.add_worker("picky", "mac", remote="/elsewhere.git")
    secrets = fleet.home("one") / "routines/secrets.env"
    secrets.write_text("KEY=worker-only"), secrets.chmod(0o600)
    fleet.routine("job", command='echo "[$OURS] $KEY" | tee ~/got', secrets="KEY", gate="true")
    fleet.routine("foreign", command="true", runs_on="mac", gate="setsid sleep 600 & true")
    fleet.assemble()
    run = repo.trigger("job")
    assert run["summary"] == "[] [redacted]"
    assert (fleet.home("one") / "got").read_text() == "[] worker-only\n"
    carried = fleet.server.payloads_of(run)
    assert b"[redacted]" in carried
    assert b"-only" not in carried
    assert f"picky does not accept {fleet.remote}" in repo.trigger("foreign")["summary"]


@pytest.mark.exhaustive
def test_a_worker_gets_text_whole_whose_secret_the_log_here_hides(fleet, repo):
    set_secret("PGUSER", "admin")
    fleet.add_worker("one")
    fleet.routine("job", command="echo $ROUTINE_GATE_OUTPUT | tee ~/got", gate="echo src/admin")
    fleet.assemble()
    run = repo.trigger("job")
    assert (fleet.home("one") / "got").read_text() == "src/admin\n"
    assert (run["summary"], "src/admin" in log_of(run)) == ("src/[redacted]", False)


@pytest.mark.exhaustive
def test_a_usage_limit_pauses_only_that_workers_engine(fleet, repo, claude):
    del os.environ["ANTHROPIC_API_KEY"]
    os.environ["CLAUDE_CODE_OAUTH_TOKEN"] = "sk-ant-oat01-dummy"
    fleet.add_worker("one")
    fleet.routine("ask", "@stub flaky usage 1\n@stub say Done.", frequency="1d")
    fleet.routine("script", command="true")
    fleet.assemble()
    repo.routines("enable", "ask", "--warmup", "0s")
    eventually(lambda: "paused on every `gpu` worker" in repo.routines("why", "ask").out)
    assert repo.trigger("script")["worker"] == "one"
    assert "held" not in repo.routines("list").err
    fleet.add_worker("two")
    [run] = repo.ended("ask")
    assert (run["status"], run["worker"], run["attempts"]) == ("succeeded", "two", 2)


@pytest.mark.exhaustive
def test_a_worker_that_cannot_read_its_secrets_leaves_the_run_to_another(fleet, repo):
    fleet.add_worker("one")
    secrets = fleet.home("one") / "routines/secrets.env"
    secrets.touch(), secrets.chmod(0o644)
    fleet.routine("job", command="true", frequency="1d")
    fleet.assemble()
    repo.routines("enable", "job", "--warmup", "0s")
    eventually(lambda: "whose machine is in order" in repo.routines("why", "job").out)
    fleet.add_worker("two")
    [run] = repo.ended("job")
    assert (run["status"], run["worker"], run["attempts"]) == ("succeeded", "two", 2)


@pytest.mark.exhaustive
def test_a_workers_locked_keychain_keeps_back_only_the_runs_that_need_it(fleet, repo, keychain):
    env = os.environ | {"ROUTINES_HOME": str(fleet.home("one") / "routines")}
    storing = repo.spawn("secret", "set", "--keychain", "KEY", env=env, stdin=subprocess.PIPE)
    assert storing.communicate("worker-only")[0] == "Stored KEY in the keychain.\n"
    keychain.lock()
    fleet.add_worker("one")
    fleet.routine("job", command="echo $KEY", secrets="KEY", frequency="1d", retries=0)
    fleet.routine("script", command="true")
    fleet.assemble()
    repo.routines("enable", "job", "--warmup", "0s")
    eventually(lambda: "the secret KEY, which is paused" in repo.routines("why", "job").out)
    assert repo.trigger("script")["status"] == "succeeded"
    keychain.unlock()
    [run] = repo.ended("job")
    assert (run["summary"], run["attempts"]) == ("[redacted]", 2)


def test_what_the_fleet_needs_is_named(repo):
    repo.routine("job", command="true", runs_on="gpu")
    assert f"needs [fleet] in {paths.config_file()}" in repo.routines("trigger", "job", code=2).err
    assert "the `remotes`" in repo.spawn("worker", "--label", "gpu").communicate()[1]
    assert "there is no [fleet]" in repo.routines("fleet", "status", code=1).err


@pytest.mark.slow
def test_a_worker_honours_the_sandbox_and_its_own_config_overrules_the_file(fleet, repo):
    lend_runtime(fleet.home("one") / "routines")
    fleet.add_worker("one")
    key, config = fleet.home("one") / "key", fleet.home("one") / "routines/config.toml"
    key.write_text("made-up")
    command = f"cat {key} > seen; git add seen; git commit -qm Look"
    fleet.routine("shut", command=command, sandbox=True)
    fleet.routine("open", command=command, sandbox=False)
    fleet.assemble()
    shut = repo.trigger("shut")
    config.write_text(f"sandbox = true\n{config.read_text()}")
    for run in (shut, repo.trigger("open")):
        assert repo.git("show", "--format=%s", "-s", run["commit"]) == "Look"
        assert repo.git("show", f"{run['commit']}:seen") == ""


@pytest.mark.slow
@pytest.mark.exhaustive
def test_a_reply_goes_to_the_worker_with_the_session_and_gets_the_work_so_far(fleet, repo, claude):
    fleet.add_worker("one"), fleet.add_worker("two")
    ask = "@stub write a.txt marmot\n@stub say Routine-Status: ask"
    fleet.routine("edit", ask)
    fleet.assemble()
    first = repo.trigger("edit")
    fleet.add_worker("roomy", slots=3)
    eventually(lambda: "roomy" in fleet.status())
    reply = repo.json("reply", "edit", "@stub write b.txt more")
    assert (reply["worker"], reply["session_id"]) == (first["worker"], first["session_id"])
    assert repo.git("diff", "--name-only", "main", "routines/edit").split() == ["a.txt", "b.txt"]
    assert "routine-runs" not in repo.git("ls-remote", "origin")


@pytest.mark.parametrize(
    ("then", "status"),
    [("true", "failed"), ("exit 1", "failed"), ("git checkout -q HEAD^; touch a", "succeeded")],
)
@pytest.mark.exhaustive
def test_a_worker_pushes_no_commit_with_its_login(fleet, repo, then, status):
    fleet.add_worker("one", GH_TOKEN="ghp_made0up1login")
    commit = "git add -A; git -c user.name=A -c user.email=a@example.com commit -qm Own"
    fleet.routine("job", command=f"echo $GH_TOKEN > dump; {commit}; {then}")
    fleet.assemble()
    run = repo.trigger("job")
    assert run["status"] == status
    assert "what must not be pushed stays at refs/routine-runs/" in warnings_of(run)
    everything = ["git", "-C", fleet.remote, "cat-file", "--batch-all-objects", "--batch"]
    assert b"ghp_made0up1login" not in subprocess.check_output(everything)


def test_unfinished_work_with_a_login_is_not_pushed_to_a_worker(fleet, repo):
    fleet.add_worker("one")
    os.environ["GH_TOKEN"] = "ghp_made0up1login"
    repo.routine("job", command="echo $GH_TOKEN > dump", worktree=True)
    repo.trigger("job")
    fleet.routine("job", command="rm dump")
    fleet.assemble()
    assert "must not be pushed" in repo.json("reply", "job", "Mend it.", code=1)["summary"]
