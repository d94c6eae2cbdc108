"""The team has one proposal, one set of notes, and one list of finished items."""

import json
from contextlib import contextmanager

import pytest

from routines_runner.kinds.memory import recall
from routines_runner.models.replies import Speaker
from routines_runner.operations.memory import add_guidance
from routines_runner.scheduling.claim import plan_for
from routines_runner.system import clock
from routines_runner.triggers import follow_up
from tests.support.github import GitHub, gh_script

ELSEWHERE = "skipped (elsewhere)"


@contextmanager
def deaf_until_the_branch_goes(member, home):
    """Keep the member from fetching for as long as it has the proposal's branch."""
    script = home / "upload-pack"
    has_it = f"git --git-dir={member.root}/.git show-ref -q refs/heads/routines/job"
    script.write_text(f'{has_it} && exit 1\nexec git upload-pack "$@"\n')
    member.git("config", "remote.origin.uploadpack", f"sh {script}")
    yield
    member.git("config", "--unset", "remote.origin.uploadpack")


PROPOSES = {"worktree": True, "deliver": "push"}


def test_members_build_on_one_proposal_which_a_late_owner_cannot_overwrite(team, latch, home):
    work = "echo $ROUTINE_RUN_ID >> runs; echo Last ran at $ROUTINE_LAST_RUN_AT"
    command = f"{work}; [ -e ~/slept ] || {{ {latch.command}; }}"
    ann, bob = team.of_two(command=command, timeout="10m", **PROPOSES)
    team.advance(hours=1)
    ann.start(), latch.wait(), (home / "slept").touch()
    assert bob.turn() == ELSEWHERE
    team.advance(minutes=16), bob.poll()
    assert "failed (interrupted)" in bob.runs()[0].summary
    team.advance(minutes=44)
    assert bob.turn() == "succeeded"
    latch.open(), ann.ended("job")
    late, newer = ann.runs()[0], bob.runs()[-1]
    assert late.verdict == "failed (interrupted)"
    assert ann.git("show", f"{late.commit}:runs") == late.id
    assert team.remote.git("show", "routines/job:runs") == newer.id

    team.advance(hours=1)
    assert ann.turn() == "succeeded"
    [third] = [run for run in ann.runs() if run.succeeded]
    assert third.summary == f"Last ran at {clock.iso(newer.started_at)}"
    with deaf_until_the_branch_goes(bob, home):  # as if that run had ended just after he heard
        assert "it is still pending" in bob.routines("reject", "job", code=1).err
    bob.routines("accept", "job"), ann.poll()
    assert (bob.root / "runs").read_text().split() == [newer.id, third.id]
    assert ann.git("branch", "--list", "routines/*") == ""


def test_each_item_is_done_once_and_no_payload_log_or_secret_is_pushed(team, home):
    (home / "items").write_text('{"id": "a", "body": "private payload"}\nb\n')
    command = """
        echo $ROUTINE_ITEM_ID >> ~/done; echo in the log
        echo "<routine-notes>$KEY</routine-notes>$KEY"; [ $ROUTINE_ITEM_ID != b ]
    """
    ann, bob = team.of_two(
        command=command, for_each="cat ~/items", secrets=["KEY"], retries=0, memory=True
    )
    for member in (ann, bob):
        secrets = team.folder / f"{member.name}-state/secrets.env"
        secrets.write_text("KEY=hunter2hunter2"), secrets.chmod(0o600)
    for member in (ann, bob, ann, bob):
        team.advance(hours=1)
        member.turn()
    assert (home / "done").read_text().split() == ["a", "b", "b", "b"]
    assert bob.json("items", "job") == [
        {"id": "a", "state": "done", "failures": 0},
        {"id": "b", "state": "aside", "failures": 3},
    ]
    bob.routines("items", "job", "--retry")
    assert ann.json("items", "job")[1]["state"] == "open"
    assert ann.json("items", "job", "--redo", "a")["status"] == "succeeded"
    pushed = json.dumps(team.record())
    assert team.record()["memory"]["texts"] == {"notes": "[redacted]"}
    assert not any(text in pushed for text in ("private", "in the log", "hunter2", str(home)))


def test_guidance_given_offline_by_two_members_is_all_kept(team):
    ann, bob = team.of_two("Tidy up.")
    with team.offline():
        for member, words in ((ann, "Be brief."), (bob, "Be kind.")):
            with member.ctx() as ctx:
                add_guidance(ctx, "job", Speaker.OWNER, words)
        assert "the team was not reached" in ann.routines("memory", "job").err
    ann.poll(), bob.poll()
    assert ann.json("memory", "job")["guidance"] == "Be brief.\n\nBe kind."
    ann.routines("memory", "job", "--guidance", "--clear")
    assert bob.json("memory", "job") == {"notes": ""}


@pytest.fixture
def with_too_much_guidance(team):
    """Two members, who have each given 10 KB. Ann's reached the record first."""
    ann, bob = team.of_two("Tidy up.")
    with team.offline():
        for member, letter in ((ann, "a"), (bob, "b")):
            with member.ctx() as ctx:
                add_guidance(ctx, "job", Speaker.OWNER, letter * 10_000)
    ann.poll(), bob.poll(), bob.poll()
    return ann, bob


def test_guidance_that_the_record_has_no_room_for_is_kept_and_reported(with_too_much_guidance):
    ann, bob = with_too_much_guidance
    assert ann.json("memory", "job")["guidance"] == "a" * 10_000
    assert bob.json("memory", "job")["guidance"] == "a" * 10_000 + "\n\n" + "b" * 10_000
    assert "only this machine has the end of the guidance" in bob.routines("memory", "job").err


def test_guidance_is_shared_once_the_record_has_room(with_too_much_guidance):
    ann, bob = with_too_much_guidance
    ann.routines("memory", "job", "--guidance", "--clear")
    bob.poll(), bob.poll()
    assert ann.json("memory", "job")["guidance"] == "b" * 10_000
    assert bob.routines("memory", "job").err == ""


def test_a_question_is_answered_by_another_member_who_has_its_notes_but_no_session(team):
    asks = "echo '<routine-notes>Saw v2</routine-notes>'; echo Go to v2?; echo Routine-Status: ask"
    command = f'if [ -z "$ROUTINE_REPLY" ]; then {asks}; else echo $ROUTINE_NOTES; fi'
    ann, bob = team.of_two(command=command, memory=True)
    team.advance(hours=1)
    assert (ann.turn(), bob.turn()) == ("succeeded (question)", ELSEWHERE)
    [question] = bob.json("inbox")
    assert (question["kind"], question["run"]) == ("question", ann.runs()[0].id)
    bob.routines("reply", "job", "Yes.")
    reply = bob.runs()[-1]
    with bob.ctx() as ctx:
        plan = plan_for(ctx, reply, ctx.library.require("job").valid())
        told = [turn.answer.strip() for turn in recall(ctx, plan).thread]
    assert (reply.summary, plan.resume_session) == ("Saw v2", None)
    assert "(succeeded (question): Go to v2?)" in told
    ann.poll()
    assert (ann.json("inbox"), ann.runs()[-1].elsewhere.member) == ([], "bob")


@pytest.mark.slow
def test_a_comment_on_the_pull_request_is_followed_up_once(team, program):
    keys = {"worktree": True, "deliver": "pr", "follow_up": ["reviews"]}
    with GitHub(team.remote) as github:
        program("gh", gh_script("debian", github, team.remote.root))
        ann, bob = team.of_two(command="touch change; echo Routine-Status: quiet", **keys)

        def look(member):
            with member.ctx() as ctx:
                follow_up.poll(ctx.store, ctx.settings, ctx.now)

        team.advance(hours=1)
        assert (ann.turn(), bob.turn()) == ("succeeded", ELSEWHERE)
        github.comment("owner", "First remark"), look(ann)
        github.comment("owner", "Second remark"), look(bob)
        assert (ann.turn(), bob.turn()) == ("succeeded (quiet)", ELSEWHERE)
        look(bob)
    [again] = [run for run in bob.runs() if not run.ended]
    assert again.request.reply.text == "owner:\n> Second remark"
