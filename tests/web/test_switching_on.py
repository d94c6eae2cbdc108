"""A page's button approves only the version that the page showed."""

import pytest

from routines_runner.web.site import routine_url
from tests.support.repo import Repo
from tests.web.serving import forms, words

pytestmark = pytest.mark.usefixtures("no_daemon", "claude")


@pytest.fixture
def job(world):
    """The page of a routine that was enabled to read only."""
    world.arm(permissions="read-only", retries=0)
    return routine_url(world.project.id, "job")


def allowed(world):
    return world.switch().allowed.values.get("permissions", "edit")


def fail_until_it_is_off(world):
    while world.switch().enabled:
        world.run_once("error")


def test_the_lists_switch_refuses_and_names_powers_that_have_grown(world, user, job):
    user.post(f"{job}/disable")
    world.write(permissions="full", retries=0)
    [form] = forms(user.get("/"), "")
    assert "(permissions: read-only → full)" in user.post(*form).error
    assert not world.switch().enabled


def test_switch_on_again_refuses_powers_that_grew_after_the_list_was_drawn(world, user, job):
    fail_until_it_is_off(world)
    [form] = forms(user.get("/"), "Switch on again")
    world.write(permissions="full", retries=0)
    assert user.post(*form).status == 409
    assert not world.switch().enabled


def test_the_list_offers_a_review_in_place_of_switch_on_again(world, user, job):
    fail_until_it_is_off(world)
    world.write(permissions="full", retries=0)
    listed = user.get("/")
    assert forms(listed, "Switch on again") == []
    assert f'href="{job}">Review' in listed.text


def test_the_page_of_a_routine_that_is_off_says_what_has_grown(world, user, job):
    user.post(f"{job}/disable")
    world.write(permissions="full", retries=0)
    assert "Since it was enabled: permissions: read-only → full." in words(user.get(job))


@pytest.mark.parametrize("button", ["", "Switch on"])
def test_the_page_approves_the_version_that_it_shows(world, user, job, button):
    user.post(f"{job}/disable")
    world.write(permissions="full", retries=0)
    [form] = forms(user.get(job), button)
    assert user.post(*form).status == 200
    assert allowed(world) == "full"


def test_the_page_does_not_approve_a_later_version(world, user, job):
    world.write(permissions="edit", retries=0)
    [form] = forms(user.get(job), "Allow the changes")
    world.write(permissions="full", retries=0)
    assert "changed since it was shown" in user.post(*form).error
    assert allowed(world) == "read-only"


def test_the_page_does_not_approve_a_later_version_of_a_base(world, user, job):
    world.write("_base", permissions="edit")
    world.write(extends="base")
    [form] = forms(user.get(job), "Allow the changes")
    world.write("_base", permissions="full")
    assert user.post(*form).status == 409


def test_on_another_branch_the_page_shows_the_copy_that_it_would_switch_on(world, user):
    world.write("new", permissions="full")
    world.repo.git("switch", "-qc", "feature")
    world.write("new", permissions="read-only")
    shown = user.get(routine_url(world.project.id, "new"))
    assert "It may edit files and run any command" in words(shown)
    assert user.post(*forms(shown, "Switch on")[0]).status == 200


def test_the_switch_discloses_what_the_terminal_does(world, user):
    keys = {"fallback": ["sonnet"], "max_runs": 3}
    world.write("twin", **keys)
    world.write("job", **keys)
    printed = " ".join(world.repo.routines("enable", "twin").out.split())
    told = user.post(f"{routine_url(world.project.id, 'job')}/enable").json["more"]
    facts = dict(line.split(": ", 1) for line in told.splitlines())
    for label in ("End", "Branch", "Powers", "Cost", "Backup"):
        assert f"{label} {facts[label]}" in printed


def test_run_now_says_that_it_has_set_a_personal_namesake_aside(world, user, home):
    Repo(home).write(".claude/routines/job.md", "---\ncommand: 'true'\n---\n")
    world.repo.trigger("job")
    world.write(command="true")
    told = user.post(f"{routine_url(world.project.id, 'job')}/trigger").json["message"]
    world.repo.ended("job")
    assert "under the name job-personal" in told
