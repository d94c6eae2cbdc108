"""The templates that run package managers, in the sandbox and against registries on loopback."""

import re
from functools import partial

import pytest

from routines_runner.operations import catalog
from tests.catalog.helpers import assert_skipped, copy, outcome, succeeded

pytestmark = pytest.mark.slow
# Run these when the template changes. CI has no time for all five; it has uv in the last test.
outside_ci = partial(pytest.param, marks=pytest.mark.exhaustive)


def steps_for(file, name):
    """The commands that the template's own table gives for that file."""
    [row] = re.findall(rf"(?m)^\| {file} \|(.*)", catalog.text_of("dependency-updates"))
    return [f"bash {step.replace('NAME', name)}" for step in re.findall("`(.*?)`", row)]


@pytest.mark.parametrize(
    ("manager", "file", "behind", "verified"),
    [
        ("npm", "package-lock.json", r"pad +1.0.0 +1.1.0", "pad@1.1.0"),
        ("go", "go.mod", r"pad v1.0.0 \[v1.1.0\]", "example.com/app"),
        outside_ci("uv", "uv.lock", "pad v1.0.0 -> v1.1.0", "tested with 1.1.0"),
        outside_ci("pip", "requirements.txt", "pad +1.0.0 +1.1.0", "tested with 1.1.0"),
        outside_ci("cargo", "Cargo.lock", "pad v1.0.0 -> v1.1.0", "Compiling pad v1.1.0"),
    ],
)
def test_dependency_updates_makes_one_verified_proposal_at_a_time(
    repo, claude, registries, manager, file, behind, verified
):
    steps = steps_for(file, "example.com/pad" if manager == "go" else "pad")
    by_hand = ["bash sed -i s/1.0.0/1.1.0/ requirements.txt"] if manager == "pip" else []
    copy(repo, "dependency-updates", *steps, *by_hand, network=registries.keys)
    assert_skipped(repo)
    registries.project(repo, manager)("1.1.0")
    agents_part, _, verify = succeeded(repo).partition("Running `verify`")
    assert re.search(f"result .*{behind}", agents_part) and verified in verify
    changed = repo.git("diff", "--name-only", "main", "routines/it").split()
    assert changed == [file, *(["go.sum"] if manager == "go" else [])]
    assert "1.1.0" in repo.git("show", f"routines/it:{file}")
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
    copy(repo, "security-advisories", "bash uv lock -P pad", network=registries.keys)
    registries.project(repo, "uv")("1.1.0")
    assert "HTTP 404" in repo.trigger("it")["summary"]
    alerts = [alert(9, "fixed"), alert(2, fixed_in=None), alert(1)]
    forge.answers["dependabot/alerts"] = lambda query: [
        one for one in alerts if query.get("state") in (None, one["state"])
    ]
    log = succeeded(repo)
    assert '"advisory":"GHSA-2"' in log and '"fixed_in":"1.1.0"' in log and "GHSA-9" not in log
    assert "tested with 1.1.0" in log and repo.history()[-1]["item"] == "pad-2"
    assert [entry["kind"] for entry in repo.json("inbox")] == ["proposal"]
    assert_skipped(repo)
