"""`routines review` steps through the inbox, on a real pseudo-terminal."""

import os
import pty
import select
import subprocess
import termios
import time
from contextlib import contextmanager

import pytest

from tests.proposals.agent import Agent
from tests.support.repo import ROUTINES

pytestmark = pytest.mark.slow

KEYS = "Quit"
ASKS = 'eval "${ROUTINE_REPLY:-echo Which one?; echo Routine-Status: ask}"'


class Terminal:
    def __init__(self, ours):
        self._ours = ours
        self._unseen = ""

    def until(self, text):
        """Return what is printed up to the next appearance of the text."""
        deadline = time.monotonic() + 120
        while text not in self._unseen:
            ready, _, _ = select.select([self._ours], [], [], max(deadline - time.monotonic(), 0))
            assert ready, self._unseen
            self._unseen += os.read(self._ours, 65536).decode().replace("\xa0", " ")
        before, _, self._unseen = self._unseen.partition(text)
        return before + text

    def type(self, keys):
        os.write(self._ours, keys.encode())


@contextmanager
def reviewing(repo, *arguments):
    ours, theirs = pty.openpty()
    settings = termios.tcgetattr(theirs)
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    env = {**os.environ, "TERM": "xterm", "COLUMNS": "200"}
    argv = [*ROUTINES, "review", *arguments]
    with subprocess.Popen(argv, cwd=repo.root, env=env, **streams) as process:
        try:
            yield Terminal(ours)
            assert process.wait(60) == 0
            assert termios.tcgetattr(theirs) == settings
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)


def propose(repo, name, command, **keys):
    repo.routine(name, command=command, worktree=True, **keys)
    repo.trigger(name)


def kinds(repo):
    return [entry["kind"] for entry in repo.json("inbox")]


def test_a_proposal_is_read_in_gits_pager_and_merged_with_one_key(repo, home):
    propose(repo, "job", r"printf 'new\033[2J\n' > a; echo Add a", verify="true")
    repo.git("config", "core.pager", "cat > ~/paged")
    with reviewing(repo) as terminal:
        shown = terminal.until(KEYS)
        terminal.type("d")
        terminal.until(KEYS)
        terminal.type("y")
        terminal.until("Nothing awaits you.")
    assert "`true` passed on exactly this result" in shown and "[y] Merge" in shown
    assert "+new\\x1b[2J" in (home / "paged").read_text()
    assert (repo.root / "a").exists()


@pytest.mark.parametrize(
    ("on_the_base", "next_step"), [("README.md", "--only"), ("breaks-it", "--no-verify")]
)
def test_a_refusal_has_its_next_step_and_the_review_goes_on(repo, on_the_base, next_step):
    propose(repo, "job", "echo theirs > README.md", verify="test ! -e breaks-it")
    repo.commit({on_the_base: "Mine.\n"})
    repo.routine("news", command="echo Two commits")
    repo.trigger("news")
    with reviewing(repo) as terminal:
        terminal.until(KEYS)
        terminal.type("y")
        shown = terminal.until(KEYS)
        terminal.type("n")
        terminal.until("Why?")
        terminal.type("Too short.\n")
        terminal.until("1 still in the inbox.")
    assert next_step in shown and "2 of 2" in shown
    assert kinds(repo) == ["proposal"]
    assert repo.json("stats", "news")[0]["not_useful"] == 1


def test_work_that_was_added_after_an_entry_was_shown_is_shown_before_it_is_merged(repo):
    propose(repo, "job", "touch file-$(ls | grep -c .)")
    with reviewing(repo) as terminal:
        terminal.until(KEYS)
        repo.trigger("job")
        terminal.type("y")
        shown = terminal.until(KEYS)
        terminal.type("q")
    assert "its id is now" in shown and "2 files changed" in shown
    assert kinds(repo) == ["proposal"]


def test_a_question_is_answered_and_a_skipped_entry_stays(repo):
    repo.routine("job", command=ASKS)
    repo.routine("other", command="false")
    repo.trigger("job"), repo.trigger("other")
    with reviewing(repo) as terminal:
        terminal.until(KEYS)
        terminal.type("r")
        terminal.until("Your reply")
        terminal.type("echo Routine-Status: quiet\n")
        terminal.until(KEYS)
        repo.ended("job", 2)
        terminal.type("s")
        terminal.until("still in the inbox.")
    assert kinds(repo) == ["failure"]


def test_off_a_terminal_it_says_what_to_use(repo):
    assert "use `routines inbox`" in repo.routines("review", code=2).err


def test_one_key_has_the_agent_resolve_a_conflict(repo, home, program):
    agent = Agent(repo, home, program)
    agent.run("echo proposed > a")
    repo.commit({"a": "base\n"})
    agent.will("echo both > a")
    with reviewing(repo) as terminal:
        assert "[c] Resolve the conflicts" in terminal.until(KEYS)
        terminal.type("c")
        terminal.until("still in the inbox.")
    repo.ended("job", 2)
    assert repo.git("show", "routines/job:a") == "both"
