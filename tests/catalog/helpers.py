"""Each template runs as it ships, through the real Claude Code. The stub's script is appended."""

from datetime import UTC, datetime, timedelta

from tests.support.repo import log_of


def ago(**span):
    return f"{datetime.now(UTC) - timedelta(**span):%Y-%m-%dT%H:%M:%SZ}"


def script(repo, name, *turns):
    file = f".claude/routines/{name}.md"
    repo.commit({file: (repo.root / file).read_text() + "".join(f"@stub {t}\n" for t in turns)})


def copy(repo, template, *turns):
    repo.routines("new", "it", "--from", template)
    repo.git("add", ".claude")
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
