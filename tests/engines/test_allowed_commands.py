"""Which commands the runner itself lets an agent run."""

import pytest

from routines_runner.engines.shell import allowed_commands


@pytest.mark.parametrize(
    ("keys", "line", "is_allowed"),
    [
        ("verify: ruff check && pytest", "pytest -q tests/test_a.py::test_b", True),
        ("verify: ruff check && pytest", "ruff check --fix; pytest -x", True),
        ("verify: ruff check && pytest", "ruff format", False),
        ("verify: pytest", "pytest-watch", False),
        ("verify: pytest\npermissions: read-only", "pytest", True),
        ("verify: pytest\npermissions: read-only", "pytest -q", False),
        ("verify: rm -rf dist && make", "rm -rf dist ../other", False),
        ("verify: cat check.sh | sh", "sh -c anything", False),
        ("verify: pytest tests/*.py", "pytest tests/a.py", False),
        ("worktree: true\nverify: make", "git restore a.py", True),
        ("worktree: true\nsandbox: true", "git restore a.py", True),
        ("worktree: true", "git restore a.py", False),
        ("worktree: true\nverify: make\npermissions: read-only", "git restore a.py", False),
        ("verify: make", "git restore a.py", False),
    ],
)
def test_edit_adds_arguments_and_git_in_a_worktree(folder, keys, line, is_allowed):
    assert allowed_commands(folder.routine(keys)).allows(line) is is_allowed
