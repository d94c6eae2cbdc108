"""Runs, reviews, commits and rewrites of the base, in any order."""

import itertools

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from tests.proposals.job import BRANCH, Job
from tests.support.repo import Repo


class Week(RuleBasedStateMachine):
    """Every change is a file of its own, so a tree says exactly whose work it holds."""

    def __init__(self, folder, home):
        super().__init__()
        self.repo = Repo.create(folder)
        self.job, self.names = Job(self.repo, home), map(str, itertools.count())
        self.first = self.repo.git("rev-parse", "main")
        self.on_main, self.proposed, self.rejected, self.dropped = set(), set(), set(), set()

    def files(self, revision):
        return set(self.repo.git("ls-tree", "--name-only", revision).split()) - {
            ".claude",
            "README.md",
        }

    def ever_in(self, revision):
        return set(self.repo.git("log", "-m", "--format=", "--name-only", revision).split())

    @rule(meanwhile=st.sampled_from([None, "commit_to_main", "amend", "reset"]))
    def run(self, meanwhile):
        name = next(self.names)
        if meanwhile:
            with self.job.running(f"echo {name} > {name}"):
                getattr(self, meanwhile)()
        else:
            self.job.run(f"echo {name} > {name}")
        self.proposed.add(name)
        assert not self.ever_in(BRANCH) & self.dropped

    @rule()
    def commit_to_main(self):
        name = next(self.names)
        self.repo.commit({name: name})
        self.on_main.add(name)

    @precondition(lambda self: self.proposed)
    @rule(merges_main=st.booleans())
    def commit_to_the_proposal(self, merges_main):
        name = next(self.names)
        self.repo.git("switch", "-q", BRANCH)
        if merges_main:
            self.repo.git("merge", "-q", "--no-edit", "main")
        self.repo.commit({name: name})
        self.repo.git("switch", "-q", "main")
        self.proposed.add(name)

    @rule()
    def amend(self):
        self.reset()
        self.commit_to_main()

    @rule()
    def reset(self):
        if self.repo.git("rev-parse", "main") != self.first:
            self.repo.git("reset", "-q", "--hard", "HEAD^")
            self.dropped |= self.on_main - self.files("main")
            self.on_main = self.files("main")

    @precondition(lambda self: self.proposed)
    @rule(squash=st.booleans())
    def accept(self, squash):
        patch = self.repo.routines("diff", "job").out
        assert {line[6:] for line in patch.split("\n") if line.startswith("+++")} == self.proposed
        self.repo.routines("accept", "job", *(["--squash"] if squash else []))
        self.on_main, self.proposed = self.on_main | self.proposed, set()

    @precondition(lambda self: self.proposed)
    @rule()
    def reject(self):
        self.repo.routines("reject", "job")
        self.rejected, self.proposed = self.rejected | self.proposed, set()

    @invariant()
    def no_work_is_lost(self):
        assert not self.proposed or self.proposed <= self.files(BRANCH)
        assert not self.rejected or self.rejected <= self.ever_in("--glob=refs/routine-runs")

    @invariant()
    def nothing_dropped_is_back(self):
        assert self.files("main") == self.on_main
        assert not self.ever_in("main") & (self.dropped | self.rejected)

    @invariant()
    def the_checkout_is_untouched(self):
        assert self.repo.git("status", "--porcelain", "--branch") == "## main"


@pytest.mark.slow
def test_no_work_is_lost_and_nothing_dropped_comes_back(tmp_path, home, request):
    folders = (tmp_path / f"project-{number}" for number in itertools.count())
    seeded = settings(
        max_examples=request.config.getoption("--weeks"),
        stateful_step_count=20,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(lambda: Week(next(folders), home), settings=seeded)
