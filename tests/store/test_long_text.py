import pytest

from routines_runner.models.records import Delivery
from routines_runner.models.runs import Item, Request, new_run_id
from routines_runner.models.triggers import Trigger
from routines_runner.operations.projects import forget
from routines_runner.scheduling import retention
from routines_runner.scheduling.queue import queue_event
from routines_runner.store import long_text
from routines_runner.system import paths
from tests.support.world import configure, let_time_pass

LONG = "né\n" * 20_000
REQUEST = Request(inputs={"a": f"i{LONG}"}, payload=f"p{LONG}", item=Item("7", f"t{LONG}"))


@pytest.fixture
def wordy_run(world):
    def run(**keys):
        switch = world.arm(frequency="manual", watch="x", notify="desktop", **keys)
        queue_event(world.ctx, switch, Trigger.WATCH, new_run_id(), REQUEST)
        world.advance()
        return world.finish(answer=LONG, diagnostics=f"d{LONG}")

    return run


def stored_bytes(world, table):
    [row] = world.store.database.rows(f"SELECT * FROM {table}")
    return sum(len(str(value).encode()) for value in row)


def files():
    return list(paths.state_folder("texts").iterdir())


def test_a_finished_runs_rows_are_small_and_readers_get_the_whole_text(world, wordy_run):
    run, messages = wordy_run(), world.store.messages
    messages.update(messages.of_run(run.id)[0], Delivery.SENT)
    assert stored_bytes(world, "runs") < 2048 and stored_bytes(world, "messages") < 512
    assert (run.answer, run.diagnostics, run.request) == (LONG, f"d{LONG}", REQUEST)
    assert messages.of_run(run.id)[0].body == world.repo.json("inbox")[0]["text"] == LONG


def test_where_the_file_cannot_be_written_the_row_keeps_the_text(world, wordy_run):
    paths.state_folder("texts").rmdir()
    (paths.state_dir() / "texts").touch()
    assert wordy_run().answer == LONG and stored_bytes(world, "runs") > len(LONG)


def test_without_the_file_the_start_is_left_and_a_draft_is_whole(world, wordy_run):
    run = wordy_run(send="review")
    long_text.remove(run.id)
    start, _, note = world.store.runs.fresh(run).answer.partition("…")
    assert LONG.startswith(start) and note.startswith(" [cut")
    assert world.store.messages.of_run(run.id)[0].body == LONG


@pytest.mark.parametrize(("keys", "kept"), [({"command": "true"}, False), ({}, True)])
def test_a_commands_output_goes_with_its_log_and_the_rest_with_its_row(
    world, wordy_run, keys, kept
):
    configure("[retention]\nlogs = 1")
    for run in (wordy_run(**keys), wordy_run(**keys)):
        world.store.runs.update(run, log=f"{world.project.logs}/{run.id}.log")
    retention.trim_logs(world.ctx, world.runs()[-1])
    trimmed = world.runs()[0]
    assert (trimmed.answer == LONG, long_text.is_cut(trimmed.request)) == (kept, False)
    retention.trim_history(world.store, world.ctx.settings, let_time_pass(days=9999))
    assert files() == []


def test_forget_removes_the_files(world, wordy_run):
    wordy_run()
    assert len(files()) == 1
    forget(world.store, world.project.root)
    assert files() == []
