from contextlib import closing, suppress
from pathlib import Path

from routines_runner.errors import StoreError
from routines_runner.run.log import RunLog


def test_a_link_in_the_place_of_a_log_gives_way_to_the_logs_copy(repo):
    repo.routine("job", command="echo Own words.")
    log = Path(repo.trigger("job")["log"])
    log.unlink()
    log.symlink_to(repo.write("private.txt", "Private words.\n"))

    shown = repo.routines("logs", "job").out
    assert "Private words." not in shown
    assert "Own words." in shown


def test_an_ending_that_the_store_never_took_leaves_no_footer(world):
    world.arm(command="true")
    world.advance(hours=1)
    [run] = world.runs()
    with closing(RunLog(world.project, run.log)) as log:
        log.note("Its last line.")
    with suppress(StoreError), world.store.transaction():
        world.finish("timeout")
        raise StoreError("the disk is full")

    world.finish()

    text = Path(run.log).read_text()
    assert "Its last line.\n\n--- result ---\nstatus: succeeded" in text
    assert "status: failed" not in text
