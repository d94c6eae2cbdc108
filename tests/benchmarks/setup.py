"""`setup` in the sandbox from the second night, beside the same command with a warm cache outside.

The packages are real ones. They are fetched once, and then served from this machine.
"""

import json
import os
import re
import statistics
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from http.server import SimpleHTTPRequestHandler
from pathlib import Path
from typing import NamedTuple

from routines_runner.system import paths
from routines_runner.system.files import remove_tree
from tests.benchmarks import bench, scale
from tests.support.loopback import LoopbackServer
from tests.support.missing import need
from tests.support.repo import Repo, log_of
from tests.support.sandbox import lend_runtime
from tests.support.waiting import eventually

NIGHTS = 3  # after the first, which fills the caches
NPM_PACKAGES = ("express@4", "eslint@9", "typescript@5")
PYTHON_PACKAGES = ("django==5.2.*", "pandas==2.3.*", "pytest==8.*", "requests==2.*")
_UV = Path(__file__).parents[2] / ".tools/uv/bin"
_PYPROJECT = """\
[project]
name = "app"
version = "0"
requires-python = "=={}.{}.*"
dependencies = {}
[tool.uv]
environments = ["sys_platform == 'linux'"]
"""


class _Files(SimpleHTTPRequestHandler):
    def end_headers(self):
        self.send_header("Cache-Control", "max-age=31536000, immutable")  # as real registries do
        super().end_headers()

    def log_request(self, *_):
        self.server.requests += 1


class Mirror(LoopbackServer):
    """Serves a folder as the person's mirror of npm's registry and of PyPI."""

    def __init__(self, folder):
        super().__init__(partial(_Files, directory=folder))
        self.folder = folder
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = 0
        settings = f"registry={self.url}/npm/\naudit=false\nupdate-notifier=false\n"
        (Path.home() / ".npmrc").write_text(settings)
        os.environ["UV_DEFAULT_INDEX"] = f"{self.url}/python/"


def npm_project(repo, mirror):
    manifest = {"name": "app", "dependencies": dict(name.split("@") for name in NPM_PACKAGES)}
    repo.write("package.json", json.dumps(manifest))
    bench.fetch(["npm", "install", "--package-lock-only", "--no-audit"], repo.root)
    lock = json.loads((repo.root / "package-lock.json").read_text())
    wanted = set()
    for path, package in lock["packages"].items():
        if name := path.rpartition("node_modules/")[2]:
            wanted.add(f"{name}@{package['version']}")
            tarball = f"{name.removeprefix('@').replace('/', '-')}-{package['version']}.tgz"
            package["resolved"] = f"{mirror.url}/npm/{tarball}"
    repo.write("package-lock.json", json.dumps(lock))
    (mirror.folder / "npm").mkdir(parents=True)
    bench.fetch(["npm", "pack", *wanted], mirror.folder / "npm")
    return len(wanted)


def uv_project(repo, mirror):
    index = mirror.folder / "python"
    index.mkdir(parents=True)
    download = [sys.executable, "-m", "pip", "download", "--only-binary=:all:"]
    bench.fetch([*download, *PYTHON_PACKAGES], index)
    wheels = list(index.iterdir())
    for wheel in wheels:
        folder = index / wheel.name.partition("-")[0].lower().replace("_", "-")
        folder.mkdir()
        wheel.rename(folder / wheel.name)
    major, minor, *_ = sys.version_info
    repo.write("pyproject.toml", _PYPROJECT.format(major, minor, json.dumps(PYTHON_PACKAGES)))
    subprocess.run(["uv", "lock"], cwd=repo.root, **bench.QUIETLY)
    return len(wheels)


class Manager(NamedTuple):
    command: str  # as `init` writes it
    registry: str
    installs_into: str
    write_project: Callable[[Repo, Mirror], int]  # which returns the number of packages


MANAGERS = (
    Manager("npm ci", "registry.npmjs.org", "node_modules", npm_project),
    Manager("uv sync --locked", "pypi.org", ".venv", uv_project),
)


def timed_run(repo, name):
    """Its log, and its milliseconds. The store has those, where the JSON has whole seconds."""
    shown = repo.trigger(name)
    assert shown["status"] == "succeeded", log_of(shown)
    run = scale.latest_run()
    return log_of(shown), (run.finished_at - run.started_at).total_seconds() * 1000


def night(repo, manager):
    """Milliseconds for the command outside, for it inside, and for all that it adds to a run."""
    outside = bench.milliseconds(["sh", "-c", manager.command], 1, cwd=repo.root)
    (repo.root / manager.installs_into).rename(repo.root.parent / "installed")
    _, without = timed_run(repo, "without")
    log, with_setup = timed_run(repo, "with-setup")
    eventually(lambda: not any(paths.state_dir().glob("trash/*")), patience=600)
    start, end = map(int, re.findall(r"at (\d+) ms$", log, re.MULTILINE))
    remove_tree(repo.root.parent / "installed")
    return outside, end - start, with_setup - without


def row(folder, mirror, manager):
    repo = Repo.create(folder / "project")
    packages = manager.write_project(repo, mirror)
    repo.write(".gitignore", manager.installs_into)
    repo.git("add", "--all")
    repo.git("commit", "-m", "Begin the project")
    keys = {"command": "true", "worktree": True, "sandbox": True, "network": [manager.registry]}
    stamp = "date '+at %s%3N ms'"
    repo.routine("with-setup", setup=f"{stamp} && {manager.command} && {stamp}", **keys)
    repo.routine("without", **keys)
    night(repo, manager)
    mirror.requests = 0
    nights = [night(repo, manager) for _ in range(NIGHTS)]
    assert mirror.requests == 0, "a cache was not warm"
    outside, inside, added = zip(*nights, strict=True)
    cells = [f"`{manager.command}`, {packages} packages", bench.ms(*outside)]
    for times in (inside, added):
        ratio = statistics.median(a / b for a, b in zip(times, outside, strict=True))
        cells += [bench.ms(*times), f"{ratio:.2f}"]
    return cells


def rows():
    for manager in MANAGERS:
        with bench.sandbox() as folder, Mirror(folder / "mirror") as mirror:
            os.environ["PATH"] = f"{_UV}:{sys.base_prefix}/bin:{os.environ['PATH']}"
            bench.need_from_debian("npm")
            need("uv")
            lend_runtime(paths.state_folder())
            yield row(folder, mirror, manager)


def main():
    headings = ["`setup`", "Outside", "In the sandbox", "Ratio", "Added to a run", "Ratio"]
    bench.print_table(headings, list(rows()))
