"""`deliver: push` and `deliver: pr`."""

import os

from routines_runner.operations.projects import clean_up
from tests.proposals.job import BRANCH
from tests.support.github import each_gh
from tests.support.listener import Listener
from tests.support.repo import warnings_of
from tests.support.waiting import eventually
from tests.support.world import World, configure, let_time_pass


def heads(remote):
    return remote.git("for-each-ref", "--format=%(refname:short)").split()


def test_by_default_nothing_is_pushed(job, remote):
    job.run("echo a > a")
    assert heads(remote) == ["main"]


def test_push_starts_from_the_remote_base_and_never_pushes_to_it(job, repo, remote, colleague):
    job.define(deliver="push")
    repo.commit({"private": "not pushed yet"})
    job.run("echo a > a")
    base = colleague.push("main", {"b": "b"})
    job.run("echo c > c")
    assert remote.git("rev-parse", "main", BRANCH).split() == [base, job.tip()]
    assert job.files() == {"a": "a", "b": "b", "c": "c"}
    colleague.squash_and_merge()
    assert (job.inbox(), job.reviews()) == ([], (1, 0))


def test_a_routine_cannot_have_its_own_branch_as_its_base(job, repo):
    repo.git("push", "-q", "origin", f"main:{BRANCH}")
    job.define(deliver="push", base=f"origin/{BRANCH}")
    assert "Its base is its own proposal" in job.run("echo a > a", "failed")["summary"]


def test_commits_pushed_to_the_proposal_are_kept_by_later_pushes(job, repo, remote, colleague):
    job.define(deliver="push")
    job.run("echo a > a")
    job.add_by_hand({"mine": "x"})
    repo.git("push", "-q", "origin", BRANCH)
    colleague.push("main", {"base": "x"})
    job.run("echo b > b")
    colleague.push(BRANCH, {"before": "x"})
    with job.running("test -f before; echo c > c"):
        colleague.push(BRANCH, {"during": "x"})
    assert remote.git("rev-parse", BRANCH) == job.tip()
    assert set(job.files()) == {"a", "b", "c", "base", "mine", "before", "during"}


def test_a_pushed_commit_that_conflicts_is_never_overwritten(job, repo, remote, colleague):
    job.define(deliver="push")
    job.run("echo 1 > a")
    with job.running("echo 2 > a") as run:
        theirs = colleague.push(BRANCH, {"a": "theirs"})
    assert "was not delivered: it has someone else's commits on origin" in warnings_of(run)
    repo.routines("reject", "job")
    assert remote.git("rev-parse", BRANCH) == theirs


def test_the_lease_stops_a_push_that_loses_a_race(job, repo, remote, colleague):
    job.define(deliver="push")
    theirs = colleague.push("main", {"b": "b"})
    race = f"git -C {remote.root} update-ref refs/heads/{BRANCH} {theirs}; git receive-pack"
    repo.git("config", "remote.origin.receivepack", race)
    run = job.run("echo a > a")
    assert "was not delivered" in warnings_of(run)
    assert remote.git("rev-parse", BRANCH) == theirs


@each_gh
def test_one_pull_request_is_updated_in_place_and_closed_by_reject(
    job, repo, remote, forge, request
):
    job.define(deliver="pr")
    forks = dict(forge.open_pull(BRANCH, isCrossRepository=True))
    job.run("echo a > a; echo First")
    run = job.run("echo b > b; echo '--web $(date)'")
    untouched_fork, pull = forge.pulls
    assert (untouched_fork, pull["base"], pull["title"]) == (forks, "main", "First; --web $(date)")
    assert forge.description() == "First\n\n### --web \\$(date)"
    assert pull["body"].endswith(f"\n\n---\nRoutine: job\nRoutine-Run: {run['id']}\n")
    # Debian's `gh pr edit` asks for classic projects, and so gives way to the REST API.
    is_old = request.node.callspec.id == "debian"
    assert ("PATCH /repos/acme/widgets/pulls/2" in forge.requests) == is_old
    repo.git("branch", "-qD", BRANCH)  # tidying up, which is no verdict on an open pull request
    assert repo.json("inbox")[0]["pull_request"] == pull["url"]
    repo.routines("reject", "job")
    assert (forge.pulls[1]["state"], heads(remote)) == ("CLOSED", ["main"])


@each_gh
def test_a_merged_pull_request_is_accepted_and_a_closed_one_rejected(job, forge, colleague):
    job.define(deliver="pr")
    job.run("echo a > a")
    colleague.squash_and_merge()
    forge.set_state("MERGED")
    job.run("echo b > b")
    forge.set_state("CLOSED")
    assert (job.inbox(), job.reviews(), job.tip()) == ([], (1, 1), "")
    job.run("echo c > c")
    assert [pull["state"] for pull in forge.pulls] == ["MERGED", "CLOSED", "OPEN"]
    assert job.files() == {"a": "a", "c": "c"}


def test_a_renamed_routine_keeps_its_pull_request_to_the_end(job, repo, remote, forge, colleague):
    job.define(deliver="pr")
    job.run("echo a >> a")
    repo.routines("rename", "job", "chore")
    repo.trigger("chore")
    assert (len(forge.pulls), remote.git("show", f"{BRANCH}:a")) == (1, "a\na")
    colleague.squash_and_merge()
    forge.set_state("MERGED")
    assert (job.inbox(), repo.json("stats", "chore")[0]["accepted"]) == ([], 1)
    repo.trigger("chore")
    assert (len(forge.pulls), "routines/chore" in heads(remote)) == (2, True)


def test_a_pull_request_closed_mid_run_is_not_opened_again(job, forge):
    job.define(deliver="pr")
    job.run("echo a > a")
    with job.running("echo b > b") as run:
        forge.set_state("CLOSED")
    assert "was rejected meanwhile" in warnings_of(run)
    assert (len(forge.pulls), job.tip()) == (1, "")


def test_a_merge_on_the_forge_is_no_verdict_on_what_was_never_pushed(job, forge, colleague):
    job.define(deliver="pr")
    job.run("echo a > a")
    job.add_by_hand({"mine": "mine"})
    colleague.squash_and_merge()
    forge.set_state("MERGED")
    assert (job.inbox(), job.reviews()) == (["proposal"], (1, 0))
    assert job.files() == {"a": "a", "mine": "mine"}


def test_closing_it_does_not_let_gc_take_what_was_never_pushed(job, repo, forge):
    job.define(deliver="pr")
    job.run("echo a > a")
    configure("outbound = false")
    job.run("echo b > b")
    forge.set_state("CLOSED")
    kept = clean_up(World(repo, let_time_pass(days=1000)).ctx).result.kept
    assert (job.tip(), job.files(kept[0])) == ("", {"a": "a", "b": "b"})


def test_what_could_not_be_delivered_goes_out_with_the_next_run(job, forge):
    job.define(deliver="pr")
    forge.is_down = True
    run = job.run("echo a > a; echo Add a")
    assert "gh pr list failed: HTTP 503" in warnings_of(run)
    forge.is_down = False
    job.run("echo Nothing new")
    assert forge.description() == "Add a"


def test_gh_is_found_on_the_path_that_enable_saved(job, repo, forge, search_path):
    world = World(repo)
    world.arm(command="sh -e ~/job.sh", worktree=True, deliver="pr")
    os.environ["PATH"] = str(search_path)
    job.run("echo a > a")
    assert len(forge.pulls) == 1


def test_without_gh_the_run_names_the_fix(job):
    job.define(deliver="pr")
    assert "`gh` is not on the PATH; install it" in warnings_of(job.run("echo a > a"))


def test_outbound_false_refuses_pushes_pulls_and_messages_but_not_alerts(job, repo, remote, forge):
    job.define(deliver="pr", notify=["team"], frequency="daily", retries=0)
    with Listener() as listener:
        channels = (f'{name} = "json://{listener.address}/{name}"' for name in ("team", "pager"))
        configure("\n".join(["outbound = false", 'alerts = ["pager"]', "[channels]", *channels]))
        run = job.run("echo a > a")
        (job.home / "job.sh").write_text("exit 1")
        repo.routines("enable", "job", "--warmup", "1s")
        eventually(lambda: listener.at("/pager"))
    assert "`outbound = false` in config.toml refuses it" in warnings_of(run)
    assert (heads(remote), forge.pulls, listener.at("/team")) == (["main"], [], [])
    assert job.files() == {"a": "a"}


def test_a_warning_is_in_the_pull_request_and_not_in_the_runs_commit(job, repo, forge):
    job.define(deliver="pr", verify="echo b > a")
    job.run("echo a > a; echo Add a")
    [pull] = forge.pulls
    assert pull["title"] == "Add a"
    assert forge.description().startswith("> Warning from the runner: what `verify` changed in a")
    assert repo.git("log", "-1", "--format=%B", BRANCH).startswith("Add a\n\nRoutine: job\n")
