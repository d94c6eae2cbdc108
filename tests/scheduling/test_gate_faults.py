import shutil
from pathlib import Path

import pytest
from msgspec.structs import replace

from routines_runner.kinds.items import reserve_items
from routines_runner.models.runs import Item
from routines_runner.operations import switches
from routines_runner.run.gates import Check, pass_gate
from routines_runner.run.prompt import compose
from routines_runner.scheduling.gate_faults import heed
from routines_runner.system.redactor import Redactor
from tests.support.waiting import eventually
from tests.support.world import World, configure

HOUR = 3601


@pytest.mark.parametrize(
    ("keys", "effect"),
    [
        ({"gate": "nosuchcmd"}, "runs unchecked"),
        ({"gate": "nosuchcmd", "gate_fail_open": False}, "is skipped"),
        ({"gate": "nosuchcmd | grep ."}, "is skipped"),
    ],
)
def test_a_gate_that_cannot_run_shows_until_it_answers(
    repo, crank, listener, program, keys, effect
):
    configure(f'alerts = ["me"]\n[channels]\nme = "json://{listener.address}/me"')
    program("nosuchcmd", "true")
    crank.enable("job", command="true", frequency="1h", **keys)
    Path(shutil.which("nosuchcmd")).unlink()
    crank.turn(HOUR), crank.turn(2 * HOUR)
    [problem] = repo.json("list")[0]["problems"]
    assert effect in problem and "nosuchcmd" in problem
    assert problem in repo.json("why", "job")["fix"]
    assert {"level": "problem", "subject": "job", "message": problem} in repo.json("doctor", code=1)
    alerts = eventually(lambda: listener.at("/me"))
    assert [alert["title"] for alert in alerts] == ["job has a broken gate"]
    program("nosuchcmd", "exit 1")
    crank.turn(3 * HOUR)
    assert repo.json("list")[0]["problems"] == []


def test_a_gate_that_breaks_again_on_another_day_alerts_again(repo):
    configure('alerts = ["desktop"]')
    world = World(repo)
    world.arm(gate="check")
    for code, hours in [(127, 1), (1, 1), (127, 1), (127, 24), (1, 1), (127, 1)]:
        world.advance(hours=hours)
        plan = world.store.plans.get(world.launched[-1].id)
        heed(world.ctx, plan, Check("gate", "check", code, "", "", "`gate` ended", None))
        world.finish()
    assert world.alerts() == ["job has a broken gate"] * 2


def test_an_agent_is_told_that_its_gate_failed_and_not_that_it_found_nothing(repo):
    world = World(repo)
    repo.routine("job", "Fix these:\n\n{{ gate_output }}", frequency="1h", gate="check")
    routine = world.ctx.library.require("job").valid()
    switches.arm(world.ctx, routine, routine.triggers, pin=False)
    world.advance(hours=1)
    plan = world.store.plans.get(world.launched[0].id)
    run = pass_gate(plan, Check("gate", "check", 127, "", "", "`gate` ended", Redactor([])))
    prompt = compose(replace(plan, run=run), repo.root)
    assert prompt.startswith("Fix these:\n\n(The gate failed, so its output is missing.")


@pytest.mark.parametrize("gate", ["exit 75", "ls todo", "echo 'issue: not found' >&2; false"])
def test_a_gate_that_finds_no_work_or_declines_to_tell_is_not_broken(repo, crank, gate):
    crank.enable("job", command="true", frequency="1h", gate=gate)
    crank.turn(HOUR)
    assert repo.json("list")[0]["problems"] == []


def test_check_and_why_point_out_that_a_gate_ignores_cwd(repo):
    repo.commit({"sub/todo": ""})
    repo.routine("job", command="true", cwd="sub", gate="test -f todo")
    [warning] = repo.json("check")
    assert "start it with `cd sub &&`" in warning["message"]
    assert repo.trigger("job")["reason"] == "gate"
    assert warning["message"] in repo.json("why", "job")["fix"]
    repo.routine("job", command="true", cwd="sub", gate="cd sub && test -f todo")
    assert (repo.json("check"), repo.trigger("job")["status"]) == ([], "succeeded")


def test_why_counts_the_items_that_the_queue_had_no_room_for(repo):
    world, items = World(repo), [Item(str(n), str(n)) for n in range(150)]
    world.arm(for_each="seq 150")
    world.advance(hours=1)
    [run] = world.runs()
    reserve_items(world.ctx, run, items, room=100)
    assert "no room for 49 more items" in repo.routines("why", "job").out
    reserve_items(world.ctx, run, items[:101], room=100)
    assert "no room" not in repo.routines("why", "job").out
