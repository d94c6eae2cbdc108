"""A small project for each package manager: one dependency, one function and one test."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.catalog.registries import GO_MODULE, crate
from tests.support.missing import skip_without

_TOOLS = Path(__file__).parents[2] / ".tools"
_OUTSIDE = dict(os.environ)  # rustup finds its toolchain through the real home folder


@dataclass
class Language:
    registry: str
    source_file: str
    source: str  # it has `* 2` once
    test_file: str  # with NAME
    test: str


PYTHON = Language(
    "python",
    "app.py",
    "import pad\n\ndef margin(): return pad.WIDTH * 2\n",
    "tests/test_NAME.py",
    "import app\n\ndef test_NAME(): assert app.margin() == 4\n",
)
JAVASCRIPT = Language(
    "npm",
    "app.js",
    'exports.margin = () => require("pad").width * 2\n',
    "test/NAME.js",
    'require("node:test")("NAME", () => require("assert").equal(require("../app").margin(), 4))\n',
)
RUST = Language(
    "cargo",
    "src/lib.rs",
    "pub fn margin() -> u8 { pad::WIDTH * 2 }\n",
    "tests/NAME.rs",
    "#[test] fn NAME() { assert_eq!(app::margin(), 4) }\n",
)
GO = Language(
    "go",
    "app.go",
    f'package app\n\nimport "{GO_MODULE}"\n\nfunc Margin() int {{ return pad.Width * 2 }}\n',
    "NAME_test.go",
    'package app\n\nimport "testing"\n\n'
    "func Test_NAME(t *testing.T) { if Margin() != 4 { t.Fail() } }\n",
)

_PYPROJECT = """\
[project]
name = "app"
version = "0"
requires-python = ">=3.11,<4"
dependencies = ["pad>=1"]
[dependency-groups]
dev = ["pytest"]
"""
_POETRY = """\
[tool.poetry]
package-mode = false
source = [{name = "mirror", url = "REGISTRIES/python/"}]
"""
_PACKAGE = {"name": "app", "dependencies": {"pad": "^1.0.0"}, "scripts": {"test": "node --test"}}
_NODE = {"package.json": json.dumps(_PACKAGE), ".gitignore": "node_modules\n.yarn\n.pnp.*\n"}
_CRATE = crate("app", "0.1.0") + '[lib]\ndoctest = false\n[dependencies]\npad = "1"\n'

# The language, the files, and the command that locks the dependencies.
MANAGERS = {
    "uv": (PYTHON, {"pyproject.toml": _PYPROJECT}, "uv lock"),
    "poetry": (PYTHON, {"pyproject.toml": _PYPROJECT + _POETRY}, "poetry lock"),
    "pip": (PYTHON, {"requirements.txt": "pad==1.0.0\n"}, "true"),
    "npm": (JAVASCRIPT, _NODE, "npm install"),
    "pnpm": (JAVASCRIPT, _NODE, "pnpm install"),
    "yarn": (JAVASCRIPT, _NODE, "yarn install"),
    "yarn-1": (JAVASCRIPT, _NODE, "yarn install"),
    "cargo": (RUST, {"Cargo.toml": _CRATE, ".gitignore": "target\n"}, "cargo generate-lockfile"),
    "go": (GO, {"go.mod": "module example.com/app\n\ngo 1.21\n"}, "go mod tidy"),
}


def create(repo, registries, manager):
    """Commit the project with `pad` locked at 1.0.0, and put its package manager on the PATH."""
    language, files, lock = MANAGERS[manager]
    if folder := _folder_of(manager):
        os.environ["PATH"] = f"{folder}:{os.environ['PATH']}"
    getattr(registries, language.registry)("1.0.0")
    for name, text in (files | {language.source_file: language.source}).items():
        repo.write(name, text.replace("REGISTRIES", registries.url))
    repo.write(*test_in(language, "first"))
    locked = subprocess.run(lock.split(), cwd=repo.root, capture_output=True, text=True)
    assert locked.returncode == 0, locked.stdout + locked.stderr
    repo.git("add", "--all")
    repo.git("commit", "-m", "Begin the project")
    return language


def test_in(language, name):
    """The file and the text of a test that passes."""
    return language.test_file.replace("NAME", name), language.test.replace("NAME", name)


def _folder_of(manager):
    if manager == "npm":
        return None
    if manager == "pip":
        return Path(sys.base_prefix, "bin")
    if manager == "cargo":
        return _rust()
    folder = _TOOLS / manager / "bin"
    if not folder.exists():
        skip_without(manager)
    return (folder / "go").resolve().parent if manager == "go" else folder


def _rust():
    if not (rustc := shutil.which("rustc", path=_OUTSIDE["PATH"])):
        pytest.skip("Rust is missing, and rustup installs it")
    sysroot = subprocess.check_output([rustc, "--print", "sysroot"], env=_OUTSIDE, text=True)
    return Path(sysroot.strip(), "bin")
