"""A routine whose runs are sure to fail on this machine says so before one does."""

import shutil

import pytest

from routines_runner.system import paths
from routines_runner.system.secrets import set_secret
from tests.support.world import configure

UNSET = "the secret API_TOKEN is not set; run `routines secret set API_TOKEN`"


def problems(repo):
    [listed] = repo.json("list")
    return listed["problems"]


def test_a_routine_that_has_all_it_needs_has_no_problem(world, repo):
    set_secret("API_TOKEN", "a-long-enough-value")
    world.arm(secrets=["API_TOKEN"])
    assert problems(repo) == []


def test_each_view_tells_of_a_missing_secret(world, repo):
    world.arm(command="true", secrets=["API_TOKEN"])
    assert problems(repo) == [UNSET]
    assert UNSET in repo.routines("list").out
    assert UNSET in repo.routines("why", "job").out
    assert {"level": "problem", "subject": "job", "message": UNSET} in repo.json("doctor", code=1)


def test_a_secrets_file_that_others_can_open_fails_every_routine(world, repo):
    set_secret("OTHER", "a-long-enough-value")
    world.arm(command="true")
    paths.secrets_file().chmod(0o644)
    [problem] = problems(repo)
    assert problem.startswith("other users can open")


def test_a_sandbox_that_is_not_installed_is_told_of(world, repo):
    world.arm(command="true", sandbox=True)
    [problem] = problems(repo)
    assert problem.endswith("run `routines sandbox install`")


def test_an_agent_that_was_uninstalled_is_told_of(world, repo, home):
    world.arm()
    shutil.rmtree(home / "stand-ins")
    [problem] = problems(repo)
    assert problem.startswith("`claude` is not on the PATH")


def test_doctor_tells_of_a_missing_agent_once_for_all_routines(world, repo, home):
    world.arm("one")
    world.arm("two")
    shutil.rmtree(home / "stand-ins")
    assert repo.routines("doctor", code=1).out.count("`claude` is not on the PATH") == 1


def test_a_fallback_makes_up_for_a_missing_agent(world, repo, home):
    configure('[engines.codex]\nexecutable = "/bin/sh"')
    world.arm(fallback=["codex"])
    shutil.rmtree(home / "stand-ins")
    assert problems(repo) == []


def test_a_routine_that_is_off_lacks_nothing_yet(world, repo):
    world.write(secrets=["API_TOKEN"])
    assert problems(repo) == []


def test_a_worker_has_its_own_secrets(world, repo):
    world.arm(secrets=["API_TOKEN"], runs_on="gpu", worktree=True)
    assert UNSET not in problems(repo)


def test_a_base_that_was_deleted_is_told_of(world, repo):
    repo.git("branch", "develop")
    world.arm(command="true", worktree=True, base="develop")
    assert problems(repo) == []
    repo.git("branch", "-D", "develop")
    assert problems(repo) == ["there is no branch develop; correct `base`"]
    assert repo.trigger("job")["status"] == "failed"


def test_a_base_that_only_the_remote_still_has_is_told_of(world, repo):
    repo.git("remote", "add", "origin", repo.root)
    repo.git("update-ref", "refs/remotes/origin/develop", "main")
    world.arm(command="true", worktree=True, base="develop")
    [problem] = problems(repo)
    assert problem.endswith("write `base: origin/develop`")
    assert repo.trigger("job")["status"] == "failed"


def test_a_base_that_a_run_will_fetch_is_no_lack(world, repo):
    repo.git("remote", "add", "origin", repo.root)
    world.arm(command="true", worktree=True, base="origin/main")
    assert problems(repo) == []
    assert repo.trigger("job")["status"] == "succeeded"


@pytest.mark.parametrize("worktree", [False, True])
def test_a_folder_that_was_renamed_is_told_of(world, repo, worktree):
    repo.commit({"web/index.html": ""})
    world.arm(command="true", worktree=worktree, cwd="web")
    assert problems(repo) == []
    repo.git("mv", "web", "site")
    repo.git("commit", "-qm", "Rename it")
    assert problems(repo) == ["there is no folder web; create it, or correct `cwd`"]
    assert repo.trigger("job")["status"] == "failed"


def test_a_folder_that_only_the_base_has_is_no_lack(world, repo):
    repo.commit({"web/index.html": ""})
    world.arm(command="true", worktree=True, cwd="web")
    shutil.rmtree(repo.root / "web")
    assert problems(repo) == []


def test_a_folder_that_the_gate_waits_for_is_no_lack(world, repo):
    world.arm(command="true", cwd="incoming", gate="test -d incoming")
    assert problems(repo) == []
