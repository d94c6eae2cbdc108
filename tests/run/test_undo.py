"""A run in the checkout says what it changed, and `reject` puts that back."""

import pytest

from routines_runner.operations.projects import open_project
from routines_runner.scheduling import retention
from routines_runner.system import paths
from tests.engines.helpers import footer, run_with, script
from tests.support.processes import supervisor_of
from tests.support.repo import Repo, warnings_of
from tests.support.waiting import eventually
from tests.support.world import let_time_pass

pytestmark = pytest.mark.usefixtures("claude")

DELETE = "bash rm docs/notes.md"


@pytest.fixture
def notes(repo):
    repo.git("switch", "-qc", "feature")
    return repo.write("docs/notes.md", "Not committed yet.\n")


def records():
    return list(paths.state_dir().glob("checkouts/*"))


def test_a_deleted_file_that_was_never_committed_comes_back(repo, notes):
    run = run_with(repo, DELETE)
    assert (run["checkout_changes"], notes.exists()) == (1, False)
    assert (
        "Put 1 file back as before the run: docs/notes.md."
        in repo.routines("reject", run["id"]).out
    )
    assert notes.read_text() == "Not committed yet.\n"


def test_diff_and_show_have_the_changes(repo, notes):
    run = run_with(repo, DELETE)
    assert "\n-Not committed yet.\n" in repo.routines("diff", run["id"]).out
    assert "docs/notes.md | 1 -" in repo.routines("show", run["id"]).out


def test_a_failed_run_says_how_many_files_it_changed(repo, notes):
    repo.routine("job", script(DELETE, "write new.txt New"), verify="false")
    assert "2 files changed in the checkout" in repo.routines("trigger", "job", code=1).out
    assert footer(repo.history("job")[0])["files changed"] == "2"


def test_a_quiet_run_that_changed_something_is_in_the_inbox(repo, notes):
    run_with(repo, DELETE, "say Routine-Status: quiet")
    assert "(1 file changed in the checkout)" in repo.routines("inbox").out


def test_a_file_that_was_changed_since_is_named_with_its_old_copy(repo):
    run = run_with(repo, "bash echo run >> README.md")
    repo.write("README.md", "Mine again.\n")
    *_, left, copy = repo.routines("reject", run["id"], code=1).out.splitlines()
    assert left == "Left README.md alone, as it has changed since."
    assert (repo.root / copy.split()[-1]).read_text() == "A project.\n"


def edited_during(repo, *turns):
    """Return a run, which its owner cancels after editing README.md while it works."""
    repo.routine("job", script(*turns, "write new.txt New", "hang"))
    run = repo.json("trigger", "job", "--detach")
    eventually((repo.root / "new.txt").exists)
    repo.write("README.md", "Mine.\n")
    repo.routines("cancel", run["id"])
    return repo.ended("job")[0]


def test_an_edit_that_the_agent_cannot_have_made_is_not_undone(repo):
    said = repo.routines("reject", edited_during(repo)["id"], code=1).out
    assert "Left README.md alone, as the agent did not edit it." in said
    assert (repo.root / "README.md").read_text() == "Mine.\n"
    assert not (repo.root / "new.txt").exists()


def test_an_edit_that_a_command_may_have_made_is_named_with_its_copy(repo):
    *_, doubt, copy = repo.routines("reject", edited_during(repo, "bash ls")["id"]).out.splitlines()
    assert doubt == "It is not known whether the run or you had changed README.md."
    assert (repo.root / copy.split()[-1] / "README.md").read_text() == "Mine.\n"


def test_a_routines_name_undoes_its_only_unread_run(repo, notes):
    run_with(repo, DELETE)
    repo.routines("reject", "job")
    assert notes.exists()


def test_a_routines_name_leads_to_its_last_run_once_that_is_read(repo, notes):
    run = run_with(repo, DELETE)
    repo.routines("inbox", "--read")
    assert run["id"] in repo.routines("reject", "job", code=2).err


def test_a_reply_is_recorded_by_itself(repo, notes):
    run_with(repo, "write new.txt New")
    reply = repo.json("reply", "job", script(DELETE))
    repo.routines("reject", reply["id"])
    assert notes.exists() and (repo.root / "new.txt").exists()


@pytest.mark.parametrize("words", [("remind", "in 1 minute"), ("loop", "1m")])
def test_a_reminder_or_a_loop_is_recorded(repo, notes, crank, words):
    repo.routines(*words, script(DELETE))
    crank.turn(90)
    [run] = (run for run in repo.history() if run["checkout_changes"])
    repo.routines("reject", run["id"])
    assert notes.exists()


def test_a_run_in_a_linked_worktree_is_put_back_there(repo, tmp_path):
    repo.git("worktree", "add", "-q", tmp_path / "linked")
    linked = Repo(tmp_path / "linked")
    notes = linked.write("docs/notes.md", "Mine.\n")
    run = run_with(linked, DELETE)
    repo.routines("reject", run["id"])
    assert notes.exists() and not (repo.root / "docs").exists()


def test_the_record_outlasts_a_crash(repo, notes):
    repo.routine("job", script("bash rm docs/notes.md; sleep 600"), permissions="full")
    run = repo.json("trigger", "job", "--detach")
    eventually(lambda: not notes.exists())
    supervisor_of(run["id"]).kill()
    repo.routines("daemon", "start")
    [run] = repo.ended("job")
    assert (run["reason"], run["checkout_changes"]) == ("interrupted", 1)
    repo.routines("reject", run["id"])
    assert notes.exists()


@pytest.mark.slow
def test_a_run_in_the_sandbox_is_recorded(repo, notes, sandbox):
    repo.routines("reject", run_with(repo, DELETE, sandbox=True)["id"])
    assert notes.exists()


def test_a_very_large_file_that_it_changed_is_named(repo):
    run = run_with(repo, "bash truncate -s 200M data.bin", permissions="full")
    assert "its changes to data.bin cannot be undone" in warnings_of(run)


def test_a_checkout_that_cannot_be_recorded_gets_no_agent(repo, notes, claude):
    repo.routine("job", script(DELETE))
    (repo.root / ".git/index").write_text("broken")
    assert "could not be recorded" in repo.trigger("job")["summary"]
    assert claude.requests == []


def test_the_record_goes_with_the_runs_history(repo, notes):
    run_with(repo, DELETE)
    ctx = open_project(repo.root)
    assert records()
    retention.trim_history(ctx.store, ctx.settings, let_time_pass(days=91))
    assert (repo.history(), records()) == ([], [])


def test_the_record_goes_with_a_forgotten_project(repo, notes):
    run_with(repo, DELETE)
    repo.routines("forget", repo.root)
    assert records() == []


def test_a_run_that_switches_branch_says_how_to_go_back(repo, notes):
    run = run_with(repo, "bash git switch -q --detach", permissions="full")
    assert "`git switch feature` goes back" in warnings_of(run)


def test_the_work_of_a_run_at_the_same_time_stays_until_that_is_rejected_too(repo, home):
    wait = "bash touch ~/ready; until [ -e ~/go ]; do sleep 0.05; done"
    repo.routine("slow", script(wait), permissions="full")
    repo.routine("job", script("write quick.txt Quick"))
    slow = repo.json("trigger", "slow", "--detach")
    eventually((home / "ready").exists)
    quick = repo.trigger("job")
    assert "wait for it" in repo.routines("reject", quick["id"], code=2).err
    assert "is still running" in repo.routines("reject", slow["id"], code=2).err
    (home / "go").touch()
    repo.ended("slow")
    assert quick["id"] in repo.routines("reject", slow["id"], code=1).out
    assert (repo.root / "quick.txt").exists()
    repo.routines("reject", quick["id"])
    assert not (repo.root / "quick.txt").exists()
