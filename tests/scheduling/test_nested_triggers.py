import os

import pytest

from routines_runner.errors import UsageError
from routines_runner.models.runs import Request
from routines_runner.operations.manual_runs import queue_manual
from routines_runner.supervisor.caller import Caller


def test_runs_that_trigger_each_other_come_to_a_stop(world):
    world.arm(command="routines trigger job")
    routine = world.ctx.library.require("job").valid()
    with Caller.open() as caller, pytest.raises(UsageError, match="10 runs in a row"):
        for _ in range(20):
            os.environ["ROUTINE_RUN_ID"] = queue_manual(world.ctx, routine, Request(), caller).id
    assert [run.request.depth for run in world.runs()] == list(range(11))
