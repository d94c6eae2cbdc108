"""`decide` as a pure function: no store, no files and no clock."""

from datetime import UTC, date, datetime, timedelta

import pytest
from msgspec.structs import replace

from routines_runner.cadence.model import Cadence
from routines_runner.cadence.parse import parse_active_hours, parse_frequency
from routines_runner.definition.grants import grant_for
from routines_runner.models.choices import Choice
from routines_runner.models.decisions import RUNAWAY, End, Go, NeedsApproval, Wait
from routines_runner.models.fleet import Roster
from routines_runner.models.holds import Hold
from routines_runner.models.outcomes import Reason, failed
from routines_runner.models.routine import Approval, Permissions, Routine, Triggers
from routines_runner.models.runs import Cost, Request, Run
from routines_runner.models.switch import Switch
from routines_runner.models.triggers import Trigger
from routines_runner.scheduling.allocate import Conditions
from routines_runner.scheduling.budget import Budget
from routines_runner.scheduling.decide import Backlog, Facts, decide, obstacles

NOW = datetime(2027, 1, 4, 20, 0, tzinfo=UTC)
MIDNIGHT = datetime(2027, 1, 5, 0, 0, tzinfo=UTC)
MORNING = datetime(2027, 1, 5, 9, 0, tzinfo=UTC)
HOURLY = Triggers(Cadence("1h", "UTC", every=3600))
ROUTINE = Routine(name="job", body="Do it.", digest="a", triggers=HOURLY, engine="claude")
WIDER = replace(ROUTINE, permissions=Permissions.FULL)
SWITCH = Switch(
    project="p",
    routine="job",
    enabled_at=NOW,
    armed=HOURLY,
    declared=HOURLY,
    allowed=grant_for(ROUTINE),
    search_path="",
)
DUE = Run(
    project="p",
    routine="job",
    trigger=Trigger.SCHEDULE,
    occurrence="1",
    due_at=NOW,
    not_before=NOW,
    engine="claude",
)
EVENT = replace(DUE, trigger=Trigger.API)
MANUAL = replace(DUE, trigger=Trigger.MANUAL, caller="me")
CALM = Conditions(now=NOW, max_parallel=2, running=[], holds={}, roster=Roster(NOW))
PAUSED = replace(CALM, pause="Paused.")
SPENT = Budget(limit=1, spent=Cost(1), renews_at=MIDNIGHT)


def facts(**changes):
    return replace(Facts(run=DUE, routine=ROUTINE, switch=SWITCH, conditions=CALM), **changes)


def verdict(**changes):
    decision = decide(facts(**changes))
    return type(decision), decision.reason


def held(reason, until=MIDNIGHT, subject="claude"):
    return replace(CALM, holds={subject: Hold(subject, reason, "So.", NOW, until)})


def in_office_hours(frequency):
    cadence = replace(parse_frequency([frequency], "UTC"), active=parse_active_hours("09:00-17:00"))
    return replace(SWITCH, armed=Triggers(cadence))


def test_a_run_with_nothing_in_its_way_starts():
    assert decide(facts()) == Go()


def test_a_file_that_cannot_be_used_ends_the_run():
    invalid = failed(Reason.INVALID, "No.")
    assert decide(facts(routine=invalid)) == End(invalid)


@pytest.mark.parametrize("end", [{"until": date(2027, 1, 3)}, {"max_runs": 2}])
def test_a_routine_that_has_completed_starts_nothing(end):
    switch = replace(SWITCH, runs_made=2)
    assert verdict(routine=replace(ROUTINE, **end), switch=switch) == (End, Reason.DISABLED)


def test_a_run_waits_while_others_may_use_up_max_runs():
    decision = decide(facts(routine=replace(ROUTINE, max_runs=1), runs_begun=1))
    assert decision.until == NOW + timedelta(minutes=1)


def test_a_routine_may_ask_for_approval():
    assert decide(facts(routine=replace(ROUTINE, approval=Approval.REQUIRED))) == NeedsApproval()


def test_an_approved_run_is_not_asked_about_again():
    routine = replace(ROUTINE, approval=Approval.REQUIRED)
    run = replace(DUE, request=Request(approved=True))
    assert decide(facts(run=run, routine=routine, switch=replace(SWITCH, runaway=True))) == Go()


def test_one_event_too_many_needs_approval():
    assert decide(facts(run=EVENT, events_left=0)) == NeedsApproval(RUNAWAY)


def test_a_retry_is_no_new_event():
    assert decide(facts(run=replace(EVENT, attempts=1), events_left=0)) == Go()


def test_a_run_that_an_action_started_waits_where_another_is_skipped():
    owed = {"run": replace(DUE, trigger=Trigger.ACTION), "switch": None}
    full = {"routine": replace(ROUTINE, max_pending=1), "backlog": Backlog(waiting=1, begun=0)}
    assert verdict(**owed, budgets=(SPENT,)) == (Wait, Reason.BUDGET)
    assert verdict(**owed, unpriced="homemade") == (Wait, Reason.UNPRICED)
    assert verdict(**owed, **full) == (Wait, Reason.PENDING_REVIEW)


def test_a_pause_skips_a_due_time():
    assert verdict(conditions=PAUSED) == (End, Reason.PAUSED)


def test_an_event_waits_out_a_pause():
    assert verdict(run=EVENT, conditions=PAUSED) == (Wait, Reason.PAUSED)


@pytest.mark.parametrize("conditions", [PAUSED, held(Reason.AUTH)])
def test_a_persons_run_is_neither_paused_nor_held(conditions):
    assert decide(facts(run=MANUAL, switch=None, conditions=conditions)) == Go()


def test_a_due_time_waits_for_a_usage_limit():
    assert verdict(conditions=held(Reason.USAGE_LIMIT)) == (Wait, Reason.HELD)


def test_a_failed_login_skips_a_due_time():
    assert verdict(conditions=held(Reason.AUTH)) == (End, Reason.HELD)


def test_a_failed_login_is_tested_again_when_its_time_is_up():
    assert decide(facts(conditions=held(Reason.AUTH, until=NOW))) == Go()


def test_only_one_run_tests_a_failed_login():
    conditions = held(Reason.AUTH, until=NOW).after_starting(replace(DUE, routine="other"))
    assert verdict(conditions=conditions) == (End, Reason.HELD)


def test_a_free_fallback_gets_round_a_hold():
    run = replace(DUE, choices=(Choice("claude"), Choice("codex")))
    assert decide(facts(run=run, conditions=held(Reason.USAGE_LIMIT))) == Go()


def test_a_run_waits_for_its_routines_earlier_run():
    decision = decide(facts(conditions=replace(CALM, running=[EVENT])))
    assert decision == Wait("its earlier run to end (`concurrency: 1`)")


def test_a_run_waits_for_a_slot_in_the_pool():
    others = [replace(DUE, routine=name) for name in "ab"]
    decision = decide(facts(conditions=replace(CALM, running=others)))
    assert decision == Wait("a slot in the pool (`max_parallel = 2`)")


def test_a_file_that_asks_for_more_than_its_grant_is_skipped():
    assert verdict(routine=WIDER) == (End, Reason.CHANGED)


def test_a_run_for_later_is_held_to_its_own_grant():
    run = replace(DUE, trigger=Trigger.LATER, request=Request(allowed=SWITCH.allowed))
    assert verdict(run=run, routine=WIDER, switch=None) == (End, Reason.CHANGED)


def test_a_persons_run_needs_no_grant():
    assert decide(facts(run=MANUAL, routine=WIDER, switch=None)) == Go()


def test_a_spent_budget_skips_runs_until_it_renews():
    decision = decide(facts(budgets=(SPENT,)))
    assert (decision.reason, decision.until) == (Reason.BUDGET, MIDNIGHT)


def test_a_budget_with_something_left_lets_a_run_start():
    assert decide(facts(budgets=(replace(SPENT, spent=Cost(0.99)),))) == Go()


def test_a_kind_of_run_may_object():
    assert decide(facts(objection=Wait("its share"))) == Wait("its share")


def test_an_interval_waits_for_its_active_hours():
    assert decide(facts(switch=in_office_hours("1h"))).until == MORNING


def test_a_wall_clock_time_is_skipped_outside_its_active_hours():
    assert verdict(switch=in_office_hours("0 16 * * *")) == (End, Reason.INACTIVE_HOURS)


def test_every_obstacle_is_listed_in_the_order_in_which_they_decide():
    found = obstacles(facts(routine=WIDER, conditions=PAUSED, budgets=(SPENT,)))
    assert [obstacle.reason for obstacle in found] == [Reason.PAUSED, Reason.CHANGED, Reason.BUDGET]


@pytest.mark.parametrize(
    ("run", "backlog", "expected"),
    [
        (DUE, Backlog(waiting=2, begun=0), Go),
        (DUE, Backlog(waiting=2, begun=1), Wait),
        (DUE, Backlog(waiting=3, begun=0), End),
        (MANUAL, Backlog(waiting=3, begun=0), End),
        (EVENT, Backlog(waiting=3, begun=0), Wait),
    ],
)
def test_max_pending_skips_only_what_will_come_again(run, backlog, expected):
    routine = replace(ROUTINE, max_pending=3)
    assert type(decide(facts(run=run, routine=routine, backlog=backlog))) is expected
