"""A worktree that is made from a spare's files cannot be told from a new one."""

import os
import subprocess
import time

import pytest

from routines_runner.models.work import Start, Work
from routines_runner.repo import snapshot, spares
from routines_runner.repo.project import find_project
from routines_runner.repo.worktree import Worktree
from routines_runner.system import paths
from tests.proposals.job import AGENT_GIT, Job, worktrees
from tests.support import awkward

NAMES = "same size mode link gone folder assumed skipped xattr"
MESS = f"""
cp -p a/size ~/dated; echo SIZE > a/size; touch -r ~/dated a/size
chmod 600 a/mode; ln a/link ~/outside; rm a/gone a/folder; mkdir a/folder empty a/empty
echo x > a/assumed; git update-index --assume-unchanged a/assumed
echo x > a/skipped; git update-index --skip-worktree a/skipped
echo secret > a/.env; mkdir -p a/node_modules/x; chmod 500 a/node_modules; git init -q a
mv b/one b/swap; mv b/two b/one; mv b/swap b/two; chmod 700 c; rm -r d; ln -s ~ d
echo x > lib/new; git -C lib add new; {AGENT_GIT} -C lib commit -qm Own
git config extensions.worktreeConfig true; git config --worktree alias.x y
git update-ref refs/worktree/mine HEAD; {AGENT_GIT} commit -qm Own README.md --allow-empty
git rev-parse HEAD > $(git rev-parse --git-path MERGE_HEAD)
admin=$(git rev-parse --git-dir); mkdir -p $admin/info; echo /a/ > $admin/info/sparse-checkout
"""


@pytest.fixture
def new(repo, monkeypatch):
    monkeypatch.setattr(spares, "FEWEST_FILES", 5)
    files = {f"a/{name}": f"{name}\n" for name in NAMES.split()}
    others = {f"{folder}/file": f"{folder}\n" for folder in ("b/one", "b/two", "c", "d")}
    repo.commit(files | others | {".gitignore": ".env\nnode_modules\n"})

    def new(name):
        worktree = Worktree(find_project(repo.root), name)
        worktree.create(repo.git("rev-parse", "HEAD"))
        return worktree

    return new


@pytest.fixture(autouse=True)
def slow_checkout(monkeypatch):
    """One of a few files ends within a tick of the file system's clock, and so gets no stamps."""
    note = spares.Loan.note_checkout
    monkeypatch.setattr(spares.Loan, "note_checkout", lambda *a: (time.sleep(0.02), note(*a)))


def state_of(worktree):
    def about(path):
        status = path.lstat()
        content = path.is_file() and path.name != ".git" and path.read_bytes()
        return status.st_mode, status.st_nlink, content, os.listxattr(path)

    files = {path.relative_to(worktree.folder): about(path) for path in worktree.folder.rglob("*")}
    records = {path.relative_to(worktree.admin) for path in worktree.admin.glob("*")}
    asked = (["ls-files", "-v", "-s"], ["status", "--porcelain", "--ignored"], ["for-each-ref"])
    return files, records, [worktree.git(*question) for question in asked], worktree.history()


def stamp(worktree, name="a/same"):
    return (worktree.folder / name).stat().st_ctime_ns


def test_nothing_is_left_of_an_earlier_run(repo, new, home):
    awkward.add_submodule(repo)
    first = new("first")
    before = stamp(first)
    subprocess.run(["sh", "-ec", MESS], cwd=first.folder, check=True)
    os.setxattr(first.folder / "a/xattr", "user.note", b"x")
    first.remove()
    [spare] = spares.of(first.project)
    assert not list(spare.rglob(".env")) and len(repo.git("worktree", "list").splitlines()) == 1
    (spare / "files/a/late").write_text("from a process that got away")
    repo.commit({"b/three/file": "new\n", "a/gone": "changed\n"})

    reused, fresh = new("second"), new("third")
    assert stamp(reused) == before != stamp(fresh)
    assert state_of(reused) == state_of(fresh)
    assert (home / "outside").exists()


def test_what_comes_to_a_folder_between_two_runs_is_removed(repo, new):
    for name in ("first", "second"):  # the second goes by the stamps that the first took
        new(name).remove()
    [spare] = spares.of(find_project(repo.root))
    (spare / "files/b/one/late").write_text("late")
    (spare / "files/b/two/file").write_text("edited")
    (spare / "files/c/file").unlink()
    repo.git("rm", "-q", "c/file"), repo.git("commit", "-qm", "Drop a folder")
    reused, fresh = new("third"), new("fourth")
    assert stamp(reused) < stamp(fresh) and state_of(reused) == state_of(fresh)


def test_a_spare_whose_commit_was_collected_is_not_used(repo, new):
    repo.commit({"a/.gitattributes": "* eol=crlf\n"})
    new("first").remove()
    repo.git("reset", "-q", "--hard", "HEAD^")
    repo.git("reflog", "expire", "--expire=now", "--all"), repo.git("gc", "-q", "--prune=now")
    assert (new("second").folder / "a/same").read_bytes() == b"same\n"


@pytest.mark.parametrize(
    "change",
    [
        lambda repo: repo.commit({"a/.gitattributes": "* eol=crlf\n"}),
        lambda repo: repo.write(".git/info/attributes", "* eol=crlf\n"),
        lambda repo: repo.write("../home/.config/git/attributes", "* eol=crlf\n"),
        lambda repo: repo.git("config", "core.autocrlf", "true"),
    ],
    ids=["committed", "repository", "user", "autocrlf"],
)
def test_files_that_git_would_now_write_differently_are_not_reused(repo, new, change):
    new("first").remove()
    change(repo)
    assert (new("second").folder / "a/same").read_bytes() == b"same\r\n"


def test_what_a_filter_wrote_is_not_kept(repo, new, home):
    repo.commit({".gitattributes": "a/size filter=key\n"})
    repo.git("config", "filter.key.smudge", "cat ~/key")
    (home / "key").write_text("old")
    new("first").remove()
    assert not list(paths.state_dir().rglob("size"))
    (home / "key").write_text("new")
    assert (new("second").folder / "a/size").read_text() == "new"


def test_an_edit_that_keeps_the_size_and_the_date_is_saved(repo, new):
    head = repo.git("rev-parse", "HEAD")
    for name in ("first", "second"):
        worktree = new(name)
        subprocess.run(["sh", "-ec", MESS.split("\n")[1]], cwd=worktree.folder, check=True)
        tree = snapshot.write_tree(worktree, Work(Start("main", head), head))
        assert repo.git("diff", "--name-only", head, tree) == "a/size"
        worktree.remove()


def test_spares_are_few_and_go_with_age_and_with_gc_and_a_crash_leaves_nothing(repo, new):
    for worktree in [new(f"run-{number}") for number in range(spares.MOST_SPARES + 2)]:
        worktree.remove()
    kept = spares.of(worktree.project)
    assert len(kept) == spares.MOST_SPARES
    crashed = kept[0].rename(paths.state_folder("spares-in-use") / "crashed")
    for old in (crashed, kept[1]):
        os.utime(old, (0, 0))
    spares.trim()
    assert spares.of(worktree.project) == kept[2:] and not crashed.exists()
    for spare in kept[2:]:
        (spare / "record").write_text("")
    assert (new("after").folder / "a/same").read_text() == "same\n"
    assert repo.json("gc")["removed_worktrees"] and not spares.of(worktree.project)


def test_a_large_repositorys_runs_and_replies_share_their_files(repo, home):
    for number in range(spares.FEWEST_FILES):
        repo.write(f"src/{number}", "")
    repo.git("add", "-A"), repo.git("commit", "-qm", "Grow")
    job, note = Job(repo, home), "stat -c %z src/0 >> ~/stamps"
    job.run(f"{note}; echo one > src/1; git init -q src/empty; ln src/2 ~/link")
    job.reply(f"{note}; test ! -e src/empty -a ! src/2 -ef ~/link && echo two >> src/1")
    assert len(set((home / "stamps").read_text().splitlines())) == 1
    assert repo.git("show", "routines/job:src/1") == "one\ntwo"
    assert worktrees() == [] and len(repo.git("worktree", "list").splitlines()) == 1
