"""What the pages hold, and what their buttons do."""

import os
import re
import shutil
import signal
from contextlib import closing
from datetime import UTC, datetime, timedelta
from http.client import HTTPConnection
from pathlib import Path

import pytest

from routines_runner.system import clock, daemon_ipc, paths
from routines_runner.views import logs
from routines_runner.views.inbox import entries_of
from routines_runner.views.pages import dashboard, week
from routines_runner.views.pages.run import WINDOW, excerpt
from routines_runner.web import markup
from routines_runner.web.site import proposal_url, routine_url, run_url
from tests.support.repo import Repo
from tests.support.world import World
from tests.web.serving import forms, serving, words


def logged(world):
    """A run whose log is the test's to write."""
    world.arm()
    run = world.run_once()
    world.project.logs.mkdir(parents=True, exist_ok=True)
    return world.store.runs.update(run, log=str(world.project.logs / "job.log"))


def test_empty_pages_say_what_to_do(user):
    assert "Write the first one" in words(user.get("/"))
    assert "No routines yet" in words(user.get("/week"))
    assert "Nothing awaits you" in words(user.get("/inbox"))


def test_all_projects_are_listed_by_next_run_with_those_that_are_off_last(world, tmp_path):
    other = World(Repo.create(tmp_path / "other"), world.now)
    world.write("a-off")
    world.arm("b-event", frequency="on-demand", after="a-off")
    world.arm("c-late", frequency="9h")
    other.arm("d-soon")
    rows = dashboard.rows_of([world.ctx, other.ctx])
    assert [row.overview.name for row in rows] == ["d-soon", "c-late", "b-event", "a-off"]


def test_a_long_list_has_pages_and_can_be_searched(world, user):
    for number in range(30):
        world.repo.write(f".claude/routines/job-{number:02}.md", "Go.")
    assert "job-25" not in words(user.get("/"))
    assert "job-25" in words(user.get("/?page=2"))
    assert "job-25" in words(user.get("/?page=999999"))
    assert "job-00" in words(user.get("/?page=x"))
    assert "1 routine " in words(user.get("/?q=B-29"))


def test_a_broken_file_or_a_vanished_project_spoils_no_page(world, user, tmp_path):
    gone = World(Repo.create(tmp_path / "gone"), world.now)
    gone.arm()
    shutil.rmtree(gone.repo.root)
    world.repo.write(".claude/routines/bad.md", "---\ntimeout: 5\n---\nGo.")
    for url in ("/", routine_url(world.project.id, "bad")):
        assert "bad.md:2: timeout: &#39;5&#39; has no unit" in words(user.get(url))
    for url in ("/", "/week", "/inbox", "/new"):
        assert "has moved or is gone" in words(user.get(url))


def test_banners_name_the_remedy_and_their_buttons_apply_it(world, user):
    world.arm(frequency="1h")
    world.run_once("auth")
    assert "claude is held" in words(user.get("/"))
    assert "Start the daemon" in words(user.get("/"))
    world.repo.routines("cancel", "job", code=None)
    assert user.post("/resume").status == user.post("/start-daemon").status == 200
    assert "routines resume" not in words(user.get("/"))
    assert "Start the daemon" not in words(user.get("/"))


def test_a_suspended_daemon_has_a_banner_and_stops_the_countdown(world, user):
    world.arm()
    user.post("/start-daemon")
    pid = daemon_ipc.daemon_pid()
    assert "1 OK" in words(user.get("/"))
    os.kill(pid, signal.SIGSTOP)
    try:
        assert clock.wait_for(lambda: "it is suspended" in words(user.get("/")), 30)
        assert "daemon down" in words(user.get("/"))
    finally:
        os.kill(pid, signal.SIGCONT)


def test_a_routines_page_has_its_powers_its_skips_and_its_figures(world, user):
    world.arm(permissions="read-only")
    world.run_once(cost=0.25)
    world.advance(hours=1)
    world.advance(hours=1)
    page = words(user.get(routine_url(world.project.id, "job")))
    for expected in ("It may only read", "Do the job.", "skipped · overlap", "mean $0.25"):
        assert expected in page
    assert "is running" in page


def test_an_estimate_is_marked_on_every_page(world, user):
    world.arm()
    run = world.run_once(cost=0.25, estimated=True)
    for url in ("/", routine_url(world.project.id, "job"), run_url(run.id)):
        page = user.get(url).text
        assert page.count("$0.25") == page.count("~$0.25") > 0


@pytest.mark.usefixtures("as_if_a_daemon_ran")
def test_the_week_has_past_runs_and_coming_times_with_the_worst_of_each_slot(repo):
    world = World(repo, datetime(2027, 1, 4, 7, 30, tzinfo=UTC))
    world.arm(retries=0)
    world.run_once("error")
    world.run_once()
    world.arm("nightly", frequency="daily:02:00")
    rows = dashboard.rows_of([world.ctx])
    hourly, nightly = week.lanes(rows, week.Week.around(world.now))
    assert [(dot.status, dot.count) for dot in hourly.runs] == [("failed", 2)]
    assert [f"{time:%d %H}" for time in nightly.coming] == ["05 02", "06 02", "07 02"]
    assert hourly.coming[1] - hourly.coming[0] == timedelta(hours=2)


def test_an_approval_is_given_or_denied(world, user):
    world.arm(approval="required")
    world.arm("other", approval="required")
    world.advance(hours=1)
    assert "Inbox 2" in words(user.get("/inbox"))
    user.post(f"/runs/{world.runs()[0].id}/approve")
    user.post(f"/runs/{world.runs('other')[0].id}/deny")
    assert world.verdicts() + world.verdicts("other") == ["queued", "cancelled (denied)"]


def test_a_draft_is_shown_whole_and_can_be_discarded(world, user):
    world.arm(notify="desktop", send="review")
    run = world.run_once(answer="Dear **team**.")
    assert "Dear **team**." in words(user.get("/inbox"))
    assert (
        user.post(f"/runs/{run.id}/deny").json["message"]
        == f"The draft of run {run.id} is discarded."
    )
    assert [message.state for message in world.store.messages.all()] == ["denied"]


def test_an_answer_is_read_by_opening_its_run_or_by_marking_all(world, user):
    world.arm()
    runs = [world.run_once(answer="News.") for _ in range(3)]
    user.get(f"/runs/{runs[0].id}")
    assert len(entries_of(world.ctx)) == 2
    assert user.post("/inbox/read").json["message"] == "Marked 2 runs as read."
    assert entries_of(world.ctx) == []


def test_a_proposal_that_grew_after_it_was_shown_is_not_accepted(world, user):
    world.repo.routine("job", command="echo line >> notes.txt; echo Done", worktree=True)
    world.repo.trigger("job")
    [proposal] = world.store.proposals.all()

    def shown():
        return re.search(r'name="seen" value="(\w+)"', user.get(proposal_url(proposal)).text)[1]

    seen = shown()
    world.repo.trigger("job")
    assert "Inbox 1 " in words(user.get("/inbox"))
    assert "reload the page" in user.post(f"{proposal_url(proposal)}/accept", {"seen": seen}).error
    user.post(f"{proposal_url(proposal)}/reject", {"seen": shown(), "reason": "Not now."})
    [proposal] = world.store.proposals.all()
    assert (proposal.state, proposal.reason) == ("rejected", "Not now.")
    assert not (world.repo.root / "notes.txt").exists()


def test_a_commit_dropped_after_the_page_was_shown_is_not_merged(world, user):
    repo = world.repo
    repo.routine("job", command="echo line >> notes.txt", worktree=True)
    repo.commit({"oops": "a leaked key"})
    repo.trigger("job")
    [proposal] = world.store.proposals.all()

    def accept(page):
        seen = re.search(r'name="seen" value="(\w+)"', page)[1]
        return user.post(f"{proposal_url(proposal)}/accept", {"seen": seen})

    before = user.get(proposal_url(proposal)).text
    repo.git("reset", "-q", "--hard", "HEAD^")
    assert "has just changed" in accept(before).error
    after = user.get(proposal_url(proposal)).text
    accept(after)
    assert "leaked" not in after
    assert {file.name for file in repo.root.glob("[no]*")} == {"notes.txt"}


def test_a_long_log_is_read_in_windows_that_leave_out_nothing(world, user):
    run, text = logged(world), "".join(f"12:00:00 out    línea {n}\n" for n in range(20_000))
    Path(run.log).write_text(text)
    pieces = [excerpt(run)]
    while pieces[0].start:
        pieces.insert(0, excerpt(run, before=pieces[0].start))
    assert "".join(piece.text for piece in pieces) == text
    page = user.get(f"/runs/{run.id}").text
    assert "línea 19999" in page
    assert len(page) < 1.2 * WINDOW
    assert user.get(f"/runs/{run.id}/log").text == text


def test_a_log_that_links_elsewhere_is_not_followed(world, user):
    run = logged(world)
    Path(run.log).symlink_to(world.repo.write("private.txt", "Private words.\n"))
    assert "Private words" not in words(user.get(f"/runs/{run.id}"))
    assert user.get(f"/runs/{run.id}/log").status == 404


def test_markdown_has_no_html_no_image_and_only_links_to_the_web():
    html = markup.markdown(
        "<script>x</script> [a](javascript:x) [b](JaVa&#115;cript:x) <data:text/html,x> "
        '[c](/logout) ![d"<i>](https://example.com/d.png) [e](https://example.com) **f**'
    )
    assert re.findall(r"<(\w[^>]*)>", html) == [
        "p",
        'a href="https://example.com/d.png"',
        'a href="https://example.com"',
        "strong",
    ]


def test_a_tool_call_is_folded_with_its_result():
    log = "01:00:00 tool   Bash ls\n01:00:01 result a\n01:00:01 result   b\n01:00:02 for_each x\n"
    assert logs.blocks(log) == [
        logs.Block("tool", "01:00:00", "Bash ls", "a\n  b"),
        logs.Block("for_each", "01:00:02", "x"),
    ]


def test_a_log_that_grows_while_it_is_downloaded_arrives_whole(world, user):
    log = world.project.logs / "job.log"
    world.arm()
    world.advance(hours=1)
    run = world.store.runs.update(world.runs()[0], log=str(log))
    world.repo.write(log, b"x" * 30_000_000)  # more than the sockets hold
    with closing(HTTPConnection(user.address.removeprefix("http://"))) as connection:
        connection.request("GET", f"/runs/{run.id}/log", headers=user.headers)
        reply = connection.getresponse()
        with log.open("ab") as file:
            file.write(b"later")
        assert reply.read()[29_999_999:] == b"xlater"


def test_the_switch_says_what_is_newly_allowed(world, user):
    world.arm(command="true")
    world.write(command="true", secrets=["KEY"])
    world.repo.write(paths.config_file().with_name("secrets.env"), "KEY=dummy\n")
    [form] = forms(user.get(routine_url(world.project.id, "job")), "Allow the changes")
    reply = user.post(*form)
    assert re.search("Changes: .*KEY", reply.json["message"])


def test_an_unknown_address_or_an_unreadable_request_is_told_so(user):
    assert "nothing at this address" in user.get("/nowhere").text
    for body in (b"{", b'{"x":' + b"[" * 100_000):
        assert "cannot be read" in user.post("/resume", body).error


def test_a_caller_that_hangs_up_halfway_causes_no_traceback(world, capsys):
    with serving() as client:
        with closing(HTTPConnection(client.address.removeprefix("http://"))) as connection:
            connection.request("POST", "/v1/github/any", b"{", {"Content-Length": "9"})
        client.get("/")  # by its answer, the server has taken the first connection
    assert "Traceback" not in capsys.readouterr().err


def test_a_host_that_cannot_be_a_name_is_an_error(repo):
    assert "cannot listen on é.." in repo.routines("web", "--host", "é..", code=1).err


def test_a_page_that_shows_a_summary_shows_the_warnings_as_text(world, user):
    world.arm()
    run = world.run_once(warnings=("it met <b>rain</b>.",))
    for url in ("/inbox", run_url(run.id), routine_url(world.project.id, "job")):
        assert "Warning: it met &lt;b&gt;rain&lt;/b&gt;." in user.get(url).text
