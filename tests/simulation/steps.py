"""Which steps can be taken in a world, and how likely each is.

To add one, write it in `people.py`, `deciding.py` or `events.py`, and yield it here with its weight
and the choices for each of its arguments.
"""

from tests.simulation import deciding, events, people, sequences
from tests.simulation.forecast import check_forecast
from tests.simulation.supervisors import Stop

_ENDINGS = ["succeed"] * 5 + ["fail"] * 2 + ["ask"]
_CHANGES = ["own"] * 3 + ["contested", "nothing"]
_PAUSES = [Stop(n) for n in (0, 2, 5, 9, 14, 20, 30)]
_PAUSES += [Stop(n, from_job=True) for n in (0, 0, 0, 1, 1, 1, 3, 6, 10, 15, 20, 30, 45)]
_PAUSES += [Stop(n, from_record=True) for n in (0, 0, 1, 1, 3, 8)]
_DEATHS = [Stop(n, dies=True) for n in range(40)]
_DEATHS += [Stop(n, from_job=True, dies=True) for n in (*range(15), *range(100))]
_DEATHS += [Stop(n, from_record=True, dies=True) for n in range(25)]
_REQUESTS = [
    f"{manner} {action} {topic}"
    for manner in ("ask", "ask", "ask", "repeat", "withdraw")
    for action in ("mail", "fix")
    for topic in "uvwxxyz"
]
_MAIL_FAULTS = ["refuses", "busy", "busy", "dies-before", "dies-after"]
_MOMENTS = range(10)
_SHOWING = [("inbox",), ("inbox",), ("list",), ("stats",), ("history",)]


def possible(world):
    """Yield a weight, a step, and a list of choices for each of the step's arguments."""
    yield from _everywhere(world)
    for clone in world.clones.values():
        for weight, step, *choices in _on(clone):
            if all(choices):
                yield weight, step, [clone.name], *choices


def take(world, step, *arguments):
    if sequences.is_a_sequence(step):
        step(world, *arguments)
    else:
        world.do(step, *arguments)


def _everywhere(world):
    specs = world.specs.values()
    yield 6, events.wait, [1, 2, 10, 40, 70, 200, 24 * 60]
    yield 1, events.set_clock, [-30, -2, 2, 30]
    if any(spec.for_each == "tickets" for spec in specs):
        yield 4, events.open_tickets, [1, 1, 2, 6]
        if events.has_odd_tickets(world):
            yield 4, events.close_odd_tickets
        else:
            yield 1, events.open_odd_ticket, ["blank id", "deep"]
    if any(spec.gate == "switch" for spec in specs):
        yield _toggle(events.set_gate, (world.folder / "no-work").exists(), fault=False)
    if any(spec.is_pushed or spec.shared for spec in specs):
        yield _toggle(events.set_answers_lost, world.loses_answers)
    if any(spec.notify for spec in specs):
        yield _toggle(events.set_chat_down, world.chat.status != 200)
    if world.mail_fault:
        yield 4, events.set_mail_fault, [""]
    elif any(spec.send for spec in specs):
        yield 3, events.set_mail_fault, _MAIL_FAULTS


def _toggle(step, has_fault, fault=True):
    """A fault is more likely to end than to begin. `fault` is the argument that begins it."""
    if has_fault:
        return 5, step, [not fault]
    return 2, step, [fault]


def _on(clone):
    yield from _machine(clone)
    yield from _faults(clone)
    yield from _runs(clone)
    yield from _review(clone)
    yield from _actions(clone)
    yield from _switches(clone)
    yield from _repository(clone)


def _machine(clone):
    which = list(range(len(clone.supervisors)))
    has_work = any(run.status in ("queued", "running") for run in clone.runs.values())
    yield (30 if has_work and not which else 4), events.take_turn
    yield (2 if which else 10), events.next_hour
    yield 50, events.advance, _ENDINGS, _CHANGES, [None], which, _REQUESTS
    yield 20, events.advance, _ENDINGS, _CHANGES, _PAUSES, which, _REQUESTS
    yield 10, events.advance, _ENDINGS, _CHANGES, _DEATHS, which, _REQUESTS
    if which:
        yield (3 if clone.is_online else 15), sequences.linger_after_the_record
    if not clone.disk_is_full:
        nights = 6 if clone.is_broken else 2
        endings = ["succeed", "succeed", "fail"]
        yield nights, sequences.work_through_the_night, [1, 2, 3], endings, _REQUESTS
    if _is_sound(clone) and all(each.is_idle for each in clone.world.clones.values()):
        hourly = [spec.letter for spec in clone.world.specs.values() if not spec.after]
        yield 4, check_forecast, hourly


def _is_sound(clone):
    is_connected = clone.is_online and not clone.world.loses_answers
    return is_connected and not clone.disk_is_full and not clone.world.memory.clock_was_set


def _faults(clone):
    specs = clone.world.specs.values()
    if any(spec.is_pushed or spec.shared for spec in specs):
        yield _toggle(events.set_online, not clone.is_online, fault=False)
    if clone.disk_is_full:
        yield 15, events.set_disk_full, [False]
    else:
        yield 1, events.set_disk_full, [True]
        if clone.supervisors:
            yield 4, sequences.fill_the_disk_during_a_run, _ENDINGS, _PAUSES
    if any(spec.deliver for spec in specs):
        yield (4 if clone.is_broken else 1), events.set_broken, [not clone.is_broken]


def _runs(clone):
    letters = list(clone.names)
    runs = list(enumerate(clone.runs.values()))
    answered = [n for n, run in runs if run.as_it_ran.started_at and not run.is_try]
    yield 3, people.trigger, letters
    yield 2, people.try_out, letters
    yield 4, people.reply, answered[-4:]
    yield 5, people.reply, [n for n, run in runs if run.asking]
    yield 15, people.approve, [n for n, run in runs if run.status == "waiting"]
    yield 2, people.cancel, [n for n, run in runs if not run.ended]
    for letter in letters:
        done = [r.item for r in clone.items if r.routine[0] == letter and r.state == "done"]
        yield 1, people.redo, [letter], done
    if clone.is_online and sum(bool(proposal.pushed) for proposal in clone.pending) > 1:
        yield 5, sequences.look_during_an_outage
    yield 4, people.look_at, _SHOWING + [("why", letter) for letter in letters]


def _review(clone):
    for letter in clone.names:
        pending = [proposal for proposal in clone.pending if proposal.routine[0] == letter]
        items = [proposal.item for proposal in pending]
        with_branch = [p.item for p in pending if f"refs/heads/{p.branch}" in clone.refs]
        yield 3, people.accept, [letter], items
        yield 3, people.reject, [letter], items
        yield 1, people.delete_branch, [letter], with_branch
        spec = clone.world.specs[letter]
        if spec.verify:
            yield 1, people.ban_a_change, [letter], items
        if spec.daily_budget:
            yield 2, people.mend, [letter], items
    if len(clone.pending) > 1:
        yield 2, people.accept_all
    grown = [proposal for proposal in clone.pending if proposal.run != proposal.id]
    commits = {commit for proposal in grown for commit in proposal.commits}
    yield 3, people.drop, [n for n, run in enumerate(clone.runs.values()) if run.commit in commits]


def _actions(clone):
    labels = list(clone.requests)
    yield 8, deciding.accept_action, labels
    yield 8, deciding.accept_action, labels, _MOMENTS
    yield 3, deciding.edit_action, labels
    yield 6, deciding.reject_action, labels
    yield 3, deciding.reply_to_action, labels
    if clone.disk_is_full:
        return
    if any(message.state == "pending" for message in clone.requests.values()):
        yield 15, events.die_while_sending, _MOMENTS
    if any(spec.send == "auto" for spec in clone.world.specs.values()):
        mails = [request for request in _REQUESTS if request.startswith("ask mail")]
        yield 2, sequences.die_on_the_second_try, mails, _MOMENTS


def _switches(clone):
    letters = list(clone.names)
    yield 1, people.disable, [letter for letter in letters if clone.has_on(letter)]
    yield 1, people.enable, letters
    yield (
        6,
        people.enable,
        [letter for letter in sorted(clone.wants_on) if not clone.has_on(letter)],
    )
    if clone.is_idle and not clone.has_callers and _is_sound(clone) and clone.switches:
        yield 1, people.move_repository


def _repository(clone):
    specs = clone.world.specs.values()
    lists_commits = any(spec.for_each == "commits" for spec in specs)
    yield (6 if lists_commits else 1), people.commit_note
    yield (3 if clone.pending else 1), people.commit_conflict
    if not clone.is_online:
        return
    letters = list(clone.names)
    yield (5 if lists_commits else 3), people.pull_and_push
    yield 1, people.rewrite_base
    yield 2, people.edit_file, letters, ["prompt", "powers", "typo", "name"]
    yield 6, people.edit_file, [spec.letter for spec in specs if spec.is_broken], ["typo"]
    if not clone.disk_is_full:
        yield 2, sequences.rename_and_carry_on, [s.letter for s in specs if s.shared and s.for_each]
    yield 8, people.rename, [s.letter for s in specs if s.name != clone.names[s.letter]]
