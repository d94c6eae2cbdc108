"""Each occurrence runs once, and nothing runs when that cannot be made sure of."""

import json
import os
import threading

import pytest

from routines_runner.models.holds import Hold
from routines_runner.models.outcomes import Reason
from routines_runner.models.plan import Usage
from routines_runner.repo import remotes
from routines_runner.repo.git import GitError
from routines_runner.repo.project import find_project
from routines_runner.team.exchange import exchange
from routines_runner.team.record import EMPTY, RecordError
from routines_runner.team.remote import Copy, Remote
from routines_runner.triggers.commit import CommitPoller
from routines_runner.web.site import routine_url
from tests.support.repo import Repo
from tests.support.team import REF, Member
from tests.support.world import configure
from tests.web.serving import serving, words

NOTE = "echo $ROUTINE_RUN_ID >> ~/starts; echo Done"
ELSEWHERE = "skipped (elsewhere)"


def starts(home):
    return (home / "starts").read_text().split() if (home / "starts").exists() else []


def test_whoever_is_awake_runs_it_and_the_others_say_who(team, home):
    ann, bob = team.of_two(command=NOTE, gate="echo >> ~/gates")
    bob.routine("next", command="true", after="job"), bob.enable(name="next")
    assert "standby 10m" in bob.enable("--standby", "10m")
    team.advance(hours=1)
    assert (bob.turn(), ann.turn()) == (None, "succeeded")
    team.advance(minutes=10)
    assert bob.turn() == ELSEWHERE
    [skip] = bob.history()  # so nothing followed it here
    assert (skip["id"], skip["member"]) == (*starts(home), "ann")
    assert skip["summary"] == "ann took it: succeeded. Done"
    assert "ann, bob (this machine, standby 10m)" in bob.routines("why", "job").out
    with bob.ctx() as ctx, serving() as client:
        page = words(client.logged_in().get(routine_url(ctx.project.id, "job")))
    assert "Enabled by ann, bob" in page and "succeeded. ann took it." in page

    team.advance(hours=3)  # both slept, and Bob wakes first
    bob.turn(), ann.turn()
    assert [r["status"] for r in bob.history("next")] == ["succeeded"]
    verdicts = [(run.verdict, run.due_count) for run in ann.runs()]
    assert verdicts == [("succeeded", 1), ("skipped (missed)", 2), (ELSEWHERE, 1)]
    assert len(starts(home)) == len((home / "gates").read_text()) == 2

    bob.routines("disable", "job")
    assert [member["name"] for member in team.record()["members"].values()] == ["ann"]
    assert ann.git("fsck", "--unreachable", "--no-reflogs") == ""  # no record is left in a clone


def test_of_members_who_push_the_same_record_at_once_one_wins(team):
    team.remote.git("config", "receive.denyNonFastForwards", "true")
    members = [team.member(name) for name in "abc"]
    members[0].git("config", "--add", "remote.origin.fetch", "+refs/*:refs/mirror/*")
    racers = [Remote(find_project(member.root), "job", "origin/main") for member in members]

    def race(racer, old, won):
        try:
            won.append(racer.swap(old, EMPTY))
        except GitError:
            return

    old = Copy()
    for racer in racers[:2]:
        won = []
        threads = [threading.Thread(target=race, args=(r, old, won)) for r in racers]
        [thread.start() for thread in threads], [thread.join() for thread in threads]
        assert won == [racer.read(Copy())]
        old = racer.swap(won[0], EMPTY)
    assert members[0].git("for-each-ref", "refs/mirror/routine-team") == ""


def test_a_running_claim_is_respected_by_due_times_and_by_people(team, home, latch):
    ann, bob = team.of_two(
        command=f"{NOTE}; [ -e ~/reached ] || {{ touch ~/reached; {latch.command}; }}", timeout="3h"
    )
    team.advance(hours=1)
    ann.start(), latch.wait()
    team.advance(hours=1)
    assert bob.turn() == "skipped (overlap)"
    assert "ann is running it" in bob.routines("why", "job").out
    guest = team.member("guest")  # who has not enabled it
    with guest.machine():
        waiting = guest.spawn("trigger", "job")
    assert "which ann took" in waiting.stderr.readline()
    assert len(starts(home)) == 1
    latch.open()
    assert "succeeded" in waiting.communicate()[0]
    assert [line["member"] for line in team.record()["lines"]] == ["ann"]


def test_without_the_remote_it_claims_nothing_and_tries_again_within_catch_up(team, home):
    ann = team.of_one(command=NOTE, catch_up="30m")
    with ann.machine():
        configure('alerts = ["desktop"]')
    with team.offline():
        team.advance(hours=1)
        assert ann.turn() == "queued"
        assert "no run is claimed here" in ann.routines("why", "job").out
        team.advance(minutes=31)
        assert ann.turn() == "skipped (missed)"
        team.advance(minutes=29)
        assert ann.turn() == "queued"
        assert starts(home) == []
        assert "origin cannot be reached" in ann.routines("doctor", code=1).out
    with ann.ctx() as ctx:
        assert [alert.title for alert in ctx.store.messages.all()] == ["job cannot be claimed"]
    team.advance(minutes=1)
    assert ann.turn() == "succeeded"
    assert [run.attempts for run in ann.runs()] == [0, 1]


def test_a_member_that_is_paused_or_may_not_push_claims_nothing(team, home):
    ann, bob = team.of_two(command=NOTE)
    ann.routines("pause")
    with bob.machine():
        configure("outbound = false")
    before = team.remote.git("rev-parse", REF)
    team.advance(hours=1)
    assert (ann.turn(), bob.turn()) == ("skipped (paused)", "queued")
    assert "`outbound = false`" in bob.routines("enable", "job", code=1).err
    assert bob.trigger("job")["status"] == "succeeded"
    assert team.remote.git("rev-parse", REF) == before

    team.remote.write("hooks/pre-receive", "#!/bin/sh\necho Branches only; exit 1").chmod(0o755)
    refusal = ann.routines("enable", "job", code=1).err
    assert "cannot join its team" in refusal and "Branches only" in refusal


def test_a_member_that_is_over_its_budget_or_whose_login_failed_claims_nothing(team):
    ann = team.of_one("Work.", daily_budget=1)
    with ann.ctx() as ctx:  # the hold is due for a test, which a routine of one's own would make
        ctx.store.holds.put(Hold("claude", Reason.AUTH, "Log in.", ctx.now, ctx.now))
    team.advance(hours=1)
    assert ann.turn() == "skipped (held)"
    ann.routines("resume"), team.advance(hours=1)
    with ann.ctx() as ctx:
        ctx.store.spending.book(ann.runs()[0], ctx.now, Usage(cost_usd=2))
    assert ann.turn() == "skipped (budget)"
    assert "lines" not in team.record()


def test_a_push_whose_reply_is_lost_still_holds_and_a_retry_keeps_its_claim(team, home):
    ann, bob = team.of_two(command=f"{NOTE}; [ $ROUTINE_ATTEMPT = 2 ]")
    hang_up = '#!/bin/sh\n[ "$1" = committed ] && kill -9 $PPID; exit 0'
    team.remote.write("hooks/reference-transaction", hang_up).chmod(0o755)
    with pytest.raises(GitError):
        remotes.push(find_project(ann.root), "origin", "proof", old=None, new="HEAD")
    assert team.remote.git("branch", "--list", "proof")
    team.advance(hours=1)
    assert (ann.turn(), bob.turn()) == ("queued", ELSEWHERE)
    team.advance(minutes=2)
    assert ann.turn() == "succeeded"
    assert [line["status"] for line in team.record()["lines"]] == ["succeeded"]
    assert starts(home) == [ann.runs()[0].id] * 2


def test_commits_are_covered_once_though_members_see_them_in_other_steps(team, home):
    keys = {"frequency": "on-demand", "on_commit": "origin/main"}
    ann, bob = team.of_two(command="echo Done", **keys)

    def look(member):
        poller = CommitPoller()
        for _ in range(2):
            with member.ctx() as ctx:
                poller.poll(ctx, ctx.switch("job"))
            team.advance(seconds=5)

    ann.enable("--standby", "1m")
    ann.commit({"a": ""}, "First"), ann.git("push", "-q"), look(ann)
    assert ann.turn() == "queued"
    team.advance(minutes=1)
    assert ann.turn() == "succeeded"
    ann.commit({"b": ""}, "Second"), ann.git("push", "-q"), look(ann), look(bob)
    team.advance(minutes=1)
    assert (bob.turn(), ann.turn()) == ("succeeded", ELSEWHERE)
    [payload] = [run.request.payload for run in bob.runs() if run.succeeded]
    assert "Second" in payload and "First" not in payload


def test_the_first_to_approve_runs_it_and_what_is_claimed_outlasts_the_record(team):
    ann, bob = team.of_two(command=NOTE, approval="required")
    team.advance(hours=1)
    assert (ann.turn(), bob.turn()) == ("waiting", "waiting")
    bob.routines("approve", bob.runs()[0].id)
    assert bob.turn() == "succeeded"
    ann.poll()
    assert (ann.json("inbox"), [run.verdict for run in ann.runs()]) == ([], [ELSEWHERE])

    claimed = team.record()["due_times"]
    team.remote.git("update-ref", "-d", REF), bob.poll(), ann.poll()
    assert team.record()["due_times"] == claimed

    def listed_after(days):
        team.advance(days=days), ann.poll()
        return [member["name"] for member in team.record()["members"].values()]

    before = team.remote.git("rev-parse", REF)
    assert (listed_after(6), team.remote.git("rev-parse", REF)) == (["bob", "ann"], before)
    assert listed_after(25) == ["ann"]  # Bob has vanished


def test_projects_in_one_repository_have_a_record_each(team, home):
    ann = team.member("ann")
    text = f"---\nshared: true\nfrequency: 1h\ncommand: {NOTE}\n---\n"
    ann.commit({f"{folder}/.claude/routines/job.md": text for folder in ("api", "web")})
    ann.git("push", "-q")
    projects = [Member(ann.root / folder, team, folder) for folder in ("api", "web")]
    for project in projects:
        project.join()
    team.advance(hours=1)
    assert [project.turn() for project in projects] == ["succeeded"] * 2
    assert len(team.record("refs/routine-team/@web/job")["lines"]) == 1


def test_a_record_that_is_misshapen_huge_or_newer_is_refused_and_left_alone(team, home):
    ann = team.of_one(command=NOTE)
    vandal = Repo(team.folder / "first")

    def plant(content, file="record.json"):
        vandal.git("checkout", "-q", "--orphan", os.urandom(4).hex())
        vandal.git("rm", "-qrf", ".")
        commit = vandal.commit({file: content if isinstance(content, str) else json.dumps(content)})
        vandal.git("push", "-qf", team.remote.root, f"HEAD:{REF}")
        with ann.ctx() as ctx, pytest.raises(RecordError) as refusal:
            exchange(ctx, ctx.switch("job"))
        assert team.remote.git("rev-parse", REF) == commit
        return str(refusal.value)

    assert "not one commit with a record.json" in plant("{}", "other")
    assert plant({"format": 99, "lines": 7}).endswith("in format 99; upgrade routines")
    assert f"over 8 MB; `git push origin --delete {REF}`" in plant(" " * 8_000_001)
    team.advance(hours=1)
    assert (ann.turn(), starts(home)) == ("queued", [])
    ann.git("push", "-q", "origin", "--delete", REF)
    team.advance(minutes=1)
    assert ann.turn() == "succeeded"
