"""One report, as each front end shows it."""

import pytest

from routines_runner.cli import output
from routines_runner.errors import RoutinesError
from routines_runner.mcp import answers as mcp
from routines_runner.views.report import Action, Report, Step
from routines_runner.web import answers as web

RUNNING = Report(None, [Step("Run a1 is left to finish", "{} stops it", Action.CANCEL, "a1")])


def test_the_terminal_shows_a_next_step_as_a_command(capsys):
    output.present(RUNNING)
    assert capsys.readouterr().out == "Run a1 is left to finish; `routines cancel a1` stops it.\n"


def test_a_page_shows_a_next_step_as_a_button_alone():
    button = web.Button("Cancel the run", "/runs/a1/cancel", posts=True)
    assert web.present(RUNNING) == web.Done("Run a1 is left to finish.", None, [button])


def test_mcp_names_the_tool_for_a_next_step():
    assert mcp.present(RUNNING)["report"] == {
        "text": "Run a1 is left to finish; `cancel_run` stops it.",
        "next_steps": [{"tool": "cancel_run", "arguments": {"name_or_run": "a1"}}],
    }


def test_mcp_gives_the_command_for_a_step_that_only_a_person_may_take():
    report = Report(None, [Step("It waits", "{} sends it", Action.APPROVE, "a1")])
    assert mcp.present(report)["report"]["next_steps"] == [{"command": "routines approve a1"}]


def test_a_command_quotes_a_name_and_an_item_for_the_shell():
    step = Step("Proposal", "see {}", Action.SEE_CHANGES, "a1", "my {job}", "a b")
    assert step.command == "`routines diff 'my {job}' --item 'a b'`"


def test_a_page_gets_an_error_for_a_report_that_failed():
    with pytest.raises(RoutinesError, match="Not sent"):
        web.present(Report(None, ["Not sent."], failed=True))


@pytest.mark.parametrize("action", Action)
def test_every_action_has_a_command_or_an_option(action):
    assert Step("So", "use {}", action, "a1").command.startswith(("`routines ", "--"))


@pytest.mark.parametrize("action", Action)
def test_a_page_names_no_command_for_any_action(action):
    assert web.present(Report(None, [Step("So", "use {}", action, "a1")])).message == "So."
