"""A real Temporal server on loopback, and workers with homes of their own."""

import base64
import json
import os
import re
import socket
import subprocess
import zlib
from pathlib import Path

from tests.support.missing import skip_without
from tests.support.repo import ROUTINES
from tests.support.waiting import eventually
from tests.support.world import configure

TEMPORAL = Path(__file__).parents[2] / ".tools/bin/temporal"


class Server:
    def __init__(self, folder):
        if not TEMPORAL.exists():
            skip_without("temporal")
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.address, self.database = f"127.0.0.1:{self.port}", folder / "temporal.db"
        self.process = None

    def start(self):
        options = ["--headless", "--ip", "127.0.0.1", "--port", str(self.port), "-f", self.database]
        argv = [TEMPORAL, "server", "start-dev", *options, "--log-level", "never"]
        self.process = subprocess.Popen(argv, stdout=subprocess.DEVNULL)
        eventually(lambda: self.ask("workflow", "list").returncode == 0)

    def ask(self, *arguments):
        argv = [TEMPORAL, *arguments, "--address", self.address]
        return subprocess.run(argv, capture_output=True, text=True, check=False)

    def payloads_of(self, run):
        """All that it has carried for the run's first attempt."""
        shown = self.ask("workflow", "show", "-o", "json", "-w", f"routines-attempt-{run['id']}-1")
        payloads = re.findall(r'"(eJ[\w+/=]+)"', json.dumps(json.loads(shown.stdout)))
        return b"".join(zlib.decompress(base64.b64decode(payload)) for payload in payloads)

    def stop(self):
        if self.process:
            self.process.kill()
            self.process.wait()


class Fleet:
    """The repository gets a bare remote, and the test's own home is the coordinator's."""

    def __init__(self, repo, folder, heartbeat_timeout=60):
        self.repo, self.folder, self.server, self.workers = repo, folder, Server(folder), {}
        self.stderr = None  # where the workers log
        self.remote = folder / "remote.git"
        repo.git("init", "-q", "--bare", "-b", "main", self.remote)
        repo.git("remote", "add", "origin", self.remote)
        self.config = f'[fleet]\naddress = "{self.server.address}"\n'
        configure(f"{self.config}heartbeat_timeout = {heartbeat_timeout}")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for worker in self.workers.values():
            worker.kill()
            worker.wait()
        self.server.stop()

    def routine(self, name, body="", /, **keys):
        self.repo.routine(name, body, **{"runs_on": "gpu", **keys})
        self.repo.git("push", "-q", "origin", "main")

    def home(self, name):
        return self.folder / name

    def add_worker(self, name, label="gpu", *, slots=1, remote=None, **env):
        state = self.home(name) / "routines"
        state.mkdir(parents=True, exist_ok=True)
        (state / "config.toml").write_text(f'{self.config}remotes = ["{remote or self.remote}"]')
        env = {**os.environ, "HOME": str(self.home(name)), "ROUTINES_HOME": str(state), **env}
        argv = [*ROUTINES, "worker", "--name", name, "--label", label, "--slots", str(slots)]
        self.workers[name] = subprocess.Popen(
            argv, env=env, cwd=self.home(name), stderr=self.stderr
        )

    def status(self):
        output = self.repo.routines("fleet", "status", "--json", code=None)
        return {w["name"]: w for w in json.loads(output.out)} if output.code == 0 else {}

    def assemble(self):
        """Start the daemon, and wait until it knows every worker."""
        self.repo.routines("daemon", "start")
        eventually(lambda: self.status().keys() == self.workers.keys())
