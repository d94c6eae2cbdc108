import pytest

from tests.proposals.job import Colleague, Job
from tests.proposals.watched import Watched
from tests.support.github import GitHub, gh_script
from tests.support.repo import Repo
from tests.support.world import configure


@pytest.fixture
def job(repo, home, tmp_path):
    """In a repository with a bare remote."""
    job = Job(repo, home)
    repo.git("init", "-q", "--bare", "--template=", "-b", "main", tmp_path / "remote.git")
    repo.git("remote", "add", "origin", tmp_path / "remote.git")
    repo.git("push", "-q", "-u", "origin", "main")
    return job


@pytest.fixture
def remote(job, tmp_path):
    return Repo(tmp_path / "remote.git")


@pytest.fixture
def pushing(job, repo):
    """The job pushes its proposal, and has a channel for alerts."""
    configure('alerts = ["desktop"]')
    job.define(deliver="push")
    repo.git("push", "-q")


@pytest.fixture
def colleague(remote, tmp_path):
    remote.git("clone", "-q", remote.root, tmp_path / "colleague")
    return Colleague(tmp_path / "colleague")


@pytest.fixture
def forge(request, remote, program):
    """The real `gh` and a GitHub for it. It is Debian's build, unless a test asks for another."""
    with GitHub(remote) as github:
        program("gh", gh_script(getattr(request, "param", "debian"), github, remote.root))
        yield github


@pytest.fixture
def pull(job, crank, forge):
    return Watched(job, crank)
