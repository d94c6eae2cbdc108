"""The seventh promise: what `why` and `list` say will happen next is what happens."""

from datetime import datetime, timedelta

from tests.simulation import events

# What `why` must have said, for a due time of a routine that is on to end like this.
_FORETOLD_BY = {
    "waiting": "approv",
    "pending-review": "until you have reviewed",
    "overlap": "Run ",
    "budget": "budget",
}
_UNFORESEEABLE = ("gate", "elsewhere")


def check_forecast(clone, letter):
    """Ask what is to come, wait for it, and compare. Nothing may be wrong or under way."""
    world = clone.world
    name = clone.names[letter]
    world.pass_time(timedelta(minutes=1))  # a hold on the machine is looked at again
    clone.take_turn()
    if clone.supervisors:
        return
    row = next((row for row in clone.json("list") if row["name"] == name), None)
    if row is None:
        return
    said = clone.routines("why", name).out
    next_hour = world.now.replace(minute=0, second=0) + timedelta(hours=1)
    due = datetime.fromisoformat(row["next_run"]) if row["next_run"] else next_hour
    world.pass_time(due - world.now)
    run = _see_due_time_through(clone, name, due)
    has_started = bool(run and run.attempts)
    if row["state"] != "on" or not row["next_run"]:
        assert not has_started, f"it ran, though `list` said {row}"
        return
    assert run, f"nothing came of {due}, though `list` said {row}"
    if _FORETOLD_BY["pending-review"] in said:
        assert not any(job.run == run.id for job in world.jobs), f"it ran, though:\n{said}"
    if row["next_run_needs"] == "approval":
        assert not has_started, f"it ran, though `list` said {row}"
    if has_started or run.reason in _UNFORESEEABLE or run.status == "queued":
        return
    if world.specs[letter].shared and run.reason == "overlap":
        return  # a teammate's run, which may have ended by then
    word = _FORETOLD_BY.get(run.reason or run.status)
    assert word and word in said, f"{run.verdict} was not foretold: {run.summary}\n{said}"


def _see_due_time_through(clone, name, due):
    """Return the due time's run, once it has got as far as its job."""
    clone.take_turn()
    for run in clone.ctx.store.runs.all():
        if (run.routine, run.trigger, run.due_at) == (name, "schedule", due) and run.due_count:
            break
    else:
        return None
    for which, supervisor in enumerate(clone.supervisors):
        if supervisor.run.id == run.id:
            events.advance(clone, which=which)
            break
    return clone.ctx.store.runs.twin(run)  # its id may now be a teammate's
