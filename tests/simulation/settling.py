"""Stop all faults, let things settle, and check the promises that hold in the end."""

from datetime import timedelta

from tests.simulation import action_promises, deciding, events, people
from tests.simulation.promises import followers_of

_ROUNDS = 12
_FINISHED = ("done", "aside", "asking")


def settle(world):
    _stop_faults(world)
    _finish_what_is_under_way(world)
    world.do(events.wait, 120)
    _finish_what_is_under_way(world)
    for clone in world.clones.values():
        what_is_owed_has_been_done(world, clone)
        no_run_waits_for_nothing(world, clone)
        a_teammates_run_shows_as_it_went(world, clone)
        action_promises.nothing_waits_for_the_daemon(clone)
    each_event_of_the_team_is_accounted_for(world)
    _decide_the_requests(world)
    _work_off_the_items(world)


def _stop_faults(world):
    world.do(events.set_answers_lost, False)
    world.do(events.set_chat_down, False)
    world.do(events.set_gate, True)
    if world.mail_fault:
        world.do(events.set_mail_fault, "")
    for name, clone in world.clones.items():
        if clone.disk_is_full:
            world.do(events.set_disk_full, name, False)
        if not clone.is_online:
            world.do(events.set_online, name, True)
        if clone.is_broken:
            world.do(events.set_broken, name, False)


def do_chores(clone):
    """Take the daemon's turn, but let no due time come."""
    clone.take_turn(fires=False)


def _finish_what_is_under_way(world):
    for _ in range(100):
        before = _statuses(world)
        for name in world.clones:
            world.do(do_chores, name)
        busy = [clone for clone in world.clones.values() if clone.supervisors]
        if not busy and _statuses(world) == before:  # any change would wake a real daemon
            return
        for clone in busy:
            for _ in list(clone.supervisors):
                world.do(events.advance, clone.name, "succeed", "nothing")
    raise AssertionError("it never comes to rest")


def _statuses(world):
    return [run.status for clone in world.clones.values() for run in clone.runs.values()]


def what_is_owed_has_been_done(world, clone):
    for proposal in clone.proposals:
        spec = world.specs[proposal.routine[0]]
        if not spec.is_pushed or _has_namesakes(world, clone, spec):
            continue
        on_the_remote = world.remote_refs.get(f"refs/heads/{proposal.remote_branch}")
        if proposal.state == "pending":
            _is_delivered(world, clone, proposal, on_the_remote)
        elif proposal.state == "rejected":
            assert on_the_remote not in proposal.commits, f"it stays on the remote: {proposal}"
    for job in world.jobs:
        if job.clone == clone.name and world.specs[job.letter].notify:
            _has_been_posted(world, clone, job)


def _has_namesakes(world, clone, spec):
    """Whether clones that have not agreed with this one use the same branch on the remote."""
    others = {job.clone for job in world.jobs if job.letter == spec.letter and not job.is_try}
    return not spec.shared and bool(others - {clone.name})


def _is_delivered(world, clone, proposal, on_the_remote):
    tip = clone.refs.get(f"refs/heads/{proposal.branch}", proposal.commits[-1])
    is_made = on_the_remote and world.tokens_in(world.remote, on_the_remote) >= (
        world.tokens_in(clone.repo, tip) - world.memory.accepted
    )
    if is_made and world.specs[proposal.routine[0]].deliver == "pr":
        heads = [pull["head"] for pull in world.github.pulls if pull["state"] == "OPEN"]
        is_made = heads.count(proposal.remote_branch) == 1
    if is_made:
        return
    entries = [entry for entry in clone.json("inbox") if entry["branch"] == proposal.branch]
    said = " ".join(" ".join([entry["summary"], *entry["warnings"]]) for entry in entries)
    needs_a_person = "someone else's commits" in said or "has dropped" in said
    now = clone.ctx.store.proposals.get(proposal.id)
    has_been_reviewed = now is None or now.state != "pending"  # as `inbox` has just noticed
    assert needs_a_person or has_been_reviewed, f"it was never delivered: {proposal}\n{said}"


def _has_been_posted(world, clone, job):
    run = clone.runs[job.run]
    is_owed = run.succeeded and run.reason != "question" and not (run.thread or run.is_try)
    if not is_owed or job.token != f"{run.id}-{run.attempts}":
        return
    if any(job.token in post["message"] for path, post in world.posts if path == "/team"):
        return
    [message] = [each for each in clone.messages if (each.run, each.kind) == (run.id, "notify")]
    has_died = world.memory.killed or world.memory.a_sender_died
    is_in_doubt = has_died and message.is_in_doubt
    is_old = abs(world.now - message.created_at) > timedelta(days=1) or world.memory.clock_was_set
    is_shown = message.state == "failed"
    assert is_shown and (is_in_doubt or is_old), f"a message was never sent: {message}"


def no_run_waits_for_nothing(world, clone):
    for run in clone.runs.values():
        if run.status == "queued" and run.not_before <= world.now - timedelta(minutes=1):
            said = clone.routines("why", run.routine).out
            has_a_cause = "max_pending" in said
            is_behind_another = any(
                other.routine == run.routine and other.not_before > run.not_before
                for other in clone.runs.values()
                if not other.ended
            )
            assert has_a_cause or is_behind_another, f"it stays queued:\n{said}\n{run}"


def a_teammates_run_shows_as_it_went(world, clone):
    for row in clone.json("list"):
        last = row["last_run"]
        if last and last["member"] and clone.has_on(row["name"][0]):
            theirs = world.clones[last["member"]].runs.get(last["id"])
            if theirs and theirs.status == "failed" and not theirs.elsewhere:
                shown = clone.routines("list").out
                is_shown = "failed" in shown and last["member"] in shown
                assert is_shown, f"a teammate's failure does not show:\n{shown}"


def each_event_of_the_team_is_accounted_for(world):
    for name, run_id, letter in world.memory.fired_elsewhere:
        clone = world.clones[name]
        letters = (letter, world.specs[letter].after)
        has_stayed = all((name, each) not in world.memory.disabled for each in letters)
        is_as_it_was = all(not world.specs[each].renames and clone.has_on(each) for each in letters)
        if has_stayed and is_as_it_was:
            assert followers_of(clone, run_id, letter), f"an event of the team vanished: {run_id}"


def _decide_the_requests(world):
    """Accept all that waits. Doubts come first, since they hold up the teammates' copies."""
    waiting = [
        (not message.action.doubts, name, label)
        for name, clone in world.clones.items()
        for label, message in clone.requests.items()
    ]
    for _, name, label in sorted(waiting):
        clone = world.clones[name]
        if label not in clone.requests:
            continue
        was_done = any(deed.label == label for deed in world.deeds)
        if was_done and clone.requests[label].action.needs_a_look:
            world.do(deciding.reject_action, name, label)
        else:
            world.do(deciding.accept_action, name, label)
        action_promises.what_was_accepted_is_done(world, clone, label)
    if waiting:
        _finish_what_is_under_way(world)


def _work_off_the_items(world):
    """Let the routines go on until no item is left that one of them has listed."""
    for _ in range(_ROUNDS):
        left = _items_left(world)
        if not left:
            return
        _put_right(world, {(name, letter) for name, letter, _ in left})
        world.do(events.wait, 24 * 60)
        for name, letter in sorted({(name, letter) for name, letter, _ in left}):
            world.do(people.pull_and_push, name)  # a follower may have listed an unpushed commit
            world.do(people.trigger, name, letter)
            _finish_what_is_under_way(world)
    stuck = [each for each in _items_left(world) if not _is_visibly_refused(world, *each[:2])]
    assert not stuck, f"items have vanished: {stuck}"


def _items_left(world):
    done = {_whose(world, job) for job in world.jobs if not job.is_try and job.ending != "fail"}
    left = set()
    for listing in world.listings:
        clone = world.clones[listing.clone]
        letter = listing.routine[0]
        run = clone.runs.get(listing.run)
        is_odd = listing.item in world.tickets and "text" not in (world.tickets[listing.item] or "")
        if run is None or run.is_try or is_odd or _whose(world, listing) in done:
            continue
        if clone.names[letter] != world.specs[letter].name or world.specs[letter].is_broken:
            continue
        states = [r.state for r in clone.items if (r.routine[0], r.item) == (letter, listing.item)]
        if not any(state in (*_FINISHED, "claimed") for state in states):
            left.add((listing.clone, letter, listing.item))
    return left


def _whose(world, entry):
    letter = entry.routine[0]
    return "team" if world.specs[letter].shared else entry.clone, letter, entry.item


def _put_right(world, routines):
    """Do what the owner would, who is told that a listing is at fault, or that reviews wait."""
    for name, letter in sorted(routines):
        if world.specs[letter].max_pending:
            for proposal in [p for p in world.clones[name].pending if p.routine[0] == letter]:
                world.do(people.reject, name, letter, proposal.item)
        if events.has_odd_tickets(world) and _is_visibly_refused(world, name, letter):
            world.do(events.close_odd_tickets)


def _is_visibly_refused(world, name, letter):
    own = [run for run in world.clones[name].runs.values() if run.routine[0] == letter]
    listings = [run for run in own if not run.item_id and not run.is_try]
    return bool(listings) and (listings[-1].status == "failed" or listings[-1].reason == "missing")
