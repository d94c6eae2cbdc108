"""Whatever is done to a checkout between `begin` and `finish` can be shown and put back."""

import multiprocessing
import os
import random
import shutil
import subprocess
from concurrent.futures import ProcessPoolExecutor

import pytest

from routines_runner.repo.project import find_project
from routines_runner.run.undo import record
from routines_runner.run.undo.patch import checkout_patch
from routines_runner.run.undo.record import Record
from routines_runner.run.undo.restore import restore
from tests.proposals.job import AGENT_GIT
from tests.support import awkward
from tests.support.repo import Repo

RUN = "0123456789"


def attempt(repo, script, number=1):
    project, recorded = find_project(repo.root), Record(RUN, number)
    recorded.begin(project)
    subprocess.run(["sh", "-ec", script], cwd=repo.root, check=True)
    return recorded.finish(project)


def undo(repo):
    return restore(RUN, find_project(repo.root).top)


def files_in(top):
    def about(path):
        if path.is_symlink():
            return path.readlink()
        return path.read_bytes(), os.access(path, os.X_OK)

    paths = (path for path in top.rglob("*") if ".git" not in path.relative_to(top).parts)
    return {path: about(path) for path in paths if path.is_symlink() or path.is_file()}


def copies():
    return sorted(
        path.name for path in record.folder_of(RUN).glob("*/before/**/*") if path.is_file()
    )


@pytest.fixture
def busy(repo):
    """A checkout in the middle of somebody's work."""
    repo.commit({".gitignore": ".env\nbuild/\n", "clean": "1\n", "edited": "1\n", "gone": "1\n"})
    repo.commit({"src/deep/file": "1\n", "staged": "1\n"})
    repo.write("staged", "2\n")
    repo.git("add", "staged")
    for name in ("edited", "staged", "docs/notes.md", ".env", "build/out"):
        repo.write(name, "mine\n")
    (repo.root / "gone").unlink()
    (repo.root / "link").symlink_to("src")
    return repo


@pytest.mark.parametrize(
    "script",
    [
        "rm -r docs .env clean edited link src",
        "for f in clean edited staged gone .env docs/notes.md new; do echo run > $f; done",
        "chmod +x clean edited",
        "cp -p edited ~/dated; echo MINE > edited; touch -r ~/dated edited",
        "rm -r src; echo file > src; rm clean; mkdir clean; touch clean/inner",
        "mv docs elsewhere; ln -s elsewhere docs; ln -sfn docs link",
        "git reset -q --hard; git clean -qfdx -e build",
        f"{AGENT_GIT} stash -qu; git stash drop -q",
        f"echo run > clean; git add -A; {AGENT_GIT} commit -qm Own",
        "git reset -q --hard HEAD^",
        f"git switch -qc own; echo run > clean; git add -A; {AGENT_GIT} commit -qm Own",
        "echo run > clean; git update-index --assume-unchanged clean",
        "printf 'docs/\\nclean\\n' >> .gitignore; echo run > docs/notes.md",
        f"git init -q new; cd new; touch file; git add file; {AGENT_GIT} commit -qm Own",
        "touch \"$(printf 'odd\\n\\377 name')\"",
    ],
)
def test_everything_is_put_back(busy, script):
    before = files_in(busy.root)
    assert attempt(busy, script).files
    assert checkout_patch(RUN).startswith("diff --git ")
    assert undo(busy).left_alone == []
    assert files_in(busy.root) == before


@pytest.mark.parametrize("seed", range(5))
def test_so_is_any_mix_of_changes_over_several_attempts(busy, seed):
    chance = random.Random(seed)
    names = ["clean", "edited", "gone", ".env", "docs", "docs/notes.md", "src", "src/deep", "new"]
    acts = ["rm -rf $a", "echo $$ >> $a", "mv $a $b", "mkdir -p $a; touch $a/x", "chmod +x $a"]
    acts += ["ln -s $b $a", "git add -A", f"{AGENT_GIT} commit -qm Own", "git checkout -q -- $a"]
    before = files_in(busy.root)
    for number in (1, 2):
        steps = (
            f"a={chance.choice(names)} b={chance.choice(names)}; ({chance.choice(acts)}) || true"
            for _ in range(8)
        )
        attempt(busy, "\n".join(steps), number)
    assert undo(busy).left_alone == []
    assert files_in(busy.root) == before


def test_the_repository_is_not_written_to(busy):
    def dot_git():
        return {p: p.read_bytes() for p in (busy.root / ".git").rglob("*") if p.is_file()}

    before = dot_git()
    attempt(busy, "rm .env clean edited; touch src/deep/file")
    checkout_patch(RUN)
    undo(busy)
    assert dot_git() == before


def test_only_what_is_uncommitted_is_copied(busy):
    Record(RUN, 1).begin(find_project(busy.root))
    assert copies() == [".env", "edited", "notes.md", "staged"]


def test_only_what_has_changed_is_kept(busy):
    attempt(busy, "echo run > edited; touch clean .env")
    assert copies() == ["edited"]


def test_a_run_that_changes_nothing_leaves_no_record(busy):
    assert attempt(busy, "touch clean edited").files == []
    assert not record.folder_of(RUN).exists()


def test_a_private_file_stays_private(busy):
    (busy.root / ".env").chmod(0o600)
    attempt(busy, "rm .env")
    undo(busy)
    assert (busy.root / ".env").stat().st_mode & 0o777 == 0o600


def test_ignored_folders_and_caches_are_not_recorded(busy):
    script = "rm build/out; mkdir .cache; echo '*' > .cache/.gitignore; touch .cache/tag"
    assert attempt(busy, script).files == []


def test_an_ignored_folder_that_the_run_reveals_is_not_taken_for_its_work(busy):
    assert attempt(busy, "echo > .gitignore").files == [".gitignore"]


def test_a_tracked_file_in_an_ignored_folder_is_recorded(busy):
    busy.git("add", "-f", "build/out")
    busy.git("commit", "-qm", "Track it")
    assert attempt(busy, "rm -r build").files == ["build/out"]


def test_a_local_edit_that_git_was_told_to_overlook_is_put_back(busy):
    busy.git("update-index", "--skip-worktree", "clean")
    busy.write("clean", "local\n")
    attempt(busy, "rm clean")
    undo(busy)
    assert (busy.root / "clean").read_text() == "local\n"


def test_a_file_that_the_owner_has_changed_since_is_left_alone(busy):
    attempt(busy, "echo run > edited; echo run > clean; echo run > new")
    busy.write("edited", "later\n")
    busy.write("new", "later\n")
    restored = undo(busy)
    copies = {
        left.path: left.old_copy and left.old_copy.read_text() for left in restored.left_alone
    }
    assert (restored.files, copies) == (["clean"], {"edited": "mine\n", "new": None})
    assert (busy.root / "edited").read_text() == (busy.root / "new").read_text() == "later\n"


def test_an_edit_of_the_owners_between_two_attempts_stays(busy):
    attempt(busy, "echo first >> clean")
    busy.write("clean", "owner\n")
    attempt(busy, "echo second >> clean", 2)
    assert [left.path for left in undo(busy).left_alone] == ["clean"]
    assert (busy.root / "clean").read_text() == "owner\n"


def test_nothing_is_written_through_a_link_that_came_since(busy, home):
    attempt(busy, "rm -r docs")
    (busy.root / "docs").symlink_to(home)
    assert [left.path for left in undo(busy).left_alone] == ["docs/notes.md"]
    assert not (home / "notes.md").exists()


def test_putting_back_twice_changes_nothing_more(busy):
    attempt(busy, "echo first >> clean")
    attempt(busy, "echo second >> clean", 2)
    undo(busy)
    again = undo(busy)
    assert (again.files, again.left_alone) == ([], [])


def test_old_copies_outlast_the_commit_that_had_them(busy):
    busy.commit({"draft": "only here\n"})
    attempt(busy, "rm draft")
    busy.git("reset", "-q", "HEAD^")
    busy.git("reflog", "expire", "--expire=now", "--all")
    busy.git("gc", "-q", "--prune=now")
    undo(busy)
    assert (busy.root / "draft").read_text() == "only here\n"


def test_a_very_large_file_is_left_out_and_named(busy):
    os.truncate(busy.write("data.bin", ""), record.LARGEST_COPY + 1)
    assert Record(RUN, 1).begin(find_project(busy.root)) == ["data.bin"]
    assert attempt(busy, "true").files == []
    assert attempt(busy, "echo >> data.bin").unkept == ["data.bin"]
    assert [left.path for left in undo(busy).left_alone] == ["data.bin"]


def test_uncommitted_files_outlast_the_repository_itself(busy):
    assert attempt(busy, "rm -rf .git docs").unkept == [".git"]
    undo(busy)
    assert (busy.root / "docs/notes.md").read_text() == "mine\n"


def test_work_in_a_submodule_or_a_nested_repository_is_put_back(repo):
    awkward.add_submodule(repo)
    Repo.create(repo.root / "nested")
    repo.write("lib/draft", "mine")
    repo.write("nested/draft", "mine")
    before = files_in(repo.root)
    attempt(repo, "rm -r lib nested/*")
    undo(repo)
    assert files_in(repo.root) == before


def test_a_folder_that_is_not_in_git_is_recorded(repo):
    shutil.rmtree(repo.root / ".git")
    repo.write("node_modules/package", "")
    before = files_in(repo.root)
    assert attempt(repo, "rm README.md; touch new node_modules/package").files == [
        "README.md",
        "new",
    ]
    undo(repo)
    assert files_in(repo.root) == before


def test_no_filter_of_the_projects_runs_and_what_it_would_drop_is_kept(repo, home):
    repo.git("config", "filter.strip.clean", "touch ~/filtered; head -1")
    repo.commit({".gitattributes": "notebook filter=strip\n", "notebook": "code\noutput\n"})
    (home / "filtered").unlink()
    attempt(repo, "echo other > notebook")
    undo(repo)
    assert (repo.root / "notebook").read_text() == "code\noutput\n"
    assert not (home / "filtered").exists()


@pytest.mark.slow
@pytest.mark.parametrize("kind", awkward.KINDS)
def test_any_kind_of_repository_is_put_back(repo, kind):
    project = kind(repo) or repo
    top = find_project(project.root).top
    before = files_in(top)
    attempt(project, f"cd {top}; find . -name .git -prune -o -type f -print | xargs rm")
    assert undo(project).left_alone == []
    assert files_in(top) == before


@pytest.mark.parametrize("patterns", [".gitignore\n.env\n", "*\n"])
def test_an_ignored_file_beside_tracked_ones_is_no_cache(repo, patterns):
    repo.commit({"cfg/tracked": "1\n"})
    repo.write("cfg/.gitignore", patterns)
    private = repo.write("cfg/.env", "mine")
    attempt(repo, "rm cfg/.env")
    undo(repo)
    assert private.read_text() == "mine"


def test_a_tracked_file_keeps_its_permissions(busy):
    (busy.root / "clean").chmod(0o600)
    attempt(busy, "echo run > clean")
    undo(busy)
    assert (busy.root / "clean").stat().st_mode & 0o777 == 0o600


def test_an_ignored_folder_that_was_removed_is_named(busy):
    assert attempt(busy, "git clean -qfdx").removed_folders == ["build/"]


def test_one_branchs_files_are_not_written_to_another(repo):
    repo.commit({"shared": "main\n"})
    repo.git("switch", "-qc", "feature")
    repo.commit({"shared": "feature\n", "only-there": "1\n"})
    changes = attempt(repo, "git switch -q main; echo run >> shared")
    undo(repo)
    assert (changes.files, changes.branch_left) == (["shared"], "feature")
    assert repo.git("status", "--porcelain") == ""


def test_what_is_written_after_a_crash_is_not_taken_for_the_runs(busy):
    project = find_project(busy.root)
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as supervisor:
        supervisor.submit(Record(RUN, 1).begin, project).result()
    [pulse] = record.folder_of(RUN).rglob("pulse")
    os.utime(pulse, (0, 0))
    (busy.root / ".env").unlink()
    afternoon = busy.write("afternoon.md", "Mine.\n")
    assert Record(RUN, 1).finish(project, may_have_crashed=True).files == [".env"]
    assert [left.path for left in undo(busy).left_alone] == ["afternoon.md"]
    assert afternoon.exists() and (busy.root / ".env").exists()
