"""`--redo`, `--dry-run` and `rename` beside a team."""

from routines_runner.models.records import ItemRecord, ItemState


def test_a_member_who_never_saw_an_item_has_it_redone_with_its_real_text(team, home):
    line = '{"id": "a", "body": "text"}'
    ann, bob = team.of_two(command='echo "$ROUTINE_ITEM" >> ~/done', for_each=f"echo '{line}'")
    team.advance(hours=1)
    ann.turn(), bob.turn()
    assert "it is open again" in bob.routines("items", "job", "--redo", "a").err
    for first, second in ((ann, bob), (bob, ann)):
        team.advance(hours=1)
        first.turn(), second.turn()
    assert (home / "done").read_text().splitlines() == [line, line]


def test_a_newcomer_passes_over_the_items_that_were_done_long_ago(team):
    ann = team.of_one(command="echo $ROUTINE_ITEM", for_each="seq 2006")
    with ann.ctx() as ctx, ctx.store.transaction():
        for id in map(str, range(1, 2006)):
            done = ItemRecord(project=ctx.project.id, routine="job", item=id, state=ItemState.DONE)
            ctx.store.items.put(done)
    ann.poll()
    bob = team.member("bob")
    bob.join(), team.advance(hours=1), bob.turn()
    assert [run.summary for run in bob.runs()] == ["2006"]


def test_neither_a_dry_run_nor_a_try_runs_a_pushed_command_that_was_not_approved(team, home):
    ann, bob = team.of_two(command="true", for_each="echo a")
    assert bob.json("trigger", "job", "--dry-run")["item"] == "a"
    before = team.remote.git("for-each-ref")
    assert bob.json("try", "job")[0]["now"]["status"] == "succeeded"
    assert team.remote.git("for-each-ref") == before
    ann.push(command="true", for_each="touch ~/ran; echo a"), bob.poll()
    assert "have not approved" in bob.json("trigger", "job", "--dry-run")["items_error"]
    tried = bob.routines("try", "job", code=None)
    assert "approved" in tried.out + tried.err
    assert not (home / "ran").exists()


def test_a_proposal_pushed_under_an_earlier_name_does_not_spoil_the_record(team):
    ann, keys = team.member("ann"), {"command": "echo $$ > a", "worktree": True, "deliver": "push"}
    ann.routine("old", **keys), ann.git("push", "-q")
    ann.trigger("old")
    ann.routines("rename", "old", "job")
    ann.git("add", "-A"), ann.git("commit", "-qm", "Rename")
    ann.push(**keys), ann.join(), ann.poll()
    bob = team.member("bob")
    bob.join()
    team.advance(hours=1)
    assert bob.turn() == "succeeded"


def test_a_routine_keeps_its_name_while_the_team_has_its_proposal(team):
    ann = team.of_one(command="echo $$ > a", worktree=True, deliver="push")
    team.advance(hours=1)
    assert ann.turn() == "succeeded"
    said = ann.routines("rename", "job", "other", code=2).err
    assert "the team knows the pending proposal of job by that name" in said
