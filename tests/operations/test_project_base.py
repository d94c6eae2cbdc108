"""What `init` and `new` write in `_project.md`."""

import json
import os
import subprocess

import pytest

from routines_runner.sandbox import runtime
from routines_runner.system import paths
from tests.support.repo import ROUTINES, Repo
from tests.support.sandbox import lend_runtime

BASE = ".claude/routines/_project.md"
TESTED = {"tests/test_app.py": ""}
PROJECT = '[project]\nname = "app"\n'
LOCKED = '[[package]]\nname = "pytest"\n'


def package(test="jest", **more):
    return {"package.json": json.dumps({"scripts": {"test": test}, **more})}


def inherited(repo, files=None):
    """The settings of a new routine in a project that has these files."""
    if files:
        repo.commit(files)
    repo.routines("new", "job")
    return repo.json("show", "job")["settings"]


@pytest.mark.parametrize(
    ("files", "verify"),
    [
        (
            {"uv.lock": "", "pyproject.toml": PROJECT} | TESTED,
            "uv sync --locked && uv run --with pytest python -m pytest",
        ),
        (
            {"uv.lock": LOCKED, "pyproject.toml": '[project.optional-dependencies]\nt=["pytest"]'}
            | TESTED,
            "uv sync --locked --extra t && uv run python -m pytest",
        ),
        (
            {"pyproject.toml": '[tool.poetry.group.t.dependencies]\npytest="*"'}
            | {"poetry.lock": LOCKED}
            | TESTED,
            "poetry install --no-interaction --with t && poetry run python -m pytest",
        ),
        (
            {"poetry.lock": '[[package]]\nname = "idna"\n[package.extras]\nall = ["pytest"]'}
            | TESTED,
            "poetry install --no-interaction && poetry run pip install -q pytest && "
            "poetry run python -m pytest",
        ),
        (
            {"requirements.txt": "# pytest"} | TESTED,
            "python3 -m venv .venv && .venv/bin/pip install -q -r requirements.txt && "
            ".venv/bin/pip install -q pytest && .venv/bin/python -m pytest",
        ),
        (
            {"pyproject.toml": PROJECT + 'optional-dependencies.test = ["pytest"]'} | TESTED,
            "python3 -m venv .venv && .venv/bin/pip install -q -e '.[test]' && "
            ".venv/bin/python -m pytest",
        ),
        (
            {"requirements.txt": "django", "manage.py": "", "shop/tests.py": ""},
            "python3 -m venv .venv && .venv/bin/pip install -q -r requirements.txt && "
            ".venv/bin/python manage.py test",
        ),
        (package(), "npm install --no-package-lock && npm test"),
        (package("jest || exit 1") | {"package-lock.json": ""}, "npm ci && npm test"),
        (package() | {"yarn.lock": "__metadata:"}, "yarn install --immutable && yarn test"),
        ({"Cargo.toml": "\ufeff[workspace]\r\n"}, "cargo fetch && cargo test --workspace"),
        (
            package() | {"pnpm-lock.yaml": "", "go.mod": ""},
            "pnpm install --frozen-lockfile && pnpm test && go mod download && go test ./...",
        ),
    ],
)
def test_the_check_follows_from_the_manifests(repo, files, verify):
    assert " ".join(inherited(repo, files)["verify"].split()) == verify


@pytest.mark.parametrize(
    "files",
    [
        {"Makefile": "test:"},
        {"requirements.txt": "flask"},
        {"package.json": "{"},
        package('echo "Error: no test specified" && exit 1'),
        package("jest || true"),
        package() | {"bun.lock": ""},
    ],
)
def test_without_known_tests_there_is_a_marked_gap_and_no_check(repo, files):
    assert inherited(repo, files)["verify"] is None
    assert "# TO DO: give the command that runs the tests" in (repo.root / BASE).read_text()


def test_enable_says_when_nothing_checks_a_proposal(repo):
    repo.routines("new", "--from", "add-tests")
    assert "nothing tests them" in repo.routines("enable", "add-tests", "--no-warmup").out


def test_an_ignored_lock_file_does_not_count(repo):
    repo.write("package-lock.json", "")
    settings = inherited(repo, package() | {".gitignore": "package-lock.json"})
    assert settings["setup"] == "npm install --no-package-lock"


def test_a_project_in_a_monorepo_has_its_own_manifests(repo):
    repo.commit({"go.mod": "", "app/Cargo.toml": "", "app/.claude/routines/README.md": ""})
    assert inherited(Repo(repo.root / "app"))["setup"] == "cargo fetch"


def test_what_the_install_would_add_to_a_proposal_is_named(repo):
    repo.commit(package())
    assert "Add node_modules/ to .gitignore" in repo.routines("init").err


def test_without_the_sandbox_the_agent_may_edit_and_run_the_tests(repo):
    settings = inherited(repo, package())
    assert (settings["permissions"], settings["sandbox"]) == ("edit", False)
    assert settings["allowed_tools"] == ["Bash(npm test *)"]


def test_only_a_linter_that_is_a_dependency_is_allowed(repo):
    pyproject = """
        [dependency-groups]
        dev = ["Ruff>=0.5", "mypy-extensions", {include-group = "flake8"}]
        [tool.ruff.lint.flake8-quotes]  # as flake8 had it
    """
    rules = inherited(repo, {"uv.lock": LOCKED, "pyproject.toml": pyproject})["allowed_tools"]
    assert rules == ["Bash(uv run python -m pytest *)", "Bash(uv run ruff *)"]


def test_an_engine_that_takes_no_rules_gets_none(repo):
    paths.config_file().parent.mkdir(parents=True, exist_ok=True)
    paths.config_file().write_text('engine = "codex"')
    settings = inherited(repo, package())
    assert (settings["allowed_tools"], settings["model"]) == ([], None)


def test_a_sandbox_that_cannot_start_is_explained(repo, sandbox, program):
    program("bwrap", "echo 'bwrap: No permissions to create new namespace' >&2; exit 1")
    assert "allow user namespaces" in repo.routines("init").err
    assert inherited(repo)["permissions"] == "edit"


def test_the_sandbox_reaches_the_registry_and_the_lock_files_hosts(repo, sandbox):
    sources = ["https://me:secret@npm.example.com/a.tgz", "http://localhost/b.tgz"]
    lock = [{"resolved": url, "funding": {"url": "https://pay.example.com"}} for url in sources]
    settings = inherited(repo, package() | {"package-lock.json": json.dumps(lock)})
    assert settings["permissions"] == "full" and settings["sandbox"]
    assert settings["network"] == ["registry.npmjs.org", "npm.example.com"]


def test_init_adds_a_sandbox_that_has_come_since_and_keeps_the_owners_edits(repo):
    repo.commit(package())
    repo.routines("init")
    edited = (repo.root / BASE).read_text().replace("&& npm test", "&& make check")
    repo.write(BASE, edited.replace("\n", "\r\n"))
    lend_runtime(paths.state_folder())
    assert "Updated" in repo.routines("init").out
    settings = inherited(repo)
    assert settings["sandbox"] and settings["verify"].endswith("make check")


def test_init_fills_the_gaps_once_there_is_a_package_manager(repo):
    repo.routines("init")
    repo.commit({"go.mod": ""})
    repo.routines("init")
    assert inherited(repo)["setup"].startswith("go mod download &&")


def test_a_teammate_without_the_sandbox_does_not_take_it_away(repo, sandbox):
    repo.routines("init")
    written = (repo.root / BASE).read_text()
    runtime.folder().unlink()
    assert "asks for the sandbox" in repo.routines("init").err
    assert (repo.root / BASE).read_text() == written


@pytest.mark.parametrize(("answer", "permissions"), [(b"y\n", "full"), (b"n\n", "edit")])
def test_a_terminal_is_offered_the_sandbox(repo, sandbox, program, answer, permissions):
    program("npm", f"ln -s {runtime.folder().resolve()}/node_modules .")
    runtime.folder().unlink()
    keyboard, terminal = os.openpty()
    os.write(keyboard, answer)
    subprocess.run([*ROUTINES, "init"], cwd=repo.root, stdin=terminal, stdout=terminal, check=True)
    os.close(keyboard)
    os.close(terminal)
    assert f"permissions: {permissions}" in (repo.root / BASE).read_text()


def test_a_bad_name_stops_new_before_it_writes_the_base(repo):
    repo.routines("new", "../out", code=2)
    assert repo.git("status", "--porcelain") == ""


def test_a_template_that_runs_no_code_needs_no_base(repo):
    repo.routines("new", "--from", "newsletter")
    assert not (repo.root / BASE).exists()


def test_a_command_can_extend_the_base(repo):
    repo.commit(package())
    repo.routines("init")
    repo.routine("format", extends="_project", command="npm run format")
    assert repo.json("show", "format")["settings"]["verify"].endswith("npm test")


def test_a_missing_base_says_what_writes_it(repo):
    repo.routine("job", "Go.", extends="_project")
    assert "`routines init` writes it" in repo.routines("check", code=1).out
