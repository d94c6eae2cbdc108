import os

import pytest

from tests.catalog.helpers import ago
from tests.catalog.registries import Registries
from tests.support.github import GitHub, gh_script
from tests.support.repo import Repo


@pytest.fixture
def remote(repo, tmp_path):
    repo.git("init", "-q", "--bare", "--template=", "-b", "main", tmp_path / "remote.git")
    repo.git("remote", "add", "origin", tmp_path / "remote.git")
    repo.git("push", "-q", "-u", "origin", "main")
    return Repo(tmp_path / "remote.git")


@pytest.fixture
def push(remote, tmp_path):
    """A teammate pushes a commit that they made a month ago."""
    remote.git("clone", "-q", remote.root, tmp_path / "teammate")
    teammate = Repo(tmp_path / "teammate")

    def push(files, message, *, to="main", onto="origin/main"):
        teammate.git("fetch", "-q")
        teammate.git("reset", "-q", "--hard", onto)
        os.environ["GIT_COMMITTER_DATE"] = os.environ["GIT_AUTHOR_DATE"] = ago(days=30)
        commit = teammate.commit(files, message)
        del os.environ["GIT_COMMITTER_DATE"], os.environ["GIT_AUTHOR_DATE"]
        teammate.git("push", "-q", "--force", "origin", f"HEAD:{to}")
        return commit

    return push


@pytest.fixture
def forge(request, remote, program):
    """The real `gh` and a GitHub for it. It is Debian's build, unless a test asks for another."""
    with GitHub(remote) as github:
        program("gh", gh_script(getattr(request, "param", "debian"), github, remote.root))
        github.answers[""] = lambda _: {"default_branch": "main"}
        yield github


@pytest.fixture
def registries(sandbox, home, tmp_path):
    with Registries(tmp_path / "registries") as registries:
        registries.use_as_mirrors(home)
        yield registries
