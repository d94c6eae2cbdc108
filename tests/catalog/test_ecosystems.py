"""From `init` to a tested proposal with no edit, for each real package manager."""

import shlex
from functools import partial

import pytest

from tests.catalog import projects
from tests.catalog.helpers import outcome
from tests.support import model_stub
from tests.support.repo import log_of

outside_ci = partial(pytest.param, marks=pytest.mark.exhaustive)


@pytest.fixture
def play(claude, monkeypatch):
    """Gives the model its turns, so that the routine's file stays as it was written."""
    next_turn = model_stub.next_turn

    def play(*turns):
        script = "".join(f"@stub {turn}\n" for turn in turns)

        def scripted(texts):
            return next_turn([script if text and "Add tests" in text else text for text in texts])

        monkeypatch.setattr(model_stub, "next_turn", scripted)

    return play


def writing(file, text):
    return f"bash printf '%s\\n' {shlex.join(text.splitlines())} > {file}"


@pytest.mark.parametrize(
    ("manager", "run_tests", "sign"),
    [
        ("uv", "uv run python -m pytest", "2 passed"),
        outside_ci("npm", "npm test", "pass 2"),
        outside_ci("pnpm", "pnpm test", "pass 2"),
        outside_ci("yarn", "yarn test", "pass 2"),
        outside_ci("yarn-1", "yarn test", "pass 2"),
        outside_ci("poetry", "poetry run python -m pytest", "2 passed"),
        outside_ci("pip", ".venv/bin/python -m pytest", "2 passed"),
        outside_ci("cargo", "cargo test", "test second ... ok"),
        outside_ci("go", "go test ./...", "ok  \texample.com/app"),
    ],
)
def test_add_tests_proposes_only_what_passes(repo, registries, play, manager, run_tests, sign):
    language = projects.create(repo, registries, manager)
    assert repo.routines("init").err == ""
    repo.routines("new", "--from", "add-tests")

    play(writing(language.source_file, language.source.replace("* 2", "* 3")))
    broken = repo.trigger("add-tests")
    assert outcome(broken) == ("failed", "verify"), log_of(broken)
    assert repo.git("branch", "--list", "routines/*") == ""

    file, text = projects.test_in(language, "second")
    play(writing(file, text), f"bash {run_tests}")
    run = repo.trigger("add-tests")
    assert outcome(run) == ("succeeded", None), log_of(run)
    by_the_agent, _, by_verify = log_of(run).partition("Running `verify`")
    assert sign in by_the_agent and sign in by_verify
    assert repo.git("diff", "--name-only", "main", "routines/add-tests") == file
