"""Skip a test that lacks a program."""

import shutil

import pytest


def skip_without(program):
    pytest.skip(f"{program} is missing, and `.ci/install` installs it")


def need(*programs):
    """Skip unless each is on the PATH."""
    for program in programs:
        if shutil.which(program) is None:
            skip_without(program)
