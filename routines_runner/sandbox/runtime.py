"""Install sandbox-runtime, and find it and the programs that it needs."""

import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from routines_runner.errors import RoutinesError
from routines_runner.sandbox.bubblewrap import Bubblewrap
from routines_runner.sandbox.mechanism import Mechanism
from routines_runner.sandbox.seatbelt import Seatbelt
from routines_runner.system import paths, platform
from routines_runner.system.files import remove_tree
from routines_runner.system.programs import run_program
from routines_runner.system.text import one_line

_PACKAGE = "@anthropic-ai/sandbox-runtime"
_MANIFEST = Path(__file__).with_name("package.json")
_LOCK = _MANIFEST.with_name("package-lock.json")  # it holds the hash of every download
_LIBRARY = f"node_modules/{_PACKAGE}/dist/sandbox/sandbox-manager.js"
_INSTALL_SECONDS = 600
_NODE = "Node 20.11 or newer"
_MECHANISMS = {platform.Sandbox.BUBBLEWRAP: Bubblewrap(), platform.Sandbox.SEATBELT: Seatbelt()}


class SandboxError(RoutinesError):
    """The sandbox cannot be set up, so nothing is run."""


class Runtime(Struct, frozen=True):
    folder: Path
    programs: dict[str, Path]
    search_path: str

    @property
    def library(self) -> Path:
        return self.folder / _LIBRARY


def mechanism() -> Mechanism:
    return _MECHANISMS[platform.current().sandbox]


def _programs() -> dict[str, str]:
    """Return each program that the sandbox needs, and what to install to get it."""
    return {"node": _NODE, "bash": "bash"} | mechanism().programs


def version() -> str:
    return str(json.loads(_MANIFEST.read_bytes())["dependencies"][_PACKAGE])


def folder() -> Path:
    return paths.state_dir() / "sandbox-runtime" / version()


def find(search_path: str, untrusted: Sequence[Path] = ()) -> Runtime:
    """Return the installed runtime and its programs, or raise and say what to install.

    These programs run outside the sandbox, so none is taken from an `untrusted` folder.
    """
    trusted = _trusted_path(search_path, untrusted)
    found = {name: shutil.which(name, path=trusted) for name in _programs()}
    fixes = []
    missing = [_programs()[name] for name, program in found.items() if not program]
    if missing:
        fixes.append(f"install {' and '.join(missing)} with your system's package manager")
    if not (folder() / _LIBRARY).exists():
        fixes.append("run `routines sandbox install`")
    if fixes:
        raise SandboxError(f"the sandbox is not installed; {', then '.join(fixes)}")
    programs = {name: Path(program) for name, program in found.items() if program}
    return Runtime(folder().resolve(), programs, trusted)


def lacks_only_the_package(search_path: str) -> bool:
    has_programs = all(shutil.which(name, path=search_path) for name in (*_programs(), "npm"))
    return has_programs and not (folder() / _LIBRARY).exists()


def _trusted_path(search_path: str, untrusted: Sequence[Path]) -> str:
    """Return the PATH without its relative entries, and those in an `untrusted` folder."""
    trusted = []
    for entry in search_path.split(os.pathsep):
        if not entry.startswith("/"):
            continue
        resolved = Path(entry).resolve()
        if not any(resolved.is_relative_to(folder) for folder in untrusted):
            trusted.append(str(resolved))
    return os.pathsep.join(trusted)


def install() -> bool:
    """Fetch the pinned package with npm. Return False if it was there already."""
    if (folder() / _LIBRARY).exists():
        return False
    npm = shutil.which("npm")
    if npm is None:
        raise SandboxError(f"npm is not on the PATH; install {_NODE}, which brings it")
    with tempfile.TemporaryDirectory(dir=paths.state_folder(folder().parent.name)) as name:
        unfinished = Path(name, "unfinished")
        unfinished.mkdir()
        for file in (_MANIFEST, _LOCK):
            shutil.copy(file, unfinished)
        argv = [npm, "ci", "--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier"]
        try:
            done = run_program(argv, _INSTALL_SECONDS, cwd=unfinished)
        except subprocess.TimeoutExpired:
            raise SandboxError("npm took over ten minutes; check your network") from None
        if done.returncode != 0:
            raise SandboxError(f"npm could not fetch {_PACKAGE}: {one_line(done.stderr)}")
        remove_tree(folder())
        unfinished.rename(folder())
    return True
