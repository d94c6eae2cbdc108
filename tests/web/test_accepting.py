"""An accept from a page that has to verify the merge, or meets a conflict."""

import pytest

from routines_runner.web.site import proposal_url
from tests.proposals.agent import Agent
from tests.support.waiting import eventually
from tests.web.serving import forms, words

pytestmark = pytest.mark.usefixtures("no_daemon")

VERIFY = "echo Testing $((6 * 7)); while [ -e ~/hold ]; do sleep 0.05; done; cat lib"


@pytest.fixture
def agent(repo, home, program):
    repo.commit({"lib": "lib"})
    agent = Agent(repo, home, program)
    agent.define(verify=VERIFY)
    agent.run("echo ours > new")
    return agent


@pytest.fixture
def url(world, agent):
    return proposal_url(world.store.proposals.all()[0])


def press(user, url, button, **more):
    [(address, fields)] = forms(user.get(url), button)
    return user.post(address, fields | more)


def wait_until_it_says(user, url, text):
    eventually(lambda: text in words(user.get(url)))


def remove_lib(repo):
    repo.git("rm", "-q", "lib")
    repo.git("commit", "-qm", "Remove lib")


@pytest.mark.slow
def test_accepts_show_their_progress_and_take_turns(repo, home, world, user, url):
    repo.routine("other", command="echo x > other", worktree=True)
    other = f"/projects/{world.project.id}/proposals/{repo.trigger('other')['id']}"
    hold = repo.write(home / "hold", "")
    assert "is being accepted" in press(user, url, "Accept").json["message"]
    wait_until_it_says(user, "/inbox", "Testing 42")
    assert "being accepted already" in press(user, url, "Accept").error
    press(user, other, "Accept")
    assert "It waits for the accept before it" in words(user.get(other))

    hold.unlink()
    wait_until_it_says(user, other, "Merged routines/other")
    assert "Merged routines/job" in words(user.get(url))


@pytest.mark.slow
def test_a_failure_on_the_merge_is_shown_and_handed_to_the_agent(repo, user, agent, url):
    remove_lib(repo)
    press(user, url, "Accept")
    wait_until_it_says(user, url, "It was not merged")
    assert "cat: lib: No such file" in words(user.get("/inbox"))

    agent.will("echo mended > lib")
    press(user, url, "Hand it to the agent")
    repo.ended("job", 2)
    assert "cat: lib: No such file" in agent.prompt
    assert "It was not merged" not in words(user.get(url))


def test_verify_can_be_skipped(repo, user, url):
    remove_lib(repo)
    assert "Skip verify" in words(user.get(url))
    assert "Merged" in press(user, url, "Accept", skips_verify=True).json["message"]


def test_a_conflict_that_no_agent_can_resolve_names_no_option(repo, user, url):
    repo.routine("job", command="true", worktree=True)
    repo.commit({"new": "theirs\n"})
    assert press(user, url, "Accept").error.endswith("they conflict in new.")
    assert "tick only the other files" in words(user.get(url))


def test_a_verify_that_cannot_be_run_names_no_command(repo, user, url):
    (repo.root / ".claude/routines/job.md").unlink()
    remove_lib(repo)
    assert press(user, url, "Accept").error.endswith("its file is gone or cannot be used.")


def test_a_button_has_the_agent_resolve_a_conflict(repo, user, agent, url):
    button = "Have the agent resolve the conflicts"
    assert not forms(user.get(url), button)
    repo.commit({"new": "theirs\n"})
    agent.will("echo both > new")
    press(user, "/inbox", button)
    repo.ended("job", 2)
    assert repo.git("show", "routines/job:new") == "both"
    assert "Conflicts" not in words(user.get(url))
