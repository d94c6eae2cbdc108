"""A member whose check for work cannot answer hands the run back to the team."""

import pytest

from routines_runner.triggers.commit import CommitPoller

# It is slow for the member who has a `slow-` file, and turns away those with a `faulty-` one.
GH = """
member=$(git config routines.member)
[ ! -e ~/"slow-$member" ] || {{ {latch}; }}
[ ! -e ~/"faulty-$member" ] || {{ echo "gh: {complaint}" >&2; exit 1; }}
"""
WORK = 'echo "$(git config routines.member)" >> ~/done; printf %s "$ROUTINE_PAYLOAD" > ~/told'
GATED = {"command": WORK, "gate": "gh issue list"}


@pytest.fixture
def faulty(home, program, latch):
    def make(*names, complaint="HTTP 401"):
        program("gh", GH.format(latch=latch.command, complaint=complaint))
        for name in names:
            (home / f"faulty-{name}").touch()

    return make


def done(home):
    return (home / "done").read_text().split() if (home / "done").exists() else []


def hear_and_run(*members):
    for member in members:
        member.poll(), member.turn()


def see_commits(team, member):
    poller = CommitPoller()
    for _ in range(2):  # a tip has to stand still
        team.advance(seconds=5)
        with member.ctx() as ctx:
            poller.poll(ctx, ctx.switch("job"))


def push_commit(member, subject):
    member.git("commit", "-q", "--allow-empty", "-m", subject), member.git("push", "-q")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("check", "complaint"),
    [
        ({"gate": "gh issue list"}, "HTTP 401"),
        ({"gate": "gh issue list"}, "HTTP 503"),
        ({"gate": "gh issue list 2>/dev/null || exit 127", "gate_fail_open": False}, ""),
        ({"for_each": "gh issue list && echo a"}, "API rate limit exceeded (HTTP 403)"),
        ({"for_each": "gh issue list && echo a", "retries": 0}, "something else"),
    ],
)
def test_a_member_who_comes_later_takes_it(team, home, faulty, check, complaint):
    faulty("ann", complaint=complaint)
    ann, bob = team.of_two(command=WORK, **check)
    team.advance(hours=1)
    ann.turn(), hear_and_run(bob)
    assert done(home) == ["bob"]
    assert [run.as_shown.verdict for run in bob.runs()] == ["succeeded"]


@pytest.mark.slow
def test_a_gate_that_found_no_work_hands_nothing_back(team):
    ann, bob = team.of_two(command=WORK, gate='[ "$(git config routines.member)" = bob ]')
    team.advance(hours=1)
    assert (ann.turn(), bob.turn()) == ("skipped (gate)", "skipped (elsewhere)")


@pytest.mark.slow
def test_a_run_whose_retry_could_look_hands_nothing_back(team, home, faulty):
    faulty("ann", complaint="something else")
    ann, bob = team.of_two(command=WORK, for_each="gh issue list && echo a", retries=1)
    team.advance(hours=1), ann.turn()
    (home / "faulty-ann").unlink()
    team.advance(minutes=10)
    assert (ann.turn(), bob.turn()) == ("succeeded", "skipped (elsewhere)")
    assert not any(run.get("handed_back") for run in team.record()["lines"])


def skip_while_ann_looks(team, home, latch, ann, *others):
    (home / "slow-ann").touch()
    team.advance(hours=1)
    ann.start(), latch.wait()
    assert {other.turn() for other in others} == {"skipped (elsewhere)"}
    latch.open(), ann.turn()


@pytest.mark.slow
def test_one_of_those_who_skipped_it_takes_it_up_at_their_next_poll(team, home, faulty, latch):
    faulty("ann")
    ann, bob = team.of_two(**GATED)
    cat = team.member("cat")
    cat.join()
    skip_while_ann_looks(team, home, latch, ann, bob, cat)
    bob.poll(), cat.poll()
    bob.turn(), cat.turn(), hear_and_run(ann, bob, cat)
    assert done(home) == ["bob"]
    assert [member.runs()[-1].as_shown.verdict for member in (ann, bob, cat)] == ["succeeded"] * 3


@pytest.mark.slow
def test_two_faulty_members_try_it_once_each(team, home, faulty, latch):
    faulty("ann", "bob")
    ann, bob = team.of_two(**GATED)
    skip_while_ann_looks(team, home, latch, ann, bob)
    hear_and_run(bob, ann, bob, ann)
    assert [run["member"] for run in team.record()["lines"]] == ["ann", "bob"]


@pytest.mark.slow
def test_a_due_time_is_not_taken_up_after_catch_up(team, home, faulty, latch):
    faulty("ann")
    ann, bob = team.of_two(**GATED, catch_up="5m")
    skip_while_ann_looks(team, home, latch, ann, bob)
    team.advance(minutes=6), hear_and_run(bob)
    assert done(home) == []


@pytest.mark.slow
def test_the_next_commits_run_covers_those_that_were_handed_back(team, home, faulty):
    faulty()
    ann = team.of_one(**GATED, frequency=None, on_commit="origin/main")
    push_commit(ann, "First"), see_commits(team, ann), ann.turn()
    faulty("ann")
    push_commit(ann, "Second"), see_commits(team, ann), ann.turn()
    (home / "faulty-ann").unlink()
    team.advance(minutes=10)
    push_commit(ann, "Third"), see_commits(team, ann), ann.turn()
    _, *commits = (home / "told").read_text().splitlines()
    assert [commit.split()[1] for commit in commits] == ["Third", "Second"]


@pytest.mark.slow
def test_a_member_who_sees_the_commit_later_takes_it(team, home, faulty):
    faulty("ann")
    ann, bob = team.of_two(**GATED, frequency=None, on_commit="origin/main")
    push_commit(ann, "First")
    for member in (ann, bob):
        see_commits(team, member), member.turn()
    assert done(home) == ["bob"]


@pytest.mark.slow
def test_a_follower_that_was_left_to_the_firsts_machine_is_taken_up(team, home, faulty):
    faulty("ann")
    ann = team.of_one(command="true")
    ann.push(**GATED, name="next", after="job", frequency=None), ann.enable(name="next")
    bob = team.member("bob")
    bob.enable(name="next")
    team.advance(hours=1), ann.turn()
    hear_and_run(bob, ann, bob)
    assert done(home) == ["bob"]
