"""No work leaves a proposal when its base conflicts: an agent resolves that, and a command says."""

import pytest

from tests.proposals.agent import Agent, result, says
from tests.proposals.job import AGENT_GIT, BRANCH
from tests.support.repo import warnings_of

pytestmark = pytest.mark.slow

RESOLVE = "sed -i.old '/^[<=>]/d' a; rm a.old"


@pytest.fixture
def agent(job, repo, home, program):
    return Agent(repo, home, program)


@pytest.fixture
def conflict(agent, job, repo):
    """The proposal has `a` and `b`, and the base another `a`. Gives the proposal's tip."""
    agent.run("echo proposed > a; echo b > b")
    repo.commit({"a": "base\n"})
    return job.tip()


def test_the_next_run_resolves_the_conflict_and_the_proposal_keeps_all(agent, job, repo, conflict):
    run = agent.run(f"{RESOLVE}; echo c > c")
    assert "<routine-conflicts>" in agent.prompt
    assert run["warnings"] == []
    repo.routines("accept", "job")
    assert job.files("main") == {"a": "base\nproposed", "b": "b", "c": "c"}


def test_a_reply_resolves_the_conflict_of_an_item_that_is_done(agent, job, repo):
    agent.define(for_each="echo one; echo two")
    agent.will('echo "$ROUTINE_ITEM" > a')
    repo.routines("trigger", "job")
    repo.routines("accept", "job", "--item", "one")
    agent.reply(RESOLVE, "--item", "two")
    repo.routines("accept", "job")
    assert job.files("main") == {"a": "one\ntwo"}


@pytest.mark.parametrize(
    "script",
    ["true", "mv a moved", "sed -i.old '/^</d' a; rm a.old", "sed -i.old '/^[<>]/d' a; rm a.old"],
)
def test_a_run_that_leaves_any_marker_fails_and_moves_nothing(agent, job, conflict, script):
    run = agent.run(script, says("quiet"), status="failed")
    assert "a merge is unresolved" in run["summary"]
    assert job.tip() == conflict


def test_markers_that_the_agent_committed_on_its_way_leave_the_history(agent, repo, conflict):
    agent.run(f"touch c; git add -A; {AGENT_GIT} commit -qm Early; {RESOLVE}")
    history = repo.git("log", "--patch", BRANCH)
    assert "Early" in history
    assert "<<<<<<<" not in history


def test_a_reply_keeps_what_a_failed_run_had_resolved(agent, job, conflict):
    failed = agent.run(f"{RESOLVE}; echo c > c", says("failed"), status="failed")
    agent.reply("true", to=failed["id"])
    assert "<routine-conflicts>" not in agent.prompt
    assert job.files() == {"a": "base\nproposed", "b": "b", "c": "c"}


def test_a_reply_gets_the_markers_that_a_failed_run_had_left_just_once(agent, job, conflict):
    failed = agent.run("echo c > c", status="failed")
    agent.reply(RESOLVE, to=failed["id"])
    assert "<routine-conflicts>" in agent.prompt
    assert job.files() == {"a": "base\nproposed", "b": "b", "c": "c"}


def test_a_retry_carries_on_with_the_conflict(agent, job, repo, crank, conflict):
    agent.define(frequency="daily", retry_delay="1s", setup="! grep '<<<' a")
    agent.will(f"if [ $ROUTINE_ATTEMPT = 1 ]; then echo c > c; else {RESOLVE}; fi")
    repo.routines("enable", "job", "--warmup", "1s")
    crank.turn(2)
    crank.turn(10)
    assert job.files() == {"a": "base\nproposed", "b": "b", "c": "c"}


@pytest.mark.parametrize(
    ("ending", "status"), [(says("ask"), "succeeded"), (says("failed"), "failed")]
)
def test_a_reply_resolves_the_work_that_was_saved_for_it(agent, job, repo, ending, status):
    agent.run("echo saved > a; echo b > b", ending, status)
    repo.commit({"a": "base\n"})
    agent.reply(RESOLVE)
    assert job.files() == {"a": "base\nsaved", "b": "b"}


def test_the_next_run_resolves_the_work_that_was_cut_off(agent, job, repo):
    agent.run("echo saved > a", result(is_error=True, terminal_reason="max_turns"), "failed")
    repo.commit({"a": "base\n"})
    agent.run(RESOLVE)
    assert job.files() == {"a": "base\nsaved"}


def test_saved_work_and_the_proposal_under_it_come_as_one_conflict(agent, job, repo):
    agent.run("echo proposed > a")
    asked = agent.run("echo saved >> a", says("ask"))
    repo.commit({"a": "base\n"})
    agent.reply(f"grep -c '<<<' a > count; {RESOLVE}", to=asked["id"])
    assert job.files() == {"a": "base\nproposed\nsaved", "count": "1"}


def test_setup_reads_the_bases_side_and_not_the_markers(agent, job, home, conflict):
    agent.define(setup="cp a ~/seen")
    agent.run(RESOLVE)
    assert (home / "seen").read_text() == "base\n"
    assert job.files()["a"] == "base\nproposed"


def test_a_file_outside_paths_may_be_resolved(agent, job, conflict):
    agent.define(paths=["b"])
    agent.run(RESOLVE)
    assert job.files()["a"] == "base\nproposed"


def test_a_persons_commit_stays_through_a_conflict(agent, job, repo, conflict):
    mine = job.add_by_hand({"mine": "mine"})
    agent.run(RESOLVE)
    assert mine in repo.git("rev-list", BRANCH)


def test_to_take_the_bases_side_resolves_it_and_says_where_the_other_is(agent, job, repo, conflict):
    run = agent.run("echo base > a")
    ref = f"refs/routine-runs/{run['id']}/left-out"
    assert f"to a conflict with main, and are left out; they are at {ref}" in warnings_of(run)
    assert job.files(ref)["a"] == "proposed"
    repo.routines("accept", "job")
    assert job.files("main") == {"a": "base", "b": "b"}


@pytest.mark.parametrize(
    ("proposed", "on_base", "told", "warning"),
    [
        ("echo more >> a", "rm a", "modify/delete", "has undone what main did to a"),
        ("rm a", "echo more >> a", "modify/delete", "changes to a conflict with main"),
        (r"printf '\0x' > a", r"printf '\0y' > a", "binary", "changes to a conflict with main"),
        ("mv a x", "mv a y", "rename/rename", "has undone what main did to x"),
    ],
)
def test_a_conflict_without_markers_is_told_to_the_agent_and_then_to_the_reviewer(
    agent, repo, proposed, on_base, told, warning
):
    repo.commit({"a": "first\n"})
    agent.run(f"{proposed}; echo b > b")
    repo.git("-c", f"alias.edit=!{on_base}", "edit")
    repo.git("add", "--", ".", ":!.claude")
    repo.git("commit", "-qm", "On the base")
    run = agent.run("true")
    assert told in agent.prompt
    assert warning in warnings_of(run)


def test_a_file_that_git_put_aside_for_a_folder_is_not_proposed(agent, job, repo):
    agent.run("mkdir a; echo x > a/x")
    repo.commit({"a": "base\n"})
    agent.run("true", status="failed")
    agent.reply("mv a/x x; rmdir a; mv a~* a")
    assert job.files() == {"a": "base", "x": "x"}


def test_a_conflict_in_settings_that_the_agent_is_not_shown_stops_no_run(agent, job, repo):
    agent.run("echo proposed > .mcp.json; echo b > b")
    repo.commit({".mcp.json": "{}"})
    run = agent.run("echo c > c")
    assert "changes to .mcp.json conflict with main" in warnings_of(run)
    assert job.files() == {".mcp.json": "{}", "b": "b", "c": "c"}


def test_a_conflict_brings_back_nothing_that_the_base_has_dropped(agent, job, repo):
    leak = repo.commit({"leaked": "key\n"})
    agent.run("echo more >> leaked; echo b > b")
    repo.git("reset", "-q", "--hard", "HEAD^")
    agent.run("echo c > c")
    assert job.files() == {"b": "b", "c": "c"}
    assert leak not in repo.git("rev-list", BRANCH)


def test_a_try_gets_the_conflict_and_moves_nothing(agent, job, repo, conflict):
    agent.will(RESOLVE)
    repo.routines("try", "job")
    assert "<routine-conflicts>" in agent.prompt
    assert job.tip() == conflict


def test_a_command_keeps_the_files_that_merge_and_a_warning_names_the_rest(job, repo):
    job.run("echo proposed > a; echo b > b")
    repo.commit({"a": "base\n"})
    run = job.run("cp a c")
    ref = f"refs/routine-runs/{run['id']}/left-out"
    assert f"to a conflict with main, and are left out; they are at {ref}" in warnings_of(run)
    assert job.files() == {"a": "base", "b": "b", "c": "base"}
    assert job.files(ref)["a"] == "proposed"


def test_a_command_that_changes_nothing_leaves_the_proposal_whole(job, repo):
    first = job.run("echo proposed > a; echo b > b")
    repo.commit({"a": "base\n"})
    assert job.run("true")["warnings"] == []
    assert job.tip() == first["commit"]


def test_a_command_keeps_the_bases_file_where_the_proposal_has_a_folder(job, repo):
    job.run("mkdir a; echo x > a/x; echo b > b")
    repo.commit({"a": "base\n"})
    job.run("echo c > c")
    assert job.files() == {"a": "base", "b": "b", "c": "c"}
