"""A shared follower runs once, even if the machine that ran the first has not enabled it."""

FOLLOWER = {"name": "next", "after": "job", "frequency": None}
TELLS = 'echo "$ROUTINE_PAYLOAD" >> ~/told'
PROPOSES = {"worktree": True, "deliver": "push"}


def with_follower(team, *names):
    members = [team.member(name) for name in names]
    for member in members:
        member.enable(name="next")
    return members


def hear_and_run(*members):
    for member in members:
        member.poll()
    for member in members:
        member.turn()


def told(home):
    file = home / "told"
    return [line for line in file.read_text().splitlines() if line.startswith("Run ")]


def test_one_of_the_members_who_have_it_runs_it_once(team, home):
    ann = team.of_one(command="echo Done")
    ann.push(command=TELLS, **FOLLOWER)
    bob, cat = with_follower(team, "bob", "cat")
    team.advance(hours=1), ann.turn()
    hear_and_run(bob, cat), hear_and_run(cat, bob)
    assert told(home) == [f"Run {ann.runs()[0].id} of job succeeded: Done"]
    assert [run.as_shown.verdict for run in cat.runs()] == ["succeeded"]


def test_it_is_left_to_the_machine_that_ran_the_first_if_that_has_it(team):
    ann = team.of_one(command="true")
    ann.push(command="true", approval="required", **FOLLOWER), ann.enable(name="next")
    [bob] = with_follower(team, "bob")
    team.advance(hours=1), ann.turn(), bob.poll()
    assert ([run.status for run in ann.runs()], bob.runs()) == (["succeeded", "waiting"], [])


def test_neither_an_earlier_run_nor_another_ending_fires_it(team):
    ann = team.of_one(command="[ ! -e ~/ran ] && touch ~/ran", retries=0)
    ann.push(command="true", **FOLLOWER)
    team.advance(hours=1), ann.turn()
    [bob] = with_follower(team, "bob")
    team.advance(hours=1), ann.turn(), bob.poll()
    assert ([run.status for run in ann.runs()], bob.runs()) == (["succeeded", "failed"], [])


def test_its_worktree_starts_from_the_firsts_pushed_changes(team):
    ann = team.of_one(command="echo Spec > spec", **PROPOSES)
    ann.push(command="cat spec", **PROPOSES, **FOLLOWER)
    [bob] = with_follower(team, "bob")
    team.advance(hours=1), ann.turn(), hear_and_run(bob)
    assert [(run.status, run.summary) for run in bob.runs()] == [("succeeded", "Spec")]


def test_it_says_why_it_cannot_start_from_changes_that_were_never_pushed(team):
    ann = team.of_one(command="echo Spec > spec; false", retries=0, **PROPOSES)
    ann.push(command="cat spec", on="failed", **PROPOSES, **FOLLOWER)
    [bob] = with_follower(team, "bob")
    team.advance(hours=1), ann.turn(), hear_and_run(bob)
    [run] = bob.runs()
    assert run.status == "skipped" and "which only ann has" in run.summary
