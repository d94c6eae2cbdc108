"""The built-in actions, through the real `gh`."""

import pytest

from tests.actions.desk import block
from tests.actions.test_commands import let_the_daemon_try
from tests.support.github import each_gh
from tests.support.repo import warnings_of

ISSUE = block("Ask @ann.", name="issue", title="Wrong totals", labels="bug")
COMMENT = block("Thanks.", name="comment")


def on_item(desk, actions, *blocks):
    desk.write(actions, for_each="echo 12")
    desk.will_say(*blocks)
    desk.repo.routines("trigger", "job")


@each_gh
def test_an_accepted_issue_is_filed_and_pings_nobody(desk, forge):
    desk.write({"issue": {"labels": ["bug", "docs"]}})
    desk.ask(ISSUE)
    said = desk.decide("accept").out
    [issue] = forge.issues
    assert (issue["title"], issue["labels"]) == ("Wrong totals", ["bug"])
    assert issue["body"].startswith("Ask @\u200bann.")
    assert issue["html_url"] in said


def test_a_comment_and_a_label_go_to_the_runs_item(desk, forge):
    actions = {"comment": {"send": "auto"}, "label": {"labels": "bug", "send": "auto"}}
    on_item(desk, actions, COMMENT, block("", name="label", labels="bug"))
    assert [each["body"].split()[0] for each in forge.lists["issues/12/comments"]] == ["Thanks."]
    assert forge.labels == {12: ["bug"]}


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        (block(name="comment", number="13"), "takes no `number`"),
        (block(name="label", labels="bug, approved"), "and not approved"),
    ],
)
def test_it_cannot_choose_another_issue_or_label(desk, written, cause):
    on_item(desk, {"comment": {}, "label": {"labels": "bug"}}, written)
    [entry] = desk.repo.json("inbox")
    assert cause in warnings_of(entry)


def test_the_owner_can_allow_other_issues(desk):
    on_item(desk, {"comment": {"args": {"number": r"\d+"}}}, block(name="comment", number="13"))
    assert desk.entry()["effect"] == "comment on #13 on GitHub"


@pytest.mark.parametrize("written", [ISSUE, COMMENT], ids=["issue", "comment"])
def test_what_was_posted_without_an_answer_is_found_by_its_marker(desk, forge, written):
    forge.loses_answers = True
    on_item(
        desk, {"issue": {"labels": "bug", "send": "auto"}, "comment": {"send": "auto"}}, written
    )
    assert "may or may not have arrived" in warnings_of(desk.entry())
    let_the_daemon_try(desk)
    assert len(forge.issues + forge.lists.get("issues/12/comments", [])) == 1
    assert desk.entries() == []


def test_what_github_refuses_stays_in_the_inbox(desk, forge):
    forge.forbidden = ("issues",)
    desk.write({"issue": {"labels": "bug", "send": "auto"}})
    desk.ask(ISSUE)
    assert "HTTP 403" in warnings_of(desk.entry())
    forge.forbidden = ()
    desk.decide("accept")
    assert len(forge.issues) == 1
