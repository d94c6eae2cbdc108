"""`accept --only`."""

from tests.proposals.job import BRANCH, untouched


def test_some_files_are_taken_and_the_rest_stays_the_proposal(job, repo):
    repo.commit({"old": "a long enough line\n" * 5})
    job.run("mkdir docs; echo 1 > docs/a; echo 2 > docs/b; echo 3 > docs2; echo 4 > c; mv old new")
    repo.commit({"meanwhile": "x"})
    repo.routines("diff", "job")
    said = repo.routines("accept", "job", "--only", "./docs/", "new").out
    assert "Still proposed: c, docs2." in said
    assert set(job.files("main")) == {"docs/a", "docs/b", "new", "meanwhile"}
    assert repo.git("diff", "--name-only", f"main...{BRANCH}").split() == ["c", "docs2"]
    assert (job.inbox(), job.reviews()) == (["proposal"], (0, 0))
    repo.routines("accept", "job", "--only", "c", "--only", "docs2")
    assert (job.inbox(), job.reviews(), len(job.files("main"))) == ([], (1, 0), 6)


def test_it_takes_nothing_that_diff_did_not_show(job, repo):
    repo.commit({"leaked": "key"})
    job.run("echo 1 > a; echo 1 > b")
    repo.routines("diff", "job")
    job.run("echo 2 > a")
    with untouched(repo):
        assert (
            "changed since you looked" in repo.routines("accept", "job", "--only", "a", code=1).err
        )
    repo.git("reset", "-q", "--hard", "HEAD^")
    repo.routines("diff", "job")
    repo.routines("accept", "job", "--only", "a")
    assert (job.files("main"), job.files()) == ({"a": "2"}, {"b": "1"})


def test_a_refusal_changes_nothing(job, repo):
    repo.commit({"thing": "a file"})
    job.run("rm thing; mkdir thing; echo 1 > thing/a; echo 1 > b")
    tip = job.tip()

    def refusal(*arguments):
        with untouched(repo):
            said = repo.routines("accept", "job", *arguments, code=None).err
        assert (job.tip(), job.files("main")) == (tip, {"thing": "a file"})
        return said

    assert "does not change 'c'; it changes b, thing" in refusal("--only", "b", "c")
    assert "take each other's place" in refusal("--only", "thing/a")
    assert "put --only before it" in refusal("b")
    repo.git("switch", "-q", BRANCH)
    assert "is checked out" in refusal("--only", "b")


def test_a_run_under_way_and_the_next_push_keep_only_the_rest(job, repo, remote):
    job.define(deliver="push")
    job.run("echo a > a; echo b > b")
    repo.commit({"private": "not pushed"})
    with job.running("echo c > c"):
        repo.routines("accept", "job", "--only", "a")
    assert job.files() == {"b": "b", "c": "c"}
    assert remote.git("rev-parse", BRANCH) == job.tip()
    repo.routines("accept", "job")
    assert set(job.files("main")) == {"a", "b", "c", "private"}


def test_a_path_may_be_whole_or_start_from_the_current_folder(job, repo, monkeypatch):
    repo.commit({"docs/old": ""})
    job.run("touch docs/a b c d")
    monkeypatch.chdir(repo.root / "docs")
    repo.routines("accept", "job", "--only", ".", "../b", repo.root / "c")
    assert repo.git("diff", "--name-only", f"main...{BRANCH}") == "d"
