import subprocess

import pytest


@pytest.fixture
def run_daemon():
    """Starts a daemon with its log on a pipe, and ends it however the test goes."""
    started = []

    def start(argv, **options):
        started.append(subprocess.Popen(argv, stderr=subprocess.PIPE, text=True, **options))
        assert "has started" in started[-1].stderr.readline()
        return started[-1]

    yield start
    for daemon in started:
        daemon.terminate()
        daemon.communicate()
