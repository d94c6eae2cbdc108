"""What leaves the machine has no secret in it, and pings nobody."""

import json

import pytest

from routines_runner.messages import channels
from routines_runner.operations.projects import open_project
from routines_runner.repo.pull_request import PullRequest
from routines_runner.settings import load_settings
from routines_runner.system.secrets import remove_secret, set_secret
from tests.proposals.job import AGENT_GIT, BRANCH
from tests.support.secrets import TOKEN

SAID = f"Ask @acme/everyone or @someone about `@property`, {TOKEN} and bo@example.com"
SENT = "Ask @\u200bacme/everyone or @\u200bsomeone about `@property`, [redacted] and bo@example.com"


@pytest.fixture(autouse=True)
def secret():
    set_secret("TOKEN", TOKEN)


def test_a_pull_requests_title_and_description_are_safe(job, forge):
    job.define(deliver="pr")
    run = job.run(f"echo a > a; echo '{SAID}'")
    [pull] = forge.pulls
    assert pull["title"] == SENT
    assert forge.description() == SENT
    assert pull["body"].endswith(f"\n\n---\nRoutine: job\nRoutine-Run: {run['id']}\n")


def test_a_comment_is_safe(job, repo, forge):
    job.define(deliver="pr")
    job.run("echo a > a")
    [pull] = forge.pulls
    PullRequest(open_project(repo.root).forge(), pull["url"]).comment(SAID, "job", "0123456789")
    assert forge.posted()[0].startswith(SENT)


def test_the_runners_commit_message_is_safe(job, remote):
    job.define(deliver="push")
    run = job.run(f"echo a > a; echo '{SAID}'")
    message = remote.git("log", "-1", "--format=%b", BRANCH)
    assert message == f"{SENT}\n\nRoutine: job\nRoutine-Run: {run['id']}"


def test_the_agents_own_commit_pings_nobody_and_keeps_its_trailers(job, remote):
    job.define(deliver="push")
    trailer = "Co-authored-by: Bo <bo@example.com>"
    job.run(f"echo a > a; git add a; {AGENT_GIT} commit -m 'Thank @someone' -m '{trailer}'")
    message = remote.git("log", "-1", "--format=%B", BRANCH)
    assert message == f"Thank @\u200bsomeone\n\n{trailer}"


def test_a_channel_gets_no_secret_whoever_composed_the_message(listener):
    channels.send(load_settings(), "team", TOKEN, f"Use {TOKEN}")
    [message] = listener.at("/team")
    assert (message["title"], message["message"]) == ("[redacted]", "Use [redacted]")


def test_a_draft_is_sent_without_a_secret_that_was_set_after_it_was_written(repo, listener):
    repo.routine("job", command="echo Use later-secret", notify=["team"], send="review")
    run = repo.trigger("job")
    set_secret("LATER", "later-secret")
    repo.routines("approve", run["id"])
    assert listener.at("/team")[0]["message"] == "Use [redacted]"


def test_the_teams_record_gets_no_secret_from_guidance_or_a_reason(team):
    ann = team.of_one(command="echo a > a", worktree=True, deliver="push")
    with ann.machine():
        set_secret("TOKEN", TOKEN)
    team.advance(hours=1)
    ann.turn()
    ann.routines("reply", "job", "--keep", f"Use {TOKEN}")
    ann.routines("reject", "job", "--reason", f"Use {TOKEN}")
    assert json.dumps(team.record()).count('"Use [redacted]"') == 2


def test_a_credential_that_the_record_has_already_is_taken_out_of_it(team):
    ann = team.of_one(command="true")
    ann.routines("reply", "job", "--keep", f"Use {TOKEN}")
    with ann.machine():
        set_secret("TOKEN", TOKEN)
    ann.poll()
    assert team.record()["memory"]["texts"] == {"guidance": "Use [redacted]"}


def test_sharing_guidance_leaves_this_machines_copy_whole(team, home):
    ann = team.of_one(command='echo "$ROUTINE_GUIDANCE" > ~/given')
    with ann.machine():
        set_secret("TOKEN", TOKEN)
    ann.routines("reply", "job", "--keep", TOKEN)
    team.advance(hours=1)
    ann.turn()
    assert (home / "given").read_text().strip() == TOKEN


def test_a_word_that_was_a_secret_for_a_while_stays_in_what_was_written_before(repo, listener):
    repo.routine("job", command="echo The remaining work", notify=["team"], send="review")
    run = repo.trigger("job")
    set_secret("BRANCH", "main")
    repo.history()
    remove_secret("BRANCH")
    repo.routines("approve", run["id"])
    assert listener.at("/team")[0]["message"] == "The remaining work"


def test_a_messages_title_keeps_the_routines_name(repo, listener):
    set_secret("PGUSER", "admin")
    repo.routine("admin-report", command="echo Done", notify=["team"])
    repo.trigger("admin-report")
    assert listener.at("/team")[0]["title"] == "admin-report"
