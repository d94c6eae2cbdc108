"""A real Secret Service, GNOME Keyring, on a bus that only this test knows."""

import os
import subprocess
import tempfile
from contextlib import ExitStack, closing

import pytest

from tests.support.missing import need
from tests.support.waiting import eventually

# It names no service files, so the bus can start nothing, not even a prompt.
_BUS_CONFIG = """<busconfig><type>session</type><listen>unix:path={folder}/bus</listen>
<policy context="default"><allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/>
</policy></busconfig>"""


class Keychain:
    def __init__(self, folder):
        self.folder, self.address, self.service = folder, f"unix:path={folder}/bus", None

    def unlock(self):
        """As at a login: the service starts with the password."""
        self.stop()
        argv = ["gnome-keyring-daemon", "--foreground", "--components=secrets", "--unlock"]
        argv.append(f"--control-directory={self.folder}/control")
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        env = {**os.environ, "DBUS_SESSION_BUS_ADDRESS": self.address}
        self.service = subprocess.Popen(argv, stdin=subprocess.PIPE, env=env, **quiet)
        self.service.stdin.write(b"made-up password")
        self.service.stdin.close()
        eventually(self._is_unlocked)

    def lock(self):
        self._with_keyring(lambda keyring: keyring.lock())

    def values(self):
        return self._with_keyring(lambda k: [i.get_secret().decode() for i in k.get_all_items()])

    def clear(self):
        self._with_keyring(lambda keyring: [item.delete() for item in keyring.get_all_items()])

    def stop(self):
        if self.service:
            self.service.kill()
            self.service.wait()

    def _is_unlocked(self):
        from secretstorage import SecretStorageException

        try:
            return self._with_keyring(lambda keyring: not keyring.is_locked())
        except SecretStorageException:
            return False

    def _with_keyring(self, act):
        from jeepney.io.blocking import open_dbus_connection
        from secretstorage import Collection

        with closing(open_dbus_connection(self.address)) as bus:
            return act(Collection(bus))


@pytest.fixture
def keychain(home):
    need("dbus-daemon", "gnome-keyring-daemon")
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())  # a socket's path must be short
        (home / "bus.conf").write_text(_BUS_CONFIG.format(folder=folder))
        argv = ["dbus-daemon", f"--config-file={home}/bus.conf", "--print-address"]
        bus = stack.enter_context(subprocess.Popen(argv, stdout=subprocess.PIPE))
        stack.callback(bus.kill)
        bus.stdout.readline()
        keychain = Keychain(folder)
        stack.callback(keychain.stop)
        keychain.unlock()
        os.environ["DBUS_SESSION_BUS_ADDRESS"] = keychain.address
        yield keychain
