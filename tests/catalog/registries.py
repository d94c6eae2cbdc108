"""Registries on loopback for npm, Python, Cargo and Go, and a project that uses each."""

import base64
import hashlib
import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler
from pathlib import Path

import pytest

from tests.support.loopback import LoopbackServer

_TOOLS = Path(__file__).parents[2] / ".tools"
_OUTSIDE = dict(os.environ)  # rustup finds its toolchain through the real home folder
_GO_MODULE = "example.com/pad"
# It stands in for pytest, and shows what the tests would have imported.
_PYTEST = "import pad; print('tested with', pad.VERSION)"


class _Files(SimpleHTTPRequestHandler):
    def send_header(self, name, value):
        """Two versions may come within one second, so nothing may be cached."""
        is_date = name == "Last-Modified"
        super().send_header(*(("Cache-Control", "no-store") if is_date else (name, value)))

    def log_message(self, *_):
        pass


class Registries(LoopbackServer):
    """Each method publishes a version of the package `pad`."""

    def __init__(self, folder):
        super().__init__(partial(_Files, directory=folder))
        self.folder, self.host = folder, f"127.0.0.1:{self.server_port}"
        self.url, self._npm_versions = f"http://{self.host}", {}
        self.env = {
            "npm_config_registry": f"{self.url}/npm/",
            "npm_config_audit": "false",
            "npm_config_update_notifier": "false",
            "PIP_INDEX_URL": f"{self.url}/python/",
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_DISABLE_PIP_VERSION_CHECK": "1",
            "UV_DEFAULT_INDEX": f"{self.url}/python/",
            "UV_NO_CONFIG": "1",
            "UV_PYTHON_DOWNLOADS": "never",
            "GOPROXY": f"{self.url}/go",
            "GOSUMDB": "off",
            "GOTOOLCHAIN": "local",
            "GOFLAGS": "-modcacherw",
        }
        self.keys = f"network: [{self.host}]\nenv: {json.dumps(self.env)}\n"

    def npm(self, version):
        manifest = {"name": "pad", "version": version}
        data = self._put(f"npm/{version}.tgz", _tar({"package/package.json": json.dumps(manifest)}))
        digest = base64.b64encode(hashlib.sha512(data).digest()).decode()
        dist = {"tarball": f"{self.url}/npm/{version}.tgz", "integrity": f"sha512-{digest}"}
        self._npm_versions[version] = manifest | {"dist": dist}
        listing = {"name": "pad", "versions": self._npm_versions, "dist-tags": {"latest": version}}
        self._put("npm/pad", json.dumps(listing).encode())

    def python(self, version):
        self._wheel("pad", version, f"VERSION = '{version}'")
        self._wheel("pytest", "1.0", _PYTEST)

    def cargo(self, version):
        files = {"Cargo.toml": _crate("pad", version), "src/lib.rs": ""}
        crate = _tar({f"pad-{version}/{name}": text for name, text in files.items()})
        self._put(f"crates/pad/{version}/download", crate)
        digest = hashlib.sha256(crate).hexdigest()
        entry = {"name": "pad", "vers": version, "deps": [], "features": {}, "cksum": digest}
        self._put("cargo/config.json", json.dumps({"dl": f"{self.url}/crates"}).encode())
        self._put("cargo/3/p/pad", f"{json.dumps(entry)}\n".encode(), "ab")

    def go(self, version):
        at, files = f"go/{_GO_MODULE}/@v", {"go.mod": f"module {_GO_MODULE}\n"}
        files["pad.go"] = "package pad\n"
        inside = {f"{_GO_MODULE}@v{version}/{name}": text for name, text in files.items()}
        self._put(f"{at}/v{version}.zip", _zip(inside))
        self._put(f"{at}/v{version}.mod", files["go.mod"].encode())
        self._put(f"{at}/v{version}.info", json.dumps({"Version": f"v{version}"}).encode())
        self._put(f"{at}/list", f"v{version}\n".encode(), "ab")

    def _wheel(self, name, version, code):
        about = f"{name}-{version}.dist-info"
        files = {
            f"{name}.py": code,
            f"{about}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
            f"{about}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            f"{about}/RECORD": "",
        }
        self._put(f"python/{name}/{name}-{version}-py3-none-any.whl", _zip(files))

    def _put(self, path, data, mode="wb"):
        (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
        with (self.folder / path).open(mode) as file:
            file.write(data)
        return data

    def project(self, repo, manager):
        """Commit a project with `pad` locked at 1.0.0. Returns how to publish another version."""
        package = {"dependencies": {"pad": "^1.0.0"}, "scripts": {"test": "npm ls pad"}}
        cargo = {
            "Cargo.toml": _crate("app", "0.1.0")
            + '[lib]\ndoctest = false\n[dependencies]\npad = "1"',
            "src/lib.rs": "",
            ".cargo/config.toml": '[source.crates-io]\nreplace-with = "here"\n'
            f'[source.here]\nregistry = "sparse+{self.url}/cargo/"\n',
        }
        go = {
            "go.mod": "module example.com/app\n\ngo 1.21\n",
            "app.go": f'package app\n\nimport _ "{_GO_MODULE}"\n',
        }
        uv = '[project]\nname = "app"\nversion = "0"\ndependencies = ["pad>=1"]\n'
        publish, files, lock = {
            "npm": (self.npm, {"package.json": json.dumps(package)}, "npm install"),
            "uv": (self.python, {"pyproject.toml": uv}, "uv lock"),
            "pip": (self.python, {"requirements.txt": "pad==1.0.0\n"}, "true"),
            "cargo": (self.cargo, cargo, "cargo generate-lockfile"),
            "go": (self.go, go, "go mod tidy"),
        }[manager]
        os.environ["PATH"] = f"{_folder_of(manager)}:{os.environ['PATH']}"
        publish("1.0.0")
        repo.commit(files | {".gitignore": "node_modules\ntarget\n__pycache__\n"})
        env = os.environ | self.env
        subprocess.run(lock.split(), cwd=repo.root, env=env, check=True, capture_output=True)
        repo.git("add", "--all")
        repo.git("commit", "--allow-empty", "-m", "Lock")
        return publish


def _folder_of(manager):
    if manager in ("go", "uv"):
        if not (folder := _TOOLS / manager / "bin").exists():
            package = {"go": "go-nocgo"}.get(manager, manager)
            pytest.skip(f"run `micromamba create -p .tools/{manager} -c conda-forge {package}`")
        if manager == "go":  # which the sandbox then lets it read
            os.environ["GOROOT"] = str((folder / "go").resolve().parents[1])
        return (folder / manager).resolve().parent
    if manager == "pip":
        return Path(sys.base_prefix, "bin")
    if not (found := shutil.which(manager, path=_OUTSIDE["PATH"])):
        pytest.skip(f"{manager} is not installed; install it with your package manager")
    if manager == "npm":
        return os.environ["PATH"].split(":")[-1]
    ask = [Path(found).with_name("rustc"), "--print", "sysroot"]
    return Path(subprocess.check_output(ask, env=_OUTSIDE, text=True).strip(), "bin")


def _crate(name, version):
    return f'[package]\nname = "{name}"\nversion = "{version}"\nedition = "2021"\n'


def _tar(files):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return data.getvalue()


def _zip(files):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return data.getvalue()
