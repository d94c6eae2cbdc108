"""Whose fault a failed request is, on the two CLIs that start quickly."""

import json
import os
import shutil
import subprocess

import pytest

from routines_runner.engines import ENGINES
from routines_runner.models.runs import Request
from routines_runner.models.triggers import Trigger
from routines_runner.scheduling.claim import plan_for
from routines_runner.scheduling.queue import new_run
from tests.support.world import World


@pytest.fixture
def failure_of(request, repo):
    def failure_of(name, kind, **keys):
        request.getfixturevalue(name)
        if kind in ("oauth", "extra", "opus", "fable", "unpaid"):  # only a subscription has these
            del os.environ["ANTHROPIC_API_KEY"]
            os.environ["CLAUDE_CODE_OAUTH_TOKEN"] = "sk-ant-oat01-dummy"
        repo.routine("job", "Work.", engine=name, **keys)
        ctx, engine = World(repo).ctx, ENGINES[name]
        run = new_run(ctx, "job", Trigger.MANUAL, "", ctx.now, Request())
        plan = plan_for(ctx, run, ctx.library.require("job").valid())
        done = subprocess.run(
            [shutil.which(name), *engine.invocation(plan, repo.root).arguments],
            input=f"@stub fail {kind}",
            cwd=repo.root,
            env=os.environ | {"CLAUDE_CODE_MAX_RETRIES": "0"},
            capture_output=True,
            text=True,
            check=False,
        )
        reader = engine.reader(plan, repo.root, os.environ)
        list(reader.read(done.stdout))
        return reader.fatal or reader.failure(done.returncode, done.stderr)

    return failure_of


@pytest.mark.parametrize(
    ("engine", "kind"),
    [
        *(("claude", kind) for kind in ("oauth", "cap", "workspace", "extra", "disabled", "402")),
        *(("codex", kind) for kind in ("depleted", "disabled", "402")),
    ],
)
def test_a_fault_of_the_account_is_not_the_routines(failure_of, engine, kind):
    failure = failure_of(engine, kind)
    assert failure.reason == "auth"
    assert failure.message.startswith("The account was refused") and "login" not in failure.message


@pytest.mark.parametrize(
    ("engine", "kind"),
    [*(("claude", kind) for kind in ("407", "408", "proxy", "portal")), ("codex", "proxy")],
)
def test_a_fault_of_the_network_can_pass(failure_of, engine, kind):
    failure = failure_of(engine, kind)
    assert (failure.reason, failure.permanent) == ("error", False)


def test_a_refused_request_is_told_in_words_and_not_as_json(failure_of):
    assert failure_of("codex", "400").message == "Bad request"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "model", "reason"),
    [
        ("opus", "opus", "usage-limit"),
        ("fable", "fable", "usage-limit"),
        ("unpaid", "fable", "auth"),
    ],
)
def test_a_limit_on_one_model_names_it(failure_of, kind, model, reason):
    failure = failure_of("claude", kind, model=model)
    assert (failure.reason, failure.limited_model) == (reason, model)


@pytest.mark.slow
def test_settings_that_forbid_full_are_named(failure_of, home, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 1000)  # root is never given that mode
    (home / ".claude").mkdir()
    settings = {"permissions": {"disableBypassPermissionsMode": "disable"}}
    (home / ".claude/settings.json").write_text(json.dumps(settings))
    failure = failure_of("claude", "400", permissions="full")
    assert failure.reason == "setup"
    assert "disableBypassPermissionsMode" in failure.message
