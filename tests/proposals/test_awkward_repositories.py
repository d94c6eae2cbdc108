"""One story, on every kind of repository."""

import subprocess
from pathlib import Path

import pytest

from tests.proposals.job import worktrees
from tests.support import awkward


@pytest.fixture(params=awkward.KINDS)
def project(request, repo):
    return request.param(repo) or repo


@pytest.mark.slow
def test_a_week_of_a_routine(project, home):
    def run(script):
        (home / "job.sh").write_text(f"{script}; echo Done")
        run = project.trigger("job")
        assert (run["status"], run["summary"]) == ("succeeded", "Done")
        return run

    project.routine("job", command="sh -e ~/job.sh", worktree=True, paths=["list", "new.txt"])
    config = Path(project.git("rev-parse", "--path-format=absolute", "--git-path", "config"))
    settings = config.read_text()

    assert run("find . -type f -exec touch {} +")["commit"] is None
    assert [entry["kind"] for entry in project.json("inbox")] == ["answer"]
    project.routines("inbox", "--read")
    run("echo 1 > list; echo plain > new.txt")
    project.commit({"moved": "on\n"})
    start = project.git("rev-parse", "HEAD")
    run("test -f moved; grep -qx plain new.txt; echo 2 >> list")

    [proposal] = project.json("inbox")
    assert proposal["diffstat"].startswith("2 files changed")
    patch = project.routines("diff", "job").out
    assert "+++ b/" in patch and "\n+1\n+2\n" in patch and "\x1b" not in patch

    project.routines("accept", "job")
    changed = project.git("diff-tree", "-r", "--name-only", "--relative", start, "HEAD")
    assert changed.split() == ["list", "new.txt"]
    assert [(project.root / name).read_text() for name in changed.split()] == ["1\n2\n", "plain\n"]
    assert (config.read_text(), worktrees(), project.json("inbox")) == (settings, [], [])


def test_the_diff_applies_under_any_settings(job, repo):
    repo.commit({"text": "a\n\nb\n"})
    job.run("echo c >> text")
    plain = repo.routines("diff", "job").out
    awkward.odd_settings(repo)
    assert repo.routines("diff", "job").out == plain
    subprocess.run(["git", "apply", "--check"], input=plain.encode(), cwd=repo.root, check=True)
