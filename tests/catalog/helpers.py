"""Each template runs as it ships, through the real Claude Code. The stub's script is appended."""

import re
from datetime import UTC, datetime, timedelta

from tests.support.repo import log_of


def ago(**span):
    return f"{datetime.now(UTC) - timedelta(**span):%Y-%m-%dT%H:%M:%SZ}"


def script(repo, name, *turns):
    file = f".claude/routines/{name}.md"
    repo.commit({file: (repo.root / file).read_text() + "".join(f"@stub {t}\n" for t in turns)})


def copy(repo, template, *turns, network=None):
    """`network` takes the place of the public registries, which no test may reach."""
    repo.routines("new", "it", "--from", template)
    file = repo.root / ".claude/routines/it.md"
    text, lists = re.subn(r"(?m)^network:\n(  - .*\n)+", network or "", file.read_text())
    assert lists == (network is not None)
    file.write_text(text)
    script(repo, "it", *turns)


def outcome(run):
    return run["status"], run["reason"]


def assert_skipped(repo):
    assert outcome(run := repo.trigger("it")) == ("skipped", "gate"), run


def succeeded(repo, *arguments):
    """The log of a run in which no tool was denied."""
    run = repo.trigger("it", *arguments)
    assert outcome(run) == ("succeeded", None), run["log"] and log_of(run)
    return log_of(run)
