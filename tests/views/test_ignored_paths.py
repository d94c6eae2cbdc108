"""`check` warns when a worktree routine's command names an ignored path that nothing provides."""

import pytest


@pytest.fixture
def warnings(repo):
    repo.commit({".gitignore": ".venv\n.env\n*.log\nnode_modules/\n", "test.sh": ""})
    for name in (".venv/bin/pytest", ".env", "out.log"):
        repo.write(name, "")

    def check(**keys):
        repo.routine("job", **{"command": "true", "worktree": True, **keys})
        return [problem["message"] for problem in repo.json("check")]

    return check


@pytest.mark.parametrize(
    ("keys", "path"),
    [
        ({"verify": "ruff check && ./.venv/bin/pytest -q"}, ".venv/bin/pytest"),
        ({"verify": "node_modules/.bin/jest"}, "node_modules/.bin/jest"),
        ({"setup": ". .env && npm ci"}, ".env"),
        ({"command": "cat '.env'", "copy": [".venv"]}, ".env"),
    ],
)
def test_a_path_that_a_worktree_lacks_is_named(warnings, keys, path):
    [message] = warnings(**keys)
    assert message.startswith(f"git ignores {path}, so a worktree lacks it")


@pytest.mark.parametrize(
    "keys",
    [
        {"verify": ".venv/bin/pytest", "copy": [".venv"]},
        {"verify": ".venv/bin/pytest", "setup": "uv sync"},
        {"verify": "python3 -m venv .venv && .venv/bin/pytest"},
        {"verify": "rm -f out.log; ./test.sh > out.log && cat out.log"},
        {"command": ".venv/bin/pytest", "worktree": False},
    ],
)
def test_a_path_that_is_provided_or_written_is_not(warnings, keys):
    assert warnings(**keys) == []
