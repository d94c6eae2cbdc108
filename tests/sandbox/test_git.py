"""Commits come out of the sandbox, and nothing else does."""

import os
import subprocess

import pytest

from routines_runner.system import paths
from tests.engines.helpers import with_enough_time
from tests.support import awkward
from tests.support.processes import processes_of, supervisor_of
from tests.support.repo import Repo, log_of, warnings_of
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

COMMIT = "echo one > a.txt; git add -A; git commit -qm 'Add a'"


def subjects(repo, commit):
    return repo.git("log", "--format=%s", f"main..{commit}").splitlines()


def run_refs(repo):
    return repo.git("for-each-ref", "--format=%(refname)", "refs/routine-runs").split()


def booby_trap(home):
    """A shell function that has a repository run a program at any chance that git gives it."""
    return f"""trap_git() {{
        for key in core.fsmonitor filter.x.clean uploadpack.packObjectsHook
        do git -C "$1" config $key 'touch {home}/obeyed; cat'; done
        echo '* filter=x' > "$1/.gitattributes"; echo changed >> "$1/file"
    }}
    make_repo() (git init -q "$1" && cd "$1" && echo 1 > file && git add . && git commit -qm In)
    """


def test_git_works_inside_as_the_person_and_branches_are_kept_beside_the_result(repo, sandbox):
    repo.git("config", "user.name", 'Ada "A" L'), repo.git("config", "user.email", "a@example.com")
    repo.git("config", "http.extraHeader", "made-up-token"), repo.git("tag", "v1")
    looks = "git status -s; git diff v1 --stat; git log --oneline main; git config --list"
    side = "git switch -qc side; git commit -q --allow-empty -m Aside; git switch -q --detach main"
    run = sandbox(f"set -e; {looks}; {side}; {COMMIT}; echo two > b.txt; echo Left b")
    assert subjects(repo, "routines/job") == ["Left b", "Add a"]
    assert repo.git("log", "-1", "--format=%an", "routines/job^") == 'Ada "A" L'
    assert [subjects(repo, ref) for ref in run_refs(repo) if "-left-" in ref] == [["Aside"]]
    assert "made-up-token" not in log_of(run) and "side" not in repo.git("branch")
    assert len(repo.git("worktree", "list").splitlines()) == 1


@pytest.mark.parametrize("ending", ["timeout", "crash"])
@pytest.mark.linux("setsid")
def test_commits_outlive_a_timeout_or_a_crash_and_no_process_does(repo, sandbox, ending):
    command = f"{COMMIT}; echo two > b.txt; setsid sleep 600 & echo waiting; sleep 600"
    repo.routine("job", command=command, sandbox=True, worktree=True, timeout="10m")
    if ending == "timeout":
        run = with_enough_time(
            lambda limit: sandbox(command, timeout=limit), lambda: run_refs(repo), seconds=2
        )
    else:
        run = repo.json("trigger", "job", "--detach")
        eventually(lambda: list(paths.state_folder("worktrees").glob("*/b.txt")))
        supervisor_of(run["id"]).kill()
        repo.routines("daemon", "start")
        [run] = repo.ended("job")
    assert run["reason"] == {"timeout": "timeout", "crash": "interrupted"}[ending]
    assert subjects(repo, run["commit"])[-1] == "Add a"
    assert repo.git("diff", "--name-only", "main", run["commit"]).split() == ["a.txt", "b.txt"]
    eventually(lambda: not processes_of(run["id"]))
    assert list(paths.state_folder("sandboxes").iterdir()) == []


@pytest.mark.parametrize("step", ["setup", "command"])
def test_the_runner_obeys_no_git_config_that_was_written_inside(repo, sandbox, home, step):
    awkward.add_submodule(repo, "vendor/lib"), awkward.add_submodule(repo, "other")
    script = f"""{booby_trap(home)}
    make_repo nested; trap_git nested
    make_repo $XDG_CACHE_HOME/lib; trap_git $XDG_CACHE_HOME/lib
    mkdir pointer; echo "gitdir: $XDG_CACHE_HOME/lib/.git" > pointer/.git; touch pointer/kept
    git commit -q --allow-empty -m Mine; trap_git .
    rm -r vendor; ln -s $XDG_CACHE_HOME vendor
    rm -r other; make_repo other; trap_git other
    private=$(git rev-parse --git-dir); echo $XDG_CACHE_HOME/lib/.git > $private/commondir
    chmod 555 $private nested/.git; chmod 111 other
    """
    run = sandbox(**{"command": "true", step: script})
    assert not (home / "obeyed").exists()
    # What only `setup` changed makes no commit, so there the run fails rather than warns.
    said = run["summary"] if step == "setup" else warnings_of(run)
    assert "a commit cannot hold the changes in other" in said
    [kept] = paths.state_folder("worktrees").iterdir()
    for folder in (kept, kept / "nested", kept / "other"):  # nor does the person who looks
        Repo(folder).git("status", "--ignore-submodules=none")
    assert not (home / "obeyed").exists()
    assert "Mine" in [subject for ref in run_refs(repo) for subject in subjects(repo, ref)]
    is_kept = any("-nested-" in ref for ref in run_refs(repo))
    assert is_kept is (step == "command")  # one that `setup` made is a leftover


def test_commits_are_found_even_if_the_run_wrecks_its_refs(repo, sandbox):
    run = sandbox(f'{COMMIT}; touch b; cd "$(git rev-parse --git-dir)"; rm -r HEAD refs; echo Oh')
    assert repo.git("diff", "--name-only", "main", run["commit"]).split() == ["a.txt", "b"]
    assert "Add a" in [subject for ref in run_refs(repo) for subject in subjects(repo, ref)]


def test_no_link_or_alternate_brings_in_another_repository(repo, sandbox, home):
    private = Repo.create(home / "private")
    secret = private.commit({"diary": "made-up"})
    objects = private.root / ".git/objects"
    run = sandbox(f"""
        git init -q nested; echo {objects} > nested/.git/objects/info/alternates
        echo {secret} > nested/.git/refs/heads/stolen; touch nested/file
        ln -s {private.root} link; cd "$(git rev-parse --git-dir)"
        echo {objects} >> objects/info/alternates; ln -s {objects}/{secret[:2]} objects/
        echo {secret} > HEAD; mkfifo refs/pipe
    """)
    assert repo.git("diff", "--name-only", "main", run["commit"]).split() == ["link", "nested/file"]
    assert secret not in repo.git("cat-file", "--batch-all-objects", "--batch-check")


def test_the_next_run_fetches_no_submodule_that_only_a_proposal_names(repo, sandbox, home):
    private = Repo.create(home / "private")
    tip = private.git("rev-parse", "HEAD")
    repo.git("config", "--global", "protocol.file.allow", "always")
    run = sandbox(f"""
        ls sub; test -d sub && exit; mkdir sub
        git config -f .gitmodules submodule.sub.path sub
        git config -f .gitmodules submodule.sub.url {private.root}
        git update-index --add --cacheinfo 160000,{tip},sub; git add .gitmodules; git commit -qm Sub
    """)
    assert tip in repo.git("ls-tree", run["commit"])
    again = repo.trigger("job")
    assert again["status"] == "succeeded" and "README.md" not in log_of(again)


@pytest.mark.parametrize("kind", [awkward.lfs, awkward.git_crypt, awkward.submodules])
def test_filters_and_submodules_work_inside(repo, sandbox, kind):
    kind(repo)
    name, stored = "new.txt", {awkward.lfs: b"version https", awkward.git_crypt: b"\0GITCRYPT"}
    commit = f"git add {name}; git commit -qm Next"
    run = sandbox(
        f'set -e; test -z "$(git status -s :^early.txt)"; test ! -d lib || git -C lib log; '
        f"echo one > {name}; {commit}; echo two > {name}; {commit}"
    )
    assert subjects(repo, run["commit"]) == ["Next", "Next"]
    blob = ["git", "-C", repo.root, "cat-file", "blob", f"{run['commit']}^:{name}"]
    assert subprocess.check_output(blob).startswith(stored.get(kind, b"one"))
    assert repo.git("cat-file", "--filters", f"{run['commit']}^:{name}") == "one"


def test_a_monorepos_project_has_its_cwd_and_its_copies_and_not_the_checkout(repo, sandbox):
    repo.commit({"app/src/a": "", "app/.gitignore": "*.local\n", "other/b": ""})
    repo.write("app/given.local", "given"), repo.write("app/withheld.local", "withheld")
    app = Repo(repo.root / "app")
    command = (
        f"cat ../given.local > here; cat {app.root}/withheld.local >> here; touch ../../other/c"
    )
    app.routine(
        "job", command=command, sandbox=True, worktree=True, cwd="src", copy=["given.local"]
    )
    run = app.trigger("job")
    assert repo.git("diff", "--name-only", "main", run["commit"]).split() == [
        "app/src/here",
        "other/c",
    ]
    assert repo.git("show", f"{run['commit']}:app/src/here") == "given"


def test_the_runners_git_executes_no_filter_or_program_from_the_worktree(repo, sandbox, home):
    repo.commit({"upper.sh": "tr a-z A-Z", ".gitattributes": "*.txt filter=upper\n"})
    repo.git("config", "filter.upper.clean", "sh upper.sh %f")
    os.environ["PATH"] = f".:{os.environ['PATH']}"
    plant = f"for f in upper.sh git-upload-pack; do echo 'touch {home}/obeyed' > $f; done"
    run = sandbox(f"git commit -q --allow-empty -m A; {plant}; chmod +x git-*; echo a > a.txt")
    assert repo.git("show", f"{run['commit']}:a.txt") == "A" and not (home / "obeyed").exists()


def test_a_sparse_checkout_inside_deletes_nothing(repo, sandbox):
    repo.commit({"in/a": "a", "out/b": "b"})
    script = "git sparse-checkout set in && test ! -e out && echo new > in/a"
    repo.routine("job", command=script, worktree=True, sandbox=True)
    run = repo.trigger("job")
    assert run["status"] == "succeeded", log_of(run)
    assert repo.git("diff", "--name-only", "main", "routines/job") == "in/a"


def test_accept_verifies_a_merge_inside_the_sandbox(repo, sandbox, home):
    sandbox("touch a", verify=f"touch {home}/escaped; test ! -e newer")
    repo.commit({"newer": ""})
    refused = repo.routines("accept", "job", code=1)
    assert "in the sandbox" in refused.out
    assert "(it fails on main too)" in refused.err
    assert not (home / "escaped").exists()


def test_a_conflict_is_resolved_inside_the_sandbox(repo, sandbox, claude):
    keys = {"sandbox": True, "worktree": True, "permissions": "full", "setup": "! grep -s '<' a"}
    repo.routine("job", "@stub bash grep -sv '^[<=>]' a > b; echo more >> b; mv b a", **keys)
    repo.trigger("job")
    repo.commit({"a": "base\n"})
    assert repo.trigger("job")["status"] == "succeeded"
    assert repo.git("show", "routines/job:a") == "base\nmore\nmore"
