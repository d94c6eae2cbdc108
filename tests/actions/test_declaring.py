"""The `actions` key: what it refuses, and which edits need a new `enable`."""

import pytest

from routines_runner.definition.grants import excess, grant_for
from routines_runner.operations.projects import open_project

MAIL = {"run": "./send", "args": {"to": ".+@acme.com"}, "max": 2}
AS_TYPED = """---
actions:
  issue: {labels: [bug, docs], max: 3}
  comment:
  mail:
    about: Send this reply to the customer
    run: ./send-mail "$ROUTINE_ARG_TO"
    args: {to: '\\S+@\\S+'}
    secrets: [SMTP_PASSWORD]
    send: auto
---
Answer the mail.
"""


def definition(repo, text=None, **keys):
    repo.routine("job", "Do it.", **keys)
    if text:
        repo.write(".claude/routines/job.md", text)
    return open_project(repo.root).library.require("job")


def test_the_key_is_read_as_people_type_it(repo):
    actions = definition(repo, AS_TYPED).valid().actions
    assert list(actions) == ["issue", "comment", "mail"]
    assert actions["mail"].run == './send-mail "$ROUTINE_ARG_TO"'


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ({"actions": {"mail": {}}}, "add `run` or `trigger`"),
        ({"actions": {"mail": {"run": "a", "trigger": "b"}}}, "keep one"),
        ({"actions": {"mail": {"run": "a", "secret": "B"}}}, "did you mean 'secrets'"),
        ({"actions": {"mail": {"run": "a", "args": {"to": "("}}}}, "is not valid"),
        ({"actions": {"mail": {"run": "a", "args": {"key": "x"}}}}, "cannot name an argument"),
        ({"actions": {"issue": {"args": {"assignee": ".+"}}}}, "nothing would be done with"),
        ({"actions": {"comment": {"args": {"pr": ".+"}}}}, "nothing would be done with `pr`"),
        ({"actions": {"label": {}}}, "`labels` is missing"),
        ({"actions": {"issue": {"secrets": "A"}}, "secrets": "A"}, "the run itself would get A"),
        ({"actions": {"issue": {"secrets": "ANTHROPIC_API_KEY"}}}, "the run itself would get"),
        ({"actions": {"mail": MAIL}, "worktree": False}, "needs a worktree"),
    ],
)
def test_a_faulty_key_is_an_error_that_names_the_cause(repo, keys, complaint):
    assert complaint in " ".join(map(str, definition(repo, **keys).errors))


@pytest.mark.parametrize(
    ("keys", "has_worktree"),
    [
        ({}, True),
        ({"permissions": "read-only"}, False),
        ({"permissions": "read-only", "allowed_tools": "Bash"}, True),
        ({"permissions": "read-only", "verify": "make"}, True),
    ],
)
def test_a_run_that_could_write_an_actions_files_gets_a_worktree(repo, keys, has_worktree):
    assert definition(repo, actions={"mail": MAIL}, **keys).valid().worktree is has_worktree


@pytest.mark.parametrize(
    ("edited", "more"),
    [
        ({"mail": MAIL, "issue": {}}, ["actions adds issue"]),
        ({"mail": MAIL | {"run": "./other"}}, ["actions.mail.run changes"]),
        ({"mail": MAIL | {"args": {"to": ".+"}}}, ["actions.mail.args changes"]),
        ({"mail": MAIL | {"max": 3}}, ["actions.mail.max: 2 → 3"]),
        ({"mail": MAIL | {"send": "auto"}}, ["actions.mail.send: review → auto"]),
        ({"mail": MAIL | {"secrets": "A"}}, ["actions.mail.secrets adds A"]),
        ({"mail": {"trigger": "fix"}}, ["actions.mail changes"]),
        ({"mail": MAIL | {"max": 1, "about": "Mail"}}, []),
        ({}, []),
    ],
)
def test_only_an_edit_that_allows_more_goes_beyond_the_grant(repo, edited, more):
    grant = grant_for(definition(repo, actions={"mail": MAIL}, worktree=True).valid())
    assert excess(grant, definition(repo, actions=edited, worktree=True).valid()) == more


def test_enable_says_what_is_done_without_asking(desk):
    desk.write({"mail": {"run": "./send", "send": "auto"}}, frequency="1h")
    said = " ".join(desk.repo.routines("enable", "job", "--no-warmup").out.split())
    assert "Without asking you, it may run `./send`" in said


def test_check_names_a_missing_secret_and_a_missing_routine(desk):
    desk.write({"fix": {"trigger": "nobody"}, "issue": {"secrets": "TOKEN"}})
    output = desk.repo.routines("check", code=None)
    assert "no routine 'nobody'" in output.out + output.err
    assert "TOKEN is not set" in output.out + output.err
