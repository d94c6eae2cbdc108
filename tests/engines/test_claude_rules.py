"""Which `allowed_tools` rules are suggested for a call that Claude Code has denied."""

import pytest

from routines_runner.engines.claude_rules import rules_for


def rules_for_line(line, allowed=()):
    return rules_for({"tool_name": "Bash", "tool_input": {"command": line}}, allowed, "/work")


@pytest.mark.parametrize(
    ("line", "rules"),
    [
        ("make test", ["Bash(make test *)"]),
        ("make", ["Bash(make)"]),
        ("git commit -m 'Two words'", ["Bash(git commit *)"]),
        (".venv/bin/pytest -q -k alias /work/tests", ["Bash(.venv/bin/pytest *)"]),
        ("uv run --frozen pytest -x", ["Bash(uv run --frozen pytest *)"]),
        ("uv run python3.12 -m pytest tests -x", ["Bash(uv run python3.12 -m pytest *)"]),
        ("CI=1 npm run lint -- --fix", ["Bash(CI=1 npm run lint *)"]),
        ("gh pr view 12", ["Bash(gh pr view *)"]),
        ("git -C sub fetch --all", ["Bash(git -C sub fetch *)"]),
        ("python3 --version", ["Bash(python3 --version)"]),
        ("cd /work && git push | tail", ["Bash(git push *)"]),
        ("cat /etc/hosts", ["Read(//etc/hosts)"]),
        ("make > out.txt", ["Bash(make > out.txt)"]),
    ],
)
def test_a_command_gets_the_narrowest_rule_that_the_next_run_can_use(line, rules):
    assert rules_for_line(line) == rules


@pytest.mark.parametrize(
    "line",
    [
        "cd /other && git status",
        "rm ~/file",
        "make > a; make > b",
        "python3 - <<'EOF'\nprint(1)\nEOF",
        "python3 -c 'print(1)'",
        "bash /work/check.sh",
        'for f in *.py; do wc -l "$f"; done',
    ],
)
def test_no_rule_is_suggested_that_would_allow_any_command(line):
    assert rules_for_line(line) == []


def test_a_rule_that_is_there_already_is_not_suggested():
    assert rules_for_line("make && git push", allowed=["Bash(make)"]) == ["Bash(git push *)"]
