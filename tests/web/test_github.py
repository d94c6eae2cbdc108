"""GitHub's webhooks, and the `github` key."""

import hmac
import json
import re
from pathlib import Path
from urllib.parse import urlencode

import pytest

from routines_runner.models.github import Topic
from routines_runner.operations.projects import open_library
from routines_runner.triggers import github
from tests.support.repo import Repo, log_of
from tests.support.world import configure

OURS = {"full_name": "acme/shop", "fork": True}
OPENED = {"events": ["pull_request.opened"]}


def pull_request(action="opened", sha="a" * 40, source=OURS, **fields):
    about = {
        "number": 7,
        "title": "Fix the café's total",
        "body": "First line.\r\nCloses #3 & 100% + more",
        "user": {"login": "Dependabot[bot]"},
        "labels": [{"name": "not-a-bug"}, {"name": "docs"}],
        "draft": False,
        "merged": False,
        "head": {"ref": "fix/total", "sha": sha, "repo": source},
        "base": {"ref": "main", "repo": OURS},
    }
    return {"action": action, "pull_request": about | fields, "repository": OURS}


@pytest.fixture
def deliver(repo, stranger):
    hook = repo.json("token", "create", "--github")

    def deliver(event, topic="pull_request", delivery="1", as_form=False, **headers):
        body, kind = json.dumps(event, indent=3, ensure_ascii=False), "application/json"
        if as_form:
            body, kind = urlencode({"payload": body}), "application/x-www-form-urlencoded"
        signature = hmac.new(hook["token"].encode(), body.encode(), "sha256").hexdigest()
        usual = {
            "Content_Type": kind,
            "X_GitHub_Event": topic,
            "X_GitHub_Delivery": delivery,
            "X_Hub_Signature_256": f"sha256={signature}",
        }
        return stranger.post(hook["url"], body.encode(), **usual | headers)

    return deliver


def defined(tmp_path, keys):
    Repo(tmp_path).write(".claude/routines/x.md", f"---\n{keys}\n---\nGo.")
    return open_library(tmp_path).require("x")


def test_a_pull_request_runs_from_its_head_with_the_default_branchs_definition(
    repo, deliver, tmp_path
):
    repo.routine("review", command='cat new.txt; echo "$ROUTINE_PAYLOAD"', github=OPENED)
    repo.git("clone", "-q", ".", str(tmp_path / "origin"))
    repo.git("remote", "add", "origin", str(tmp_path / "origin"))
    origin = Repo(tmp_path / "origin")
    origin.git("switch", "-q", "--detach")
    origin.routine("review", command="echo the pull request's own definition", github=OPENED)
    head = origin.commit({"new.txt": "only in the pull request\n"})
    origin.git("update-ref", "refs/pull/7/head", head)
    repo.routines("enable", "review")
    reply = deliver(pull_request(sha=head))
    [run] = repo.ended("review")
    assert reply.json["fired"] == {"review": run["id"]}
    assert (run["status"], run["trigger"], run["item"]) == ("succeeded", "github", "pr-7")
    assert "only in the pull request" in log_of(run)
    assert "pull_request.opened #7: Fix the café's total" in log_of(run)
    assert not (repo.root / "new.txt").exists()


def test_both_content_types_give_the_same_run_and_a_redelivery_gives_none(world, deliver):
    world.arm(github=OPENED)
    first = deliver(pull_request()).json
    assert deliver(pull_request()).json == first
    deliver(pull_request(), delivery="2", as_form=True)
    as_json, as_form = world.runs()
    assert as_json.request == as_form.request
    assert as_form.request.payload.endswith("Closes #3 & 100% + more")


def test_a_wrong_or_revoked_signature_fires_nothing(world, deliver):
    world.arm(github=OPENED)
    for signature in (None, "sha256=" + "0" * 64, "é"):
        assert deliver(pull_request(), X_Hub_Signature_256=signature).status == 401
    world.repo.routines("token", "revoke", "--github")
    assert deliver(pull_request()).status == 401
    assert world.runs() == []


def test_a_ping_is_answered_and_a_broken_event_is_refused(world, deliver):
    world.arm(github=OPENED)
    assert deliver({"zen": "Hello."}, "ping").status == 200
    for event in ([], {"action": "opened"}, pull_request(sha="--all"), pull_request(head=None)):
        assert deliver(event).status == 400
    assert world.runs() == []


def test_only_what_enable_armed_fires(world, deliver):
    world.write("never-enabled", github=OPENED)
    world.arm("edited")
    world.write("edited", github=OPENED)
    world.arm("off", github=OPENED)
    world.repo.routines("disable", "off")
    world.arm("other-action", github="pull_request.closed")
    receipt = deliver(pull_request()).json
    assert (receipt["fired"], set(receipt["ignored"])) == ({}, {"off", "other-action"})


@pytest.mark.parametrize("source", [{"full_name": "else/shop"}, None])
def test_a_fork_fires_only_a_routine_that_had_opted_in(world, deliver, source):
    world.arm("open", github=OPENED | {"forks": True})
    world.arm("closed", github=OPENED)
    world.write("closed", github=OPENED | {"forks": True})
    receipt = deliver(pull_request(source=source)).json
    assert list(receipt["fired"]) == ["open"]
    assert "from a fork" in receipt["ignored"]["closed"]


def test_issues_and_releases_fire_with_an_item_each(world, deliver):
    world.arm(github={"events": "issues, release.published", "filters": {"author": "octo"}})
    issue = {"number": 3, "title": "Crash", "body": None, "user": {"login": "octo"}}
    release = {"id": 9, "tag_name": "v2", "name": None, "author": {"login": "octo"}}
    deliver({"action": "labeled", "issue": issue}, "issues")
    deliver({"action": "published", "release": release}, "release", "2")
    runs = world.runs()
    assert [(run.item_id, run.request.start_commit) for run in runs] == [
        ("issue-3", None),
        ("release-9", None),
    ]
    assert runs[0].request.payload.startswith("issues.labeled #3: Crash")


def test_past_the_hourly_limit_a_delivery_fails_so_that_it_can_be_sent_again(world, deliver):
    configure("[web]\nfires_per_hour = 1")
    world.arm(github=OPENED)
    assert [deliver(pull_request(), delivery=n).status for n in "12"] == [200, 429]


@pytest.mark.parametrize(
    ("test", "holds"),
    [
        ("author: dependabot[bot]", True),
        ("author: [dependabot[bot], octo]", True),
        ("author: {not_one_of: [octo, 'dependabot[bot]']}", False),
        ("title: {starts-with: Fix, contains: café}", True),
        ("title: {starts_with: Fix, contains: tea}", False),
        ("title: Fix", False),
        ("title: {regex: Fix}", False),
        ("title: {regex: 'Fix .*|x'}", True),
        ("body: {regex: '.*Closes #\\d+.*'}", True),
        ("base_branch: {equals: main}", True),
        ("baseBranch: {one of: [dev, Main]}", False),
        ("head_branch: {starts_with: fix/}", True),
        ("labels: bug, docs", True),
        ("labels: {contains: bug}", False),
        ("labels: {not_one_of: docs}", False),
        ("draft: no\n    merged: false\n    fork: false", True),
        ("draft: false\n    merged: true", False),
        ("repository: acme/other", False),
    ],
)
def test_filters(tmp_path, test, holds):
    routine = defined(tmp_path, f"github:\n  events: pull_request\n  filters:\n    {test}").valid()
    event = github.read_event(Topic.PULL_REQUEST, json.dumps(pull_request()).encode())
    assert (github.mismatch(routine.triggers.github, event) is None) == holds


def test_a_regex_that_never_finishes_is_given_up(world, deliver):
    world.arm(github=OPENED | {"filters": {"title": {"regex": "(a|aa)+"}}})
    assert "took over 1s" in deliver(pull_request(title="a" * 200 + "!")).json["ignored"]["job"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("github: pull_request.opend", "did you mean 'pull_request.opened'?"),
        ("github: {filters: {draft: false}}", "`events` is missing"),
        ("github: {events: issues, filter: x}", "did you mean 'filters'?"),
        ("github: {events: issues, filters: {autor: x}}", "use one of author,"),
        ("github: {events: issues, filters: {title: {like: x}}}", "use one of equals,"),
        ("github: {events: issues, filters: {title: {regex: '('}}}", "is not a regex"),
        ("github: {events: issues, filters: {title: {regex: '[[:foo:]]'}}}", "is not a regex"),
        ("github: {events: issues, filters: {merged: true}}", "issues events have no merged"),
        ("github: {events: pull_request, filters: {fork: true}}", "add `forks: true`"),
        ("github: {events: issues, filters: {author: a[bot]}}", "quote each value"),
        ("github: pull_request\nworktree: false", "needs a worktree"),
        ("runs_on: gpu\nworktree: false", "`runs_on` needs a worktree"),
        ("runs_on: gpu\ncopy: .env", "remove `copy` or `runs_on`"),
        ("runs_on: gpu, arm", "is not one label"),
    ],
)
def test_a_mistake_in_the_key_is_named(tmp_path, keys, message):
    [error] = defined(tmp_path, keys).errors
    assert message in error.message


@pytest.mark.parametrize("key", ["github: pull_request", "runs_on: gpu"])
def test_a_worktree_is_implied(tmp_path, key):
    assert defined(tmp_path, f"{key}\npaths: docs").valid().worktree


def test_the_example_in_the_manual_is_valid(tmp_path):
    manual = (Path(__file__).parents[2] / "docs/http.md").read_text()
    keys = re.search(r"```markdown\n---\n(.*?)\n---", manual, re.DOTALL)[1]
    assert str(defined(tmp_path, keys).valid().triggers.github).endswith(
        "where base_branch is main and draft is false and author is not dependabot[bot]"
    )
