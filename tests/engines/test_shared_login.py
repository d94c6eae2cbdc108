"""Runs that share a login whose refresh tokens work once, and a login that the sandbox lacks."""

import json
import os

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


@pytest.mark.exhaustive
@pytest.mark.parametrize("engine", ["claude", "codex"])
def test_runs_that_start_together_renew_the_login_once(repo, home, sandbox, subscription, engine):
    login = subscription.log_in(engine, home, seconds=-5)
    subscription.renewal_takes = 3
    started = start_together(repo, script("say Done."), (True, True, False), engine=engine)
    assert [run["summary"] for run in runs_of(started)] == ["Done."] * 3
    assert (subscription.renewals, subscription.refused_renewals) == (1, 0)
    assert subscription.refresh_token in login.read_text()


@pytest.fixture
def falling_due(repo, home, sandbox, subscription):
    """Has the token run out in two runs. The second needs it while the first is renewing it.

    To the runner, an unsandboxed run that is under way is like a session of the owner's.
    """

    def run(engine, sandboxes):
        login = subscription.log_in(engine, home)
        wait = "touch waits-$ROUTINE_NAME; until [ -e go-$ROUTINE_NAME ]; do sleep 0.1; done"
        repo.commit({"wait.sh": wait})
        prompt = script("bash sh wait.sh", "say Done.")
        started = start_together(repo, prompt, sandboxes, engine=engine, permissions="full")
        eventually(lambda: len(list(repo.root.glob("waits-*"))) == 2)
        subscription.log_in(engine, home, seconds=-5)
        copies = list(paths.state_folder("sandboxes").glob(f"*/home/{login.relative_to(home)}"))
        eventually(lambda: all(copy.read_text() == login.read_text() for copy in copies))

        subscription.renewal_takes = 3
        (repo.root / "go-job-0").touch()
        eventually(lambda: subscription.renewals)
        (repo.root / "go-job-1").touch()
        return [run["summary"] for run in runs_of(started)], login.read_text()

    return run


@pytest.mark.parametrize(
    ("engine", "sandboxes"),
    [
        ("claude", (True, True)),
        pytest.param("claude", (True, False), marks=pytest.mark.exhaustive),
        pytest.param("claude", (False, True), marks=pytest.mark.exhaustive),
        pytest.param("codex", (True, True), marks=pytest.mark.exhaustive),
    ],
)
def test_a_run_waits_for_a_renewal_that_another_has_begun_in_mid_run(
    falling_due, subscription, engine, sandboxes
):
    summaries, login = falling_due(engine, sandboxes)
    assert summaries == ["Done."] * 2
    assert (subscription.renewals, subscription.refused_renewals) == (1, 0)
    assert subscription.refresh_token in login


@pytest.mark.exhaustive
@pytest.mark.parametrize("sandboxes", [(True, False), (False, True), (False, False)])
def test_the_login_survives_a_codex_that_renews_it_unasked(falling_due, subscription, sandboxes):
    summaries, login = falling_due("codex", sandboxes)
    assert all(summary == "Done." or "at the same moment" in summary for summary in summaries)
    assert subscription.refresh_token in login
    assert hold_on("codex") is None


@pytest.mark.exhaustive
def test_a_lock_that_a_dead_session_has_left_keeps_no_run_from_renewing(
    repo, home, sandbox, subscription
):
    lock = subscription.log_in("claude", home, seconds=-5).with_name(".oauth_refresh.lock")
    lock.mkdir()
    os.utime(lock, (0, 0))
    assert run_with(repo, "say Done.", sandbox=True)["summary"] == "Done."
    assert not lock.exists()


@pytest.mark.exhaustive
def test_a_run_with_nothing_to_renew_still_reaches_the_host_for_renewals(
    repo, home, sandbox, subscription
):
    subscription.log_in("claude", home).unlink()
    set_secret("CLAUDE_CODE_OAUTH_TOKEN", subscription.access_token)
    fetch = "bash curl -so /dev/null -w '%{http_code}' https://platform.claude.com/docs > status"
    run_with(repo, fetch, "say Done.", sandbox=True, permissions="full")
    assert (repo.root / "status").read_text() == "404"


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


def test_doctor_asks_for_a_fallbacks_login_in_the_sandbox(world, repo, in_a_keychain):
    world.arm(engine="codex", fallback=["claude"], sandbox=True)
    findings = repo.json("doctor", code=None)
    [note] = [f["message"] for f in findings if (f["level"], f["subject"]) == ("note", "claude")]
    assert note.startswith("the login of claude does not reach the sandbox")


@pytest.mark.exhaustive
@pytest.mark.parametrize("engine", ["claude", "codex"])
def test_a_stored_login_is_found_in_the_sandbox(repo, home, sandbox, subscription, engine):
    subscription.log_in(engine, home)
    repo.routine("job", "Work.", engine=engine, sandbox=True, frequency="daily")
    assert "Paid by your" in repo.routines("enable", "job", "--no-warmup").out


@pytest.mark.parametrize("engine", ["claude", "codex"])
def test_asking_who_pays_renews_no_token(repo, home, subscription, engine):
    """Claude Code would exit before a slow renewal's answer, and lose the login."""
    login = subscription.log_in(engine, home, seconds=-5)
    before = login.read_text()
    repo.routine("job", "Work.", engine=engine, frequency="daily")
    assert "Paid by your" in repo.routines("enable", "job", "--no-warmup").out
    assert (subscription.renewals, login.read_text()) == (0, before)


def test_a_proxy_in_the_owners_settings_does_not_let_doctor_renew_a_token(repo, home, subscription):
    subscription.log_in("claude", home, seconds=-5)
    proxies = {name: value for name, value in os.environ.items() if name.lower() == "https_proxy"}
    assert proxies
    (home / ".claude/settings.json").write_text(json.dumps({"env": proxies}))
    repo.routines("doctor", code=None)
    assert subscription.renewals == 0


NO_RETRIES = {"CLAUDE_CODE_MAX_RETRIES": "0"}
BAD_TOKEN = json.dumps({"env": {"ANTHROPIC_AUTH_TOKEN": "made-up"}})


def test_a_projects_bad_login_holds_no_other_project(repo, home, subscription):
    subscription.log_in("claude", home)
    repo.commit({".claude/settings.json": BAD_TOKEN})
    run = run_with(repo, "say Done.", env=NO_RETRIES)
    assert verdict(run) == ("failed", "auth")
    assert f"correct the login in {repo.root}/.claude/settings.json" in run["summary"]
    assert hold_on("claude") is None


def test_a_projects_key_that_the_sandbox_hides_holds_nothing(repo, home, sandbox, subscription):
    subscription.log_in("claude", home)
    (home / "key").write_text(subscription.access_token)
    repo.commit({".claude/settings.json": json.dumps({"apiKeyHelper": f"cat {home}/key"})})
    run = run_with(repo, "say Done.", env=NO_RETRIES, sandbox=True, worktree=True)
    assert "`sandbox.read`" in run["summary"]
    assert hold_on("claude") is None


def test_a_login_that_a_run_gives_itself_holds_nothing(repo, home, sandbox, subscription):
    subscription.log_in("claude", home)
    setup = f"echo '{BAD_TOKEN}' > ~/.claude/settings.json"
    run = run_with(repo, "say Done.", env=NO_RETRIES, sandbox=True, worktree=True, setup=setup)
    assert verdict(run) == ("failed", "setup")
    assert hold_on("claude") is None


def test_a_key_that_only_gemini_has_stored_does_not_reach_the_sandbox(repo, gemini, sandbox):
    repo.routine("job", "Work.", engine="gemini", sandbox=True, frequency="daily")
    assert "Runs will fail" not in repo.routines("enable", "job", "--no-warmup").out
    repo.routines("disable", "job")
    repo.routines("daemon", "stop")
    del os.environ["GEMINI_API_KEY"]
    said = " ".join(repo.routines("enable", "job", "--no-warmup").out.split())
    assert "the login of gemini does not reach the sandbox" in said
