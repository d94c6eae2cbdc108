"""The templates that update dependencies, in the sandbox and against registries on loopback."""

from tests.catalog import projects
from tests.catalog.helpers import assert_skipped, copy, outcome, succeeded


def test_dependency_updates_costs_nothing_without_a_lock_file(repo):
    copy(repo, "dependency-updates")
    assert_skipped(repo)


def test_dependency_updates_makes_one_verified_proposal_at_a_time(repo, claude, registries):
    projects.create(repo, registries, "uv")
    registries.python("1.1.0")
    copy(repo, "dependency-updates", "bash uv lock --upgrade")
    assert "+ pad==1.1.0" in succeeded(repo).partition("Running `verify`")[2]
    assert repo.git("diff", "--name-only", "main", "routines/it") == "uv.lock"
    assert outcome(repo.trigger("it")) == ("skipped", "pending-review")


def alert(number, state="open", fixed_in="1.1.0"):
    return {
        "number": number,
        "state": state,
        "dependency": {"package": {"ecosystem": "pip", "name": "pad"}, "manifest_path": "uv.lock"},
        "security_advisory": {"ghsa_id": f"GHSA-{number}", "severity": "high", "summary": "Bad"},
        "security_vulnerability": {
            "vulnerable_version_range": "< 1.1.0",
            "first_patched_version": fixed_in and {"identifier": fixed_in},
        },
    }


def test_security_advisories_proposes_one_fix_for_each_package(repo, claude, forge, registries):
    projects.create(repo, registries, "uv")
    registries.python("1.1.0")
    copy(repo, "security-advisories", "bash uv lock -P pad")
    assert "HTTP 404" in repo.trigger("it")["summary"]
    alerts = [alert(9, "fixed"), alert(2, fixed_in=None), alert(1)]
    forge.answers["dependabot/alerts"] = lambda query: [
        one for one in alerts if query.get("state") in (None, one["state"])
    ]
    log = succeeded(repo)
    assert '"advisory":"GHSA-2"' in log and '"fixed_in":"1.1.0"' in log and "GHSA-9" not in log
    assert "+ pad==1.1.0" in log and repo.history()[-1]["item"] == "pad-2"
    kinds = [entry["kind"] for entry in repo.json("inbox")]
    assert kinds == ["proposal", "failure"]  # that of the run that GitHub turned away
    assert_skipped(repo)
