import subprocess
from contextlib import suppress
from datetime import timedelta

import pytest

from routines_runner.store.state import Store
from routines_runner.system import clock
from routines_runner.system.programs import python_module
from tests.support.listener import Listener
from tests.support.world import World, configure


@pytest.mark.slow
@pytest.mark.whole_program
def test_a_daemon_that_is_stopped_finishes_the_message_that_it_is_sending(repo, run_daemon):
    class StopsTheDaemon(Listener):
        def finish_request(self, *request):
            daemon.terminate()
            with suppress(subprocess.TimeoutExpired):  # its chance to leave too soon
                daemon.wait(1)
            super().finish_request(*request)

    with StopsTheDaemon() as chat:
        configure(f'alerts = ["me"]\n[channels]\nme = "json://{chat.address}"')
        daemon = run_daemon(python_module("routines_runner.daemon"))
        World(repo, clock.now() - timedelta(hours=1)).arm(command="true", approval="required")
        daemon.wait(60)
    assert [message.state for message in Store().messages.all()] == ["sent"]
