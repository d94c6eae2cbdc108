"""No step of a worktree run can change the owner's git state, in the sandbox or outside it."""

import subprocess

import pytest

from routines_runner.system import paths
from tests.proposals.job import AGENT_GIT, BRANCH, Job, worktrees
from tests.support import awkward
from tests.support.repo import ROUTINES, Repo, log_of, warnings_of
from tests.support.sandbox import lend_runtime
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

COMMIT = f"git add -A; {AGENT_GIT} commit -qm Own"


@pytest.fixture(
    params=[False, pytest.param(True, marks=pytest.mark.slow)], ids=["plain", "sandbox"]
)
def confined(request):
    if request.param:
        lend_runtime(paths.state_folder())
    return request.param


def git_state(repo):
    refs = repo.git("for-each-ref", "refs/heads", "refs/tags", "refs/stash", "refs/notes")
    files = [repo.root / ".git/config", *(repo.root / ".git/hooks").iterdir()]
    return refs, repo.git("stash", "list"), {file: file.read_bytes() for file in files}


def stash_something(repo):
    repo.write("README.md", "Half a private thought.\n")
    repo.git("stash", "-q")


def test_the_owners_stash_is_neither_popped_nor_pushed(job, repo, remote):
    job.define(deliver="push")
    repo.git("push", "-q")
    stash_something(repo)
    job.run(f"{AGENT_GIT} stash; git status; git stash pop || true; echo a > a")
    assert len(repo.git("stash", "list").splitlines()) == 1
    assert remote.git("diff", "--name-only", "main", BRANCH) == "a"


@pytest.mark.parametrize("step", ["setup", "command", "verify"])
def test_no_step_changes_the_stash_hooks_config_branches_or_tags(job, repo, confined, step):
    script = f"""set -e
        git stash clear; git branch -D spare; git branch -f main HEAD^; git branch new
        git tag -d v1; git tag v2; git config user.name Intruder; {AGENT_GIT} notes add -m Note
        hooks=$(git rev-parse --git-path hooks); mkdir -p $hooks; echo false > $hooks/pre-commit"""
    job.define(**{"command": "true", step: script}, sandbox=confined)
    repo.git("branch", "spare")
    repo.git("tag", "v1")
    repo.write(".git/hooks/pre-commit", "#!/bin/sh\n").chmod(0o755)
    stash_something(repo)
    before = git_state(repo)
    job.run("")
    assert git_state(repo) == before


@pytest.mark.parametrize("look", ["true", "git switch -q main"])
def test_a_commit_that_the_owner_drops_meanwhile_is_not_kept(job, repo, home, confined, look):
    signals = home / "signals"
    signals.mkdir()
    wait = f"touch {signals}/started; until [ -e {signals}/go ]; do sleep 0.05; done"
    sandbox = confined and {"write": [str(signals)]}
    job.define(command=f"{look}; git checkout -q -; {wait}; echo Done", base="old", sandbox=sandbox)
    repo.git("branch", "old")
    repo.commit({"oops": "a password"})
    repo.routines("trigger", "job", "--detach")
    eventually((signals / "started").exists)
    repo.git("reset", "-q", "--hard", "HEAD^")
    (signals / "go").touch()
    assert (repo.ended("job")[0]["summary"], job.refs()) == ("Done", [])


def test_what_a_run_leaves_in_its_own_stash_is_kept_on_a_ref(job):
    run = job.run(f"for n in 1 2; do echo $n > a; git add a; {AGENT_GIT} stash -q; done")
    assert sorted(job.files(ref)["a"] for ref in job.refs()) == ["1", "2"]
    assert "which are at refs/routine-runs/" in warnings_of(run)


def test_a_commit_that_only_a_tag_of_the_runs_names_is_kept(job):
    job.run(f"{AGENT_GIT} tag -am Tag v1 $({AGENT_GIT} commit-tree -p HEAD -m Tagged HEAD:)")
    assert [job.subjects(f"main..{ref}") for ref in job.refs()] == [["Tagged"]]


def test_the_owners_config_applies_with_its_includes(job, repo, home):
    (home / "work.inc").write_text("[user]\nemail = owner@work.example\n")
    repo.git("config", "--global", f"includeIf.gitdir:{repo.root}/.path", "~/work.inc")
    repo.write(".git/mine.inc", '[alias]\nsay = "!echo \\"a  b\\""\n')
    repo.git("config", "include.path", "mine.inc")
    assert job.run("echo $(git config user.email) $(git say | wc -c)")["summary"] == (
        "owner@work.example 5"
    )


@pytest.mark.parametrize("place", [".git/hooks", "linked", "absolute", "tracked"])
def test_the_owners_hooks_run(job, repo, home, place):
    hook = '#!/bin/sh\n. "$(dirname "$(readlink -f "$0")")/say"\n'
    folder = {".git/hooks": ".git/hooks", "tracked": "hooks"}.get(place, "../elsewhere")
    repo.write(f"{folder}/pre-commit", hook).chmod(0o755)
    repo.write(f"{folder}/say", "touch ~/hooked")
    if place == "linked":
        (repo.root / ".git/hooks/pre-commit").symlink_to("../../../elsewhere/pre-commit")
    if place == "absolute":
        repo.git("config", "core.hooksPath", repo.root.parent / "elsewhere")
    if place == "tracked":
        repo.git("add", "hooks")
        repo.git("commit", "-qm", "Add hooks")
        repo.git("config", "core.hooksPath", "hooks")
    job.run(f"echo a > a; {COMMIT}")
    assert (home / "hooked").exists()


def test_a_hook_that_it_installs_stays_out_of_the_owners_shared_folder(job, repo, home):
    (home / "hooks").mkdir()
    repo.git("config", "--global", "core.hooksPath", "~/hooks")
    job.run('echo false > "$(git rev-parse --git-path hooks)/pre-commit"')
    assert list((home / "hooks").iterdir()) == []


def test_what_setup_configures_lasts_until_verify(job):
    job.define(setup="git config made.up yes", verify="git config made.up")
    assert job.run("git config made.up")["summary"] == "yes"


def test_it_can_fetch_and_push(job, repo, remote, colleague):
    theirs = colleague.push("main", {"theirs": "x"})
    run = job.run(f"""
        git fetch -q; git switch -qc side; echo a > a; {COMMIT}; git push -q origin side
        git rev-parse origin/main
    """)
    assert run["summary"] == theirs
    assert remote.git("show", "side:a") == "a"


def test_commits_that_it_fetched_do_not_pass_for_its_own(job, repo, colleague):
    job.define(base="origin/main", commit={"author": "Bot <bot@example.com>"})
    repo.git("push", "-q")
    colleague.git("pull", "-q")
    theirs = colleague.commit({"theirs": "x"})
    job.run(f"git -C {colleague.root} push -q; git pull -q origin main; echo a > a")
    assert repo.git("rev-parse", f"{BRANCH}^") == theirs


def test_a_remote_branch_that_it_only_made_up_is_not_passed_on(job, repo, colleague):
    colleague.commit({"forked": "x"})
    repo.git("remote", "set-head", "origin", "main")
    before = repo.git("for-each-ref", "refs/remotes")
    job.run(f"""
        git update-ref refs/remotes/origin/other HEAD
        git remote set-url origin {colleague.root}; git fetch -q
    """)
    assert repo.git("for-each-ref", "refs/remotes") == before


def test_a_shallow_fetch_leaves_the_owners_history_whole(job, repo, remote):
    repo.git("push", "-q")
    job.run(f"git fetch -q --depth 1 file://{remote.root} main; echo a > a; {COMMIT}")
    assert (job.files(), repo.git("rev-parse", "--is-shallow-repository")) == ({"a": "a"}, "false")


def test_it_knows_the_remotes_default_branch_and_where_a_branch_has_been(job, repo):
    repo.git("remote", "set-head", "origin", "main")
    run = job.run("echo $(git symbolic-ref refs/remotes/origin/HEAD) $(git rev-parse main@{1})")
    assert run["summary"] == f"refs/remotes/origin/main {repo.git('rev-parse', 'main^')}"


def test_submodules_can_be_updated(job, repo):
    awkward.add_submodule(repo)
    run = job.run("git submodule -q update --init --recursive; cat lib/README.md")
    assert (run["summary"], run["commit"], worktrees()) == ("A project.", None, [])


def test_gh_finds_the_repository(job, forge):
    run = job.run("gh pr list --head side --json url,state,isCrossRepository")
    assert run["summary"] == "[]", log_of(run)


def test_routines_in_a_worktree_finds_the_owners_project(job):
    run = job.run(f"{subprocess.list2cmdline(ROUTINES)} history job | grep -c running")
    assert run["summary"] == "1"


def clone_of_a_busy_remote(tmp_path, home, *options):
    """A routine's clone, whose remote has since gained `side`, `v1` and a pull request."""
    upstream = Repo.create(tmp_path / "upstream")
    upstream.git("config", "uploadpack.allowFilter", "true")
    for number in range(3):
        upstream.commit({"old": str(number)})
    upstream.git("clone", "-q", *options, f"file://{upstream.root}", tmp_path / "clone")
    upstream.git("switch", "-qc", "side")
    for number in range(3):
        upstream.commit({"side": str(number)})
    upstream.git("update-ref", "refs/pull/1/head", "side")
    upstream.git("tag", "-am", "One", "v1")
    clone = Repo(tmp_path / "clone")
    return Job(clone, home), clone


@pytest.mark.parametrize(
    ("option", "script"),
    [
        ("--filter=blob:none", "git fetch -q origin pull/1/head:pr; git diff --stat HEAD pr"),
        ("--filter=blob:none", "git fetch -q; git checkout -q origin/side; git checkout -q -"),
        ("--depth=1", "git fetch -q --depth 1 origin side:side"),
        ("--depth=1", "git fetch -q --depth 1 origin tag v1"),
        ("--depth=1", "git fetch -q --deepen 9; git checkout -q HEAD~3; git checkout -q -"),
        ("--no-tags", "git fetch -q --depth 1 origin side"),
        ("--no-tags", "git fetch -q origin pull/1/head:pr"),
    ],
)
def test_what_a_run_only_fetches_is_not_its_work(tmp_path, home, option, script):
    job, clone = clone_of_a_busy_remote(tmp_path, home, option)
    run = job.run(f"set -e; {script}; echo Done")
    assert (run["summary"], job.refs()) == ("Done", [])
    clone.git("fsck")


@pytest.mark.parametrize("option", ["--filter=blob:none", "--depth=1"])
def test_a_merge_of_what_it_fetched_is_proposed_from_an_incomplete_clone(tmp_path, home, option):
    job, clone = clone_of_a_busy_remote(tmp_path, home, option)
    job.run(f"set -e; git fetch -q origin pull/1/head; {AGENT_GIT} merge -q --no-edit FETCH_HEAD")
    assert job.files()["side"] == "2"
    clone.git("fsck")
