"""The rules of a claim, with no git."""

import json
import random

import pytest
from msgspec.structs import replace

from routines_runner.models.outcomes import Status
from routines_runner.models.records import ItemState
from routines_runner.team import record as records
from routines_runner.team.claims import (
    Bid,
    Busy,
    Lost,
    Taken,
    as_seen,
    is_too_late,
    objection,
    with_claim,
)
from routines_runner.team.record import (
    EMPTY,
    Member,
    Memory,
    SharedItem,
    SharedProposal,
    TeamRun,
    trimmed,
)

NOON, HOUR, TIMEOUT = 1_800_000_000, 3600, 600


def bid(number, due=None, now=NOON, member="ann", item="", **fields):
    team_run = TeamRun(
        run=f"{number:010x}",
        member=member,
        trigger="schedule",
        occurrence=due and str(due),
        item=item,
        due_at=due or now,
        started_at=now,
        expires_at=now + TIMEOUT,
    )
    return Bid(team_run, due_time=due, claims_item=bool(item), **fields)


def ended(record, status=Status.SUCCEEDED):
    *earlier, last = record.runs
    return trimmed(replace(record, runs=(*earlier, replace(last, status=status))))


def test_a_due_time_is_one_members_and_stays_theirs_through_a_retry():
    record = with_claim(EMPTY, bid(1, NOON), NOON)
    assert objection(record, bid(2, NOON), NOON) == Taken("ann took it.", record.runs[0])
    retry = bid(1, NOON, now=NOON + 60)
    assert objection(record, retry, NOON + 60) is None
    [team_run] = with_claim(record, retry, NOON + 60).runs
    assert (team_run.started_at, team_run.expires_at) == (NOON, NOON + 60 + TIMEOUT)


def test_a_vanished_owner_blocks_until_its_time_limit_and_cannot_come_back():
    record = with_claim(EMPTY, bid(1, NOON), NOON)
    fast_clock, later = NOON + TIMEOUT + 299, NOON + HOUR
    assert objection(record, bid(2), fast_clock) == Busy(record.runs[0])
    assert objection(record, bid(2, concurrency=2), fast_clock) is None
    assert as_seen(record.runs[0], later).reason == "interrupted"
    assert isinstance(objection(record, bid(2, NOON), later), Taken)
    assert objection(record, bid(1, NOON), later) is None  # nobody has gone on without it yet
    assert objection(record, bid(2, later), later) is None
    assert objection(with_claim(record, bid(2, later), later), bid(1, NOON), later) == Lost()


def test_an_owner_is_too_late_also_when_the_team_has_forgotten_its_claim():
    later = NOON + 1000 * HOUR
    claim = bid(1, NOON).claim
    record = with_claim(EMPTY, bid(1, NOON), NOON)
    assert not (is_too_late(record, claim, later) or is_too_late(EMPTY, claim, later))
    for hour in range(1, 102):
        now = NOON + hour * HOUR
        record = ended(with_claim(record, bid(1 + hour, now, now), now))
        assert is_too_late(record, claim, later)
    assert record.find_run(claim.run) is None


def test_a_clock_that_is_a_year_ahead_does_not_stop_the_team():
    wrong = NOON + 365 * 24 * HOUR
    record = with_claim(EMPTY, bid(1, wrong, now=wrong), wrong)
    assert objection(record, bid(2, NOON), NOON) is None


def test_an_item_is_taken_while_it_runs_and_once_it_is_finished():
    record = with_claim(EMPTY, bid(1, item="a"), NOON)
    assert objection(record, bid(2, item="a", concurrency=2), NOON) == Taken("ann took this item.")
    assert objection(record, bid(2, item="b", concurrency=2), NOON) is None
    record = ended(record, Status.FAILED)
    assert objection(record, bid(2, item="a"), NOON) is None
    record = replace(record, memory=Memory(items={"a": SharedItem(ItemState.DONE)}))
    assert objection(record, bid(2, item="a"), NOON) == Taken(
        "ann has dealt with this item (done)."
    )


def test_an_item_stays_done_when_newer_ones_crowd_it_out_unless_it_was_opened_again():
    def crowded(record, **items):
        newer = {f"{len(record.memory.older_items)}-{n}": done for n in range(2000)}
        return trimmed(replace(record, memory=replace(record.memory, items=items | newer)))

    done = SharedItem(ItemState.DONE)
    record = crowded(EMPTY, a=done, b=done)
    assert isinstance(objection(record, bid(1, item="a"), NOON), Taken)
    assert crowded(record, b=SharedItem(ItemState.OPEN)).memory.done_long_ago("abc") == {"a"}


def test_the_fullest_record_can_be_read_and_a_larger_one_is_never_written():
    def text(length, number=0):
        return chr(0x1F300 + number % 500) + chr(0x1F300 + number // 500) * (length - 1)

    hash, words = "f" * 64, ["\U00020000" * 99 + chr(0x20000 + n) for n in range(200)]
    said = {"item": text(200), "summary": text(300)}
    team_run = replace(bid(1).claim, member=text(200), trigger=words[0], reason=words[0], **said)
    proposal = SharedProposal(
        tip=hash, bases=(hash,) * 20, run="a" * 61, updated_at=NOON, reason=text(2000), **said
    )
    memory = Memory(
        texts=dict.fromkeys(words[:10], text(16 * 1024)),
        items={text(200, n): SharedItem(ItemState.ASKING, 1000) for n in range(2000)},
        proposals={f"{n:061}": proposal for n in range(230)},
        older_items=("f" * 12,) * 50_000,
    )
    members = dict.fromkeys(words[:100], Member(text(200)))
    record = replace(
        EMPTY, members=members, runs=(team_run,) * 100, news=tuple(words), memory=memory
    )
    assert records.encode(record)
    with pytest.raises(records.RecordError, match="over 8 MB"):
        records.encode(replace(record, runs=(team_run,) * 1000))


@pytest.mark.parametrize("seed", range(3))
def test_no_due_time_runs_twice_whatever_the_clocks_and_however_long_a_member_sleeps(seed):
    dice, record, ran, number = random.Random(seed), EMPTY, [], 0
    skews = {"ann": 0, "bob": 240, "cy": -240}
    for minute in range(400):
        for member, skew in dice.sample(sorted(skews.items()), 3):
            now, number = NOON + 60 * minute + skew, number + 1
            # One that has slept may still have a run queued from long before the record's runs.
            due = now - 60 * dice.choice([0, 0, 0, 1, 30, 300])
            offer = bid(number, due, now, member)
            if dice.random() < 0.6 and objection(record, offer, now) is None:
                record = ended(with_claim(record, offer, now))
                ran.append(due)
    assert len(ran) == len(set(ran)) > 150
    assert (len(record.runs), len(record.due_times)) == (100, 20)
    assert records.decode(records.encode(record).encode()) == record


def test_trimming_keeps_claims_questions_and_real_runs_before_skips():
    runs = [replace(bid(n).claim, status=Status.SUCCEEDED, asking=n == 1) for n in range(1, 150)]
    skips = [replace(bid(n).claim, status=Status.SKIPPED) for n in range(200, 400)]
    kept = trimmed(replace(EMPTY, runs=(bid(0).claim, *runs, *skips))).runs
    assert [int(team_run.run, 16) for team_run in kept] == [0, 1, *range(62, 150), *range(390, 400)]


@pytest.mark.parametrize(
    "fields",
    [
        '"x": ',
        pytest.param('"x": ' + "[" * 100_000, id="deep"),
        r'"members": {"a": {"name": "\u001b[2J"}}',
        '"due_times": [1e300]',
        '"commit": "--upload-pack=x"',
        '"memory": {"items": {"a\\nb": ["done"]}}',
    ],
)
def test_a_damaged_or_hostile_record_is_refused(fields):
    with pytest.raises(records.RecordError, match="is damaged"):
        records.decode(f'{{"format": 1, {fields}}}'.encode())


def handed_back_at_noon():
    record = ended(with_claim(EMPTY, bid(1, NOON), NOON), Status.SKIPPED)
    return replace(record, runs=(replace(record.runs[0], handed_back=True),))


def test_a_due_time_that_was_handed_back_is_taken_only_once():
    record = handed_back_at_noon()
    assert objection(record, bid(2, NOON), NOON) is None
    record = ended(with_claim(record, bid(2, NOON, member="bob"), NOON))
    assert objection(record, bid(3, NOON), NOON) == Taken("bob took it.", record.runs[1])
    without_bobs_run = replace(record, runs=record.runs[:1])
    assert isinstance(objection(without_bobs_run, bid(3, NOON), NOON), Taken)


def test_a_later_due_time_stands_for_one_that_was_handed_back():
    later = NOON + HOUR
    record = ended(with_claim(handed_back_at_noon(), bid(2, later, later), later))
    assert isinstance(objection(record, bid(3, NOON), later), Taken)


def test_to_an_older_release_a_due_time_that_was_handed_back_is_still_taken():
    written = json.loads(records.encode(handed_back_at_noon()))
    assert written["format"] == 1
    del written["lines"][0]["handed_back"]  # which that release passes over
    as_read = records.decode(json.dumps(written).encode())
    assert isinstance(objection(as_read, bid(2, NOON), NOON), Taken)
