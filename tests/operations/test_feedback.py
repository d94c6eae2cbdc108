"""What a person says of an answer is counted, and a reason reaches later runs."""

import os
import re
from datetime import timedelta

import pytest

from routines_runner.system import clock
from tests.kinds.test_questions import next_prompt, owners_words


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


def test_a_reason_is_the_owners_instruction_to_later_runs(world, repo):
    repo.routines("reject", answer(world), "--reason", "Leave out the bots.")
    told = next_prompt(repo)
    assert "1. An answer, which was not useful: So." in told
    assert owners_words(told) == ["1. Leave out the bots."]


def test_a_reason_that_an_agent_typed_is_only_data(world, repo):
    os.environ["CLAUDECODE"] = "1"
    repo.routines("reject", answer(world), "--reason", "Leave out the bots.")
    told = next_prompt(repo)
    assert "Leave out the bots." in told and owners_words(told) == []


def test_only_the_last_five_reasons_are_told(world, repo):
    for number in range(7):
        repo.routines("reject", answer(world), "--reason", f"Reason {number}")
    assert re.findall(r"Reason (\d)", next_prompt(repo)) == list("65432")


def test_a_reason_is_taken_back_with_its_verdict(world, repo):
    run = answer(world)
    repo.routines("reject", run, "--reason", "Too long.")
    repo.routines("accept", run)
    assert "turned down" not in next_prompt(repo)


def test_the_reason_for_denying_a_run_is_told_as_that(world, repo):
    world.arm(approval="required")
    world.advance(hours=1)
    repo.routines("reject", "job", "--reason", "Not on Mondays.")
    assert "1. A run, which was not allowed to start" in next_prompt(repo)


def test_a_reply_that_fails_leaves_the_answer_in_the_inbox(repo):
    repo.routine("news", command='eval "${ROUTINE_REPLY:-echo News}"')
    first = repo.trigger("news")["id"]
    failed = repo.json("reply", first, "exit 1", code=1)["id"]
    assert [entry["id"] for entry in repo.json("inbox")] == [failed, first]


def test_a_reply_that_succeeds_takes_the_place_of_all_before_it(repo):
    repo.routine("news", command='eval "${ROUTINE_REPLY:-echo News}"')
    repo.trigger("news")
    repo.json("reply", "news", "exit 1", code=1)
    last = repo.json("reply", "news", "echo More")["id"]
    assert [entry["id"] for entry in repo.json("inbox")] == [last]
