"""Small programs on a test's PATH."""

import os
import shlex

import pytest

from tests.support.repo import ROUTINES


@pytest.fixture
def program(tmp_path):
    """Puts a shell script on this test's PATH."""
    folder = tmp_path / "programs"
    folder.mkdir()
    os.environ["PATH"] = f"{folder}:{os.environ['PATH']}"

    def write(name, script):
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)

    return write


@pytest.fixture
def installed(program):
    """`routines` is on the PATH, as it is for a user."""
    program("routines", f'exec {shlex.join(ROUTINES)} "$@"')
