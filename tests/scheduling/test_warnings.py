WARNINGS = ("one thing.", "another.")


def test_a_run_keeps_its_warnings_as_a_list(world):
    world.arm()
    assert world.run_once(warnings=WARNINGS).warnings == WARNINGS


def test_the_summary_ends_with_the_warnings(world):
    world.arm()
    run = world.run_once(warnings=WARNINGS)
    assert run.summary == "So. Warning: one thing. Warning: another."


def test_a_retry_does_not_inherit_the_warnings_of_the_attempt_before(world):
    world.arm(retries=1, frequency="1d")
    world.advance(days=1)
    world.finish("error", warnings=WARNINGS)
    run = world.run_once()
    assert (run.attempts, run.warnings, run.summary) == (2, (), "So.")
