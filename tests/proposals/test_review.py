"""inbox, diff, accept, reject, stats and gc."""

from routines_runner.operations.projects import clean_up
from tests.proposals.job import BRANCH, untouched
from tests.support.world import World, let_time_pass


def refusal(repo, *arguments):
    before = repo.git("rev-parse", "main", BRANCH)
    with untouched(repo):
        said = repo.routines(*arguments, code=1).err
    assert repo.git("rev-parse", "main", BRANCH) == before
    return said


def test_the_inbox_has_proposals_failures_and_answers_but_no_quiet_run(job, repo):
    job.run("echo All is well")
    job.run("echo Routine-Status: quiet")
    job.run("exit 1", "failed")
    job.run("echo a > a; echo Add a; echo Routine-Status: quiet")
    assert job.inbox() == ["proposal", "failure", "answer"]
    assert "Add a (1 file changed, 1 insertion(+); not verified)" in repo.routines("inbox").out
    repo.routines("accept", "job")
    assert job.inbox() == ["failure", "answer"]
    assert repo.routines("inbox", "--read").out == "Nothing awaits you.\n"


def test_diff_shows_the_whole_proposal_or_one_run(job, repo):
    job.run("echo one > a")
    repo.commit({"unrelated": "x"})
    second = job.run("echo two >> a")
    repo.commit({"unrelated": "y"})
    whole = repo.routines("diff", "job").out
    assert whole.endswith("+one\n+two\n")
    assert "unrelated" not in whole
    assert repo.routines("diff", second["id"]).out.endswith("\n one\n+two\n")


def test_accept_merges_in_the_persons_name_and_keeps_their_other_edits(job, repo):
    job.run("echo a > a; echo Add a")
    repo.git("config", "user.name", "Owner")
    repo.git("config", "user.email", "owner@example.com")
    repo.commit({"b": "b"})
    repo.write("staged", "staged")
    repo.git("add", "staged")
    repo.write("b", "edited")
    repo.routines("accept", "job")
    assert repo.git("status", "--porcelain") == "M b\nA  staged"
    assert repo.git("log", "-1", "--format=%an: %s") == f"Owner: Merge branch '{BRANCH}'"
    assert (job.files("main"), job.tip()) == ({"a": "a", "b": "b"}, "")
    assert "has no pending proposal" in repo.routines("accept", "job", code=2).err


def test_a_squash_from_another_branch_moves_only_the_base(job, repo):
    job.run("echo a > a")
    job.run("echo b > b; echo Add both")
    repo.git("switch", "-qc", "feature")
    with untouched(repo):
        repo.routines("accept", "job", "--squash")
    assert job.subjects("feature..main") == ["Add both"]
    assert job.files("main") == {"a": "a", "b": "b"}


def test_a_squash_leaves_out_the_commits_that_the_local_base_is_behind_by(job, repo, colleague):
    job.define(base="origin/main")
    repo.git("push", "-q")
    colleague.push("main", {"theirs": "x"})
    job.run("echo a > a; echo Add a")
    assert "push main" in repo.routines("accept", "job", "--squash").out
    assert job.subjects("origin/main..main") == ["Add a"]
    assert repo.git("show", "--format=", "--name-only") == "a"


def test_accept_changes_nothing_when_it_cannot_merge_and_says_why(job, repo):
    job.run("echo a > a; echo b > b")
    repo.write("a", "untracked")
    assert "you have local edits in a" in refusal(repo, "accept", "job")
    repo.write(".git/info/exclude", "a\n")
    assert "nothing changed" in repo.routines("accept", "job", code=1).err
    assert (repo.root / "a").read_text() == "untracked"
    (repo.root / "a").unlink()

    repo.git("switch", "-qc", "side")
    repo.commit({"b": "mine"})
    repo.git("switch", "-q", "main")
    repo.git("merge", "-q", "--no-ff", "--no-commit", "side")
    assert "a merge is in progress" in refusal(repo, "accept", "job")
    repo.git("commit", "-qm", "Merge")
    assert "they conflict in b" in refusal(repo, "accept", "job")
    assert "they conflict in b" in refusal(repo, "accept", "job", "--squash")


def test_reject_drops_the_branch_and_keeps_every_commit_on_a_ref(job, repo):
    run = job.run("echo a > a")
    job.add_by_hand({"mine": "mine"})
    repo.git("switch", "-q", BRANCH)
    assert "is checked out" in refusal(repo, "reject", "job")
    repo.git("switch", "-q", "main")
    with untouched(repo):
        said = repo.routines("reject", "job").out
    ref = f"refs/routine-runs/{run['id']}/reviewed"
    assert ref in said
    assert (job.files(ref), job.tip(), job.inbox()) == ({"a": "a", "mine": "mine"}, "", [])


def test_a_run_cannot_review_its_own_proposal(job, repo, monkeypatch):
    job.run("echo a > a")
    monkeypatch.setenv("ROUTINE_RUN_ID", "0123456789")
    for command in (["accept", "job"], ["reject", "job"], ["gc", "--force"], ["open", "job"]):
        assert "only a person" in repo.routines(*command, code=2).err


def test_what_is_merged_by_hand_is_accepted_and_what_is_deleted_is_rejected(job, repo):
    job.run("echo a > a")
    repo.git("merge", "-q", "--no-ff", "-m", "Merge", BRANCH)
    assert (job.inbox(), job.reviews(), job.tip()) == ([], (1, 0), "")

    job.run("echo 1 > b")
    job.run("echo 2 > b")
    repo.git("merge", "-q", "--squash", BRANCH)
    repo.git("commit", "-qm", "Squashed")
    repo.commit({"b": "changed again since"})
    assert (job.inbox(), job.reviews()) == ([], (2, 0))

    job.run("echo c > c")
    repo.git("branch", "-qD", BRANCH)
    assert (job.inbox(), job.reviews()) == ([], (2, 1))


def collected(repo, days=1000, **options):
    later = let_time_pass(days=days)
    return clean_up(World(repo, later).ctx, **options).result


def test_gc_removes_old_reviewed_refs_and_keeps_the_only_copy_of_other_work(job, repo):
    job.run("echo accepted > a")
    repo.routines("accept", "job", "--squash")
    job.run("echo rejected > b")
    repo.routines("reject", "job")
    failed = job.run("echo failed > c; exit 1", "failed")
    everything, unreviewed = job.refs(), [f"refs/routine-runs/{failed['id']}/1"]
    assert repo.json("gc", "--force") == {"removed": [], "kept": []}
    assert (collected(repo, dry_run=True).kept, job.refs()) == (unreviewed, everything)
    with untouched(repo):
        assert (collected(repo).kept, job.refs()) == (unreviewed, unreviewed)
    assert (collected(repo, force=True).removed, job.refs()) == (unreviewed, [])


def test_work_that_a_conflict_pushes_off_the_branch_outlives_gc_before_and_after(job, repo):
    job.run("echo old > a")
    collected(repo)
    assert job.refs() == []
    repo.commit({"a": "mine"})
    job.run("echo b > b")
    repo.routines("accept", "job", "--squash")
    assert [job.files(ref) for ref in collected(repo).kept] == [{"a": "old"}]
