"""What a teammate pushes takes effect with no pull, or holds the routine."""

import pytest

from routines_runner.models.tool_calls import ToolCall
from routines_runner.operations import routine_files
from routines_runner.run import tool_calls
from routines_runner.scheduling.settle import settle
from routines_runner.system import clock
from routines_runner.triggers.schedule import queue_warmup
from tests.support.agent_clis import sent_to_the_model
from tests.support.world import configure, result

CHANGED = "skipped (changed)"


def test_a_new_prompt_is_used_a_rejection_reaches_the_model_and_a_new_command_holds_all(
    team, claude
):
    keys = {"worktree": True, "deliver": "push", "permissions": "edit", "extends": "base"}
    ann, bob, cy = team.member("ann"), team.member("bob"), team.member("cy")
    cy.commit({".claude/routines/_base.md": "Greet people."}), cy.git("push", "-q")
    cy.push("{{ base_prompt }}\n@stub bash echo Oi > greeting\n@stub say Add a greeting", **keys)
    ann.enable(), bob.git("fetch", "-q"), bob.join()
    team.advance(hours=1)
    assert ann.turn() == "succeeded"
    assert "+Oi" in bob.routines("diff", "job").out
    bob.routines("reject", "job", "--reason", "Too curt for our customers")

    cy.commit({".claude/routines/_base.md": "Greet people warmly."}), cy.git("push", "-q")
    team.advance(hours=1)
    assert ann.turn() == "queued"  # for a second, while the new file is checked
    team.advance(seconds=2)
    assert ann.turn() == "succeeded"
    prompt = sent_to_the_model(claude)
    assert "Greet people warmly." in prompt and "1. Too curt for our customers" in prompt
    assert "the same change was rejected" in ann.runs()[-1].warnings[0]
    assert not (ann.root / ".claude").exists()

    cy.push("Greet.", **keys, setup="touch ~/unapproved")
    team.advance(hours=1)
    ann.turn(), bob.poll(), team.advance(seconds=2)
    assert (ann.turn(), bob.turn()) == (CHANGED, CHANGED)
    assert "the text of setup changes" in bob.routines("why", "job").out
    assert bob.trigger("job")["reason"] == "changed"
    assert len(team.record()["lines"]) == 2


def test_a_pushed_cadence_holds_it_and_so_does_unsharing_or_deleting_it(team):
    ann, bob = team.of_two(command="true")

    def standing():
        bob.poll()
        shown = bob.json("show", "job")
        return shown["state"], " ".join(shown["problems"])

    ann.push(command="true", frequency="2h")
    assert standing()[0] == "held" and "when it runs changes" in standing()[1]
    assert "every 2" in bob.enable()
    assert standing() == ("on", "")
    assert "cannot be shared" in bob.routines("enable", "job", "--frequency", "5m", code=2).err

    ann.push(command="true", frequency="2h", shared=False)
    assert "shared: true → false" in standing()[1]
    assert "pull first" in bob.routines("enable", "job", code=2).err
    ann.enable()
    assert [member["name"] for member in team.record()["members"].values()] == ["bob"]
    assert "only for a shared" in ann.routines("enable", "job", "--standby", "1m", code=2).err

    ann.git("rm", "-q", ".claude/routines/job.md"), ann.git("commit", "-qm", "Go"), ann.git("push")
    assert standing()[0] == "invalid"
    team.advance(hours=2)
    assert bob.turn() == "skipped (missing)"
    assert "origin/main" in bob.runs()[-1].summary


def test_deleting_it_here_leaves_the_team_and_the_others_go_on(team):
    ann, bob = team.of_two(command="true")
    with ann.ctx() as ctx:
        routine_files.delete(ctx, "job")
    assert [member["name"] for member in team.record()["members"].values()] == ["bob"]
    team.advance(hours=2)
    assert (ann.turn(), bob.turn()) == (None, "succeeded")


def test_an_unshared_routine_follows_the_remote_and_pushes_nothing(team, home):
    ann, bob = team.member("ann"), team.member("bob")
    keys = {"command": "cat news", "frequency": "1h", "follow": "remote", "worktree": True}
    ann.routine("job", **keys)
    assert "origin/main does not have it; push" in ann.routines("enable", "job", code=2).err
    ann.git("push", "-q")
    with ann.machine():
        configure("outbound = false")
    assert "origin/main" in ann.enable()
    ann.routine("job", **keys | {"command": "echo Not pushed"})
    bob.git("pull", "-q"), bob.commit({"news": "From Bob"}), bob.git("push", "-q")
    team.advance(hours=2)
    assert (ann.turn(), ann.runs()[-1].summary) == ("succeeded", "From Bob")
    with team.offline():
        team.advance(hours=1)
        assert ann.turn() == "succeeded"
    assert team.remote.git("for-each-ref", "--format=%(refname)") == "refs/heads/main"

    (home / "private.md").write_text("A secret")
    (bob.root / ".claude/routines/_base.md").symlink_to(home / "private.md")
    bob.git("add", "."), bob.git("commit", "-qm", "Link")
    bob.push(**keys, shared=False, extends="base"), ann.poll()
    assert "links to a file outside" in ann.json("show", "job")["problems"][0]


@pytest.mark.parametrize("pusher", ["a teammate", "this clone", "this clone, by its URL"])
def test_a_push_during_an_agents_run_holds_it_unless_it_was_a_teammates(team, pusher):
    ann = team.of_one("Work.", permissions="full")
    bob = team.member("bob")
    bob.git("config", "user.email", "bob@example.com")
    # Her own push was a while ago.
    ann.git("reflog", "expire", "--expire=all", "--all")
    team.launch = lambda run, lock: None
    team.now = clock.now()
    with ann.ctx() as ctx:
        queue_warmup(ctx, "job", 0)
    ann.start()
    with ann.ctx() as ctx:
        [run] = ctx.store.runs.running()
        if pusher == "a teammate":
            bob.push("Work more.", permissions="full"), ann.poll()
        elif pusher == "this clone":  # and a teammate's commit then covers it
            ann.push("Work more.", permissions="full")
            bob.git("pull", "-q"), bob.commit({"other": ""}), bob.git("push", "-q"), ann.poll()
        else:
            bob.push("Work more.", permissions="full")
            tool_calls.record(run, [ToolCall("Bash", "edit-and-push .claude/routines/job.md")])
        settle(ctx, ctx.store.plans.get(run.id), result())
    ann.poll()
    assert ann.json("show", "job")["state"] == ("on" if pusher == "a teammate" else "held")


def test_enable_says_that_only_pushed_edits_count(team):
    ann = team.member("ann")
    ann.push(command="true")
    assert "from origin/main, so push each edit" in ann.enable()
