"""What a reply does to its pull request's title and description."""

import pytest

from tests.support.github import each_gh

NEW_DRAFT = "printf 'As you wish.\\n<routine-draft>\\nAdds a, at last\\n</routine-draft>\\n'"


@pytest.fixture(autouse=True)
def delivers(job):
    job.define(deliver="pr")


def shown(forge):
    [pull] = forge.pulls
    return pull["title"], forge.description()


def test_asking_why_changes_neither(job, forge):
    job.run("echo a > a; echo Adds a")
    job.reply("echo Because.")
    assert shown(forge) == ("Adds a", "Adds a")


@each_gh
def test_a_reply_that_changes_files_keeps_its_answer_off_the_description(job, forge):
    job.run("echo a > a; echo Adds a")
    job.reply("echo b > b; echo Sorry, I forgot.; echo Routine-Summary: Adds a and b")
    assert shown(forge) == ("Adds a and b", "Adds a\n\n### Adds a and b")


def test_a_new_draft_replaces_the_description_though_no_file_changed(job, forge):
    job.run("echo a > a; echo Adds a")
    job.reply(NEW_DRAFT)
    assert shown(forge) == ("Adds a", "Adds a, at last")


def test_the_answer_that_completes_a_questions_work_is_the_description(job, forge):
    job.run("echo a > a; echo Routine-Status: ask")
    job.reply("echo Adds a")
    assert shown(forge) == ("Adds a", "Adds a")


def test_a_pull_request_that_a_reply_opens_late_gets_the_first_answer(job, forge):
    forge.is_down = True
    job.run("echo a > a; echo Adds a")
    forge.is_down = False
    job.reply("echo b > b; echo Sorry, I forgot.; echo Routine-Summary: Adds a and b")
    assert shown(forge)[1] == "Adds a\n\n### Adds a and b"
