"""What `enable`, `doctor` and `sandbox` say of the sandbox, installed or not."""

import os
from datetime import timedelta

from routines_runner.models.project import Project
from routines_runner.sandbox import cache, runtime
from routines_runner.system import clock
from tests.support.listener import Listener


def test_without_the_runtime_nothing_runs_and_every_command_says_what_to_install(repo):
    repo.routine("job", command="touch ran", sandbox=True, frequency="daily")
    fix = "run `routines sandbox install`"
    run = repo.trigger("job")
    assert run["reason"] == "setup" and fix in run["summary"] and not (repo.root / "ran").exists()
    assert fix in repo.routines("enable", "job", "--no-warmup").err
    [found] = [f for f in repo.json("doctor", code=1) if f["subject"] == "sandbox"]
    assert found["level"] == "problem" and fix in found["message"]
    assert fix in repo.routines("sandbox", "check", code=1).err


def test_where_the_kernel_refuses_nothing_runs_and_it_says_what_to_allow(repo, sandbox, program):
    program("bwrap", "echo 'bwrap: No permissions to create new namespace' >&2; exit 1")
    run = sandbox("touch ran", worktree=False)
    assert run["reason"] == "setup" and not (repo.root / "ran").exists()
    assert "No permissions to create new namespace); allow user namespaces" in run["summary"]


def test_what_starts_the_sandbox_is_never_taken_from_the_checkout(repo, sandbox, home):
    repo.write("bin/bwrap", f"#!/bin/sh\ntouch {home}/escaped").chmod(0o755)
    os.environ["PATH"] = f"{repo.root}/bin:{os.environ['PATH']}"
    assert sandbox("true", worktree=False)["status"] == "succeeded"
    assert not (home / "escaped").exists()


def test_a_failed_install_leaves_nothing_behind(repo, sandbox):
    assert "There is already sandbox-runtime" in repo.routines("sandbox", "install").out
    runtime.folder().unlink()
    with Listener() as registry:
        registry.status = 404
        os.environ["NPM_CONFIG_REGISTRY"] = f"http://{registry.address}"
        assert "npm could not fetch" in repo.routines("sandbox", "install", code=1).err
    assert registry.received and list(runtime.folder().parent.iterdir()) == []


def test_sandbox_check_finds_every_promise_kept(repo, sandbox, home):
    findings = repo.json("sandbox", "check")
    assert {f["level"] for f in findings} == {"ok"} and len(findings) > 10
    assert not list(home.rglob(".routines-check-*"))


def test_enable_names_the_mirrors_that_a_run_can_reach(repo, sandbox, home):
    (home / ".npmrc").write_text("registry=https://me:secret@npm.example.com/")
    repo.routine("job", "Go.", frequency="daily", sandbox=True, network=["registry.npmjs.org"])
    said = repo.routines("enable", "job", "--no-warmup").out
    assert "your package mirrors: npm.example.com." in said


def test_enable_suggests_it_for_full_permissions_and_describes_it(repo, sandbox):
    keys = {"frequency": "daily", "permissions": "full", "verify": "true"}
    repo.routine("open", "Go.", **keys)
    repo.routine("shut", "Go.", **keys, sandbox={"write": ["~"]}, network=["a.com"])
    said = {n: repo.routines("enable", n, "--no-warmup").out for n in ("open", "shut")}
    assert "`sandbox: true` would confine it" in said["open"] and "run as you" in said["open"]
    assert "can reach its engine and a.com" in said["shut"] and "run as you" not in said["shut"]
    shown = [repo.json("show", name)["settings"]["sandbox"] for name in said]
    assert shown == [False, {"write": ["~"]}]


def test_a_cache_goes_when_it_has_not_been_used_for_long():
    folder = cache.use(Project("/project"), "job")
    cache.remove_unused(clock.now() - timedelta(days=1))
    assert folder.exists()
    cache.remove_unused(clock.now() + timedelta(days=1))
    assert not folder.exists()
