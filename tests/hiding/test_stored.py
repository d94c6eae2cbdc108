"""No secret is stored in clear, and none is shown."""

import io
import json
import os

import pytest

from routines_runner.operations.projects import open_project
from routines_runner.system import keychain as client
from routines_runner.system import paths
from routines_runner.system.secrets import remove_secret, set_secret
from tests.support.secrets import TOKEN, files_holding
from tests.support.waiting import eventually

RECORDS = 'echo "$ROUTINE_PAYLOAD$ROUTINE_REPLY$ROUTINE_GUIDANCE" > ~/given'


@pytest.fixture
def given(home):
    return lambda: (home / "given").read_text().strip()


@pytest.mark.parametrize("padding", ["", "long " * 200])
def test_a_secret_in_a_reply_is_in_no_file(repo, padding):
    set_secret("TOKEN", TOKEN)
    repo.routine("job", command='echo "$ROUTINE_REPLY"')
    repo.trigger("job")
    repo.routines("reply", "job", f"{padding}Use {TOKEN} now")
    assert files_holding() == []


@pytest.mark.parametrize("command", ["thread", "show", "history", "inbox"])
@pytest.mark.parametrize("options", [[], ["--json"]])
def test_a_secret_in_a_reply_is_shown_as_redacted(repo, command, options):
    set_secret("TOKEN", TOKEN)
    repo.routine("job", command='echo "$ROUTINE_REPLY"')
    repo.trigger("job")
    reply = repo.json("reply", "job", f"Use {TOKEN} now")
    about = [reply["id"]] if command in ("thread", "show") else []
    shown = repo.routines(command, *about, *options).out
    assert "Use [redacted] now" in shown and TOKEN not in shown and "seal" not in shown


def test_a_secret_is_in_no_file_while_its_run_is_queued_or_running(repo, latch):
    set_secret("TOKEN", TOKEN)
    keys = {"gate": "echo $TOKEN", "for_each": "echo $TOKEN", "inputs": {"key": ""}}
    repo.routine("job", command=latch.command, secrets=["TOKEN"], worktree=True, **keys)
    for _ in range(2):
        repo.routines("trigger", "job", "--detach", "--text", TOKEN, "--input", f"key={TOKEN}")
        latch.wait()
    assert [run["status"] for run in repo.history("job")] == ["running", "queued"]
    assert files_holding() == []
    latch.open()
    repo.ended("job", 2)


def test_a_secret_in_guidance_is_in_no_file(repo):
    set_secret("TOKEN", TOKEN)
    repo.routine("job", command="true")
    repo.routines("reply", "job", "--keep", f"Use {TOKEN}")
    assert (files_holding(), repo.json("memory", "job")["guidance"]) == ([], "Use [redacted]")


def test_a_secret_in_a_reason_for_rejection_is_in_no_file(job, repo):
    set_secret("TOKEN", TOKEN)
    job.run("echo a > a")
    repo.routines("reject", "job", "--reason", f"Use {TOKEN}")
    job.run("echo b > b")
    assert files_holding() == []


def test_a_secret_in_an_approvals_note_is_in_no_file(world, repo):
    set_secret("TOKEN", TOKEN)
    world.arm(approval="required")
    world.advance(hours=1)
    repo.routines("approve", world.runs()[0].id, "--note", f"Use {TOKEN}")
    world.advance(seconds=1)
    assert files_holding() == []


def test_a_secret_in_notes_is_in_no_commit(repo, program):
    set_secret("TOKEN", TOKEN)
    repo.routine("job", command="true", memory=True)
    program("vi", f'echo {TOKEN} > "$1"')
    repo.routines("memory", "job", "--edit")
    assert TOKEN not in repo.git("log", "-p", "refs/routine-memory/job")


def test_a_summary_that_is_cut_short_keeps_no_half_of_a_secret(repo):
    set_secret("TOKEN", TOKEN)
    repo.routine("job", command=f"echo {'x' * 285} $TOKEN", secrets=["TOKEN"])
    repo.trigger("job")
    assert files_holding(TOKEN[:10]) == []


def test_output_that_is_cut_short_keeps_no_half_of_a_secret(repo):
    set_secret("TOKEN", TOKEN)
    gate = "printf %8180s; echo $TOKEN"
    command = "printf $TOKEN; printf %63988s | tr ' ' x"
    repo.routine("job", command=command, gate=gate, secrets=["TOKEN"])
    repo.trigger("job")
    assert files_holding(TOKEN[:10]) == files_holding(TOKEN[-10:]) == []


def test_a_credential_from_the_shell_is_in_no_file(repo):
    os.environ["NPM_TOKEN"] = TOKEN
    repo.routine("job", command="true")
    repo.trigger("job", "--text", TOKEN)
    assert files_holding() == []


def test_a_secret_is_hidden_even_while_its_file_is_refused(repo):
    set_secret("TOKEN", TOKEN)
    paths.secrets_file().chmod(0o644)
    repo.routine("job", command="true")
    repo.routines("reply", "job", "--keep", TOKEN)
    assert files_holding() == []


def test_setting_a_secret_hides_it_in_what_is_stored_already(repo, monkeypatch, given):
    text = f"{'long ' * 30}{TOKEN}{' long' * 100}"
    repo.routine("job", command=RECORDS)
    repo.routines("reply", "job", "--keep", TOKEN)
    repo.trigger("job", "--text", text)
    monkeypatch.setattr("sys.stdin", io.StringIO(TOKEN))
    repo.routines("secret", "set", "TOKEN")
    assert files_holding(TOKEN[:8]) == []
    repo.routines("reply", "job", "!")
    assert given() == f"{text}!{TOKEN}"


def store_as_the_last_release_did(repo, **request):
    database = open_project(repo.root).store.database
    database.execute("UPDATE runs SET request = ?", json.dumps(request))
    database.execute("DELETE FROM marks WHERE name = 'sealed-for'")


def test_a_secret_that_an_earlier_release_left_in_a_reply_is_hidden(repo):
    set_secret("TOKEN", TOKEN)
    repo.routine("job", command="true")
    run = repo.trigger("job")
    store_as_the_last_release_did(repo, reply={"to": run["id"], "speaker": "owner", "text": TOKEN})
    assert TOKEN not in repo.routines("thread", run["id"]).out
    assert files_holding() == []


def test_a_secret_that_an_earlier_release_stored_by_name_is_given_again(repo, given):
    set_secret("TOKEN", TOKEN)
    set_secret("OTHER", "never-given")
    repo.routine("job", command=RECORDS)
    repo.trigger("job")
    payload = "[secret TOKEN] [secret OTHER]"
    store_as_the_last_release_did(repo, payload=payload, hidden_secrets=["TOKEN"])
    repo.routines("reply", "job", " [secret TOKEN]")
    assert given() == f"{TOKEN} [secret OTHER][secret TOKEN]"


def test_a_keychains_secret_that_the_routine_does_not_list_is_in_no_file(repo, keychain, given):
    client.store("TOKEN", TOKEN)
    repo.routine("job", command=f"{RECORDS}; cat ~/given")
    repo.trigger("job", "--text", TOKEN)
    assert (files_holding(), given()) == ([], TOKEN)


def test_the_disk_alone_does_not_yield_a_keychains_secret(repo, keychain, given):
    client.store("TOKEN", TOKEN)
    repo.routine("job", command=RECORDS)
    repo.routines("reply", "job", "--keep", TOKEN)
    remove_secret("TOKEN")
    repo.trigger("job")
    assert given() == "[redacted]"


def test_a_run_whose_text_holds_a_keychains_secret_waits_while_that_is_locked(
    repo, crank, keychain
):
    client.store("TOKEN", TOKEN)
    crank.enable("job", command=RECORDS, frequency="1h")
    repo.routines("reply", "job", "--keep", TOKEN)
    keychain.lock()
    crank.start(ahead=3600)
    eventually(lambda: "Waiting for the keychain" in repo.history("job")[0]["summary"])


def test_what_was_stored_while_the_keychain_was_locked_is_hidden_later(repo, keychain):
    client.store("TOKEN", TOKEN)
    repo.routine("job", command="true")
    keychain.lock()
    repo.spawn("reply", "job", "--keep", TOKEN).communicate()
    keychain.unlock()
    open_project(repo.root).store.seal_what_was_missed()
    assert files_holding() == []


def test_a_secret_in_a_reminder_reaches_only_the_model(repo, claude, crank):
    set_secret("TOKEN", TOKEN)
    repo.routines("remind", "in 1 minute", f"Use {TOKEN} now")
    [reminder] = repo.json("list")
    for options in ([], ["--json"]):
        shown = repo.routines("show", reminder["name"], *options).out
        assert "Use [redacted] now" in shown and TOKEN not in shown and "seal" not in shown
    crank.turn(90)
    assert f"Use {TOKEN} now" in str(claude.requests[0]["body"])
    assert files_holding() == []
