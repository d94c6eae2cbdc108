"""Work with a secret, a huge file or an unresolved merge is neither proposed nor pushed."""

import os

import pytest

from routines_runner.system.secrets import set_secret
from tests.proposals.job import AGENT_GIT, BRANCH
from tests.support import awkward
from tests.support.repo import log_of
from tests.support.world import World

pytestmark = pytest.mark.slow

TOKEN = "npm_made0up1token2"
COMMIT = f"git add -A; {AGENT_GIT} commit -qm Own"
LEAK = 'echo "_authToken=$NPM_TOKEN" > .npmrc'
HUGE = "truncate -s 105M model.bin"


@pytest.fixture
def pushing(job, repo):
    """Defines the routine so that it has a secret and pushes."""
    set_secret("NPM_TOKEN", TOKEN)

    def define(**keys):
        job.define(secrets=["NPM_TOKEN"], deliver="push", **keys)
        repo.git("push", "-q")

    define()
    return define


def everything_in(remote):
    return remote.git("log", "--all", "--patch", "--stat")


def test_a_secret_that_setup_stages_is_not_pushed(job, remote, pushing):
    pushing(setup=f"{LEAK}; git add .npmrc")
    run = job.run("echo a > a", "failed")
    assert (run["reason"], job.tip()) == ("verify", "")
    assert ".npmrc holds the secret NPM_TOKEN" in run["summary"]
    assert TOKEN not in everything_in(remote) + log_of(run)


@pytest.mark.parametrize(
    "script",
    [
        f"{LEAK}; {COMMIT}; rm .npmrc; echo a > a",
        'printf "\\0$NPM_TOKEN\\0" > .npmrc',
        'ln -s "$NPM_TOKEN" .npmrc',
        'touch ".npmrc-$NPM_TOKEN"; echo 1 >> .npmrc-*',
    ],
    ids=["an earlier commit", "a binary file", "a link", "a name"],
)
def test_a_secret_is_found_wherever_a_commit_has_it(job, pushing, script):
    summary = job.run(script, "failed")["summary"]
    assert "holds the secret NPM_TOKEN" in summary and ".npmrc" in summary
    assert TOKEN not in summary


def test_a_secret_is_found_behind_a_pointer_of_git_lfs(job, repo, pushing):
    awkward.lfs(repo)
    job.define(secrets=["NPM_TOKEN"])
    assert "big.txt holds" in job.run("echo $NPM_TOKEN > big.txt", "failed")["summary"]


def test_the_diff_of_refused_work_hides_the_secret(job, repo, pushing):
    run = job.run(LEAK, "failed")
    assert "+_authToken=[redacted]" in repo.routines("diff", run["id"]).out


def test_one_line_of_a_key_is_enough(job):
    set_secret("KEY", "-----BEGIN KEY-----\nbWFkZSB1cCBrZXk0\n-----END KEY-----")
    job.define(secrets=["KEY"])
    job.run('echo "$KEY" | head -1 > format.md')
    assert "key holds" in job.run('echo "$KEY" | sed "s/^/  /" > key', "failed")["summary"]


def test_an_inherited_login_is_not_proposed(job):
    os.environ["GH_TOKEN"] = "ghp_made0up1login"
    summary = job.run("env > dump", "failed")["summary"]
    assert "dump holds the login in GH_TOKEN" in summary


def test_the_engines_stored_login_is_not_proposed(repo, home, claude):
    (home / ".claude").mkdir()
    (home / ".claude/.credentials.json").write_text('{"made": {"refreshToken": "sk-made0up1"}}')
    (home / "job.sh").write_text("cp ~/.claude/.credentials.json notes.json")
    repo.routine("job", "@stub bash sh ~/job.sh", worktree=True, permissions="full")
    assert "notes.json holds the login of claude" in repo.trigger("job")["summary"]


@pytest.mark.parametrize("value", ["admin", "postgres", "8080"])
def test_an_ordinary_value_blocks_nothing(job, value):
    set_secret("PGUSER", value)
    job.define(secrets=["PGUSER"])
    job.run("echo user=$PGUSER > settings")
    assert job.files() == {"settings": f"user={value}"}


def test_a_value_that_the_base_has_already_blocks_nothing(job, repo, pushing):
    repo.commit({"old": TOKEN})
    repo.git("push", "-q")
    job.run("echo $NPM_TOKEN > new")
    assert "new" in job.files()


def test_a_secret_in_a_commits_message_is_hidden(job, remote, pushing):
    job.run(f'echo a > a; git add a; {AGENT_GIT} commit -qm "Use $NPM_TOKEN"')
    assert job.files() == {"a": "a"}
    assert TOKEN not in everything_in(remote)


@pytest.mark.parametrize(("fault", "file"), [(LEAK, ".npmrc"), (HUGE, "model.bin")])
def test_a_retry_that_mends_it_pushes_no_trace_of_it(
    job, repo, remote, home, crank, pushing, fault, file
):
    pushing(frequency="daily", retry_delay="1s")
    first = f"echo a > a; {fault}; {COMMIT}"
    (home / "job.sh").write_text(f"if [ $ROUTINE_ATTEMPT = 1 ]; then {first}; else rm {file}; fi")
    repo.routines("enable", "job", "--warmup", "1s")
    crank.turn(2)
    crank.turn(10)
    [run] = repo.history("job")
    assert (run["status"], run["attempts"]) == ("succeeded", 2)
    assert remote.git("log", "--format=%s", "--name-only", f"main..{BRANCH}").split() == [
        "Own",
        "a",
    ]


def test_a_retry_is_told_why(repo, claude, crank):
    set_secret("NPM_TOKEN", TOKEN)
    keys = {"worktree": True, "secrets": ["NPM_TOKEN"], "frequency": "daily"}
    keys["setup"] = f"{LEAK}; git add .npmrc"
    repo.routine("job", "@stub bash touch a", retries=1, retry_delay="1s", **keys)
    repo.routines("enable", "job", "--warmup", "1s")
    crank.turn(2)
    crank.turn(10)
    assert ".npmrc holds the secret NPM_TOKEN" in str(claude.requests[-1]["body"])


def test_a_reply_that_removes_a_huge_file_is_pushed(job, remote, pushing):
    run = job.run(f"echo a > a; {HUGE}; {COMMIT}", "failed")
    assert "model.bin is over 100 MB" in run["summary"]
    job.reply("rm model.bin")
    assert remote.git("log", "--format=", "--name-only", f"main..{BRANCH}") == "a"


def test_a_pending_proposal_that_has_a_secret_is_pushed_only_once_it_is_mended(job, repo, remote):
    job.run(f"echo a > a; echo {TOKEN} > .npmrc")
    set_secret("NPM_TOKEN", TOKEN)
    job.define(deliver="push")
    repo.git("push", "-q")
    job.run("true", "failed")
    job.run("rm .npmrc")
    assert remote.git("diff", "--name-only", "main", BRANCH) == "a"
    assert TOKEN not in everything_in(remote)


def test_a_secret_that_only_a_proposals_history_has_is_taken_out(job, repo, remote):
    job.run(f"echo a > a; echo {TOKEN} > .npmrc")
    job.add_by_hand({".npmrc": "mended"})
    set_secret("NPM_TOKEN", TOKEN)
    job.define(deliver="push")
    repo.git("push", "-q")
    job.run("true")
    assert job.files() == {"a": "a", ".npmrc": "mended"}
    assert job.tip() == remote.git("rev-parse", BRANCH)
    assert TOKEN not in everything_in(remote)


def test_a_follower_does_not_start_from_work_with_a_secret(job, repo, crank, pushing):
    after = {"routine": "job", "on": "failed"}
    World(repo).arm("next", command="ls -A | grep -c npmrc || true", worktree=True, after=after)
    job.run(LEAK, "failed")
    crank.turn()
    assert repo.history("next")[0]["summary"] == "0"


@pytest.fixture
def rival(job, repo):
    """The branch `side` conflicts with the base in a text and in a binary file."""
    repo.git("switch", "-qc", "side")
    repo.commit({"text": "theirs\n", "binary": b"\0theirs"})
    repo.git("switch", "-q", "main")
    repo.commit({"text": "ours\n", "binary": b"\0ours"})
    return f"{AGENT_GIT} merge side || true"


@pytest.mark.parametrize(
    ("then", "files"),
    [
        ("true", "binary, text"),
        (COMMIT, "text"),
        ("echo both > text; git add text", "binary"),
        (f"git merge --abort; {AGENT_GIT} rebase side || true", "binary, text"),
    ],
)
@pytest.mark.parametrize("verify", [{}, {"verify": "true"}])
def test_an_unresolved_merge_is_not_proposed(job, rival, then, files, verify):
    job.define(**verify)
    run = job.run(f"{rival}; {then}", "failed")
    assert f"a merge is unresolved in {files}." in run["summary"]
    assert (run["reason"], job.tip()) == ("verify", "")


def test_markers_that_a_reply_leaves_in_place_are_still_refused(job, rival):
    job.run(rival, "failed")
    job.reply("true", status="failed")
    job.reply("echo both > text")
    assert job.files()["text"] == "both"


def test_a_retry_does_not_take_half_a_merge_for_a_whole_one(job, repo, home, crank, rival):
    job.define(frequency="daily", retry_delay="1s")
    first = f"{rival}; echo both > text; git add text"
    (home / "job.sh").write_text(f"if [ $ROUTINE_ATTEMPT = 1 ]; then {first}; fi")
    repo.routines("enable", "job", "--warmup", "1s")
    crank.turn(2)
    crank.turn(10)
    assert (repo.history("job")[0]["attempts"], job.tip()) == (2, "")


def test_a_merge_that_was_resolved_is_proposed(job, rival):
    job.run(f"{rival}; echo both > text; {COMMIT}")
    assert job.files()["text"] == "both"


MARKERS = "<<<<<<< ours\na\n=======\nb\n>>>>>>> theirs\n"


def test_markers_that_the_base_has_block_nothing_even_if_their_file_moves(job, repo):
    repo.commit({"sample": MARKERS, "other": MARKERS + "more\n"})
    job.run("echo c >> sample; mv other moved")
    assert set(job.files()) == {"sample", "moved"}


def test_a_file_about_conflicts_is_exempted_as_git_exempts_it(job, repo):
    repo.commit({".gitattributes": "sample conflict-marker-size=32\n"})
    job.run(f"echo '{MARKERS}' > sample")
    assert "sample" in job.files()


def test_a_stored_setting_that_the_run_was_not_given_blocks_nothing(job):
    set_secret("AWS_REGION", "us-east-1")
    job.run("echo us-east-1 > region")
    assert job.files() == {"region": "us-east-1"}


def test_a_stored_token_that_the_run_was_not_given_is_not_proposed(job):
    set_secret("NPM_TOKEN", TOKEN)
    assert "holds the secret NPM_TOKEN" in job.run(f"echo {TOKEN} > a", "failed")["summary"]
