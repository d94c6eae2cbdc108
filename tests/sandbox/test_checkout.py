"""A sandboxed run with no worktree."""

import os

import pytest

from tests.support import awkward
from tests.support.repo import Repo, log_of, warnings_of
from tests.support.waiting import eventually


def test_it_edits_the_files_but_nothing_that_is_obeyed_outside(repo, sandbox):
    repo.git("config", "core.hooksPath", "hooks"), repo.git("config", "include.path", "../more")
    kept = [
        "hooks/pre-push",
        "more",
        ".mcp.json",
        "docs/.gemini/settings.json",
        "tools/x",
        "real.md",
    ]
    repo.commit(dict.fromkeys(kept, "") | {"more": "[a]\nb = c\n"})
    repo.routine("other", command="true")
    (repo.root / ".claude/routines/linked.md").symlink_to("../../real.md")
    repo.git("add", "."), repo.git("commit", "-qm", "Link")
    os.environ["PATH"] += f":{repo.root}/tools"
    kept += [".git/config", ".git/hooks/x", ".claude/routines/job.md", "documents/routine_logs/x"]
    writes = f"for f in {' '.join(kept)} README.md; do echo x >> $f && echo wrote $f; done"
    run = sandbox(f"mv docs moved; mv documents moved; {writes}; git status -s", worktree=False)
    assert [line.split()[-1] for line in log_of(run).splitlines() if "out    wrote" in line] == [
        "README.md"
    ]
    assert run["summary"] == repo.git("status", "-s") == "M README.md"


def test_settings_that_it_adds_are_renamed_and_a_link_is_put_back(repo, sandbox):
    repo.commit({"shared.json": "{}"})
    (repo.root / "opencode.json").symlink_to("shared.json")
    added = "echo {} > .mcp.json; git init -q deep/repo; ln -sfn README.md opencode.json"
    run = sandbox(added, worktree=False)
    for name in (".mcp.json", "deep/repo/.git", "opencode.json"):
        assert f"{name}.sandbox-{run['id']}-1" in warnings_of(run)
        assert (repo.root / f"{name}.sandbox-{run['id']}-1").exists()
    assert not (repo.root / ".mcp.json").exists() and not (repo.root / "deep/repo/.git").exists()
    assert (repo.root / "opencode.json").read_text() == "{}"


def test_a_file_that_a_person_saves_meanwhile_is_named(repo, sandbox):
    repo.write(".env", "1")
    repo.routine("job", command="touch up; until [ -e go ]; do sleep 0.05; done", sandbox=True)
    repo.routines("trigger", "job", "--detach")
    eventually((repo.root / "up").exists)
    repo.write("draft", "2").rename(repo.root / ".env"), repo.write("go", "")
    assert "once you had saved .env, the run could" in warnings_of(repo.ended("job")[0])
    assert (repo.root / ".env").read_text() == "2"


def test_git_status_works_beside_large_files(repo, sandbox):
    awkward.lfs(repo)
    run = sandbox("echo more > big.txt; git status -s big.txt", worktree=False)
    assert run["summary"] == "M big.txt"


@pytest.mark.slow
def test_in_a_monorepo_it_writes_only_its_project_and_cannot_make_it_a_repository(repo, sandbox):
    repo.commit({"app/a": "", "other/b": "other"})
    app = Repo(repo.root / "app")
    hold = 'touch "$ROUTINE_INPUT_N"; until [ -e "go-$ROUTINE_INPUT_N" ]; do sleep 0.05; done'
    command = f"{hold}; git init -q; touch ../other/c; cat ../other/b > a; rm *$ROUTINE_INPUT_N"
    app.routine("job", command=command, sandbox=True, concurrency=2, inputs={"n": ""})
    for n in "12":
        app.routines("trigger", "job", "--detach", "--input", f"n={n}")
        eventually((app.root / n).exists)
    for n in "12":  # the first to end must leave the second its guard
        app.write(f"go-{n}", "")
        assert app.ended("job", int(n))[-1]["warnings"] == []
    assert repo.git("status", "-s") == "M app/a" and not (app.root / ".git").exists()


def test_a_linked_worktree_is_the_runs_directory_and_the_main_checkout_is_not(
    repo, sandbox, tmp_path
):
    command = f"touch mine {repo.root}/theirs; git commit --allow-empty -m No; git status -s"
    repo.routine("job", command=command, sandbox=True)
    repo.git("worktree", "add", "-q", "-b", "topic", tmp_path / "linked")
    assert Repo(tmp_path / "linked").trigger("job")["summary"] == "?? mine"
    assert repo.git("status", "-s") == repo.git("log", "main..topic") == ""


def test_the_runner_reads_no_settings_through_a_link_that_setup_made(repo, sandbox, home):
    setup = f"ln -s {home}/elsewhere.json .claude/settings.json"
    run = sandbox("true", setup=setup)
    assert run["reason"] == "setup" and "a link or a pipe was put in the place of" in run["summary"]


def test_it_does_not_start_where_it_could_create_a_folder_of_the_path(repo, sandbox):
    os.environ["PATH"] = f"{repo.root}/bin:{os.environ['PATH']}"
    run = sandbox("mkdir bin", worktree=False)
    assert run["reason"] == "setup" and "could create or redirect" in run["summary"]
