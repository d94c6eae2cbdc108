"""With no daemon, `REGISTRY.md` is brought up to date after whatever has made it stale."""

from routines_runner.scheduling import registry


def caught_up(world):
    registry.catch_up(world.store)
    return (world.project.logs / "REGISTRY.md").read_text()


def test_a_run_that_has_ended_shows(world):
    world.arm()
    caught_up(world)
    world.run_once()
    assert "succeeded: So." in caught_up(world)


def test_a_routine_whose_file_is_deleted_goes(world):
    world.arm()
    world.write("other")
    assert "| other |" in caught_up(world)
    (world.project.routines / "other.md").unlink()
    assert "| other |" not in caught_up(world)


def test_a_project_that_has_had_no_switch_and_no_run_gets_none(world):
    world.write()
    registry.catch_up(world.store)
    assert not world.project.logs.exists()


def test_a_command_leaves_it_up_to_date(world, repo):
    world.arm()
    repo.routines("disable", "job")
    assert "| no (disabled) |" in (world.project.logs / "REGISTRY.md").read_text()


def test_a_command_that_rewrites_it_still_gives_notice_of_an_edit(world, repo):
    world.arm()
    world.arm("edited")
    world.write("edited", setup="true")
    assert "edited: changed since `enable`" in repo.routines("disable", "job").err
