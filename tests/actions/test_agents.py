"""The real agent CLIs ask, in the sandbox, and a real `gh` and a real mail program deliver."""

import json

import pytest

from routines_runner.system import paths
from tests.actions.desk import PASSWORD, block
from tests.support import model_stub
from tests.support.agent_clis import sent_to_the_model
from tests.support.repo import warnings_of
from tests.support.sandbox import lend_runtime
from tests.support.smtp import MailServer

OTHERS = [pytest.param(e, marks=pytest.mark.exhaustive) for e in ("codex", "gemini", "opencode")]
each_engine = pytest.mark.parametrize("engine", ["claude", *OTHERS])
SEND_MAIL = (
    'curl -sS --crlf --noproxy "*" smtp://{address} --user "shop:$SMTP_PASSWORD" '
    '--mail-from shop@example.com --mail-rcpt "$ROUTINE_ARG_TO" -T -'
)


@pytest.fixture
def answers(monkeypatch):
    """Gives the model its answer of many lines, and another for when it is corrected."""
    scripted = model_stub.next_turn

    def give(first, corrected=None):
        def next_turn(history):
            turn = scripted(history)
            if turn.verb == "say":
                is_corrected = any("routine-invalid-requests" in (text or "") for text in history)
                turn.arg = corrected if is_corrected else f"{first}\nRoutine-Status: quiet"
            return turn

        monkeypatch.setattr(model_stub, "next_turn", next_turn)

    return give


@each_engine
def test_what_a_sandboxed_agent_asks_for_arrives_once_and_it_never_sees_the_secret(
    request, engine, desk, forge, answers
):
    stub = request.getfixturevalue(engine)
    lend_runtime(paths.state_folder())
    desk.set_password()
    answers(block() + block(name="issue", title="Wrong totals"))
    looks = f"@stub bash echo looked-$((6*7)); echo $SMTP_PASSWORD; cat {paths.secrets_file()}"
    with MailServer(PASSWORD) as server:
        mail = desk.mail(run=SEND_MAIL.format(address=server.address), secrets="SMTP_PASSWORD")
        keys = {"engine": engine, "sandbox": True, "permissions": "full"}
        desk.repo.routine("job", f"{looks}\n@stub say", actions=mail | {"issue": {}}, **keys)
        assert desk.repo.trigger("job")["status"] == "succeeded"
        for entry in desk.entries():
            desk.repo.routines("accept", entry["id"])
            desk.repo.routines("accept", entry["id"], code=2)
    assert server.mails == [("ann@example.com", "Hello.")]
    assert [issue["title"] for issue in forge.issues] == ["Wrong totals"]
    sent = json.dumps(stub.requests)
    assert "looked-42" in sent and PASSWORD not in sent


@each_engine
def test_an_agent_gets_one_turn_to_correct_a_request(request, engine, desk, answers):
    request.getfixturevalue(engine)
    lend_runtime(paths.state_folder())
    answers(block(key="good") + block(to="ann"), corrected=block())
    keys = {"engine": engine, "sandbox": True, "permissions": "read-only"}
    desk.repo.routine("job", "@stub say", actions=desk.mail(), **keys)
    run = desk.repo.trigger("job")
    assert [entry["request"]["key"] for entry in desk.entries()] == ["good", "k1"]
    assert "invalid" not in warnings_of(run)


def test_what_is_still_invalid_is_a_warning_and_both_turns_are_paid_for(claude, desk, answers):
    desk.repo.routine("job", "@stub say", actions=desk.mail())
    answers(block(key="good"))
    one_turn = desk.repo.trigger("job")
    answers(block(to="ann"), corrected=block(to="bob"))
    run = desk.repo.trigger("job")
    assert "mail k1 is invalid: `to` must match" in warnings_of(run)
    assert run["cost_usd"] == pytest.approx(2 * one_turn["cost_usd"])


def test_an_escape_that_an_agent_copies_from_its_prompt_is_not_sent(claude, desk, answers):
    gate = "echo ann@example.com uses @click.option"
    desk.repo.routine("job", "@stub say", gate=gate, actions=desk.mail(send="auto"))
    answers(block(r"Write \@click.option, or `\@list` in Perl.", to=r"ann\@example.com"))
    desk.repo.trigger("job")
    assert desk.sent() == [r"ann@example.com: Write @click.option, or `\@list` in Perl."]


def test_a_reply_to_a_failure_is_told_that_its_requests_were_not_taken(claude, desk, answers):
    desk.repo.routine("job", "@stub say", actions=desk.mail(), verify="false")
    answers(block())
    run = desk.repo.trigger("job")
    assert "Give again" not in sent_to_the_model(claude)
    desk.repo.routines("reply", run["id"], "Mend the check.", code=1)
    assert "Give again" in sent_to_the_model(claude)


def test_an_agent_is_told_not_to_change_another_items_request(claude, desk, answers):
    desk.repo.routine("job", "@stub say", for_each="echo one; echo two", actions=desk.mail())
    answers(block())
    desk.repo.routines("trigger", "job")
    assert "is another item's: leave it" in desk.repo.routines("trigger", "job", "--dry-run").out


def test_a_later_agent_is_told_why_a_key_was_declined(claude, desk, answers):
    desk.repo.routine("job", "@stub say", actions=desk.mail(about="Answer the customer"))
    answers(block())
    desk.repo.trigger("job")
    desk.decide("reject", "--reason", "We never write first")
    claude.requests.clear()
    desk.repo.trigger("job")
    told = json.dumps(claude.requests)
    for part in ("`mail`: Answer the customer", "declined: mail k1", "k1: We never write first"):
        assert part in told
