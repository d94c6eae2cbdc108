import pytest

from tests.actions.desk import Desk
from tests.support.github import GitHub, gh_script


@pytest.fixture
def desk(repo, tmp_path, no_daemon):
    return Desk(repo, tmp_path)


@pytest.fixture
def forge(request, repo, program):
    repo.git("remote", "add", "origin", repo.root)
    with GitHub(repo) as github:
        program("gh", gh_script(getattr(request, "param", "debian"), github, repo.root))
        yield github
