"""Which messages are tried again, and for how long."""

import socket

import pytest

from routines_runner.views.inbox import entries_of
from tests.support.listener import Listener
from tests.support.world import configure


def post(daemon, address, answer="News."):
    """End a run whose answer goes to that address, and try to send it."""
    configure(f'alerts = ["desktop"]\n[channels]\nteam = "{address}"')
    daemon.arm(notify="team")
    daemon.run_once(answer=answer)
    daemon.repo.routines("disable", "job")
    daemon.after()


def message_of(daemon):
    [message] = [each for each in daemon.store.messages.all() if each.kind == "notify"]
    return message


@pytest.fixture
def chat():
    with Listener() as chat:
        yield chat


@pytest.mark.parametrize("chat_status", [429, 503])
def test_one_that_was_refused_is_sent_later(daemon, chat, chat_status):
    chat.status = chat_status
    post(daemon, f"json://{chat.address}")
    chat.status = 200
    daemon.after(minutes=1)
    daemon.after(hours=1)
    assert (message_of(daemon).state, len(chat.received)) == ("sent", 2)


@pytest.mark.parametrize(
    "address", ["json://{}", "mailto://{}?from=a@example.com&to=b@example.com"]
)
def test_one_whose_service_cannot_be_reached_stays_owed(daemon, address):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        post(daemon, address.format(f"127.0.0.1:{closed.getsockname()[1]}"))
    assert message_of(daemon).state == "pending"


def test_one_that_got_no_answer_is_in_doubt(daemon):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"json://127.0.0.1:{silent.getsockname()[1]}?rto=0.1"
        post(daemon, address, "Socket Exception: Connection refused, error=503")
    message = message_of(daemon)
    assert (message.state, "may or may not" in message.error) == ("failed", True)


def test_one_that_timed_out_at_a_gateway_is_not_sent_twice(daemon, chat):
    chat.status = 504
    post(daemon, f"json://{chat.address}")
    daemon.after(hours=1)
    assert (message_of(daemon).state, len(chat.received)) == ("failed", 1)


def test_one_that_arrived_in_part_is_not_sent_twice(daemon, monkeypatch):
    class TakesOnePart(Listener):
        def finish_request(self, *request):
            self.status = 503 if self.received else 200
            super().finish_request(*request)

    monkeypatch.setattr("apprise.NotifyBase.throttle", lambda *_, **__: None)
    with TakesOnePart() as chat:
        post(daemon, f"mmost://{chat.address}/TOKEN", "word " * 1000)
        daemon.after(hours=1)
    assert len(chat.received) == 3  # its title, and two parts
    assert message_of(daemon).error == "'team' took only a part of the message"


def test_after_an_hour_it_is_in_the_inbox_with_one_alert(daemon, chat):
    chat.status = 503
    post(daemon, f"json://{chat.address}")
    daemon.after(minutes=50)
    assert (daemon.alerts(), [entry.kind for entry in entries_of(daemon.ctx)]) == ([], ["answer"])
    for _ in range(3):
        daemon.after(minutes=30)
    assert daemon.alerts() == ["team is not taking messages"]
    assert [entry.summary for entry in entries_of(daemon.ctx)] == ["It did not reach team: So."]


def test_after_three_days_it_has_failed(daemon, chat):
    chat.status = 503
    post(daemon, f"json://{chat.address}")
    for _ in range(11):
        daemon.after(hours=6)
    assert message_of(daemon).state == "pending"
    daemon.after(hours=6)
    assert message_of(daemon).state == "failed"


def test_one_failure_after_days_of_sleep_is_not_the_end(daemon, chat):
    chat.status = 503
    post(daemon, f"json://{chat.address}")
    daemon.after(days=10)
    assert message_of(daemon).state == "pending"


def test_the_next_trigger_sends_it_with_no_daemon(repo, listener):
    repo.routine("news", command="echo $ROUTINE_RUN_ID", notify="team")
    listener.status = 503
    assert "It will be tried again" in repo.routines("trigger", "news").out
    listener.status = 200
    repo.trigger("news")
    assert [run["deliveries"][0]["state"] for run in repo.history()] == ["sent", "sent"]
