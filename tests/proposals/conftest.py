import os
import sys
from pathlib import Path

import pytest

from tests.proposals.job import Colleague, Forge, Job
from tests.support.repo import Repo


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
def colleague(remote, tmp_path):
    remote.git("clone", "-q", remote.root, tmp_path / "colleague")
    return Colleague(tmp_path / "colleague")


@pytest.fixture
def forge(home):
    program = home / "bin/gh"
    program.parent.mkdir()
    script = Path(__file__).with_name("gh.py")
    program.write_text(f'#!/bin/sh\nexec "{sys.executable}" -I -S "{script}" "$@"\n')
    program.chmod(0o755)
    os.environ["PATH"] = f"{program.parent}:{os.environ['PATH']}"
    return Forge(home)
