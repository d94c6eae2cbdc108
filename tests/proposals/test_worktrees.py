"""What a worktree gets, and what is left of it."""

import os
import shutil

from routines_runner.system import clock, locks, paths
from tests.proposals.job import AGENT_GIT, BRANCH, Job, worktrees
from tests.support import awkward
from tests.support.repo import Repo, log_of, warnings_of
from tests.support.waiting import eventually
from tests.support.world import World

COMMIT = f"git add -A; {AGENT_GIT} commit -qm Own"


def test_copy_brings_all_of_a_folder_and_notes_what_matches_nothing(job, repo):
    repo.commit({".gitignore": "conf\nreal\n"})
    repo.write("conf/.env", ""), repo.write("conf/a", ""), repo.write("real/f", "")
    (repo.root / "conf/dir").symlink_to("../real")
    (repo.root / "conf/link").symlink_to("a")
    job.define(copy=["conf", "typo"])
    run = job.run("echo $(ls -A conf) $(readlink conf/dir conf/link)")
    assert (run["summary"], run["commit"]) == (".env a dir link ../real a", None)
    assert "`copy` names typo, which matches nothing" in log_of(run)


def test_a_run_ends_without_waiting_for_its_files_to_be_deleted(job, repo):
    def installed():
        return [folder for folder, _, files in os.walk(paths.state_dir()) if "package" in files]

    repo.commit({".gitignore": "package"})
    with locks.locked(paths.state_folder() / "trash.lock"):  # as while a deletion drags on
        job.run("touch package")
        assert installed() and not worktrees()
    job.run("touch package")
    eventually(lambda: not installed())


def test_a_submodule_that_was_never_initialised_is_cloned_once(job, repo):
    library = awkward.add_submodule(repo)
    repo.git("submodule", "deinit", "-q", "lib")
    assert job.run("ls -A lib | wc -l")["summary"] == "0"
    shutil.rmtree(repo.root / ".git/modules")
    assert "transport 'file' not allowed" in job.run("", "failed")["summary"]
    repo.git("config", "--global", "protocol.file.allow", "always")
    job.run("test -f lib/README.md")
    shutil.rmtree(library.root)
    job.run("test -f lib/README.md")
    assert "[submodule" not in (repo.root / ".git/config").read_text()


def test_a_submodule_may_be_moved_to_a_commit_that_others_have_and_to_no_other(job, repo):
    newer = awkward.add_submodule(repo).commit({"newer": "x"})
    job.run(f"cd lib; git fetch -q; git checkout -q {newer}")
    assert (repo.git("rev-parse", f"{BRANCH}:lib"), worktrees()) == (newer, [])
    run = job.run(f"echo a > a; cd lib; echo b > b; {COMMIT}; cd ..; {COMMIT}")
    assert "a commit cannot hold the changes in lib" in warnings_of(run)
    assert repo.git("rev-parse", f"{BRANCH}:lib") == newer


def test_a_committed_repository_is_saved_as_files_and_its_commits_on_a_ref(job, repo):
    job.run(f"git init -q v; cd v; echo 1 > f; {COMMIT}; echo 2 > f; cd ..; {COMMIT}")
    assert job.files() == {"v/f": "2"}
    [nested] = [ref for ref in job.refs() if "-nested-" in ref]
    assert job.files(nested) == {"f": "1"}


def test_commits_are_kept_from_a_repository_in_a_tracked_folder_and_a_linked_worktree(job, repo):
    repo.commit({"d/f": "0"})
    job.run("echo a > a")
    job.run(f"""
        git worktree add -q --detach side; cd side; echo 1 > a; {COMMIT}; cd ..
        cd d; git init -q; echo 2 > f; {COMMIT}
    """)
    kept = [job.files(ref) for ref in job.refs() if "-nested-" in ref]
    assert sorted(kept, key=len) == [{"f": "2"}, {"a": "1", "d/f": "0"}]


def test_a_commit_in_a_shallow_clone_keeps_the_folder(job, tmp_path):
    Repo.create(tmp_path / "lib").commit({"f": "0"})
    run = job.run(f"git clone -q --depth 1 file://{tmp_path}/lib v; cd v; echo 1 > f; {COMMIT}")
    assert "a commit cannot hold the changes in v" in warnings_of(run)
    assert (job.files()["v/f"], len(worktrees())) == ("1", 1)


def test_a_submodule_has_the_filters_and_keys_of_the_local_copy(job, repo):
    awkward.add_submodule(repo)
    awkward.git_crypt(Repo(repo.root / "lib"))
    repo.git("commit", "-qam", "Move the submodule")
    assert job.run("cat lib/secret.txt")["summary"] == "s"


def test_under_reftable_a_commit_that_it_switched_away_from_is_kept(repo, home):
    awkward.reftable(repo)
    job = Job(repo, home)
    run = job.run(f"echo a > a; {COMMIT}; git checkout -q --orphan nothing; git rm -qrf a")
    [ref] = job.refs()
    assert ref in warnings_of(run)
    assert job.files(ref) == {"a": "a"}


def test_a_filter_that_fails_is_named_with_a_fix(job, repo):
    awkward.salted_filter(repo)
    repo.git("config", "filter.salt.smudge", "false")
    assert "make that filter work in your own checkout" in job.run("", "failed")["summary"]


def test_an_automatic_run_finds_a_filter_on_the_path_that_enable_saved(
    job, repo, program, crank, search_path
):
    program("only-here", "exec cat")
    repo.commit({".gitattributes": "README.md filter=x\n"})
    for key, value in (("smudge", "only-here"), ("clean", "only-here"), ("required", "true")):
        repo.git("config", f"filter.x.{key}", value)
    World(repo, clock.now()).arm("r", command="echo a > a", worktree=True)
    os.environ["PATH"] = str(search_path)
    crank.turn(3600)
    assert repo.history("r")[0]["status"] == "succeeded"


def hang_the_checkout(repo):
    repo.commit({".gitattributes": "README.md filter=slow\n"})
    repo.git("config", "filter.slow.smudge", "touch ~/started; sleep 1000")


def test_a_timeout_ends_the_making_of_a_worktree(job, repo):
    job.define(timeout="1s")
    hang_the_checkout(repo)
    assert (job.run("", "failed")["reason"], worktrees()) == ("timeout", [])


def test_so_does_cancel(job, repo, home):
    hang_the_checkout(repo)
    repo.routines("trigger", "job", "--detach")
    eventually((home / "started").exists)
    assert "is cancelled" in repo.routines("cancel", "job").out
    assert worktrees() == []


def test_a_kept_worktree_shows_in_doctor_and_goes_with_gc(job, repo):
    awkward.add_submodule(repo)
    job.run("touch lib/cache", "failed")
    [kept] = map(str, worktrees())
    assert any(kept in finding["message"] for finding in repo.json("doctor", code=None))
    assert (
        repo.json("gc")["kept_worktrees"]
        == repo.json("gc", "--force")["removed_worktrees"]
        == [kept]
    )
    assert (worktrees(), len(repo.git("worktree", "list").splitlines())) == ([], 1)
