def test_only_no_name_at_all_means_every_routine(world):
    world.arm()
    run, runs, project = world.run_once(), world.store.runs, world.project.id
    assert runs.history(project, None, 9) == runs.history(project, "job", 9) == [run]
    assert runs.history(project, "", 9) == []
