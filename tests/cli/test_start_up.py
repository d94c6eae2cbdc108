"""Imports decide how long a process takes to start. Import a slow library where it is used."""

import re
import subprocess
import sys

import pytest

from routines_runner.cli.commands import COMMANDS
from tests.support.repo import ROUTINES

SLOW = {
    *("apprise", "asyncio", "croniter", "dateparser", "genai_prices", "git", "jinja2", "keyring"),
    *("markdown_it", "mcp", "requests", "rich", "starlette", "temporalio"),
    *("watchfiles", "wcmatch"),
}


def imported_by(argv, folder):
    argv = [argv[0], "-X", "importtime", *argv[1:]]
    done = subprocess.run(argv, cwd=folder, capture_output=True, text=True, check=True)
    lines = (line for line in done.stderr.splitlines() if line.startswith("import time:"))
    return {line.rpartition("|")[2].strip() for line in lines}


@pytest.mark.parametrize("option", ["--version", "--help"])
def test_the_version_and_the_help_load_no_command(option, tmp_path):
    modules = imported_by([*ROUTINES, option], tmp_path)
    assert "typer" in modules
    assert not modules & {*SLOW, "sqlite3", "yaml", "routines_runner.cli.common"}


@pytest.mark.parametrize("line", ["list --json", "-C . trigger job --text hello"])
def test_everyday_commands_load_no_slow_library(line, repo):
    repo.routine("job", command="true")
    modules = imported_by([*ROUTINES, *line.split()], repo.root)
    assert "sqlite3" in modules
    assert not modules & SLOW


def test_a_supervisor_loads_no_slow_library_and_no_front_end(tmp_path):
    code = "import routines_runner.supervisor.pipeline"
    modules = imported_by([sys.executable, "-c", code], tmp_path)
    assert "sqlite3" in modules
    assert not modules & {
        *SLOW,
        "pydantic",
        "typer",
        "routines_runner.operations",
        "routines_runner.daemon",
    }


def test_values_that_are_more_than_text_are_still_checked(repo):
    assert "greater than or equal to 1" in repo.routines("history", "-n", 0, code=2).err


def test_with_no_command_it_shows_the_help_and_flags_take_no_value(repo):
    shown = repo.routines("daemon", code=2).out
    assert shown.startswith("Usage: routines daemon") and "..." not in shown.partition("\n")[2]
    helps = "".join(repo.routines(name, "--help").out for name in COMMANDS)
    assert re.findall(r"<[a-z].*>", helps) == []  # such as <bool> or <list[str]>
    assert "--permissions read-only|edit|full" in helps and "--limit N" in helps


@pytest.mark.parametrize(
    ("redirect", "code", "said"),
    [
        (">&-", 0, ""),
        pytest.param(">/dev/full", 1, "No space left", marks=pytest.mark.linux("/dev/full")),
    ],
)
def test_output_that_cannot_be_written(repo, redirect, code, said):
    for number in range(100):  # more than the file's buffer holds, and less than Python's
        repo.write(f".claude/routines/{number:030}.md", "Go.")
    argv = ["sh", "-c", f'"$@" {redirect}', "-", *ROUTINES, "list" if code else "--version"]
    done = subprocess.run(argv, cwd=repo.root, capture_output=True, text=True, check=False)
    assert done.returncode == code and said in done.stderr and "Error" not in done.stderr[1:]


def test_the_help_leads_with_the_ten_commands_of_daily_use(repo):
    first_section = repo.routines("--help").out.split("\n\n")[2]
    _, *lines = first_section.splitlines()
    assert [line.split()[0] for line in lines] == [
        *("new", "trigger", "enable", "list", "inbox"),
        *("diff", "accept", "reject", "reply", "logs"),
    ]
