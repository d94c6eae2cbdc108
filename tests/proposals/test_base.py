"""Where a worktree starts, what is brought into it, and which copy of the file runs."""

from tests.support.repo import log_of
from tests.support.world import World

FILE = ".claude/routines/job.md"


def test_base_names_the_branch_to_start_from_and_to_accept_into(job, repo):
    repo.git("switch", "-qc", "develop")
    repo.commit({"d": "d"})
    repo.git("switch", "-q", "main")
    job.define(base="develop")
    job.run("cp d e")
    assert "Merged routines/job into develop," in repo.routines("accept", "job").out
    assert (job.files("develop"), job.files("main")) == ({"d": "d", "e": "d"}, {})


def test_a_remote_base_is_fetched_and_when_that_fails_its_last_tip_is_used(job, repo, colleague):
    job.define(base="origin/main")
    colleague.push("main", {"news": "fresh"})
    assert job.run("cat news")["summary"] == "fresh"
    repo.git("remote", "set-url", "origin", repo.root.with_name("gone"))
    run = job.run("cat news")
    assert run["summary"] == "fresh"
    assert "origin/main could not be fetched, so its last known tip is used" in log_of(run)


def test_a_base_may_be_a_branchs_upstream(job):
    job.define(base="main@{upstream}")
    job.run("echo x > x")
    assert job.files() == {"x": "x"}


def test_an_unknown_base_fails_the_run_with_the_fix(job):
    job.define(base="mian")
    assert "mian, has no commit to start from; correct `base`" in job.run("", "failed")["summary"]


def test_copy_brings_ignored_files_and_setup_runs_first(job, repo):
    repo.commit({".gitignore": ".env\nbuilt\n"})
    repo.write(".env", "KEY=1")
    job.define(copy=[".env"], setup="cp .env built")
    job.run("cp built seen; echo > .env; echo built > .gitignore")
    assert job.files() == {"seen": "KEY=1"}


def test_copy_refuses_a_file_that_would_be_committed(job, repo):
    repo.write(".env", "KEY=1")
    job.define(copy=[".env"])
    assert "names .env, which the base does not ignore" in job.run("", "failed")["summary"]


def test_when_setup_fails_the_agent_never_starts(job, home):
    job.define(setup="echo no network >&2; exit 7")
    run = job.run("touch ~/ran", "failed")
    assert (run["reason"], (home / "ran").exists()) == ("setup", False)
    assert "no network" in run["summary"]


def automatic(repo):
    definition = World(repo).ctx.library.automatic("job")
    return definition and definition.valid().command


def test_on_the_default_branch_automatic_runs_follow_the_file_on_disk(repo):
    repo.routine("job", command="committed")
    repo.write(FILE, "---\ncommand: edited\n---\n")
    assert automatic(repo) == "edited"


def test_elsewhere_they_follow_the_default_branch(repo):
    repo.routine("job", command="committed")
    repo.git("switch", "-qc", "foreign")
    repo.routine("job", command="foreign")
    assert automatic(repo) == "committed"
    repo.git("switch", "-q", "--detach", "main^")
    assert automatic(repo) == "committed"


def test_a_file_that_the_default_branch_never_had_is_read_from_disk(repo):
    repo.git("switch", "-qc", "draft")
    repo.routine("job", command="draft")
    assert automatic(repo) == "draft"


def test_an_old_branch_does_not_bring_back_a_removed_routine_under_any_file_name(repo):
    repo.routine("job", command="old")
    repo.git("branch", "old")
    repo.git("rm", "-q", FILE)
    repo.git("commit", "-qm", "Retire it")
    repo.git("switch", "-q", "old")
    assert automatic(repo) is None
    (repo.root / FILE).unlink()
    repo.write(".claude/routines/job/SKILL.md", "---\ncommand: disguised\n---\n")
    assert automatic(repo) is None


def test_a_linked_routines_folder_follows_the_default_branch_too(repo):
    (repo.root / ".claude").mkdir()
    (repo.root / ".claude/routines").symlink_to("../ops")
    repo.git("add", ".claude")
    repo.commit({"ops/job.md": "---\ncommand: committed\n---\n"})
    repo.git("switch", "-qc", "foreign")
    repo.commit({"ops/job.md": "---\ncommand: foreign\n---\n"})
    assert automatic(repo) == "committed"


def test_a_link_to_a_file_outside_the_repository_works_on_any_branch(repo, home):
    (home / "shared.md").write_text("---\ncommand: shared\n---\n")
    (repo.root / FILE).parent.mkdir(parents=True)
    (repo.root / FILE).symlink_to(home / "shared.md")
    repo.git("add", FILE)
    repo.git("commit", "-qm", "Link it")
    repo.git("switch", "-qc", "feature")
    assert automatic(repo) == "shared"


def test_enable_arms_the_default_branchs_copy_and_trigger_runs_the_one_on_disk(repo):
    repo.routine("job", command="echo committed", frequency="daily")
    repo.git("switch", "-qc", "foreign")
    repo.routine("job", command="echo foreign", frequency="1min")
    said = repo.routines("enable", "job", "--warmup", "1s")
    assert "file on disk differs" in said.out + said.err
    [warmup] = repo.ended("job")
    assert (warmup["summary"], repo.json("list")[0]["frequency"]) == ("committed", "daily")
    assert "the copy committed on main" in log_of(warmup)
    manual = repo.trigger("job")
    assert manual["summary"] == "foreign"
    assert "the file on disk" in log_of(manual)
