"""The promises about actions, after every step and in the end.

A key begins with its routine's letter and, unless that is shared, its clone's name. So a label
names one piece of work in the whole world.
"""

from collections import Counter
from dataclasses import dataclass, field


@dataclass
class Verdicts:
    """What people have said of the requests."""

    accepted: set = field(default_factory=set)  # labels with the text that they saw, or wrote
    accepted_again: Counter = field(default_factory=Counter)  # labels, while in doubt
    called_done: set = field(default_factory=set)  # labels, while in doubt
    closed_on: set = field(default_factory=set)  # clones with labels, by `reject`
    closed_for_all: set = field(default_factory=set)  # labels, by a `reject` that the team heard


def check(world, before, ended):
    clone = before.clone
    for deed in Counter(world.deeds) - Counter(before.deeds):
        a_key_is_done_once(world, deed)
        nothing_declined_is_done(world, deed)
        nothing_is_done_unasked(world, deed)
    for message in clone.requests.values():
        only_a_success_asks(world, message.channel, _jobs_of(world, message.run))
    a_closed_key_never_returns(world, clone)
    what_counts_as_done_was_done(world, clone)
    for run in ended:
        a_run_is_heard(world, before, run)


def a_key_is_done_once(world, deed):
    deeds = [each for each in world.deeds if each.label == deed.label]
    assert len(deeds) <= 1 + world.verdicts.accepted_again[deed.label], f"done again: {deeds}"


def nothing_declined_is_done(world, deed):
    verdicts = world.verdicts
    is_closed = (deed.clone, deed.label) in verdicts.closed_on
    assert not is_closed and deed.label not in verdicts.closed_for_all, f"declined, yet: {deed}"


def nothing_is_done_unasked(world, deed):
    if (deed.label, deed.text) in world.verdicts.accepted:
        return
    assert world.spec_of(deed.label).send == "auto", f"nobody accepted it: {deed}"
    own = [job for job in world.jobs if (job.clone, job.text) == (deed.clone, deed.text)]
    only_a_success_asks(world, deed.label, own)


def only_a_success_asks(world, label, jobs):
    asking = [job for job in jobs if job.label == label and job.text != "withdrawn"]
    assert any(_counts(world, job) for job in asking), f"no success asked for it: {label}, {jobs}"


def _counts(world, job):
    """Whether the job was the last attempt of a real run that succeeded."""
    run = world.clones[job.clone].runs[job.run]
    is_the_last = job.token == f"{run.id}-{run.attempts}"
    return is_the_last and run.succeeded and job.ending != "fail" and not job.is_try


def a_closed_key_never_returns(world, clone):
    for label in clone.requests:
        assert (clone.name, label) not in world.verdicts.closed_on, f"it has returned: {label}"


def what_counts_as_done_was_done(world, clone):
    done = {deed.label for deed in world.deeds} | world.verdicts.called_done
    for message in clone.messages:
        if message.errand and message.state == "sent":
            assert message.channel in done, f"it counts as done, and is not: {message}"


def a_run_is_heard(world, before, run):
    """What a run asks for is open or closed, and what it withdraws is not open."""
    clone = before.clone
    for job in _jobs_of(world, run.id):
        if not job.label or job.clone != clone.name or not _counts(world, job):
            continue
        if any("has that key" in warning for warning in run.warnings):
            continue
        message = clone.requests.get(job.label)
        if message and message.action.doubts:
            continue  # it may be done already, so it stays as it is
        if job.text == "withdrawn":
            assert message is None, f"it was not withdrawn: {job}"
        elif message:
            assert message.body == job.text, f"its request was not updated: {job}"
        else:
            assert job.label in clone.closed_keys, f"its request has vanished: {job}"


def nothing_waits_for_the_daemon(clone):
    """With no faults left, a request is still open only if it waits for a person, who sees it."""
    if not clone.requests:
        return
    shown = {entry["id"] for entry in clone.json("inbox")}
    for message in clone.requests.values():
        assert message.entry_id in shown, f"it is neither done nor shown: {message}"
        is_held_up = "has begun to do it" in (message.error or "")  # by a teammate's doubt
        assert message.state == "draft" or is_held_up, f"it was not tried again: {message}"


def what_was_accepted_is_done(world, clone, label):
    """Call it when a person has accepted it, with no faults left."""
    is_done = any(deed.label == label for deed in world.deeds)
    is_declined = any(label == each for _, each in world.verdicts.closed_on)
    message = clone.requests.get(label)
    if message is None:
        assert is_done or is_declined, f"it was accepted, and is not done: {label}"
    else:
        is_excused = message.error and _needs_more_of_a_person(world, clone, message)
        assert is_excused, f"it was accepted, and still waits: {message.error}: {message}"


def _needs_more_of_a_person(world, clone, message):
    """Whether they have yet to join the team, follow a rename, or see to what it starts."""
    spec = world.spec_of(message.channel)
    if spec.shared and "only a member" in message.error:
        return not clone.has_on(spec.letter)
    if spec.shared and "routines rename" in message.error:
        return clone.names[spec.letter] != spec.name
    if not message.channel.startswith("fix"):
        return False
    has_no_room = "runs queued" in message.error
    is_renamed = "there is no routine" in message.error and world.specs[spec.starts].renames
    return has_no_room or is_renamed or "retries" in message.error  # the typo


def _jobs_of(world, run_id):
    return [job for job in world.jobs if job.run == run_id]
