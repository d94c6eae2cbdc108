"""Runs that share a login whose refresh tokens work once, and a login that the sandbox lacks."""

import json

import pytest

from routines_runner.system import paths
from routines_runner.system.secrets import set_secret
from tests.engines.helpers import hold_on, run_with, script, verdict
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow


def start_together(repo, prompt, sandboxes, **keys):
    """Start a run for each value of `sandbox`, and return their processes."""
    paths.config_file().write_text("max_parallel = 8")
    names = [f"job-{number}" for number in range(len(sandboxes))]
    for name, sandbox in zip(names, sandboxes, strict=True):
        repo.routine(name, prompt, sandbox=sandbox, **keys)
    return [repo.spawn("trigger", name, "--json") for name in names]


def runs_of(processes):
    return [json.loads(process.communicate(timeout=300)[0]) for process in processes]


@pytest.mark.parametrize("engine", ["claude", pytest.param("codex", marks=pytest.mark.exhaustive)])
def test_runs_that_start_together_renew_the_login_once(repo, home, sandbox, subscription, engine):
    login = subscription.log_in(engine, home, seconds=-5)
    subscription.renewal_takes = 3
    started = start_together(repo, script("say Done."), (True, True, False), engine=engine)
    assert [run["summary"] for run in runs_of(started)] == ["Done."] * 3
    assert (subscription.renewals, subscription.refused_renewals) == (1, 0)
    assert subscription.refresh_token in login.read_text()


@pytest.mark.exhaustive
@pytest.mark.parametrize("sandboxes", [(True, True), (True, False)])
def test_the_login_survives_runs_that_renew_it_at_once_in_mid_run(
    repo, home, sandbox, subscription, sandboxes
):
    login = subscription.log_in("claude", home)
    repo.commit({"wait.sh": "touch waits-$ROUTINE_NAME; until [ -e go ]; do sleep 0.1; done"})
    prompt = script("bash sh wait.sh", "say Done.")
    started = start_together(repo, prompt, sandboxes, permissions="full")
    eventually(lambda: len(list(repo.root.glob("waits-*"))) == 2)
    subscription.log_in("claude", home, seconds=-5)
    copies = list(paths.state_folder("sandboxes").glob("*/home/.claude/.credentials.json"))
    eventually(lambda: all(copy.read_text() == login.read_text() for copy in copies))
    subscription.renewal_takes = 1
    (repo.root / "go").touch()
    runs = runs_of(started)
    assert subscription.refused_renewals > 0
    assert subscription.refresh_token in login.read_text()
    assert hold_on("claude") is None
    for run in runs:
        assert run["summary"] == "Done." or "at the same moment" in run["summary"]


@pytest.mark.exhaustive
def test_a_login_that_is_really_void_holds_the_engine(repo, home, sandbox, subscription):
    subscription.log_in("claude", home, seconds=-5)
    subscription.renew(subscription.refresh_token)
    assert verdict(run_with(repo, "say Done.", sandbox=True)) == ("failed", "auth")
    assert hold_on("claude")


@pytest.fixture
def in_a_keychain(program, home, sandbox):
    """A stand-in for Claude Code on a Mac: it finds its stored login only from the real home."""
    failed = {"type": "result", "is_error": True, "api_error_status": 401, "result": "No login"}
    program(
        "claude",
        f"""[ "$1" = --version ] && exec echo 9.0.0
        [ "$HOME" = {home} ] || [ "$CLAUDE_CODE_OAUTH_TOKEN" ] && exit 0
        echo '{json.dumps(failed)}'; exit 1""",
    )


def test_a_login_that_only_the_sandbox_lacks_holds_no_other_routine(repo, in_a_keychain):
    run = run_with(repo, "say Done.", sandbox=True)
    assert verdict(run) == ("failed", "setup")
    assert "claude setup-token" in run["summary"]
    assert hold_on("claude") is None


def problems_of_claude(repo):
    findings = repo.json("doctor", code=None)
    return [f["message"] for f in findings if (f["level"], f["subject"]) == ("problem", "claude")]


def test_enable_and_doctor_ask_for_the_login_in_the_sandbox(repo, in_a_keychain):
    repo.routine("job", "Work.", sandbox=True, frequency="daily")
    said = " ".join(repo.routines("enable", "job", "--no-warmup").out.split())
    assert "Runs will fail: the login of claude does not reach the sandbox" in said
    [problem] = problems_of_claude(repo)
    assert "routines secret set CLAUDE_CODE_OAUTH_TOKEN" in problem
    set_secret("CLAUDE_CODE_OAUTH_TOKEN", "sk-ant-oat01-made-up")
    assert problems_of_claude(repo) == []


@pytest.mark.exhaustive
@pytest.mark.parametrize("engine", ["claude", "codex"])
def test_a_stored_login_is_found_in_the_sandbox(repo, home, sandbox, subscription, engine):
    subscription.log_in(engine, home)
    repo.routine("job", "Work.", engine=engine, sandbox=True, frequency="daily")
    assert "Paid by your" in repo.routines("enable", "job", "--no-warmup").out
