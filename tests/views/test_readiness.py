"""Mistakes show at `check` and `enable`."""

import json
import shutil
from pathlib import Path

import pytest

from routines_runner.engines import ENGINES
from tests.support import agent_clis
from tests.support.repo import Repo


def problems(repo):
    return [(p["level"], p["line"], p["message"]) for p in repo.json("check", code=None)]


@pytest.mark.parametrize(
    ("keys", "level", "words"),
    [
        ({"base": "mian", "worktree": True}, "error", "no branch mian; did you mean 'main'?"),
        ({"cwd": "nope"}, "error", "there is no folder nope"),
        ({"cwd": "nope", "worktree": True}, "error", "there is no folder nope"),
        ({"cwd": "nope", "gate": "mkdir -p nope"}, "warning", "there is no folder nope"),
        ({"cwd": "build"}, "warning", "there is no folder build"),
        ({"cwd": "untracked", "worktree": True}, "warning", "untracked is not in the base"),
        ({"base": "origin/next", "worktree": True}, "warning", "has not been fetched"),
        ({"secrets": ["NOPE"]}, "warning", "run `routines secret set NOPE`"),
        ({"mcp_config": ["nope.json"]}, "warning", "there is no nope.json"),
    ],
)
def test_what_is_not_there_is_named_at_its_line(repo, crank, keys, level, words):
    repo.commit({".gitignore": "build/\n"})
    repo.write("untracked/file", "")
    repo.git("remote", "add", "origin", repo.root.with_name("gone"))
    repo.routine("r", "Go.", **keys, frequency="daily")
    [(found, line, message)] = problems(repo)
    assert (found, line) == (level, 2) and words in message
    assert words in repo.routines("enable", "r", "--no-warmup", code=2 * (level == "error")).err


def test_a_push_needs_a_remote(repo):
    repo.routine("r", "Go.", deliver="push", worktree=True)
    assert problems(repo) == [
        ("warning", 2, "there is no remote to push to; add one with `git remote add`")
    ]


def test_what_is_there_passes(repo):
    repo.commit({"a/b/file": "", "mcp.json": "{}"})
    repo.routine("r", "Go.", worktree=True, base="main", cwd="a/b", mcp_config=["mcp.json"])
    assert problems(repo) == []


def test_a_shallow_clone_may_lack_the_base(repo, tmp_path):
    repo.routine("r", "Go.", worktree=True, base="develop")
    repo.git("clone", "-q", "--depth=1", repo.root.as_uri(), tmp_path / "ci")
    assert [level for level, *_ in problems(Repo(tmp_path / "ci"))] == ["warning"]


def test_an_old_git_is_an_error_in_check_and_a_problem_in_doctor(repo, program):
    repo.routine("r", command="true", worktree=True)
    old = 'case "$*" in *" version") echo git version 2.34.1;; *) exec {} "$@";; esac'
    program("git", old.format(shutil.which("git")))
    assert problems(repo) == [
        ("error", 3, "git 2.34 is too old; put git 2.38 or newer first on your PATH")
    ]
    assert "git" in [f["subject"] for f in repo.json("doctor", code=1) if f["level"] == "problem"]


def test_an_old_agent_cli_is_a_warning(repo, program):
    repo.routine("r", "Go.")
    program("claude", "echo '2.1.240 (Claude Code)'")
    [(level, _, message)] = problems(repo)
    assert level == "warning" and "claude 2.1.240 may be too old" in message


def test_the_engines_name_the_versions_that_the_tests_pin():
    pinned = json.loads(
        Path(agent_clis.__file__).parents[1].joinpath("agent_clis/package.json").read_text()
    )
    for engine in (engine for engine in ENGINES.values() if engine.how_to_install):
        version = pinned["dependencies"][engine.how_to_install.split()[-1]]
        assert f"{version}.".startswith(f"{engine.tested_with}.")


def test_a_worktree_routine_is_not_enabled_outside_git(tmp_path):
    plain = Repo(tmp_path / "plain")
    plain.write(".claude/routines/job.md", "---\nfrequency: daily\nworktree: true\n---\nGo.")
    assert "run `git init`" in plain.routines("enable", "job", code=2).err


@pytest.mark.parametrize(
    ("keys", "code", "is_named"),
    [
        ({"for_each": "no-such-tool list"}, 2, True),
        ({"gate": "no-such-tool", "gate_fail_open": False}, 2, True),
        ({"gate": "no-such-tool"}, 0, True),
        ({"for_each": "no-such-tool list || ls"}, 0, False),
        ({"for_each": "for name in a b; do echo $name; done"}, 0, False),
    ],
)
def test_enable_looks_for_the_program_that_finds_the_work(repo, keys, code, is_named):
    repo.routine("job", command="true", frequency="daily", **keys)
    said = repo.routines("enable", "job", "--no-warmup", code=code).err
    assert ("needs no-such-tool" in said) == is_named


def test_a_routine_that_follows_the_remote_is_checked_against_its_own_base(repo):
    repo.git("remote", "add", "origin", repo.root)
    repo.git("fetch", "-q", "origin")
    repo.git("branch", "-q", "--set-upstream-to", "origin/main")
    repo.commit({"unpushed/file": ""})
    repo.routine("a-local", command="true", worktree=True, cwd="unpushed")
    repo.routine("b-remote", command="true", worktree=True, cwd="unpushed", follow="remote")
    [problem] = repo.json("check")
    assert problem["file"].endswith("b-remote.md")
    assert problem["message"].startswith("unpushed is not in the base")
