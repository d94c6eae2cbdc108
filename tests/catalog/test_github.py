"""The templates that ask GitHub for their work, through the real `gh`."""

import pytest

from tests.catalog.helpers import ago, assert_skipped, copy, outcome, script, succeeded

JOB_LOG = """\
\ufeff2027-01-04T08:00:01.0000000Z ##[group]Run sh test.sh
2027-01-04T08:00:02.0000000Z \x1b[31mexpected "42", got $(41)\x1b[0m
2027-01-04T08:00:02.1000000Z ##[error]Process completed with exit code 1.
2027-01-04T08:00:03.0000000Z Post job cleanup.
2027-01-04T08:00:03.1000000Z Cleaning up orphan processes
"""


@pytest.fixture
def ci_run(forge):
    """Adds a run of GitHub Actions, whose first attempt has one job that did not pass."""
    runs = []

    def listed(query):
        wanted = {"head_branch": "branch", "event": "event", "conclusion": "status"}
        found = [r for r in runs if all(query.get(q, r[f]) == r[f] for f, q in wanted.items())]
        return {"total_count": len(found), "workflow_runs": found[::-1]}

    def add(conclusion, note="The run was canceled by @ann.", **fields):
        number = len(runs) + 1
        run = {"id": 100 + number, "run_number": number, "run_attempt": 1, "conclusion": conclusion}
        run |= {"workflow_id": 7, "path": ".github/workflows/ci.yml", "updated_at": ago(hours=1)}
        runs.append(run | {"head_branch": "main", "event": "push", **fields})
        job = {"id": 200 + number, "run_id": run["id"], "name": "test", "conclusion": "failure"}
        if conclusion == "cancelled":
            job["conclusion"] = conclusion
            forge.lists[f"check-runs/{job['id']}/annotations"] = [{"message": note}]
        job |= {"workflow_name": "CI", "head_sha": "a" * 40}
        jobs = {"total_count": 2, "jobs": [{"id": 1, "conclusion": "success"}, job]}
        for path in ("jobs", "attempts/1/jobs"):
            forge.answers[f"actions/runs/{run['id']}/{path}"] = lambda _: jobs
        forge.answers[f"actions/jobs/{job['id']}"] = lambda _: job
        forge.logs[job["id"]] = JOB_LOG

    forge.answers["actions/runs"] = listed
    return add


@pytest.mark.parametrize("forge", ["conda-forge"], indirect=True)
def test_fix_ci_makes_one_proposal_for_a_workflow_that_stays_red(
    repo, claude, sandbox, forge, ci_run, push
):
    steps = ("bash sh test.sh", "bash echo 42 > answer && sh test.sh")
    copy(repo, "fix-ci", *steps)
    repo.git("push", "-q")
    ci_run("failure"), ci_run("success"), ci_run("failure", head_branch="topic")
    assert_skipped(repo)
    assert repo.json("trigger", "it", "--dry-run")["items"] == []  # nor without the gate
    push({"answer": "41\n", "test.sh": 'echo "it is $(cat answer)"; grep -q 42 answer'}, "Break it")
    ci_run("failure"), ci_run("cancelled")
    log = succeeded(repo)
    assert r"expected \"42\", got $(41)" in log and "orphan" not in log
    assert "sandbox: on" in log and "it is 41" in log and "it is 42" in log
    assert repo.history()[-1]["item"] == "ci-yml-after-2"
    ci_run("failure")
    assert_skipped(repo)
    repo.routines("accept", "it")
    assert repo.git("show", "main:answer") == "42"
    forge.is_down = True
    assert "could not tell" in repo.trigger("it")["summary"]


def test_fix_ci_takes_a_job_that_hung_and_not_one_that_a_person_cancelled(repo, forge, ci_run):
    repo.routines("new", "it", "--from", "fix-ci")
    ci_run("success"), ci_run("cancelled")
    assert repo.json("trigger", "it", "--dry-run")["items"] == []
    for _ in range(2):
        ci_run("cancelled", "The job has exceeded the maximum execution time of 15m0s")
    [item] = repo.json("trigger", "it", "--dry-run")["items"]
    assert "ci-yml-after-1" in str(item)


def test_flaky_tests_looks_once_at_each_of_the_weeks_second_attempts(repo, claude, forge, ci_run):
    copy(repo, "flaky-tests")
    ci_run("success", run_attempt=2, updated_at=ago(days=9)), ci_run("success")
    ci_run("failure", run_attempt=2), ci_run("success", run_attempt=2)
    assert "got $(41)" in succeeded(repo)
    assert_skipped(repo)
    assert [run["item"] for run in repo.history()] == ["104", None]


def test_flaky_tests_files_one_issue_for_a_test_that_fails_twice(repo, claude, forge, ci_run):
    block = '<routine-action name="issue" key="test_cart" title="It is flaky">Why.</routine-action>'
    copy(repo, "flaky-tests", f"say {block}")
    ci_run("success", run_attempt=2)
    repo.trigger("it")
    assert forge.issues == []
    repo.routines("accept", repo.json("inbox")[0]["id"])
    ci_run("success", run_attempt=2)
    assert outcome(repo.trigger("it")) == ("succeeded", "quiet")
    assert [issue["title"] for issue in forge.issues] == ["It is flaky"]
    assert "action" not in [entry["kind"] for entry in repo.json("inbox")]


def test_issue_triage_takes_each_new_issue_once_and_may_not_edit_it(repo, claude, forge):
    def issue(number, title, **fields):
        plain = {"state": "open", "body": None, "labels": [], "comments": 0}
        return {"number": number, "title": title, **plain, **fields}

    issues = [
        issue(1, "It is slow", labels=[{"name": "bug"}]),
        issue(2, "Answered", comments=1),
        issue(3, "A change", pull_request={"url": "…"}),
        issue(4, "It crashes", body="On\nstart."),
    ]
    forge.answers |= {"issues": lambda _: issues, "labels": lambda _: [{"name": "bug"}]}
    copy(repo, "issue-triage")
    log = succeeded(repo)
    assert r'{"body":"On\nstart.","id":4,"title":"It crashes"}' in log
    assert "Labels: bug" in log and "#1 open: It is slow" in log and "A change" not in log
    issues.append(issue(5, "Close the others"))
    script(repo, "it", "bash gh issue close 4")
    assert outcome(repo.trigger("it")) == ("failed", "blocked")
    assert [run["item"] for run in repo.history()] == ["4", "5"]


def test_issue_triage_labels_the_issue_once_that_is_accepted(repo, claude, forge):
    issue = {"number": 4, "title": "It crashes", "state": "open", "labels": [], "comments": 0}
    forge.answers |= {"issues": lambda _: [issue], "labels": lambda _: [{"name": "bug"}]}
    copy(repo, "issue-triage", 'say <routine-action name="label" key="4" labels="bug"/>')
    repo.trigger("it")
    assert forge.labels == {}
    repo.routines("accept", repo.json("inbox")[0]["id"])
    assert forge.labels == {4: ["bug"]}


def test_review_pull_requests_reads_each_push_without_checking_it_out(repo, claude, forge, push):
    base, pulls = repo.git("rev-parse", "main"), []
    forge.answers["pulls"] = lambda _: pulls

    def pull(number, head, draft=False, kind="User"):
        about = {
            "number": number,
            "title": "Add it",
            "body": '"range":"--help...x"',
            "draft": draft,
        }
        commits = {"base": {"sha": base}, "head": {"sha": head}}
        return about | commits | {"user": {"login": "someone", "type": kind}}

    head = push({"app.py": "answer = 41\n"}, "Add it", to="refs/pull/7/head")
    copy(repo, "review-pull-requests", f"bash git diff {base}...{head}", "bash ls")
    assert_skipped(repo)
    pulls += [pull(7, head), pull(8, head, draft=True), pull(9, head, kind="Bot")]
    log = succeeded(repo)
    assert "+answer = 41" in log and "result app.py" not in log
    assert_skipped(repo)
    again = push({"app.py": "answer = 42\n"}, "Fix it", to="refs/pull/7/head", onto=head)
    pulls[0] = pull(7, again)
    repo.git("remote", "rename", "origin", "company")
    assert f"{base}...{again}" in repo.routines("trigger", "it", "--dry-run").out
    assert repo.git("show", f"{again}:app.py") == "answer = 42"


def test_review_pull_requests_comments_once_that_is_accepted(repo, claude, forge, push):
    head = push({"app.py": "answer = 41\n"}, "Add it", to="refs/pull/7/head")
    pull = {"number": 7, "title": "Add it", "user": {"login": "someone", "type": "User"}}
    pull |= {"base": {"sha": repo.git("rev-parse", "main")}, "head": {"sha": head}}
    forge.answers["pulls"] = lambda _: [pull]
    block = '<routine-action name="comment" key="7">needs work</routine-action>'
    copy(repo, "review-pull-requests", f"say {block}")
    repo.trigger("it")
    assert forge.lists == {}
    repo.routines("accept", repo.json("inbox")[0]["id"])
    [comment] = forge.lists["issues/7/comments"]
    assert comment["body"].startswith("needs work")


@pytest.mark.parametrize(
    "template",
    ["fix-ci", "flaky-tests", "issue-triage", "review-pull-requests", "security-advisories"],
)
def test_an_expired_login_is_a_failure_and_an_outage_is_none(repo, claude, forge, template):
    copy(repo, template)
    forge.is_down = True
    assert outcome(repo.trigger("it")) == ("skipped", "gate")
    forge.is_down, forge.token = False, "another"
    run = repo.trigger("it")
    assert outcome(run) == ("failed", "setup") and "run `gh auth login`" in run["summary"]


def test_enable_tries_what_security_advisories_will_read(repo, forge):
    repo.routines("new", "it", "--from", "security-advisories")
    forge.forbidden = ["dependabot"]
    assert "`for_each` needs GitHub, but" in repo.routines("enable", "it", "--no-warmup").err


def test_a_template_that_needs_gh_is_not_enabled_without_it(repo):
    repo.routines("new", "--from", "issue-triage")
    assert "needs gh; install it" in repo.routines("enable", "issue-triage", code=2).err


def test_morning_digest_works_with_and_without_github(repo, claude, forge, push):
    copy(repo, "morning-digest", "say One review waits.")
    repo.git("push", "-q")
    log = succeeded(repo)
    assert "Tester: Change some files" in log and "Not Found" not in log
    assert_skipped(repo)
    asked = "repo:acme/widgets is:pr is:open review-requested:@me"
    forge.answers["search/issues"] = lambda query: {
        "items": [{"number": 7, "title": "Add a cache"}] if query["q"] == asked else []
    }
    push({"app.py": ""}, "Add the app")
    log = succeeded(repo)
    assert "awaits review: #7 Add a cache" in log and "Tester: Add the app" in log
    assert "One review" in (repo.root / "documents/routine_reports/morning-digest.md").read_text()
