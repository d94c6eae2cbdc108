"""`check --verify`."""


def base(repo, **keys):
    repo.routine("_project", worktree=True, **keys)


def test_the_base_is_set_up_and_verified_though_no_routine_extends_it(repo):
    base(repo, setup="touch installed", verify="test -f installed")
    assert "That passed." in repo.routines("check", "--verify").out
    assert repo.git("status", "--porcelain") == "" and repo.history() == []


def test_a_failure_is_shown_with_its_cause_and_its_line(repo):
    base(repo, setup="true", verify="echo no module named app; exit 3")
    said = repo.routines("check", "--verify", code=1).out
    assert "_project.md:4: with nothing changed, `verify` exited with 3: no module" in said


def test_a_failed_setup_is_a_problem_in_the_json(repo):
    base(repo, setup="echo offline; exit 1", verify="true")
    [problem] = repo.json("check", "--verify", code=1)
    assert (problem["line"], problem["level"]) == (3, "error") and "offline" in problem["message"]


def test_neither_the_checkout_nor_a_proposal_mends_the_base(repo):
    repo.routine("job", command="touch fix", worktree=True, verify="test -f fix")
    assert repo.trigger("job")["status"] == "succeeded"
    repo.write("fix", "")
    repo.routines("check", "--verify", code=1)


def test_no_agent_gate_or_command_is_run(repo, tmp_path):
    trace = f"touch {tmp_path}/ran"
    repo.routine("agent", "Go.", worktree=True, gate=trace, for_each=trace, verify="true")
    repo.routine("script", command=trace, worktree=True, verify="test -f README.md")
    assert repo.routines("check", "--verify").out.count("That passed.") == 2
    assert not (tmp_path / "ran").exists()


def test_commands_that_routines_share_run_once(repo, tmp_path):
    base(repo, setup=f"echo $WHO >> {tmp_path}/ran", verify="true", env={"WHO": "base"})
    repo.routine("same", "Go.", extends="_project")
    repo.routine("report", "Go.", extends="_project", verify="")
    repo.routine("other", "Go.", extends="_project", env={"WHO": "other"})
    repo.routines("check", "--verify")
    assert (tmp_path / "ran").read_text().split() == ["base", "other"]


def test_a_routine_of_the_checkout_is_verified_only_by_name(repo):
    base(repo, verify="true")
    repo.routine("job", "Go.", verify="false")
    repo.routines("check", "--verify")
    repo.routines("check", "job", "--verify", code=1)


def test_nothing_to_run_is_no_pass(repo):
    repo.routines("init")
    assert "put your test command" in repo.routines("check", "--verify", code=2).err


def test_it_runs_in_the_sandbox_as_a_run_would(repo, sandbox, home):
    (home / "token").touch()
    base(repo, verify=f"cat {home}/token", sandbox=True)
    assert "No such file" in repo.routines("check", "--verify", code=1).out
