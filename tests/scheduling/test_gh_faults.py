"""What becomes of a check for work whose `gh` fails."""

from datetime import timedelta

import pytest

from routines_runner.system import clock
from routines_runner.system.secrets import set_secret
from tests.support.github import BUILDS, HOST, REPOSITORY, GitHub, each_gh, gh_script

HOUR = 3601
ISSUES = "gh api 'repos/{owner}/{repo}/issues' --jq '.[].number'"
RELEASE = "gh api 'repos/{owner}/{repo}/releases/latest'"
AS_0_2_0_WROTE_IT = {
    "gate": f"{ISSUES} || {{ [ $? = 1 ] && exit 75; exit 127; }}",
    "gate_fail_open": False,
}


@pytest.fixture
def forge(request, repo, program):
    repo.git("remote", "add", "origin", repo.root)
    with GitHub(repo) as github:
        program("gh", gh_script(getattr(request, "param", "debian"), github, repo.root))
        github.answers["issues"] = lambda _: [{"number": 1}]
        yield github


def problems(repo):
    findings = repo.json("doctor", code=None)
    return [each["message"] for each in findings if each["subject"] == "job"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "keys", [{"for_each": ISSUES}, {"gate": f"new=$({ISSUES})"}, AS_0_2_0_WROTE_IT]
)
def test_an_expired_login_is_in_the_inbox_once_and_the_routine_outlasts_it(
    repo, crank, forge, keys
):
    crank.enable("job", command="true", frequency="1h", **keys)
    forge.token = "another"
    for hours in (1, 2, 3):
        crank.turn(hours * HOUR)
    [entry] = repo.json("inbox")
    assert "Bad credentials" in entry["summary"] and "run `gh auth login`" in entry["summary"]
    assert "gh auth login" in repo.json("list")[0]["problems"][0]
    forge.token = "made-up"
    crank.turn(4 * HOUR)
    assert (repo.history()[-1]["status"], repo.json("list")[0]["problems"]) == ("succeeded", [])


@each_gh
def test_a_rate_limit_only_skips_the_run(repo, forge):
    repo.routine("job", command="true", for_each=ISSUES)
    forge.limited_until = clock.now() + timedelta(hours=1)
    run = repo.trigger("job")
    assert run["status"] == "skipped" and "GitHub cannot be asked now" in run["summary"]


@pytest.mark.parametrize("rest", ["", "| grep ."])
def test_a_gate_takes_not_found_for_a_no(repo, forge, rest):
    repo.routine("job", command="true", gate=f"{RELEASE} {rest}")
    assert repo.trigger("job")["summary"].startswith("No work")


def test_a_gate_may_turn_not_found_into_a_yes(repo, forge):
    repo.routine("job", command="true", gate=f"! {RELEASE}")
    assert repo.trigger("job")["status"] == "succeeded"


@pytest.mark.parametrize(
    "keys",
    [
        {"gate": f"{ISSUES} | grep ."},
        {"gate": f"{ISSUES} 2>/dev/null | grep ."},
        {"gate": f'[ "$({ISSUES} | wc -c)" -gt 0 ]'},
        {"gate": "sh issues.sh"},
        {"for_each": f"{ISSUES} | tr -d '{{}}' || true"},
    ],
)
def test_a_refusal_is_never_a_runs_input(repo, forge, keys):
    repo.write("issues.sh", f"{ISSUES} | wc -c")
    repo.routine("job", command="true", **keys)
    forge.token = "another"
    assert "Bad credentials (HTTP 401)); run `gh auth login`" in repo.trigger("job")["summary"]


def test_a_rate_limit_opens_no_gate(repo, forge):
    repo.routine("job", command="true", gate=f"{ISSUES} | grep .")
    forge.limited_until = clock.now() + timedelta(hours=1)
    assert "GitHub cannot be asked now" in repo.trigger("job")["summary"]


@pytest.mark.slow
@pytest.mark.parametrize("keys", [{"for_each": ISSUES}, {"worktree": True, "deliver": "pr"}])
def test_enable_and_doctor_try_the_login_before_any_run_has(repo, crank, forge, keys):
    forge.token = "another"
    assert "run `gh auth login`" in crank.enable("job", command="true", frequency="1h", **keys).err
    assert any("needs GitHub" in each for each in problems(repo))
    forge.token = "made-up"
    assert not any("needs GitHub" in each for each in problems(repo))


@pytest.mark.slow
def test_enable_tries_the_routines_own_token_from_the_keychain(repo, crank, program, keychain):
    set_secret("GH_TOKEN", "the-routines-own", in_keychain=True)
    program("gh", '[ "$GH_TOKEN" = the-routines-own ] || { echo "gh: HTTP 401" >&2; exit 1; }')
    keys = {"command": "true", "frequency": "1h", "for_each": ISSUES}
    assert "needs GitHub" in crank.enable("other", **keys).err
    assert "needs GitHub" not in crank.enable("job", secrets=["GH_TOKEN"], **keys).err


@pytest.mark.parametrize(
    ("keys", "advice"),
    [
        ({"network": ["api.github.com"]}, "list GH_TOKEN under `secrets`"),
        ({"secrets": ["GH_TOKEN"], "network": ["pypi.org"]}, "add api.github.com to `network`"),
        ({"secrets": ["GH_TOKEN"], "network": ["*.github.com"]}, "Bad credentials"),
    ],
)
def test_doctor_says_what_keeps_gh_from_working_in_the_sandbox(world, repo, forge, keys, advice):
    set_secret("GH_TOKEN", "the-routines-own")
    world.arm(command=ISSUES, sandbox=True, **keys)
    forge.token = "another"
    [problem] = [each for each in problems(repo) if "needs GitHub" in each]
    assert advice in problem


def test_gh_works_in_the_sandbox_with_a_token_a_host_and_a_repository(
    repo, forge, sandbox, monkeypatch
):
    monkeypatch.setenv("HTTP_PROXY", f"http://127.0.0.1:{forge.server_port}")
    set_secret("GH_TOKEN", forge.token)
    keys = {"secrets": ["GH_TOKEN"], "network": [f"api.{HOST}"], "sandbox": True}
    env = {"GH_REPO": REPOSITORY, "GH_HOST": HOST}
    # The real `gh`, and not the fixture's script. It would take HOST for the sandbox's loopback.
    command = f"NO_PROXY= no_proxy= {BUILDS['debian'].parent}/{ISSUES}"
    repo.routine("job", command=command, worktree=True, env=env, **keys)
    run = repo.trigger("job")
    assert (run["status"], run["summary"]) == ("succeeded", "1")


DAY = 24 * HOUR
BAD_CERTIFICATE = """echo 'Get "https://api.github.com/x": x509: unknown authority' >&2; exit 1"""


@pytest.mark.slow
@pytest.mark.parametrize("keys", [{"for_each": ISSUES}, {"gate": ISSUES}])
def test_an_outage_that_lasts_is_in_the_inbox_once(repo, crank, program, keys):
    program("gh", BAD_CERTIFICATE)
    crank.enable("job", command="true", frequency="24h", **keys)
    crank.turn(DAY)
    crank.turn(2 * DAY)
    assert repo.json("inbox") == []
    crank.turn(3 * DAY)
    crank.turn(4 * DAY)
    [entry] = repo.json("inbox")
    assert "x509: unknown authority" in entry["summary"]
    assert "out of reach" in repo.json("list")[0]["problems"][0]


@pytest.mark.slow
def test_outages_with_an_answer_between_them_do_not_add_up(repo, crank, program):
    program("gh", "true")
    crank.enable("job", command="true", frequency="24h", for_each=ISSUES)
    for day, script in enumerate([BAD_CERTIFICATE, "true", BAD_CERTIFICATE, BAD_CERTIFICATE], 1):
        program("gh", script)
        crank.turn(day * DAY)
    assert repo.json("inbox") == []
