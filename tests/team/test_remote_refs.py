"""How the record is read and written, on remotes that are as large or as strict as a forge."""

import json
import os

import pytest

from routines_runner.repo.project import find_project
from routines_runner.team.record import EMPTY, RecordError, decode
from routines_runner.team.remote import Copy, Remote
from tests.support.team import REF

SETTING = ".claude/routines/team-refs"


def remote_of(member):
    return Remote(find_project(member.root), "job", "origin/main")


def test_a_poll_is_sent_neither_the_remotes_other_refs_nor_the_same_record_again(team, tmp_path):
    ann = team.member("ann")
    team.remote.git("update-ref", "refs/pull/1/head", "main")
    pushed = remote_of(ann).swap(Copy(), EMPTY)
    assert remote_of(ann).read(Copy()) == pushed
    trace = tmp_path / "trace"
    os.environ["GIT_TRACE_PACKET"] = str(trace)
    assert remote_of(ann).read(pushed) == pushed
    sent = trace.read_text()
    assert f"{pushed.commit} {REF}" in sent
    assert "refs/pull/" not in sent and "want " not in sent


def test_old_records_do_not_pile_up_in_the_clone(team):
    ann = team.member("ann")
    copy = Copy()
    for _ in range(3):
        copy = remote_of(ann).read(remote_of(ann).swap(copy, EMPTY))
    assert len(list(ann.root.glob(".git/routines/*/objects/*/*"))) <= 3


def test_the_record_is_committed_as_the_member(team):
    ann = team.member("ann")
    ann.git("config", "user.name", "Ann")
    ann.git("config", "user.email", "ann@example.com")
    remote_of(ann).swap(Copy(), EMPTY)
    assert team.remote.git("log", "--format=%ae %ce", REF) == "ann@example.com ann@example.com"


@pytest.mark.slow
def test_a_pushed_file_moves_the_record_for_every_member_and_nothing_runs_twice(team):
    ann, bob = team.of_two(command="true")
    team.advance(hours=1)
    assert ann.turn() == "succeeded"
    ann.commit({SETTING: "refs/heads/routine-team/\r\n"})
    ann.git("push", "-q")
    ann.poll()
    assert bob.turn() == "skipped (elsewhere)"
    team.advance(hours=1)
    assert (bob.turn(), ann.turn()) == ("succeeded", "skipped (elsewhere)")
    assert len(team.record("refs/heads/routine-team/job")["due_times"]) == 2


def test_that_file_cannot_aim_the_record_at_a_branch_of_peoples_work(team):
    ann = team.member("ann")
    ann.commit({SETTING: "refs/heads/"})
    ann.git("push", "-q")
    with pytest.raises(RecordError, match="team-refs must hold one line"):
        remote_of(ann).read(Copy())


def test_enable_finds_out_that_the_remote_refuses_forced_pushes(team):
    ann = team.member("ann")
    ann.commit({SETTING: "refs/heads/routine-team/"})
    ann.git("push", "-q")
    ann.push(command="true")
    team.remote.git("config", "receive.denyNonFastForwards", "true")
    assert "let members force pushes" in ann.routines("enable", "job", code=1).err


@pytest.mark.slow
def test_a_projects_routines_are_polled_with_one_request(team, tmp_path):
    ann = team.member("ann")
    for name, keys in {"job": {}, "next": {"after": "job"}, "third": {}}.items():
        ann.push(name=name, command="true", **keys)
        ann.enable(name=name)
    ann.poll()
    trace = tmp_path / "trace"
    os.environ["GIT_TRACE"] = str(trace)
    ann.poll()
    assert trace.read_text().count("built-in: git upload-pack") == 1


def on_github(member):
    """Give the remote an address on GitHub, which git leads back to the folder."""
    url = "git@github.com:made/up.git"
    member.git("config", f"url.{member.team.remote.root}.insteadOf", url)
    member.git("config", "protocol.ssh.allow", "never")
    member.git("config", "remote.origin.url", url)


def items_claimed(team):
    return [team_run.item for team_run in decode(json.dumps(team.record()).encode()).runs]


@pytest.mark.slow
def test_a_backlog_on_github_takes_three_items_a_minute(team):
    ann = team.of_one(command="true", for_each="seq 4")
    on_github(ann)
    team.advance(hours=1)
    ann.turn()
    assert len(items_claimed(team)) == 3
    team.advance(minutes=1)
    ann.turn()
    assert sorted(items_claimed(team)) == ["1", "2", "3", "4"]
