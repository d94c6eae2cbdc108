"""Faults in actions that the simulation's promises have shown."""

import pytest

from tests.simulation import deciding, events, people
from tests.simulation.specs import Spec

pytestmark = pytest.mark.slow


def test_a_key_is_done_once_while_a_rename_is_half_done(new_world):
    spec = Spec("a", deliver="push", shared=True, send="review")
    world = new_world([spec], {"ann": "a", "bob": "a"})
    for name in world.clones:
        world.do(events.next_hour, name)
        world.do(events.advance, name, "succeed", "nothing", None, 0, "ask mail x")
    world.do(people.edit_file, "ann", "a", "name")
    world.do(people.rename, "ann", "a")
    world.do(people.enable, "ann", "a")
    world.do(deciding.accept_action, "bob", "mail a-x")
    world.do(deciding.accept_action, "ann", "mail a-x")
    assert [deed.clone for deed in world.deeds] == ["ann"]
