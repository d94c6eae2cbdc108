"""Whatever an agent does to its worktree, its edits are saved and the checkout is left alone."""

import os
import subprocess

import pytest

from tests.proposals.job import AGENT_GIT, BRANCH, worktrees
from tests.support.awkward import use_new_git
from tests.support.repo import ROUTINES, Repo, warnings_of

pytestmark = pytest.mark.slow

COMMIT = f"git add -A; {AGENT_GIT} commit -qm Own"


@pytest.mark.parametrize(
    "misdeed",
    [
        f"git switch -qc other; {COMMIT}",
        f"git switch -qc {BRANCH}; {COMMIT}",
        f"git checkout -q --orphan new; {COMMIT}",
        f"rm .git; ({COMMIT}) || git reset --hard || true",
        f"rm .git; git init -q; {COMMIT}",
        'rm -rf "$(git rev-parse --git-dir)"',
        'cd "$(git rev-parse --git-dir)"; echo broken > index; touch index.lock; cd -',
    ],
)
def test_nothing_is_lost(job, misdeed):
    job.run(f"echo a > a; {misdeed}; echo b > b")
    assert job.files() == {"a": "a", "b": "b"}
    assert worktrees() == []


def test_an_agents_own_commits_stay_as_they_are(job):
    job.run(f"echo a > a; {COMMIT}; echo b > b; echo The rest")
    assert job.subjects() == ["Own", "The rest"]


def test_commits_that_it_switched_away_from_get_a_ref(job):
    job.run(f"echo a > a; {COMMIT}; git checkout -q --detach main; echo b > b")
    assert [job.files(ref) for ref in job.refs()] == [{"b": "b"}, {"a": "a"}]


def test_a_run_that_ends_with_none_of_its_commits_says_where_they_are(job):
    run = job.run(f"echo a > a; {COMMIT}; git checkout -q --detach main")
    [ref] = job.refs()
    assert f"which are at {ref}" in warnings_of(run)


def test_going_back_to_the_base_does_not_drop_the_pending_proposal(job):
    job.run("echo a > a")
    job.add_by_hand({"mine": "mine"})
    job.run("git switch -qc fresh main; echo b > b")
    assert job.files() == {"a": "a", "b": "b", "mine": "mine"}


def test_looking_at_someones_branch_does_not_propose_it(job, repo):
    repo.git("switch", "-qc", "feature")
    repo.commit({"half-done": "x"})
    repo.git("switch", "-q", "main")
    run = job.run("git switch -q feature; cat half-done")
    assert (run["commit"], job.tip()) == (None, "")


def test_a_deleted_worktree_still_gives_its_commits(job):
    job.run(f'echo a > a; {COMMIT}; rm -rf "$PWD"')
    assert job.files() == {"a": "a"}


def test_a_link_in_place_of_the_worktree_is_not_followed(job, repo):
    repo.write("private", "not for a proposal")
    run = job.run(f'here=$PWD; cd /; rm -rf "$here"; ln -s "{repo.root}" "$here"')
    assert (run["commit"], worktrees()) == (None, [])


def test_files_in_repositories_that_it_made_are_saved(job):
    job.run(f"git init -q empty; echo a > empty/a; git init -q full; cd full; echo b > b; {COMMIT}")
    assert job.files() == {"empty/a": "a", "full/b": "b"}


@pytest.mark.parametrize("then", ["true", COMMIT, "touch ../empty; git -C .. rm -q --cached b"])
def test_a_repository_in_place_of_a_tracked_file_is_saved(job, repo, then):
    repo.commit({"a": "a", "b": "b"})
    job.run(f"rm a; git init -q a; cd a; echo work > work; {then}")
    assert job.files()["a/work"] == "work" and worktrees() == []
    assert any("-nested-" in ref for ref in job.refs()) == (then == COMMIT)


@pytest.mark.parametrize("how", ["", "--sparse-index"])
def test_a_sparse_checkout_deletes_nothing(job, repo, how):
    repo.commit({"in/a": "a", "in/gone": "x", "out/b": "b"})
    job.run(f"git sparse-checkout set {how} in; test ! -e out; echo new > in/a; rm in/gone")
    assert job.files() == {"in/a": "new", "out/b": "b"}


@pytest.mark.parametrize(
    ("script", "is_kept"),
    [
        ("chmod 644 in", True),
        ("chmod 0 in", True),
        ("mkdir -p ~/.config; chmod 0 ~/.config", False),
    ],
)
def test_an_edit_in_a_folder_that_git_cannot_enter_keeps_the_worktree(job, repo, script, is_kept):
    repo.commit({"in/a": "a"})
    (job.home / "job.sh").write_text(f"echo new > in/a; {script}")
    as_a_user = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] * (os.geteuid() == 0)
    argv = [*as_a_user, *ROUTINES, "trigger", "job"]
    said = subprocess.run(argv, cwd=repo.root, capture_output=True, text=True, check=False).stdout
    assert ("the worktree is kept" in said, len(worktrees())) == (is_kept, is_kept), said
    assert is_kept or job.files() == {"in/a": "new"}


def test_a_hook_in_the_config_never_starts_a_proposed_script(job, repo, home, tmp_path):
    use_new_git(tmp_path / "new-git")
    repo.commit({"hook.sh": "true"})
    for event in ("post-checkout", "post-index-change", "reference-transaction", "post-merge"):
        repo.git("config", "--add", "hook.mine.event", event)
    repo.git("config", "hook.mine.command", "touch ~/started; sh hook.sh #")
    for script in ("echo 'touch ~/obeyed' > hook.sh", "echo a > a"):
        (home / "job.sh").write_text(script)
        assert repo.trigger("job")["status"] == "succeeded"
    repo.routines("accept", "job")
    assert not (home / "obeyed").exists()
    assert not (home / "started").exists()


def test_when_saving_fails_the_folder_is_kept_and_the_run_says_so(job):
    run = job.run('echo a > a; rm -rf "$(dirname "$(git rev-parse --git-dir)")"', "failed")
    [kept] = worktrees()
    assert f"the worktree is kept at {kept}" in run["summary"]
    assert (kept / "a").read_text() == "a\n"


def test_a_lock_left_on_the_runs_ref_is_no_obstacle(job, repo):
    folder = f"{repo.root}/.git/refs/routine-runs/$ROUTINE_RUN_ID"
    job.run(f'echo a > a; mkdir -p "{folder}"; touch "{folder}/1.lock"')
    assert job.files() == {"a": "a"}


def test_a_copied_file_is_in_no_saved_commit_even_if_the_agent_commits_it(job, repo):
    repo.commit({".gitignore": ".env\n"})
    repo.write(".env", "KEY=1")
    job.define(copy=[".env"])
    leak = f"git add -f .env; {COMMIT}"
    job.run(f"echo a > a; {leak}; git checkout -q --detach main; echo K > .env; echo b > b; {leak}")
    assert [job.files(ref) for ref in job.refs()] == [{"b": "b"}, {"a": "a"}]
    assert repo.git("log", "--glob=refs/*", "--format=%h", "--", ".env") == ""


@pytest.fixture
def with_submodule(job, repo, tmp_path):
    library = Repo.create(tmp_path / "library")
    repo.git(
        "config", "--file", f"{os.environ['HOME']}/.gitconfig", "protocol.file.allow", "always"
    )
    repo.git("submodule", "add", "-q", library.root, "lib")
    repo.git("commit", "-qm", "Add a submodule")


def test_submodules_are_initialised(job, with_submodule):
    assert job.run("cat lib/README.md")["summary"] == "A project."
    assert worktrees() == []


@pytest.mark.parametrize("then", ["true", "rm .git", f"{COMMIT}; git checkout -q HEAD^"])
def test_work_in_a_submodule_keeps_the_folder(job, with_submodule, then):
    run = job.run(f"echo a > a; cd lib; echo b > b; {then}")
    assert (
        f"cannot hold the changes in lib; the worktree is kept at {worktrees()[0]}"
        in warnings_of(run)
    )


def test_an_edit_that_keeps_the_size_and_the_date_is_saved(job, repo):
    repo.commit({"a": "size\n"})
    job.run("cp -p a ~/dated; echo SIZE > a; touch -r ~/dated a")
    assert job.files() == {"a": "SIZE"}
