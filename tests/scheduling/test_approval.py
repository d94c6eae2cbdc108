from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest


@pytest.fixture
def configure(home):
    (home / "routines").mkdir(exist_ok=True)
    return (home / "routines/config.toml").write_text


@pytest.fixture
def received(configure):
    """The messages that reach the channel `team`."""
    bodies = []

    class Channel(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Channel) as server:
        Thread(target=server.serve_forever, args=(0.02,)).start()
        configure(f'[channels]\nteam = "json://127.0.0.1:{server.server_port}"')
        yield bodies
        server.shutdown()


def verdicts(repo, name):
    return [(run["status"], run["reason"]) for run in repo.history(name)]


def test_a_run_waits_without_a_slot_until_it_is_approved(repo, crank, configure):
    configure("max_parallel = 1")
    crank.enable("careful", command="true", frequency="1h", approval="required")
    crank.enable("other", command="true", frequency="1h")
    crank.turn(ahead=3600)
    assert verdicts(repo, "other") == [("succeeded", None)]
    entry = repo.json("inbox")[0]
    assert (entry["kind"], entry["routine"]) == ("approval", "careful")
    repo.routines("approve", entry["run"])
    crank.turn(ahead=3600)
    assert verdicts(repo, "careful") == [("succeeded", None)]
    assert "awaits no approval" in repo.routines("approve", entry["run"], code=2).err


def test_a_newer_due_time_replaces_one_that_waits_and_deny_cancels(repo, crank):
    crank.enable("r", command="true", frequency="1h", approval="required")
    crank.turn(ahead=3600)
    crank.turn(ahead=7200)
    [entry] = repo.json("inbox")
    repo.routines("deny", entry["run"])
    assert verdicts(repo, "r") == [("cancelled", "superseded"), ("cancelled", "denied")]


def test_each_event_waits_with_its_cause_and_a_manual_run_does_not(repo, crank):
    repo.routine("plan", command="echo drop the table")
    crank.enable("r", command="true", after="plan", approval="required")
    repo.trigger("plan")
    repo.trigger("plan")
    waiting = [entry for entry in repo.json("inbox") if entry["kind"] == "approval"]
    assert ["drop the table" in entry["summary"] for entry in waiting] == [True, True]
    assert repo.trigger("r")["status"] == "succeeded"


def test_one_approval_covers_the_items_of_a_run(repo, crank):
    crank.enable("r", command="true", for_each="seq 2", frequency="1h", approval="required")
    crank.turn(ahead=3600)
    repo.routines("approve", repo.json("inbox")[0]["run"])
    crank.turn(ahead=3600)
    assert verdicts(repo, "r") == [("succeeded", None)] * 2


def test_a_draft_is_sent_once_if_approved_and_never_if_denied(repo, received):
    repo.routine("r", command='echo "$ROUTINE_PAYLOAD"', notify="team", send="review")
    kind, rude = (repo.trigger("r", "--text", text)["id"] for text in ("Thanks", "Go away"))
    drafts = {(entry["kind"], entry["text"]) for entry in repo.json("inbox")}
    assert (drafts, received) == ({("draft", "Thanks"), ("draft", "Go away")}, [])
    repo.routines("deny", rude)
    repo.routines("approve", kind)
    for decided in (kind, rude):
        repo.routines("approve", decided, code=2)
    assert ["Thanks" in body for body in received] == [True]
    assert repo.json("inbox") == []
