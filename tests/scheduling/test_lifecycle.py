import re

import pytest

from routines_runner.models.outcomes import Status
from routines_runner.models.triggers import TRAITS, Trigger
from routines_runner.scheduling import lifecycle
from tests.support.manual import ROOT


def test_a_run_that_has_ended_cannot_be_queued_again(world):
    world.arm()
    run = world.run_once()
    with pytest.raises(ValueError, match="cannot go from succeeded to queued"):
        lifecycle.move(world.ctx, run, Status.QUEUED)
    assert world.verdicts() == ["succeeded"]


def test_the_diagram_in_the_docs_shows_every_transition():
    page = (ROOT / "docs/architecture.md").read_text()
    drawn = set(re.findall(r"^ +(\w+) --> (\w+)", page, re.MULTILINE))
    assert drawn == {(old, new) for old, news in lifecycle.TRANSITIONS.items() for new in news}


def test_every_trigger_has_its_traits():
    assert set(TRAITS) == set(Trigger)
