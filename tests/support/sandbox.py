"""The project's own pinned copy of sandbox-runtime, lent to a test's state folder."""

import socket
from pathlib import Path

import pytest

from routines_runner.sandbox import runtime
from routines_runner.system import paths
from tests.support.missing import need, skip_without

_INSTALLED = Path(__file__).parents[1] / "sandbox/installed/sandbox-runtime" / runtime.version()


def lend_runtime(state):
    need("node", "bwrap", "socat", "curl")
    if not _INSTALLED.exists():
        skip_without("the sandbox's runtime")
    (state / "sandbox-runtime").mkdir(parents=True)
    (state / "sandbox-runtime" / _INSTALLED.name).symlink_to(_INSTALLED)


@pytest.fixture(scope="session", autouse=True)
def curl_stays_on_loopback(search_path):
    """`init`, `enable` and `doctor` try TLS with curl. Without a test's proxy, it is offline."""
    curl = search_path / "curl"
    with socket.socket() as closed:  # it keeps the port, and does not listen
        closed.bind(("127.0.0.1", 0))
        if curl.exists():
            proxy = f"${{HTTPS_PROXY:-http://127.0.0.1:{closed.getsockname()[1]}}}"
            script = f'#!/bin/sh\nHTTPS_PROXY={proxy} exec {curl.resolve()} "$@"\n'
            curl.unlink()
            curl.write_text(script)
            curl.chmod(0o755)
        yield


@pytest.fixture
def sandbox(repo):
    """Runs a shell command as a sandboxed routine, in a worktree unless the test says otherwise."""
    lend_runtime(paths.state_folder())

    def run(command, **keys):
        repo.routine("job", **{"command": command, "sandbox": True, "worktree": True, **keys})
        return repo.trigger("job")

    return run
