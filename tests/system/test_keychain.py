import io
import os
import signal

import pytest

from routines_runner.scheduling.holds import lift_if_keychain_is_open
from routines_runner.system import keychain as client
from routines_runner.system import paths, secrets
from tests.support.repo import log_of
from tests.support.waiting import eventually
from tests.support.world import World

VALUE = 'hünter "2"\nsecond line'


@pytest.fixture
def set_secret(repo, monkeypatch):
    def set_secret(*arguments, value=VALUE, code=0):
        monkeypatch.setattr("sys.stdin", io.StringIO(value))
        return repo.routines("secret", "set", *arguments, code=code)

    return set_secret


def findings(repo, subject):
    return [f["message"] for f in repo.json("doctor", code=None) if f["subject"] == subject]


def test_a_secret_moves_to_the_keychain_reaches_its_run_and_is_written_nowhere(
    repo, keychain, set_secret, home, tmp_path
):
    set_secret("TOKEN", value="the old one")
    assert set_secret("--keychain", "TOKEN").out == "Stored TOKEN in the keychain.\n"
    assert (keychain.values(), secrets.read_secrets()) == ([VALUE], {})
    assert repo.routines("secret", "list").out == "TOKEN (keychain)\n"
    assert repo.json("secret", "list") == ["TOKEN"]

    repo.routine("job", command='echo "$TOKEN"; printf %s "$TOKEN" | wc -c', secrets=["TOKEN"])
    run = repo.trigger("job")
    assert run["summary"] == str(len(VALUE.encode())) and "[redacted]" in log_of(run)
    files = (file for file in tmp_path.rglob("*") if file.is_file())
    assert not [file for file in files if "hünter".encode() in file.read_bytes()]

    repo.routines("secret", "remove", "TOKEN")
    assert keychain.values() == repo.json("secret", "list") == []


@pytest.mark.slow
def test_a_locked_keychain_holds_only_the_runs_that_need_it(repo, keychain, set_secret):
    set_secret("--keychain", "TOKEN")
    keychain.lock()
    repo.routine("needy", command='test -n "$TOKEN"', secrets=["TOKEN"], frequency="1h", retries=0)
    repo.routine("other", command="true", frequency="1h")
    assert "the keychain is locked" in repo.routines("enable", "needy", "--warmup", "1s").err
    eventually(lambda: findings(repo, "hold"))
    repo.routines("enable", "other", "--warmup", "1s")

    assert repo.ended("other")[0]["status"] == "succeeded"
    assert [(run["status"], run["attempts"]) for run in repo.history("needy")] == [("queued", 1)]
    assert "the keychain is locked; unlock it" in repo.routines("why", "needy").out

    keychain.unlock()
    repo.routines("daemon", "restart")  # which looks at once, and not in half a minute
    assert [(run["status"], run["attempts"]) for run in repo.ended("needy")] == [("succeeded", 2)]


def test_waiting_for_the_keychain_uses_no_retry_and_is_no_strike(repo, keychain):
    client.store("TOKEN", VALUE)
    client.store("CODEX_API_KEY", VALUE)
    keychain.lock()
    world = World(repo)
    world.arm("own", secrets=["TOKEN"], retries=0)
    world.arm("login", engine="codex", retries=0)
    world.advance(hours=1)
    waiting = [world.finish("keychain", name) for name in ("own", "login")]
    world.arm("alike", secrets=["OTHER", "TOKEN"])
    world.arm("free", secrets=["OTHER"])
    lift_if_keychain_is_open(world.store)
    world.advance(hours=1)

    assert [(run.status, run.retries_used) for run in waiting] == [("queued", 0)] * 2
    assert [run.routine for run in world.store.runs.running()] == ["free"]
    assert (world.switch("own").strikes, world.switch("login").strikes) == (0, 0)

    keychain.unlock()
    lift_if_keychain_is_open(world.store)
    world.finish(name="free")
    world.advance(seconds=1)
    assert not world.store.holds.all()
    assert len(world.store.runs.running()) >= 2


def test_while_it_is_locked_nothing_waits_for_a_prompt(repo, keychain, set_secret):
    client.store("TOKEN", VALUE)
    keychain.lock()
    repo.routine("job", command="true", gate="true", secrets=["TOKEN"])

    assert "the keychain is locked" in set_secret("--keychain", "NEW", code=1).err
    run = repo.trigger("job")
    assert (run["status"], run["reason"]) == ("failed", "keychain")
    assert run["summary"] == "TOKEN cannot be read, as the keychain is locked; unlock it."
    assert "still in the keychain" in set_secret("TOKEN").err
    assert (secrets.read_secrets(), client.names()) == ({"TOKEN": VALUE}, [])


def test_an_engines_login_comes_from_the_keychain(repo, keychain, claude):
    client.store("ANTHROPIC_API_KEY", os.environ.pop("ANTHROPIC_API_KEY"))
    repo.routine("job", "@stub say My key is sk-ant-dummy")
    assert repo.trigger("job")["summary"] == "My key is [redacted]"


def test_doctor_finds_a_secret_that_was_deleted_behind_its_back(repo, keychain):
    client.store("TOKEN", VALUE)
    assert findings(repo, "keychain") == ["unlocked, with 1 secret"]
    keychain.clear()
    assert findings(repo, "keychain")[0].startswith("TOKEN is gone from the keychain; run")


def test_a_service_that_is_told_of_no_bus_finds_the_users(keychain):
    client.store("TOKEN", VALUE)
    env = {"HOME": os.environ["HOME"], "XDG_RUNTIME_DIR": keychain.folder}
    assert client.read(["TOKEN"], env) == {"TOKEN": VALUE}


def test_a_keychain_that_does_not_answer_is_given_up_on(keychain):
    keychain.service.send_signal(signal.SIGSTOP)
    with pytest.raises(client.KeychainError, match="does not answer"):
        client.read(["TOKEN"], seconds=1)


@pytest.mark.parametrize("backend", ["fail", "null"])
def test_without_a_keychain_nothing_is_stored_or_lost(set_secret, backend):
    os.environ["PYTHON_KEYRING_BACKEND"] = f"keyring.backends.{backend}.Keyring"
    set_secret("TOKEN", value="the old one")
    assert "no keychain can be reached" in set_secret("--keychain", "TOKEN", code=1).err
    assert secrets.read_secrets() == {"TOKEN": "the old one"}
    assert not paths.keychain_names_file().exists()
