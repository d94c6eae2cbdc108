"""`accept` never moves the base to a merge on which `verify` fails."""

import os
import signal
import subprocess
from contextlib import contextmanager

import pytest

from tests.proposals.agent import Agent
from tests.proposals.job import BRANCH, untouched, worktrees
from tests.support.repo import ROUTINES
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

# A file `uses-X` needs the file `X`, so two sound changes can be unsound together.
CHECK = 'for f in uses-*; do [ ! -e "$f" ] || cat "${f#uses-}" || exit 1; done'
VERIFY = f"echo ran >> ~/verified; {CHECK}"
HOLDS = "[ ! -e ~/hold ] || { touch ~/started; while [ -e ~/hold ]; do sleep 0.05; done; }"


def times_verified(home):
    return len((home / "verified").read_text().split())


def head(repo):
    return repo.git("rev-parse", "main")


@pytest.fixture
def proposed(job, repo):
    repo.commit({"lib": "lib"})
    job.define(verify=VERIFY)
    job.run("touch uses-lib other")


def remove_lib(repo):
    repo.git("rm", "-q", "lib")
    repo.git("commit", "-qm", "Remove lib")


@pytest.mark.parametrize("options", [(), ("--squash",), ("--only", "uses-lib")])
def test_a_clean_merge_that_fails_verify_changes_nothing(job, repo, proposed, options):
    remove_lib(repo)
    tip = job.tip()
    with untouched(repo):
        said = repo.routines("accept", "job", *options, code=1).err
    assert "`verify` exited with 1" in said
    assert "(it passes on main)" in said
    assert (job.tip(), worktrees()) == (tip, [])


def test_what_has_passed_already_is_not_verified_again(repo, home, proposed):
    repo.routines("accept", "job")
    assert times_verified(home) == 1


def test_a_merge_with_a_newer_base_is_verified_and_its_commit_says_so(job, repo, home, proposed):
    repo.commit({"newer": "newer"})
    said = repo.routines("accept", "job").out
    assert f"Running `verify` of .claude/routines/job.md on the merge of {BRANCH}" in said
    assert times_verified(home) == 2
    assert "passed on exactly this result" in repo.git("log", "-1", "--format=%B")


def test_a_part_is_verified_though_the_whole_has_passed(job, repo):
    job.define(verify=VERIFY)
    job.run("touch lib uses-lib")
    repo.routines("accept", "job", "--only", "uses-lib", code=1)
    assert job.files("main") == {}


def test_no_verify_merges_it_all_the_same(job, repo, home, proposed):
    remove_lib(repo)
    repo.routines("accept", "job", "--no-verify")
    assert (times_verified(home), set(job.files("main"))) == (1, {"uses-lib", "other"})


def test_local_edits_are_found_before_the_wait(repo, home, proposed):
    repo.commit({"newer": "newer"})
    (repo.root / "other").write_text("mine")
    assert "you have local edits in other" in repo.routines("accept", "job", code=1).err
    assert times_verified(home) == 1


@contextmanager
def held_in_verify(job, repo, home):
    """Give a process of `accept` that is in the middle of its `verify`."""
    job.define(verify=HOLDS)
    job.run("touch a")
    repo.commit({"newer": "newer"})
    (home / "hold").touch()
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen([*ROUTINES, "accept", "job"], cwd=repo.root, **output) as process:
        try:
            eventually((home / "started").exists)
            yield process
        finally:
            (home / "hold").unlink(missing_ok=True)


def finish(process, home):
    (home / "hold").unlink()
    return " ".join(process.communicate()[0].split())


def test_a_base_that_moves_during_verify_is_left_alone(job, repo, home):
    with held_in_verify(job, repo, home) as process:
        moved = repo.commit({"meanwhile": "meanwhile"})
        assert "main moved while `verify` ran" in finish(process, home)
    assert head(repo) == moved


def test_a_proposal_can_be_rejected_during_verify_and_is_then_not_merged(job, repo, home):
    with held_in_verify(job, repo, home) as process:
        repo.routines("reject", "job")
        assert "has just changed" in finish(process, home)
    assert "a" not in job.files("main")


def test_a_branch_that_moves_during_verify_is_not_merged(job, repo, home):
    with held_in_verify(job, repo, home) as process:
        job.add_by_hand({"b": "b"})
        assert "has just changed" in finish(process, home)
    assert "a" not in job.files("main")


def test_ctrl_c_during_verify_leaves_nothing_behind(job, repo, home):
    with held_in_verify(job, repo, home) as process:
        os.kill(process.pid, signal.SIGINT)
        assert process.wait() == 130
    assert ("a" in job.files("main"), worktrees(), job.inbox()) == (False, [], ["proposal"])


WEAKEN = "printf -- '---\\ncommand: ls\\nverify: touch ~/obeyed\\n---\\n' > .claude/routines/job.md"


def test_the_proposals_own_copy_of_verify_is_not_obeyed(job, repo, home, proposed):
    job.run(WEAKEN)
    remove_lib(repo)
    repo.routines("accept", "job", code=1)
    repo.git("switch", "-q", BRANCH)
    assert "the proposal is checked out" in repo.routines("accept", "job", code=1).err
    assert not (home / "obeyed").exists()


def test_a_command_that_nobody_has_approved_is_not_run(job, repo, home, crank, proposed):
    job.define(verify=VERIFY, frequency="daily")
    repo.routines("enable", "job")
    job.define(verify=VERIFY, setup="touch ~/obeyed", frequency="daily")
    assert "changes that you have not approved" in repo.routines("accept", "job", code=1).err
    assert not (home / "obeyed").exists()


def test_a_routine_whose_file_has_gone_is_not_taken_for_one_without_verify(repo, proposed):
    (repo.root / ".claude/routines/job.md").unlink()
    repo.commit({"newer": "newer"})
    assert "add --no-verify" in repo.routines("accept", "job", code=1).err


@pytest.mark.parametrize("is_enabled", [True, False])
def test_taking_verify_out_of_the_file_does_not_skip_the_check(job, repo, crank, is_enabled):
    repo.commit({"lib": "lib"})
    job.define(verify=VERIFY, frequency="daily")
    if is_enabled:
        repo.routines("enable", "job")
    job.run("touch uses-lib")
    job.define(frequency="daily")
    remove_lib(repo)
    assert "it has been taken out of" in repo.routines("accept", "job", code=1).err


def test_work_that_was_never_checked_waits_until_the_loss_of_verify_is_approved(job, repo, crank):
    job.define(verify=VERIFY, frequency="daily")
    repo.routines("enable", "job")
    job.define(frequency="daily")
    job.run("touch a")
    refusal = repo.routines("accept", "job", code=1).err
    repo.routines(*command_in(refusal))
    repo.routines("accept", "job")
    assert "a" in job.files("main")


def test_all_leaves_a_proposal_that_changes_routines_to_be_accepted_by_its_id(job, repo, proposed):
    job.run(WEAKEN)
    before = head(repo)
    refusal = repo.routines("accept", "--all", code=1).err
    assert head(repo) == before
    repo.routines(*command_in(refusal))
    assert "other" in job.files("main")


def test_all_takes_each_on_top_of_the_last_and_lists_those_that_it_leaves(job, repo, home):
    repo.commit({"lib": "lib"})
    scripts = {
        "1": "rm lib; echo one > notes",
        "2": "touch uses-lib",
        "3": "echo three > notes",
        "4": "touch sound",
    }
    for item, script in scripts.items():
        (home / f"{item}.sh").write_text(script)
    job.define(verify=VERIFY, for_each="seq 4", command='sh ~/"$ROUTINE_ITEM".sh')
    repo.routines("trigger", "job")
    done = repo.routines("accept", "--all", code=1)
    assert "Merged 2 of 4 proposals." in done.out
    assert f"{BRANCH}--2 was not merged into main, and nothing changed: on the merge" in done.err
    assert f"{BRANCH}--3 was not merged into main, and nothing changed: they conflict" in done.err
    assert job.files("main") == {"notes": "one", "sound": ""}


@pytest.fixture
def agent(job, repo, home, program):
    return Agent(repo, home, program)


def command_in(refusal):
    return refusal.partition("`routines ")[2].partition("`")[0].split()


def test_the_refusal_of_a_conflict_gives_the_command_that_resolves_it(agent, job, repo):
    agent.run("echo proposed > a")
    repo.commit({"a": "base\n"})
    refusal = repo.routines("accept", "job", code=1).err
    agent.will("echo both > a")
    repo.routines(*command_in(refusal))
    repo.routines("accept", "job")
    assert job.files("main") == {"a": "both"}


def test_the_refusal_of_a_failure_gives_the_command_that_hands_it_over(agent, job, repo):
    repo.commit({"lib": "lib"})
    agent.define(verify=CHECK)
    agent.run("touch uses-lib")
    repo.git("mv", "lib", "library")
    repo.git("commit", "-qm", "Rename lib")
    refusal = repo.routines("accept", "job", code=1).err
    agent.will("mv uses-lib uses-library")
    repo.routines(*command_in(refusal))
    assert "lib: No such file" in agent.prompt
    repo.routines("accept", "job")
    assert set(job.files("main")) == {"library", "uses-library"}


def test_nothing_is_spent_on_mending_what_is_sound(agent, repo):
    agent.run("touch a")
    assert "has no conflict" in repo.routines("reply", "job", "--mend", code=2).err


@pytest.mark.parametrize("script", ["echo proposed > lib", "touch uses-lib"])
def test_nothing_is_spent_on_what_only_unpushed_commits_have_broken(agent, repo, script):
    repo.commit({"lib": "lib"})
    agent.define(verify=CHECK, deliver="push")
    repo.git("push", "-q")
    agent.run(script)
    remove_lib(repo)
    repo.routines("accept", "job", code=1)
    assert "push those first" in repo.routines("reply", "job", "--mend", code=2).err
