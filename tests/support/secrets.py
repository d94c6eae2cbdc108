"""Look for a secret in all that the runner has written."""

import subprocess
import sys

from routines_runner.system import paths

TOKEN = "tok-9f8e7d6c5b4a39281706"
# In a process of its own, since closing state.db here would drop this process's locks on it.
_SEARCH = """
import pathlib, sys
for file in pathlib.Path(sys.argv[1]).rglob("*"):
    try:
        if file.is_file() and sys.argv[2].encode() in file.read_bytes():
            print(file.name)
    except FileNotFoundError:
        pass
"""


def files_holding(secret=TOKEN):
    """The names of those in the state folder, but for the file that is meant to hold it."""
    argv = [sys.executable, "-I", "-c", _SEARCH, paths.state_dir(), secret]
    found = subprocess.run(argv, capture_output=True, text=True, check=True).stdout.split()
    return [name for name in found if name != "secrets.env"]
