"""The try of TLS that `init`, `enable` and `doctor` make in the sandbox."""

import os

import pytest

from routines_runner.definition import system_trust
from tests.support.seatbelt import run_as_on_a_mac
from tests.support.subscription import Subscription
from tests.support.world import configure

HOST = "packages.anthropic.com"  # a name in the imitation's certificate


@pytest.fixture
def authority(sandbox, home):
    """The file that vouches for the person's proxy, which answers all itself, on loopback."""
    (home / "company").mkdir()
    with Subscription(home / "company") as proxy:
        os.environ["HTTPS_PROXY"] = proxy.url
        yield str(proxy.authority)


def enable(repo, command="true", **keys):
    keys = {"frequency": "daily", "sandbox": True, "network": [HOST], **keys}
    repo.routine("job", command=command, **keys)
    return " ".join(repo.routines("enable", "job", "--no-warmup").out.split())


def problems_of_the_job(repo):
    findings = repo.json("doctor", code=None)
    return [f["message"] for f in findings if (f["subject"], f["level"]) == ("job", "problem")]


@pytest.mark.slow
def test_an_authority_that_is_hidden_inside_is_found_by_enable_and_doctor(repo, authority):
    complaint = f"the certificate of {HOST} is not trusted inside the sandbox"
    assert complaint in enable(repo, env={"SSL_CERT_FILE": authority})
    assert problems_of_the_job(repo) == [f"{complaint}; add {authority} to `sandbox.read`"]


@pytest.mark.slow
@pytest.mark.exhaustive
def test_an_authority_under_read_is_trusted(repo, authority):
    said = enable(repo, env={"SSL_CERT_FILE": authority}, sandbox={"read": [authority]})
    assert "certificate" not in said


@pytest.mark.slow
def test_init_chooses_the_sandbox_only_once_tls_works_there(repo, authority, program):
    """As with Apple's curl, which knows the authority from a keychain, but not inside."""
    trust = f'[ "$SANDBOX_RUNTIME" ] || export SSL_CERT_FILE={authority}'
    program("curl", f'{trust}; exec /usr/bin/curl "$@"')
    base = repo.root / ".claude/routines/_project.md"
    assert "name a file with its authority" in " ".join(repo.routines("init").err.split())
    assert "sandbox: true" not in base.read_text()
    configure(f'[env]\nSSL_CERT_FILE = "{authority}"')
    repo.routines("init")
    assert "sandbox: true" in base.read_text()


@pytest.mark.slow
@pytest.mark.exhaustive
def test_a_certificate_that_fails_outside_too_is_no_fault_of_the_sandbox(repo, authority):
    assert "certificate" not in enable(repo)


@pytest.mark.slow
def test_being_offline_is_no_fault(repo, sandbox):
    assert "certificate" not in enable(repo)


@pytest.mark.parametrize(("options", "is_asked"), [(True, True), ({"system_trust": True}, False)])
def test_on_a_mac_enable_asks_for_the_systems_trust_for_go(repo, macos, options, is_asked):
    said = enable(repo, "go mod download", sandbox=options)
    assert ("Go cannot verify a certificate" in said) == is_asked


@pytest.mark.slow
def test_on_a_mac_init_gives_go_the_systems_trust(
    repo, sandbox, macos, program, tmp_path, monkeypatch
):
    run_as_on_a_mac(program, tmp_path, monkeypatch)
    repo.commit({"go.mod": ""})
    repo.routines("init")
    repo.routine("job", "Go.", extends="_project", sandbox=True)  # as some templates have it
    assert repo.json("show", "job")["settings"]["sandbox"] == {"system_trust": True}


@pytest.mark.parametrize(
    ("own", "in_effect"),
    [
        (True, {"system_trust": True}),
        ({"read": ["~/b"]}, {"read": ["~/b"], "system_trust": True}),
        ({"system_trust": False}, {"system_trust": False}),
        (False, False),
    ],
)
def test_a_routines_own_sandbox_keeps_only_what_its_base_says_of_a_mac(repo, own, in_effect):
    repo.routine("_base", sandbox={"write": ["~/a"], "system_trust": True})
    repo.routine("job", "Go.", extends="_base", sandbox=own)
    assert repo.json("show", "job")["settings"]["sandbox"] == in_effect


@pytest.mark.parametrize(
    ("script", "users"),
    [
        (".venv/bin/pip install -q -e . && go test ./...", ["pip", "Go"]),
        ("python3 -m pip install pytest", ["pip"]),
        ("uv pip install pytest && cargo build && npm ci", []),
    ],
)
def test_the_programs_that_need_the_systems_trust_are_known(script, users):
    assert system_trust.users_in([script, None]) == users
