"""What the test command says on a machine that lacks programs."""

import subprocess
import sys

from tests.support.manual import ROOT

TESTS = """
import pytest
from tests.support.missing import need

@pytest.mark.parametrize("number", range(3))
def test_one(number):
    need("absent-a")

def test_two():
    need("sh", "absent-a")

def test_three():
    need("absent-b")
"""


def test_each_missing_program_gets_one_line(tmp_path):
    (tmp_path / "test_sample.py").write_text(TESTS)
    options = ["-c", ROOT / "pyproject.toml", "-n0", "-p", "tests.support.skips"]
    argv = [sys.executable, "-m", "pytest", *options, "-p", "no:cacheprovider", tmp_path]
    printed = subprocess.run(argv, cwd=ROOT, capture_output=True, text=True).stdout
    assert [line for line in printed.splitlines() if "absent" in line] == [
        "4 skipped: absent-a is missing, and `.ci/install` installs it.",
        "1 skipped: absent-b is missing, and `.ci/install` installs it.",
    ]
