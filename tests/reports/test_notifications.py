import os
import re

from routines_runner.system import paths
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
    assert "Its notify did not reach team" in repo.routines("trigger", "news").out
    [run] = repo.history()
    assert (run["status"], run["deliveries"][0]["state"]) == ("succeeded", "failed")
    assert "its last message failed" in repo.routines("doctor", code=1).out
    assert listener.address not in paths.daemon_log().read_text()


def test_only_the_final_failure_is_an_alert(repo, listener):
    repo.routine("job", command="echo Broken; false", frequency="1h", retry_delay="0s")
    repo.routines("enable", "job", "--warmup", "0s", "--wait", code=1)
    [alert] = listener.at("/pager")
    assert repo.history()[0]["attempts"] == 3
    assert alert["title"] == "job failed (error)"
    assert alert["message"] == f"The command exited with 1: Broken\nProject: {repo.root}"


def test_with_outbound_off_messages_are_refused_and_alerts_go_out(repo, listener):
    configure(f"outbound = false\n{listener.config}")
    repo.routine("news", command="echo Two", notify=["team"])
    assert repo.trigger("news")["deliveries"][0]["state"] == "refused"
    repo.routine("job", command="false", frequency="1h", retries=0)
    repo.routines("enable", "job", "--warmup", "0s", "--wait", code=1)
    assert [path for path, _ in listener.received] == ["/pager"]


def test_alerts_go_to_the_desktop_where_there_is_one(repo, home, tmp_path):
    (tmp_path / "notify-send").write_text('#!/bin/sh\nprintf "%s\\n" "$@" > ~/shown\n')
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
