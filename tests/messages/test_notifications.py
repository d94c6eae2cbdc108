import os
import re

import pytest

from routines_runner.debts.sending import send_due
from routines_runner.messages import channels
from routines_runner.settings import Settings
from routines_runner.system import paths
from routines_runner.views.inbox import entries_of
from tests.support.listener import Listener
from tests.support.waiting import eventually
from tests.support.world import configure


def test_notify_sends_the_answer_unless_the_run_was_quiet(repo, listener):
    repo.routine("news", command="echo '<b>Two</b> & more'", notify=["team"])
    repo.routine("calm", command="echo Nothing.; echo 'Routine-Status: quiet'", notify=["team"])
    run = repo.trigger("news")
    assert repo.trigger("calm")["reason"] == "quiet"
    [sent] = listener.at("/team")
    assert (sent["title"], sent["message"]) == ("news", "<b>Two</b> & more")
    assert run["deliveries"] == [{"kind": "notify", "to": "team", "state": "sent", "error": None}]


def test_a_delivery_that_fails_is_recorded_and_the_run_succeeds(repo, listener):
    listener.status = 500
    repo.routine("news", command="echo Two", notify=["team"])
    assert "Its notify may not have reached team" in repo.routines("trigger", "news").out
    [run] = repo.history()
    assert (run["status"], run["deliveries"][0]["state"]) == ("succeeded", "failed")
    assert "its last message failed" in repo.routines("doctor", code=1).out
    assert listener.address not in paths.daemon_log().read_text()


def test_a_channel_that_is_down_shows_in_the_inbox_and_gets_one_alert_an_outage(world, listener):
    with Listener() as down:
        configure(f'{listener.config}\ndown = "json://{down.address}"')
        world.arm(notify="down")
        for down.status in (500, 500, 200, 500):
            world.run_once(answer="News.")
            send_due(world.store, world.ctx.settings, world.now)
    assert world.verdicts() == ["succeeded"] * 4
    assert [sent["title"] for sent in listener.at("/pager")] == ["down is not taking messages"] * 2
    assert [(entry.kind, entry.summary) for entry in entries_of(world.ctx)] == [
        *[("failure", "It may not have reached down: So.")] * 3,
        ("answer", "So."),
    ]


def test_a_draft_that_could_not_be_sent_is_still_a_draft(repo, listener):
    repo.routine("news", command="echo Two", notify="team", send="review")
    run, listener.status = repo.trigger("news")["id"], 500
    assert "still a draft" in repo.routines("approve", run, code=1).out
    [entry] = repo.json("inbox")
    assert (entry["kind"], entry["text"]) == ("draft", "Two")
    assert "did not confirm the message" in entry["summary"]
    listener.status = 200
    assert repo.routines("approve", run).out == "To team: sent.\n"
    assert repo.json("inbox") == []


def sent_to_chat(listener, text, options=""):
    settings = Settings(channels={"chat": f"mmost://{listener.address}/TOKEN{options}"})
    channels.send(settings, "chat", "news", text)
    return [body["text"] for body in listener.at("/hooks/TOKEN")]


def test_a_long_message_is_split_for_its_channel(listener):
    lines = [f"Line {number:03} of an answer that goes on and on." for number in range(150)]
    parts = sent_to_chat(listener, "\n".join(lines))
    assert len(parts) == 2 and max(map(len, parts)) <= 4000
    assert re.findall("Line.*on[.]", "\n".join(parts)) == lines


def test_one_that_would_flood_the_channel_is_cut_and_says_so(listener, monkeypatch):
    monkeypatch.setattr("apprise.NotifyBase.throttle", lambda *_, **__: None)
    parts = sent_to_chat(listener, "word " * 50_000)
    assert len(parts) <= 6 and parts[-1].endswith("`routines logs` has the rest.]")


def test_an_address_may_choose_its_own_overflow(listener):
    assert len(sent_to_chat(listener, "word " * 2000, "?overflow=truncate")) == 1


def test_an_answer_pings_nobody_and_other_text_is_left_alone(listener):
    pings = ["@everyone", "x@here", "@channel", "@all,", "<!channel>", "!here|x>", "<@&123>"]
    plain = "bob@all.example <!-- @allow --> <!DOCTYPE html> !important"
    [text] = sent_to_chat(listener, " ".join([*pings, plain]))
    assert [ping for ping in pings if ping in text] == []
    assert plain in text and " ".join(pings) in text.replace("\u200b", "")


@pytest.mark.whole_program
def test_only_the_final_failure_is_an_alert(repo, listener):
    repo.routine("job", command="echo Broken; false", frequency="1h", retry_delay="0s")
    repo.routines("enable", "job", "--warmup", "0s", "--wait", code=1)
    [alert] = listener.at("/pager")
    assert repo.history()[0]["attempts"] == 3
    assert alert["title"] == "job failed (error)"
    assert alert["message"] == f"The command exited with 1: Broken\nProject: project ({repo.root})"


def test_with_outbound_off_messages_are_refused_and_alerts_go_out(repo, listener):
    configure(f"outbound = false\n{listener.config}")
    repo.routine("news", command="echo Two", notify=["team"])
    assert repo.trigger("news")["deliveries"][0]["state"] == "refused"
    repo.routine("job", command="false", frequency="1h", retries=0)
    repo.routines("enable", "job", "--warmup", "0s", "--wait", code=1)
    assert [path for path, _ in listener.received] == ["/pager"]


@pytest.mark.linux("notify-send")
def test_alerts_go_to_the_desktop_where_there_is_one(repo, home, tmp_path):
    (tmp_path / "notify-send").write_text('#!/bin/sh\nprintf "%s\\n" "$@" >> ~/shown\n')
    (tmp_path / "notify-send").chmod(0o755)
    os.environ.update(PATH=f"{os.environ['PATH']}:{tmp_path}", DISPLAY=":none")
    repo.routine("job", command="echo '<i>'; false", frequency="1h", retries=0)
    repo.routines("enable", "job", "--warmup", "0s", "--wait", code=1)
    assert (
        "job failed (error)\nThe command exited with 1: &lt;i&gt;" in (home / "shown").read_text()
    )


def test_output_appends_under_a_timestamp_and_git_does_not_see_it(repo):
    repo.routine("news", command="echo Two", output="daily/digest.md")
    repo.trigger("news"), repo.trigger("news")
    digest = (repo.root / "documents/routine_reports/daily/digest.md").read_text()
    assert re.fullmatch(r"(## 20\S+ news\n\nTwo\n\n){2}", digest)
    assert repo.git("status", "--porcelain") == ""


def test_output_does_not_follow_a_link_out_of_its_folder(repo, tmp_path):
    repo.routine("news", command="echo Two", output="digest.md")
    reports, outside = repo.root / "documents/routine_reports", tmp_path / "outside"
    outside.mkdir(), reports.mkdir(parents=True)
    (reports / "digest.md").symlink_to(outside / "digest.md")
    assert "leads outside" in repo.trigger("news")["deliveries"][0]["error"]
    (reports / "digest.md").unlink(), reports.rmdir()
    reports.symlink_to(outside)
    run = repo.trigger("news")
    assert (run["status"], run["deliveries"][0]["state"]) == ("succeeded", "failed")
    assert list(outside.iterdir()) == []


def test_the_daemon_pings_the_heartbeat(repo, listener):
    configure(f'heartbeat_url = "http://{listener.address}/alive"')
    repo.routines("daemon", "start")
    assert eventually(lambda: listener.at("/alive")) == [{}]
