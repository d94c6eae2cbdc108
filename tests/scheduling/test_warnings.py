import pytest

from routines_runner.run import log
from routines_runner.views.json_views import run_json
from routines_runner.views.runs import ending
from tests.support.world import result

WARNINGS = ("one thing.", "another.")


def test_a_run_keeps_its_warnings_as_a_list(world):
    world.arm()
    assert world.run_once(warnings=WARNINGS).warnings == WARNINGS


def test_the_summary_has_none_of_them(world):
    world.arm()
    assert world.run_once(warnings=WARNINGS).summary == "So."


def test_a_warning_is_given_once():
    assert result().with_warning("it rains").with_warning("it rains").warnings == ("it rains.",)


def test_the_terminal_gives_each_a_line(world):
    world.arm()
    lines = ending(world.run_once(warnings=WARNINGS)).split("\n")
    assert lines == ["job succeeded: So.", "Warning: one thing.", "Warning: another."]


@pytest.mark.parametrize("words", [["history"], ["inbox"], ["show", "job"], ["why", "job"]])
def test_a_command_that_shows_the_summary_shows_them(world, words):
    world.arm()
    world.run_once(warnings=WARNINGS)
    assert "another." in world.repo.routines(*words).out


def test_json_has_them_as_a_list(world):
    world.arm()
    assert run_json(world.ctx, world.run_once(warnings=WARNINGS))["warnings"] == list(WARNINGS)


def test_an_alert_has_them(world):
    world.arm(retries=0)
    world.run_once("error", warnings=WARNINGS)
    [alert] = world.store.messages.all()
    assert alert.body.startswith("So.\nWarning: one thing.\nWarning: another.\n")


def test_the_footer_of_the_log_has_them(world, tmp_path):
    world.arm()
    file = tmp_path / "job.log"
    file.touch()
    log.append_footer(world.store.runs.update(world.run_once(warnings=WARNINGS), log=str(file)))
    assert "summary: So.\nwarning: one thing.\nwarning: another.\n" in file.read_text()


def test_a_retry_does_not_inherit_the_warnings_of_the_attempt_before(world):
    world.arm(retries=1, frequency="1d")
    world.advance(days=1)
    world.finish("error", warnings=WARNINGS)
    run = world.run_once()
    assert (run.attempts, run.warnings, run.summary) == (2, (), "So.")
