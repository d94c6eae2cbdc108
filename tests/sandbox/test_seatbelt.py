"""The sandbox on macOS: its real profile, judged here, and the real launcher."""

import os
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from routines_runner.sandbox import runtime
from routines_runner.system import paths
from tests.engines.helpers import shown
from tests.sandbox.test_inside import save
from tests.support.repo import warnings_of
from tests.support.seatbelt import Profile, run_as_on_a_mac

PLACES = 'echo "$PWD"; echo "$HOME"; echo "$TMPDIR"'
TRUST = "com.apple.trustd.agent"
TMP = Path("/tmp").resolve()


@pytest.fixture
def seatbelt(sandbox, macos, program, tmp_path, monkeypatch):
    """Like `sandbox`, but as on a Mac. The run has its last step's `profile`."""
    kept = run_as_on_a_mac(program, tmp_path, monkeypatch)

    def run(command, **keys):
        ended = sandbox(command, **keys)
        assert kept.exists(), ended["summary"]
        return ended | {"profile": Profile(kept.read_text())}

    return run


def places_of(run):
    """A file in the worktree, one in the run's home, and a temporary one."""
    return [Path(folder, "file") for folder in shown(run, "out")[:3]]


@pytest.fixture
def short_folder():
    """Short enough for a socket's path."""
    with tempfile.TemporaryDirectory(dir=TMP) as folder:
        yield Path(folder)


@pytest.mark.slow
def test_by_default_a_run_has_its_own_folders_and_nothing_of_others(seatbelt, repo, home):
    run = seatbelt(PLACES)
    profile = run["profile"]
    own = places_of(run)
    others = [home / "diary", repo.root / ".env", repo.root / ".git/config"]
    others += [paths.state_dir() / "state.db", TMP / "routines-other/tmp/file", TMP / "claude/file"]
    others += [Path(name).resolve() for name in ("/var/folders/ab/T/file", "/var/tmp/file")]
    given = [Path("/etc/ssl/cert.pem").resolve(), repo.root / ".git/objects/pack"]
    assert profile.readable(*own, *given, *others) == [*own, *given]
    assert profile.writable(*own, *given, *others, own[0].with_name(".git")) == own
    assert profile.reachable("localhost:5432", "example.com:443", own[2]) == []
    assert not profile.allows("network-bind", "localhost:8000")
    assert not profile.allows("mach-lookup", TRUST)


@pytest.mark.slow
def test_an_open_home_leaves_the_run_its_folders_and_hides_the_credentials(seatbelt, home):
    secrets = [home / ".ssh/key", home / "Library/Keychains/login.keychain-db"]
    for file in secrets:
        save(file)
    secrets.append(paths.state_dir() / "state.db")
    run = seatbelt(PLACES, sandbox={"read": ["~"]})
    own = places_of(run)
    opened = [home / "diary", home / "Library/Fonts/font", home / ".npm/_logs/log"]
    library = runtime.folder().resolve() / "package.json"
    assert run["profile"].readable(*own, *opened, library, *secrets) == [*own, *opened, library]
    assert run["profile"].writable(*own, *opened, *secrets) == own


@pytest.mark.slow
def test_the_way_to_the_run_and_to_its_programs_can_be_followed(seatbelt, home):
    save(home / "it's/1.0/tool", "#!/bin/sh", 0o755)
    (link := home / "it's/current").symlink_to("1.0")
    (home / "tools").mkdir()
    (home / "tools/tool").symlink_to(link / "tool")
    os.environ["PATH"] += f":{home}/tools"
    run = seatbelt(PLACES)
    profile = run["profile"]
    worktree = places_of(run)[0].parent
    above = list(worktree.parents)
    beside = [folder / "package.json" for folder in above if folder.is_relative_to(home)]
    assert profile.readable(*above, *beside, link.parent) == above
    assert profile.allows("file-read-metadata", link.parent)
    assert profile.allows("file-read-metadata", link)
    assert profile.readable(home / "it's/1.0/tool")


@pytest.mark.slow
def test_a_credential_in_a_writable_folder_cannot_be_touched(seatbelt, home):
    save(login := home / ".config/gh/hosts.yml")
    other = home / ".config/other"
    profile = seatbelt("true", sandbox={"write": ["~/.config"]})["profile"]
    assert profile.readable(login, other) == profile.writable(login, other) == [other]


@pytest.mark.slow
def test_unix_sockets_work_only_in_the_runs_folders_and_where_named(seatbelt, home, short_folder):
    named = short_folder / "named"
    agent = short_folder / "writable/agent"
    agent.parent.mkdir()
    for address in (named, agent):
        with socket.socket(socket.AF_UNIX) as server:
            server.bind(str(address))
    os.environ["SSH_AUTH_SOCK"] = str(agent)
    options = {"unix_sockets": True, "read": ["~", str(named)], "write": [str(agent.parent)]}
    run = seatbelt(PLACES, sandbox=options)
    own = places_of(run)
    dockers = [Path("/var/run/docker.sock").resolve(), home / ".colima/default/docker.sock"]
    assert run["profile"].reachable(*own, named, agent, *dockers) == [*own, named]
    assert run["profile"].allows("network-bind", own[2])


@pytest.mark.slow
def test_a_listed_port_is_the_only_local_service_in_reach(seatbelt):
    profile = seatbelt("true", network=["localhost:5432"])["profile"]
    assert profile.reachable("localhost:5432", "localhost:6379") == ["localhost:5432"]


@pytest.mark.slow
def test_listening_and_the_systems_trust_can_be_asked_for(seatbelt):
    profile = seatbelt("true", sandbox={"host_loopback": True, "system_trust": True})["profile"]
    assert profile.allows("network-bind", "localhost:8000")
    assert profile.reachable("localhost:8000", "example.com:443") == ["localhost:8000"]
    assert profile.allows("mach-lookup", TRUST)


@pytest.mark.slow
def test_programs_are_told_of_the_certificates_and_the_temporary_folder(seatbelt):
    run = seatbelt('echo "$SSL_CERT_FILE"; dirname "$TMPPREFIX"; dirname "$xcrun_db"; echo $TMPDIR')
    certificates, *folders, tmp = shown(run, "out")
    assert (certificates, folders) == ("/etc/ssl/cert.pem", [tmp, tmp])


@pytest.mark.slow
def test_an_orphan_with_no_variables_ends_with_its_step(seatbelt):
    setup = "(env -i sleep 60 >/dev/null 2>&1 & echo $! > $TMPDIR/pid)"
    state = "ps -o stat= -p $(cat $TMPDIR/pid) | grep -v Z || echo ended"
    assert seatbelt(state, setup=setup)["summary"] == "ended"


@pytest.mark.slow
@pytest.mark.exhaustive
def test_a_signal_to_the_launchers_group_reaches_the_command(seatbelt):
    stop = "kill -s TERM -- -$(ps -o pgid= -p $PPID | tr -d ' ')"
    run = seatbelt(f"trap 'echo tidied; exit 7' TERM; sleep 60 & sleep 0.5; {stop}; wait")
    assert (run["exit_code"], shown(run, "out")) == (7, ["tidied"])


@pytest.mark.slow
@pytest.mark.exhaustive
def test_sandbox_check_on_a_mac_tells_of_a_profile_that_is_not_enforced(seatbelt, repo):
    findings = {f["subject"]: f["level"] for f in repo.json("sandbox", "check", code=1)}
    assert findings["listen on loopback"] == findings["read the runner's state"] == "problem"
    assert (
        findings["use mktemp"] == findings["reach an allowed host"] == findings["use TLS"] == "ok"
    )


@pytest.mark.slow
@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("said", "fix"),
    [
        ("Error: listen EPERM: operation not permitted 127.0.0.1", "`host_loopback: true`"),
        ("tls: failed to verify certificate: x509: OSStatus -26276", "`system_trust: true`"),
    ],
)
def test_a_run_that_fails_on_what_is_withheld_says_what_to_add(seatbelt, said, fix):
    assert fix in warnings_of(seatbelt(f"echo '{said}' >&2; exit 1"))


@pytest.mark.parametrize(
    ("arguments", "pattern", "is_folder"),
    [
        ("", "tmp.*", False),
        ("-d", "tmp.*", True),
        ("--directory", "tmp.*", True),
        ("-dt build", "build.*", True),
        ("-t 'a b'", "a b.*", False),
        ("here.XXXXXX", "work/here.*", False),
        ("-p . there.XXXXXX", "work/there.*", False),
    ],
)
def test_mktemp_takes_apples_options_and_keeps_to_tmpdir(tmp_path, arguments, pattern, is_folder):
    work = tmp_path / "work"
    work.mkdir()
    search_path = runtime.Seatbelt().furnish(tmp_path, "/usr/bin:/bin")
    env = {"PATH": search_path, "TMPDIR": str(tmp_path)}
    subprocess.run(["sh", "-c", f"mktemp {arguments}"], env=env, cwd=work, check=True)
    assert [made.is_dir() for made in tmp_path.glob(pattern)] == [is_folder]
