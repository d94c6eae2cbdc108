"""Every key is carried to GitHub Actions, refused, or named among the differences."""

import typing

import pytest

from routines_runner.definition.keys import KEYS
from routines_runner.models.actions import AnyAction

# The workflow's schedule has these, or the runner there reads them from the routine's own file.
CARRIED = """
    description extends frequency timezone active_hours gate gate_timeout gate_fail_open follow
    engine command model effort agent permissions allowed_tools disallowed_tools mcp_config network
    cwd env secrets idle_timeout max_turns budget worktree base fetch setup verify paths deliver
    pull_request commit
"""
REFUSED = {"shared": True, "runs_on": "gpu"}
NAMED = {
    "jitter": "5m",
    "catch_up": "1d",
    "after": "other",
    "watch": "src",
    "on_commit": "main",
    "github": "issues",
    "for_each": "ls",
    "approval": "required",
    "fallback": ["haiku"],
    "sandbox": True,
    "inputs": {"topic": "bugs"},
    "memory": True,
    "session": "continue",
    "timeout": "7h",
    "daily_budget": 1,
    "retries": 1,
    "concurrency": 2,
    "until": "2090-01-01",
    "max_runs": 3,
    "copy": [".env"],
    "when_pending": "skip",
    "max_pending": 2,
    "follow_up": ["reviews"],
    "notify": ["team"],
    "send": "review",
    "output": "report.md",
}
NAMED_BY_ANOTHER = {"on": "after", "retry_delay": "retries", "timeout_minutes": "timeout"}
NEEDS = {"follow_up": {"deliver": "pr"}, "send": {"notify": ["team"]}}
ACTIONS = {
    "issue": ({}, "no permission"),
    "comment": ({}, "no permission"),
    "label": ({"labels": ["bug"]}, "no permission"),
    "run": ({"run": "./send-mail"}, "done again"),
    "trigger": ({"trigger": "other"}, "does not wait"),
}


def differences(repo, **keys):
    repo.routine("other", command="true")
    repo.routine("it", "Go.", frequency="daily", worktree=True, **keys)
    return "\n".join(repo.json("export", "it", "--github-actions", "--force")["differences"])


def test_no_key_is_forgotten():
    decided = [*CARRIED.split(), *REFUSED, *NAMED, *NAMED_BY_ANOTHER, "actions"]
    assert sorted(decided) == sorted(KEYS)


def test_no_way_of_doing_an_action_is_forgotten():
    assert {way.__struct_config__.tag for way in typing.get_args(AnyAction)} == set(ACTIONS)


def test_each_key_that_is_not_carried_is_named(repo):
    for key, value in NAMED.items():
        assert f"`{key}`" in differences(repo, **{key: value}, **NEEDS.get(key, {}))


@pytest.mark.parametrize("key", REFUSED)
def test_a_key_that_cannot_be_left_out_is_refused(repo, key):
    repo.routine("it", "Go.", frequency="daily", timezone="UTC", **{key: REFUSED[key]})
    assert f"`{key}`" in repo.routines("export", "it", "--github-actions", code=2).err


@pytest.mark.parametrize("name", ACTIONS)
def test_an_action_that_needs_no_person_is_named_with_what_becomes_of_it(repo, name):
    fields, fate = ACTIONS[name]
    last = differences(repo, actions={name: fields | {"send": "auto"}}).splitlines()[-1]
    assert f"`{name}`" in last and fate in last


def test_an_action_that_needs_a_person_is_never_done(repo):
    assert "`issue` is never done" in differences(repo, actions=["issue"])


def test_an_action_whose_secret_is_not_there_fails(repo):
    mail = {"run": "./send-mail", "send": "auto", "secrets": ["SMTP_PASSWORD"]}
    assert "does not store SMTP_PASSWORD" in differences(repo, actions={"mail": mail})
