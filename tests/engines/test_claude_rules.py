"""Which `allowed_tools` rules are suggested for a call that Claude Code has denied."""

import pytest

from routines_runner.engines.claude_rules import rules_for


def rules_for_line(line, allowed=()):
    return rules_for({"tool_name": "Bash", "tool_input": {"command": line}}, allowed, "/work")


@pytest.mark.parametrize(
    ("line", "rules"),
    [
        ("make test", ["Bash(make test)"]),
        ("git commit -m 'Two words'", ["Bash(git commit -m *)"]),
        ("pytest /work/tests", ["Bash(pytest *)"]),
        ("cd /work && git push | tail", ["Bash(git push)"]),
        ("cat /etc/hosts", ["Read(//etc/hosts)"]),
        ("make > out.txt", ["Bash(make > out.txt)"]),
    ],
)
def test_a_command_gets_the_narrowest_rule_that_the_next_run_can_use(line, rules):
    assert rules_for_line(line) == rules


@pytest.mark.parametrize("line", ["cd /other && git status", "rm ~/file", "make > a; make > b"])
def test_the_whole_tool_is_suggested_where_no_narrow_rule_would_do(line):
    assert rules_for_line(line) == ["Bash"]


def test_a_rule_that_is_there_already_is_not_suggested():
    assert rules_for_line("make && git push", allowed=["Bash(make)"]) == ["Bash(git push)"]


def test_nothing_is_suggested_if_the_whole_tool_is_allowed():
    assert rules_for_line("make", allowed=["Bash"]) == []
