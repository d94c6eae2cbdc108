"""A teammate's run shows with its real outcome, and says who took it."""

import pytest

from routines_runner.mcp import tools
from routines_runner.operations import switches
from routines_runner.system import clock, daemon_ipc, locks
from routines_runner.views import teams
from routines_runner.web.site import routine_url, run_url
from tests.web.serving import serving, words


@pytest.fixture
def bob(team):
    """Ann's run has failed, and Bob has heard of it."""
    ann, bob = team.of_two(command="false", retries=0)
    team.advance(hours=1)
    ann.turn(), bob.turn()
    return bob


def test_the_commands_show_a_teammates_failure(bob):
    [run] = bob.runs()
    assert "failed (error)" in (listed := bob.routines("list").out) and "(ann)" in listed
    for command in (["history"], ["why", "job"], ["show", "job"], ["show", run.id]):
        shown = bob.routines(*command).out
        assert "failed (error)" in shown and "ann took it." in shown, command
        assert "skipped" not in shown, command


def test_stats_count_a_teammates_failure(bob):
    [row] = bob.json("stats")
    assert (row["runs"], row["failed"], row["skipped"], row["agent_runs"]) == (1, 1, 0, 0)


def test_json_keeps_the_skip_beside_the_real_outcome(bob):
    [run] = bob.json("history", "--status", "failed")
    assert (run["status"], run["reason"], run["member"]) == ("skipped", "elsewhere", "ann")
    assert run["member_outcome"] == {"status": "failed", "reason": "error", "summary": ""}


def test_the_pages_show_a_teammates_failure(bob):
    [run] = bob.runs()
    with bob.machine(), serving() as stranger:
        user = stranger.logged_in()
        for url in ("/", "/week"):
            assert "failed (ann)," in user.get(url).text, url
        for url in (routine_url(run.project, "job"), run_url(run.id)):
            shown = words(user.get(url))
            assert "failed · error" in shown and "took it." in shown, url


def test_what_shows_the_teams_runs_says_since_when_it_has_not_been_heard(team, bob):
    notice = "The team of bob has not been heard since"
    with team.offline():
        bob.poll()
    for command in ("list", "history", "stats"):
        assert notice in bob.routines(command).err, command
    with bob.machine(), serving() as stranger:
        user = stranger.logged_in()
        for url in ("/", "/week"):
            assert notice in words(user.get(url)), url


def test_with_no_daemon_all_that_shows_a_shared_routine_says_how_old_that_is(team):
    team.advance(hours=-2)
    ann = team.of_one(command="true")
    notice = f"The team of ann has not been heard since {clock.stamp(team.now)} (2h ago)"
    for command in ("inbox", "why job", "show job", "list", "history", "stats"):
        assert ann.routines(*command.split()).err.count(notice) == 1, command
    with ann.ctx() as ctx:
        answers = [tools.list_routines(ctx), tools.read_inbox(ctx), tools.read_history(ctx)]
        answers.append(tools.show_routine(ctx, "job"))
    assert all("has not been heard since" in answer["notice"] for answer in answers)
    with ann.machine(), serving() as stranger:
        user = stranger.logged_in()
        for url in ("/inbox", routine_url(ctx.project.id, "job")):
            assert notice in words(user.get(url)), url


def test_a_routine_that_is_not_shared_gets_no_word_of_the_team(team):
    ann = team.of_one(command="true")
    ann.routine("own", command="true")
    assert "team" not in ann.routines("why", "own").err


def test_with_a_daemon_the_age_is_given_only_once_it_has_missed_its_polls(team):
    def notices():
        with ann.ctx() as ctx:
            return len(teams.unheard([ctx]))

    ann = team.of_one(command="true")
    team.advance(minutes=10)
    with ann.machine(), locks.try_lock(daemon_ipc.lock_file()):  # as a daemon holds it
        after_a_sleep = notices()
        ann.poll()
        assert (after_a_sleep, notices()) == (1, 0)


def test_a_member_who_leaves_still_hears_how_the_run_under_way_ends(team, latch):
    ann, bob = team.of_two(command=latch.command)
    team.advance(hours=1)
    ann.start(), latch.wait(), bob.turn()
    with bob.ctx() as ctx:
        switches.disable(ctx, "job")
    latch.open(), ann.turn(), bob.poll()
    assert bob.runs()[0].as_shown.succeeded


@pytest.mark.slow
def test_a_pass_of_verify_counts_only_where_it_was_seen_and_until_a_teammate_adds_more(team):
    def verified(member):
        return member.json("inbox")[0]["verified"]

    ann, bob = team.of_two(command="echo x >> a", worktree=True, deliver="push", verify="true")
    seen = []
    for first, second in ((ann, bob), (bob, ann)):
        team.advance(hours=1)
        first.turn(), second.turn()
        seen.append((verified(ann), verified(bob)))
    assert seen == [("passed", "none"), ("stale", "passed")]


@pytest.mark.parametrize("verdict", ["accept", "reject"])
def test_a_proposal_that_a_teammate_has_reviewed_leaves_its_authors_inbox(team, verdict):
    ann, bob = team.of_two(command="echo x >> a; echo Added", worktree=True, deliver="push")
    team.advance(hours=1), ann.turn()
    bob.git("pull", "-q"), bob.routines(verdict, "job"), ann.poll()
    assert ann.json("inbox") == []
