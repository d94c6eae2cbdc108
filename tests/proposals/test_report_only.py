"""`deliver: none`."""

COMMIT = "git add . && git -c user.name=A -c user.email=a@example.com commit -qm Proof"


def test_it_keeps_the_answer_and_none_of_the_changes(repo):
    command = f"touch a; {COMMIT}; git branch mine; touch b; echo Found one."
    repo.routine("job", command=command, worktree=True, deliver="none", verify="test -f b")
    refs = repo.git("for-each-ref")
    run = repo.trigger("job")
    assert (run["status"], run["summary"], run["commit"]) == ("succeeded", "Found one.", None)
    assert repo.git("for-each-ref") == refs
    assert len(repo.git("worktree", "list").splitlines()) == 1


def test_its_follower_starts_without_its_changes(repo):
    repo.routine("job", command="touch scratch", worktree=True, deliver="none")
    repo.routine("next", command="test ! -e scratch", worktree=True, after="job")
    repo.routines("enable", "next")
    repo.trigger("job")
    assert repo.ended("next")[0]["status"] == "succeeded"


def test_it_needs_a_new_enable_to_propose(repo):
    keys = {"command": "true", "worktree": True, "frequency": "daily"}
    repo.routine("job", deliver="none", **keys)
    repo.routines("enable", "job", "--no-warmup")
    repo.routine("job", **keys)
    assert "deliver: none → branch" in repo.routines("check").out
