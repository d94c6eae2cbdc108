"""What a proposal's evidence says."""

import pytest

from routines_runner.operations.projects import open_project
from routines_runner.proposals import description
from routines_runner.proposals.branch import pending_proposals
from routines_runner.proposals.evidence import evidence_of
from tests.proposals.job import AGENT_GIT, BRANCH


@pytest.fixture
def evidence(repo):
    def read():
        ctx = open_project(repo.root)
        [proposal] = pending_proposals(ctx, "job")
        return evidence_of(ctx, proposal)

    return read


def test_it_has_every_run_with_its_commits_after_a_rebase(job, repo, evidence):
    job.run("echo 1 > a; echo Add a")
    repo.commit({"meanwhile": "x"})
    job.run(f"echo 1 > b; git add b; {AGENT_GIT} commit -qm Mine; echo 1 > c; echo Add b and c")
    repo.commit({"later": "x"})
    job.run("echo 1 > d; echo Add d")
    found = evidence()
    subjects = [[c.message.split("\n")[0] for c in turn.commits] for turn in found.turns]
    assert subjects == [["Add a"], ["Mine", "Add b and c"], ["Add d"]]
    assert [c.id for c in found.commits] == repo.git(
        "rev-list", "--reverse", f"main..{BRANCH}"
    ).split()
    assert description.title(found) == "Add a; Add b and c; Add d"
    assert found.diffstat == repo.git("diff", "--shortstat", f"main...{BRANCH}").strip()


def test_a_pass_goes_stale_when_the_base_moves(job, repo, evidence):
    job.define(verify="true")
    job.run("echo 1 > a")
    assert evidence().verified == "passed"
    repo.commit({"meanwhile": "x"})
    assert evidence().verified == "stale"


def test_a_run_that_changes_nothing_renews_the_pass(job, repo, evidence):
    job.define(verify="true")
    job.run("echo 1 > a")
    repo.commit({"meanwhile": "x"})
    job.run("true")
    assert evidence().verified == "passed"


def test_it_names_the_files_that_conflict(job, repo, evidence):
    job.run("echo 1 > a; echo 1 > b")
    repo.commit({"b": "2"})
    assert evidence().conflicts == ("b",)


def test_it_points_at_a_test_that_was_skipped(job, repo, evidence):
    repo.commit({"tests/test_a.py": "def test_a():\n    assert a()\n"})
    job.run("printf '@pytest.mark.skip\\ndef test_a():\\n    assert a()\\n' > tests/test_a.py")
    assert description.in_short(evidence()) == "not verified; skips tests"


def test_a_squash_names_every_night_with_its_warnings_and_whether_it_was_verified(job, repo):
    job.define(verify="echo tidy > a")
    job.run("echo 1 > a; echo Add a")
    job.define(verify="true")
    last = job.run("echo 1 > b; echo Add b")
    repo.routines("accept", "job", "--squash")
    assert repo.git("log", "-1", "--format=%B").split("\n\n") == [
        "Add a; Add b",
        "* Add a",
        "Warning: what `verify` changed in a is left out.",
        "* Add b",
        "Verified: `true` passed on exactly this result",
        f"Routine: job\nRoutine-Run: {last['id']}",
    ]


@pytest.mark.parametrize(
    ("script", "changes"),
    [
        ("true", None),
        ("rm a", "1 file changed, 1 deletion(-)"),
        ("echo 1 > b", "1 file changed, 1 insertion(+)"),
    ],
)
def test_the_turn_after_a_question_is_credited_with_its_own_changes(job, repo, script, changes):
    job.run("echo 1 > a; echo 'Routine-Status: ask'")
    job.reply(script)
    turns = repo.json("thread", "job")
    assert [turn["changes"] for turn in turns] == ["1 file changed, 1 insertion(+)", changes]
