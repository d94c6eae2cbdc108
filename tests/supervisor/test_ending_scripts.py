"""A script that is being ended runs no further command."""

import sys

import pytest

from tests.support.isolation import is_alive
from tests.support.processes import processes_of, supervisor_of
from tests.support.waiting import eventually

pytestmark = [pytest.mark.slow, pytest.mark.whole_program]

# Like a test runner or a package manager, it catches Ctrl-C and exits in its own way.
TIDY_PROGRAM = """
import pathlib, signal, sys
signal.signal(signal.SIGINT, lambda *_: sys.exit(2))
print("waiting", flush=True)
pathlib.Path(sys.argv[1]).touch()
signal.pause()
"""
SCRIPTS = {
    "bash": "bash -c '{waits}; echo FURTHER'; echo FURTHER",
    "sh": "{waits}; echo FURTHER",
    "background": "({waits}; echo FURTHER) & wait",
}
# `system` ignores Ctrl-C while it waits.
WITH_SYSTEM = (
    f"""{sys.executable} -c 'import os; os.system("{{waits}}"); os.system("echo FURTHER")'"""
)


@pytest.fixture
def waits(repo):
    repo.commit({"tidy.py": TIDY_PROGRAM})
    return f"{sys.executable} tidy.py started"


@pytest.mark.linux("setsid")
def test_the_sweep_lets_no_shell_go_on(repo, home):
    script = "touch ~/started-$1; sleep 600; touch ~/built"
    start = f"for n in $(seq 40); do setsid sh -c '{script}' sh $n >/dev/null 2>&1 & done"
    await_all = "until [ $(ls ~ | grep -c started) = 40 ]; do sleep 0.05; done"
    repo.routine("job", command=f"{start}; {await_all}")
    assert repo.trigger("job")["status"] == "succeeded"
    assert not (home / "built").exists()


@pytest.mark.parametrize("key", ["command", "gate"])
@pytest.mark.parametrize("script", [*SCRIPTS.values(), WITH_SYSTEM], ids=[*SCRIPTS, "system"])
def test_a_cancelled_script_does_not_go_on(repo, home, waits, script, key):
    script = script.format(waits=waits).replace("echo FURTHER", ": > ~/built")
    repo.routine("job", **{"command": "true", key: script})
    repo.routines("trigger", "job", "--detach")
    eventually((repo.root / "started").exists)
    repo.routines("cancel", "job")
    assert not (home / "built").exists()


def test_a_script_that_has_timed_out_does_not_go_on(repo, waits):
    repo.routine("job", command=f"exec bash -c '{waits}; : > built'", timeout="2s")
    assert repo.trigger("job")["reason"] == "timeout"
    assert not (repo.root / "built").exists()


@pytest.mark.parametrize("script", SCRIPTS.values(), ids=SCRIPTS)
def test_a_script_in_the_sandbox_does_not_go_on(repo, sandbox, script):
    waits = '(trap "exit 2" INT; : > started; while :; do sleep 0.05; done)'
    script = script.format(waits=waits).replace("echo FURTHER", ": > built")
    repo.routine("job", command=script, sandbox=True, worktree=True)
    run = repo.json("trigger", "job", "--detach")
    worktrees = repo.root.parent / "home/routines/worktrees"
    eventually(lambda: list(worktrees.glob("*/started")))
    repo.routines("cancel", "job")
    diff = repo.routines("diff", run["id"]).out
    assert "started" in diff
    assert "built" not in diff


def test_an_agent_ends_with_its_supervisor_even_if_nobody_recovers_the_run(repo, claude):
    repo.routine("job", "@stub hang")
    run = repo.json("trigger", "job", "--detach")
    eventually(lambda: claude.requests)
    [agent] = [p for p in processes_of(run["id"]) if "stream-json" in p.cmdline()]
    supervisor_of(run["id"]).kill()
    eventually(lambda: not is_alive(agent.pid))
    assert repo.ended("job")[0]["reason"] == "interrupted"
