"""A person's edits to a pull request's title and text stay, and the runner's part stays current."""

import pytest
from markdown_it import MarkdownIt

from routines_runner.proposals.pull_text import Page, Part, Upkeep
from routines_runner.repo.forge import PullText
from tests.support.github import each_gh

FIRST = Part("run-1", "Adds a.\n\nIt was missing.")
SECOND = Part("run-2", "### Add b\n\nAdds b.")


def facts(verified):
    return Part("facts", f"Verified: {verified}\n\nCost: none", Upkeep.RENEWED)


def written(found, *parts, title="Add a"):
    page = Page(found)
    page.retitle(title)
    page.write(parts)
    return page.signed("Routine: job\nRoutine-Run: 1\n")


def edited(text, old, new):
    """As in a browser, which ends lines its own way."""
    assert old in text.body
    return PullText(text.title, text.body.replace(old, new).strip().replace("\n", "\r\n"))


def shown(text):
    return text.body.rpartition("\n\n<!-- routines:")[0].split("\n\n")


@pytest.fixture
def opened():
    return written(PullText(), facts("no"), FIRST)


def test_writing_the_same_again_changes_nothing(opened):
    assert written(opened, facts("no"), FIRST) == opened


def test_the_title_follows_until_a_person_changes_it(opened):
    assert written(opened, title="Add a and b").title == "Add a and b"
    retitled = PullText("feat: a", opened.body)
    assert written(written(retitled, title="feat: a"), title="Add c").title == "feat: a"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Verified: no", "Closes #12, @ann\n\nVerified: no"),
        ("Adds a.", "Adds a.\nCloses #12, @ann"),
        ("Verified: no", "Verified: no. Closes #12, @ann"),
        ("<!-- routines", "Closes #12, @ann\n<!-- routines"),
        ("Routine-Run: 1", "Routine-Run: 1\nCloses #12, @ann"),
    ],
)
def test_what_a_person_adds_stays_wherever_it_is(opened, old, new):
    later = written(edited(opened, old, new), facts("yes"), FIRST, SECOND)
    later = written(later, facts("stale"), FIRST, SECOND)
    once = ("Closes #12, @ann", "Verified: stale", "Adds a.", "Adds b.", "Routine-Run")
    assert [later.body.count(text) for text in once] == [1] * 5
    assert "Verified: yes" not in later.body


def test_what_a_person_deletes_does_not_return(opened):
    tidied = edited(opened, "Cost: none\n\nAdds a.\n\n", "")
    assert shown(written(tidied, facts("yes"), FIRST)) == ["Verified: yes", "It was missing."]


def test_a_new_draft_replaces_the_answers_but_for_a_persons_words(opened):
    text = written(edited(opened, "missing", "gone"), facts("no"), FIRST, SECOND)
    parts = (facts("no"), FIRST, SECOND, Part("run-3", "Adds both.", Upkeep.REPLACING))
    again = written(written(text, *parts), *parts)
    assert shown(again)[2:] == ["It was gone.", "### Add b", "Adds both."]


@pytest.mark.parametrize("answer", ["```sh\nmake", "<!-- unclosed", "<pre>\n```"])
def test_an_answer_cannot_hide_the_next(answer):
    text = written(PullText(), Part("run-1", answer), SECOND)
    assert "<h3>Add b</h3>" in MarkdownIt("commonmark").render(text.body)


def test_after_many_nights_the_oldest_answers_make_room():
    parts = [Part(f"run-{n}", f"### Night {n}\n\n{n} {'word ' * 2000}") for n in range(10)]
    text = written(PullText(), *parts)
    assert len(text.body) < 65_536
    assert shown(text)[:2] == ["### Night 0", "### Night 1"] and shown(text)[-1].startswith(
        "9 word"
    )


@each_gh
def test_a_persons_title_and_text_outlast_the_next_run(job, forge):
    job.define(deliver="pr", verify="true")
    job.run("echo a > a; echo 'chore(deps): bump a'")
    [pull] = forge.pulls
    assert pull["title"] == "chore(deps): bump a" and "`true` passed" in pull["body"]
    pull |= {"title": "Mine", "body": f"{pull['body']}\r\nCloses #12, @ann"}
    job.run("echo b > b; echo I could not run the tests.; echo Add b")
    assert pull["title"] == "Mine"
    assert forge.description().split() == [
        *["chore(deps):", "bump", "a", "Closes", "#12,", "@ann"],
        *["###", "Add", "b", "I", "could", "not", "run", "the", "tests.", "Add", "b"],
    ]


@pytest.mark.parametrize(("title", "then"), [("job: Add a", "Add a; Add b"), ("job: A", "job: A")])
def test_so_do_they_in_a_pull_request_of_release_0_2_0(job, forge, title, then):
    job.define(deliver="pr")
    run = job.run("echo a > a; echo Add a")
    body = f"Add a\n\nCloses #12\n\n---\nRoutine: job\nRoutine-Run: {run['id']}\n"
    forge.pulls[0] |= {"title": title, "body": body}
    job.run("echo b > b; echo Add b")
    assert forge.pulls[0]["title"] == then
    assert forge.description() == "Add a\n\nCloses #12\n\n### Add b"


def test_a_night_that_is_dropped_leaves_the_title_and_the_text(job, repo, forge):
    job.define(deliver="pr")
    job.run("echo a > a; echo Add a")
    dropped = job.run("echo b > b; echo Add b")
    job.run("echo c > c; echo Add c")
    repo.routines("drop", dropped["id"])
    assert forge.pulls[0]["title"] == "Add a; Add c"
    assert forge.description() == "Add a\n\n### Add c"
