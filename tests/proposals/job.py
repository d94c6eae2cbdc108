"""A worktree routine that runs whatever script a test gives it, as a stand-in for an agent."""

from contextlib import contextmanager

from routines_runner.system import paths
from tests.support.repo import Repo
from tests.support.waiting import eventually

BRANCH = "routines/job"
AGENT_GIT = "git -c user.name=Agent -c user.email=agent@example.com"
_HOLD = "touch ~/started; while [ ! -e ~/go ]; do sleep 0.05; done; rm ~/started ~/go"


def checkout_state(repo):
    """HEAD, the index byte for byte, any operation in progress, the files, and the status."""
    dot_git = repo.root / ".git"
    state = [dot_git / "index", *dot_git.glob("*HEAD")]
    files = [
        file
        for file in repo.root.rglob("*")
        if file.is_file() and file.relative_to(repo.root).parts[0] not in (".git", "documents")
    ]
    status = repo.git("--no-optional-locks", "status", "--porcelain=v2", "--branch", "-uall")
    lines = [line for line in status.splitlines() if not line.startswith("# branch.ab")]
    return lines, {file: file.read_bytes() for file in state + files if file.exists()}


@contextmanager
def untouched(repo):
    before = checkout_state(repo)
    yield
    assert checkout_state(repo) == before


def worktrees():
    return list(paths.state_folder("worktrees").iterdir())


class Job:
    """Every run through it also proves that the checkout was left alone."""

    def __init__(self, repo, home):
        self.repo, self.home = repo, home
        self.define()

    def define(self, **keys):
        self.repo.routine("job", **{"command": "exec sh -e ~/job.sh", "worktree": True, **keys})

    def run(self, script, status="succeeded"):
        (self.home / "job.sh").write_text(script)
        with untouched(self.repo):
            run = self.repo.trigger("job")
        assert run["status"] == status, run["summary"]
        return run

    def reply(self, script, *arguments, to="job", status="succeeded"):
        (self.home / "job.sh").write_text(script)
        with untouched(self.repo):
            run = self.repo.json("reply", to, "Change it.", *arguments, code=None)
        assert run["status"] == status, run["summary"]
        return run

    @contextmanager
    def running(self, script):
        """The block runs in the middle of a run, which fills the dict when it has ended."""
        (self.home / "job.sh").write_text(f"{script}\n{_HOLD}")
        run, count = {}, len(self.repo.history("job")) + 1
        self.repo.routines("trigger", "job", "--detach")
        eventually((self.home / "started").exists)
        try:
            yield run
        finally:
            with untouched(self.repo):
                (self.home / "go").touch()
                run.update(self.repo.ended("job", count)[-1])

    def files(self, revision=BRANCH):
        """What the revision holds, apart from what every test's repository starts with."""
        names = self.repo.git("ls-tree", "-r", "-z", "--name-only", revision).split("\0")
        own = (n for n in names if n and not n.startswith((".claude/", "README", ".git")))
        return {name: self.repo.git("show", f"{revision}:{name}") for name in own}

    def subjects(self, commits=f"main..{BRANCH}"):
        return self.repo.git("log", "--reverse", "--format=%s", commits).splitlines()

    def refs(self, pattern="refs/routine-runs"):
        return self.repo.git("for-each-ref", "--format=%(refname)", pattern).split()

    def tip(self):
        return self.repo.git("for-each-ref", "--format=%(objectname)", f"refs/heads/{BRANCH}")

    def inbox(self):
        return [entry["kind"] for entry in self.repo.json("inbox")]

    def reviews(self):
        [stats] = self.repo.json("stats", "job")
        return stats["accepted"], stats["rejected"]

    def add_by_hand(self, files):
        self.repo.git("switch", "-q", BRANCH)
        commit = self.repo.commit(files, "By hand")
        self.repo.git("switch", "-q", "main")
        return commit


class Colleague(Repo):
    """Another clone of the remote."""

    def push(self, branch, files):
        self._switch(branch)
        commit = self.commit(files, "A colleague's")
        self.git("push", "-q")
        return commit

    def squash_and_merge(self):
        """What the forge's button does."""
        self._switch("main")
        self.git("merge", "-q", "--squash", f"origin/{BRANCH}")
        self.git("commit", "-qm", "Squashed")
        self.git("push", "-q")

    def _switch(self, branch):
        self.git("fetch", "-q")
        self.git("switch", "-q", "-C", branch, f"origin/{branch}")
