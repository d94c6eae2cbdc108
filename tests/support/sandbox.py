"""The project's own pinned copy of sandbox-runtime, lent to a test's state folder."""

import shutil
from pathlib import Path

import pytest

from routines_runner.sandbox import runtime
from routines_runner.system import paths

_INSTALLED = Path(__file__).parents[1] / "sandbox/installed/sandbox-runtime" / runtime.version()
_INSTALL = "ROUTINES_HOME=tests/sandbox/installed .venv/bin/routines sandbox install"


def lend_runtime(state):
    if not (_INSTALLED.exists() and all(map(shutil.which, ("node", "bwrap", "socat", "curl")))):
        pytest.skip(f"the sandbox needs Node, bubblewrap, socat and curl; then run `{_INSTALL}`")
    (state / "sandbox-runtime").mkdir(parents=True)
    (state / "sandbox-runtime" / _INSTALLED.name).symlink_to(_INSTALLED)


@pytest.fixture
def sandbox(repo):
    """Runs a shell command as a sandboxed routine, in a worktree unless the test says otherwise."""
    lend_runtime(paths.state_folder())

    def run(command, **keys):
        repo.routine("job", **{"command": command, "sandbox": True, "worktree": True, **keys})
        return repo.trigger("job")

    return run
