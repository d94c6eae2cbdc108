"""What people do about the requests for actions. A request is given by its label."""

from contextlib import suppress

from routines_runner.errors import RoutinesError
from routines_runner.operations import verbs
from tests.simulation import machine, people


def accept_action(clone, label, dies_at=None):
    """With `dies_at`, the command is killed that far into its work."""
    message = _agree_to(clone, label)
    machine.until_death(clone.world, dies_at, lambda: clone.routines("accept", message.entry_id))


def edit_action(clone, label):
    text = f"Edited at step {clone.world.steps_taken}"
    message = _agree_to(clone, label, text)
    with suppress(RoutinesError):  # not the command, which would open an editor
        verbs.accept(clone.ctx, message.entry_id, options=verbs.Options(text=text))
    clone.forget_project()


def _agree_to(clone, label, text=None):
    message = clone.requests[label]
    verdicts = clone.world.verdicts
    verdicts.accepted.add((label, text or message.body))
    if _is_in_doubt(message):
        verdicts.accepted_again[label] += 1
    return message


def reject_action(clone, label):
    """Decline it or, if it is in doubt, say that it was done."""
    message = clone.requests[label]
    said = clone.routines("reject", message.entry_id, "--reason", "Not a bug")
    if said.code != 0:
        return
    verdicts = clone.world.verdicts
    verdicts.closed_on.add((clone.name, label))
    if _is_in_doubt(message):
        verdicts.called_done.add(label)
    spec = clone.world.spec_of(label)
    is_a_member = spec.letter in clone.switches and clone.names[spec.letter] == spec.name
    if is_a_member and "Warning" not in said.out + said.err:  # or the team has not heard
        verdicts.closed_for_all.add(label)


def reply_to_action(clone, label):
    people.reply(clone, list(clone.runs).index(clone.requests[label].run))


def _is_in_doubt(message):
    """Go by its id, as that is all that a person gives."""
    return "x" in message.entry_id
