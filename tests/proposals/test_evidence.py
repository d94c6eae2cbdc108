"""What a proposal's evidence says."""

import os

import pytest

from routines_runner.operations.projects import open_project
from routines_runner.proposals import description
from routines_runner.proposals.branch import pending_proposals
from routines_runner.proposals.evidence import evidence_of
from tests.benchmarks import git_calls, inbox
from tests.proposals.job import AGENT_GIT, BRANCH
from tests.support import awkward
from tests.support.terminal import on_a_terminal

pytestmark = pytest.mark.slow


@pytest.fixture
def evidence(repo):
    def read(**options):
        ctx = open_project(repo.root)
        [proposal] = pending_proposals(ctx, "job")
        return evidence_of(ctx, proposal, **options)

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


def test_a_pass_outlasts_signing_and_another_author(job, repo, evidence):
    awkward.sign_with_ssh(repo)
    job.define(verify="true", commit={"author": "Bot <bot@example.com>", "sign_off": True})
    job.run("echo 1 > a")
    assert "\ngpgsig " in repo.git("cat-file", "commit", BRANCH)
    assert evidence().verified == "passed"


def test_a_persons_commit_makes_it_stale_and_is_credited_to_no_run(job, evidence):
    job.define(verify="true")
    job.run("echo 1 > a")
    by_hand = job.add_by_hand({"b": "1"})
    found = evidence()
    assert (found.verified, [each.id for each in found.commits_of_others]) == ("stale", [by_hand])


def test_the_rest_of_a_proposal_is_still_verified_if_it_gives_the_same_files(job, repo, evidence):
    job.define(verify="true")
    job.run("echo 1 > a; echo 1 > b")
    repo.routines("accept", "job", "--only", "a")
    found = evidence()
    assert (found.verified, [file.path for file in found.files]) == ("passed", ["b"])


def test_it_is_judged_against_the_local_base_that_accept_would_merge_into(job, repo, evidence):
    job.define(verify="true", deliver="push")
    job.run("echo 1 > a")
    repo.commit({"a": "not pushed"})
    assert (evidence().conflicts, evidence(as_pushed=True).verified) == (("a",), "passed")


def test_reading_it_writes_nothing_to_the_repository(job, repo, evidence):
    job.run("echo 1 > a")
    repo.commit({"meanwhile": "x"})
    before = repo.git("count-objects")
    assert (evidence().trouble, repo.git("count-objects")) == (None, before)


def test_a_later_routines_verdict_is_in_the_row_of_the_proposal(job, repo, crank):
    crank.enable("review", command="echo Reject: it has no test", after="job")
    job.run("echo 1 > a")
    crank.turn()
    [row] = [line for line in repo.routines("inbox").out.split("\n") if line.startswith("proposal")]
    assert row.endswith("not verified; review says: Reject: it has no test)")


def test_a_verdict_on_an_earlier_night_says_so(job, repo, crank, evidence):
    crank.enable("review", command="echo Accept", after="job")
    job.run("echo 1 > a")
    crank.turn()
    repo.routines("disable", "review")
    job.run("echo 1 > b")
    assert description.in_short(evidence()).endswith("review says: Accept (of an earlier version)")


def test_inbox_and_thread_have_every_night(job, repo):
    job.define(verify="true")
    first = job.run("echo 1 > a; echo I could not run the tests; echo Add a")
    second = job.run("echo 1 > b; echo Add b")
    [entry] = repo.json("inbox")
    assert (entry["summary"], entry["verified"]) == ("Add a; Add b", "passed")
    assert [(run["id"], run["commits"]) for run in entry["runs"]] == [
        (first["id"], [first["commit"]]),
        (second["id"], [second["commit"]]),
    ]
    assert [turn["id"] for turn in repo.json("thread", "job")] == [first["id"], second["id"]]
    assert "\n    I could not run the tests\n" in repo.routines("show", entry["id"]).out


def test_only_a_terminal_gets_the_evidence_above_the_diff(job, repo):
    job.define(verify="true")
    job.run("echo 1 > a")
    assert repo.routines("diff", "job").out.startswith("diff --git")
    above, _, _ = on_a_terminal(repo, "diff", "job").partition("diff --git")
    assert "`true` passed on exactly this result" in above


def test_a_title_that_would_be_too_long_counts_the_rest(job, evidence):
    job.run("echo 1 > a; echo Add the first file.")
    job.run("echo 1 > b; echo Add the second file.")
    assert description.title(evidence(), 30) == "Add the first… (and 1 more)"


@pytest.mark.parametrize(("has_moved", "each"), [(False, 0), (True, 1)])
def test_another_proposal_costs_inbox_no_git_process_but_its_merge(
    tmp_path, monkeypatch, has_moved, each
):
    repo = inbox.project_with_proposals(tmp_path / "many", 4, nights=2)
    if has_moved:
        inbox.move_the_base(repo, commits=1, conflicts=0)
    monkeypatch.setenv("PATH", os.environ["PATH"])  # so that it is put back
    notes = git_calls.record_calls(tmp_path)
    with_four = len(inbox.calls_of_inbox(repo, notes))
    for item in "01":
        repo.routines("reject", "job", "--item", item)
    assert with_four - len(inbox.calls_of_inbox(repo, notes)) == 2 * each


def test_a_branch_that_no_run_made_is_a_proposal_whose_id_works(job, repo):
    repo.git("branch", BRANCH)
    job.add_by_hand({"a": "1"})
    job.run("true")
    [entry] = [each for each in repo.json("inbox") if each["kind"] == "proposal"]
    assert (entry["summary"], entry["runs"]) == ("By hand", [])
    repo.routines("accept", entry["id"])
    assert job.files("main") == {"a": "1"}
