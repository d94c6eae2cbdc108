"""What a person says of an answer is counted, and a reason reaches later runs."""

from datetime import timedelta

import pytest

from routines_runner.system import clock


def answer(world, text="News.", **result):
    world.run_once(answer=text, **result)
    return world.runs()[-1].id


def stats(repo):
    [row] = repo.json("stats")
    return row


@pytest.fixture(autouse=True)
def armed(world):
    world.now = clock.now() - timedelta(days=8)
    world.arm()


def test_accept_and_reject_count_answers_as_useful_or_not(world, repo):
    for verb in ("accept", "accept", "reject"):
        repo.routines(verb, answer(world))
    assert (stats(repo)["useful"], stats(repo)["not_useful"]) == (2, 1)
    assert "2 of 3" in repo.routines("stats").out


def test_a_verdict_takes_the_answer_out_of_the_inbox(world, repo):
    repo.routines("reject", answer(world))
    assert repo.json("inbox") == []


def test_an_answer_takes_a_verdict_after_it_was_read(world, repo):
    run = answer(world)
    repo.routines("show", run)
    repo.routines("accept", run)
    assert stats(repo)["useful"] == 1


def test_a_second_verdict_replaces_the_first(world, repo):
    run = answer(world)
    repo.routines("accept", run)
    repo.routines("reject", run)
    assert (stats(repo)["useful"], stats(repo)["not_useful"]) == (0, 1)


def test_a_reason_that_is_too_long_changes_nothing(world, repo):
    run = answer(world)
    assert "2,000 characters" in repo.routines("reject", run, "--reason", "x" * 2001, code=2).err
    assert len(repo.json("inbox")) == 1


def test_one_entry_is_marked_as_read_with_no_verdict(world, repo):
    first, second = answer(world), answer(world)
    assert [entry["id"] for entry in repo.json("inbox", "--read", first)] == [second]
    assert (stats(repo)["useful"], stats(repo)["not_useful"]) == (0, 0)


def test_what_awaits_a_decision_cannot_be_marked_as_read(world, repo):
    world.arm(approval="required")
    world.advance(hours=1)
    [entry] = repo.json("inbox")
    assert "awaits your decision" in repo.routines("inbox", "--read", entry["id"], code=2).err


def test_stats_has_a_total_of_several_routines(world, repo):
    repo.routines("accept", answer(world, cost=1.5))
    repo.routine("other", command="false")
    repo.trigger("other")
    total = repo.routines("stats").out.splitlines()[-1]
    assert total.split("\t") == ["Total", "2", "50%", "0", "", "$1.50", "0", "0", "", "1 of 1"]


def test_stats_points_out_answers_that_nobody_reads(world, repo):
    for _ in range(3):
        answer(world, cost=0.5)
    said = repo.routines("stats").err
    assert "Nobody has read the last 3 answers of job" in said
    assert "they cost $1.50. `routines disable job` switches it off." in said


def test_reading_the_latest_answer_shows_that_a_routine_has_a_reader(world, repo):
    runs = [answer(world) for _ in range(4)]
    repo.routines("show", runs[-1])
    assert not stats(repo)["nobody_reads"]


def test_answers_that_go_to_a_channel_may_be_read_there(world, repo, listener):
    world.arm(notify="team")
    for _ in range(3):
        answer(world)
    assert not stats(repo)["nobody_reads"]


def test_answers_of_the_last_days_are_not_held_against_a_routine(repo):
    repo.routine("fresh", command="echo News")
    for _ in range(3):
        repo.trigger("fresh")
    assert not stats(repo)["nobody_reads"]
