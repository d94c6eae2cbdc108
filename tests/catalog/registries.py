"""Registries on loopback for npm, Python, Cargo and Go, as a person's mirrors."""

import base64
import hashlib
import io
import json
import os
import tarfile
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler
from importlib import metadata

from tests.support.loopback import LoopbackServer

GO_MODULE = "example.com/pad"
_PYTEST = ("pytest", "iniconfig", "packaging", "pluggy", "pygments")


class _Files(SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def send_header(self, name, value):
        """Two versions may come within one second, so nothing may be cached."""
        is_date = name == "Last-Modified"
        super().send_header(*(("Cache-Control", "no-store") if is_date else (name, value)))

    def log_message(self, *_):
        pass


class Registries(LoopbackServer):
    """Each method publishes a version of the package `pad`, which gives a width of 2."""

    def __init__(self, folder):
        super().__init__(partial(_Files, directory=folder))
        self.folder = folder
        self.url = f"http://127.0.0.1:{self.server_port}"
        self._npm_versions = {}

    def use_as_mirrors(self, home):
        """Aim every package manager here, in the ways that a person would."""
        npm = f"{self.url}/npm/"
        settings = {
            ".npmrc": f"registry={npm}\naudit=false\nupdate-notifier=false\n",
            ".yarnrc": f'registry "{npm}"\ndisable-self-update-check true\n',
            ".yarnrc.yml": f'npmRegistryServer: "{npm}"\nenableTelemetry: false\n'
            'unsafeHttpWhitelist: ["127.0.0.1"]\n',
            ".config/pip/pip.conf": "[global]\ndisable-pip-version-check = true\n",
            ".config/uv/uv.toml": 'python-downloads = "never"\n',
            ".config/go/env": "GOSUMDB=off\nGOTOOLCHAIN=local\nGOFLAGS=-modcacherw\n",
            ".cargo/config.toml": '[source.crates-io]\nreplace-with = "mirror"\n'
            f'[source.mirror]\nregistry = "sparse+{self.url}/cargo/"\n',
        }
        for name, text in settings.items():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_text(text)
        os.environ["PIP_INDEX_URL"] = f"{self.url}/python/"
        os.environ["UV_DEFAULT_INDEX"] = f"{self.url}/python/"
        os.environ["GOPROXY"] = f"{self.url}/go"

    def npm(self, version):
        manifest = {"name": "pad", "version": version}
        files = {"package.json": json.dumps(manifest), "index.js": "exports.width = 2"}
        path = f"npm/tarballs/pad-{version}.tgz"
        data = self._put(path, _tar({f"package/{name}": text for name, text in files.items()}))
        digest = base64.b64encode(hashlib.sha512(data).digest()).decode()
        dist = {
            "tarball": f"{self.url}/{path}",
            "integrity": f"sha512-{digest}",
            "shasum": hashlib.sha1(data).hexdigest(),
        }
        self._npm_versions[version] = manifest | {"dist": dist}
        listing = {
            "name": "pad",
            "versions": self._npm_versions,
            "dist-tags": {"latest": version},
            "time": dict.fromkeys(self._npm_versions, "2020-01-01T00:00:00Z"),  # or Yarn waits
        }
        self._put("npm/pad", json.dumps(listing).encode())

    def python(self, version):
        self._wheel("pad", version, _described("pad", version) | {"pad.py": "WIDTH = 2\n"})
        self._wheel("colorama", "1", _described("colorama", "1"))  # which pytest needs on Windows
        for name in _PYTEST:
            self._wheel(name, metadata.version(name), _as_installed_here(name))

    def cargo(self, version):
        files = {"Cargo.toml": crate("pad", version), "src/lib.rs": "pub const WIDTH: u8 = 2;"}
        data = _tar({f"pad-{version}/{name}": text for name, text in files.items()})
        self._put(f"crates/pad/{version}/download", data)
        digest = hashlib.sha256(data).hexdigest()
        entry = {"name": "pad", "vers": version, "deps": [], "features": {}, "cksum": digest}
        self._put("cargo/config.json", json.dumps({"dl": f"{self.url}/crates"}).encode())
        self._put("cargo/3/p/pad", f"{json.dumps(entry)}\n".encode(), "ab")

    def go(self, version):
        at = f"go/{GO_MODULE}/@v"
        files = {"go.mod": f"module {GO_MODULE}\n", "pad.go": "package pad\n\nconst Width = 2\n"}
        inside = {f"{GO_MODULE}@v{version}/{name}": text for name, text in files.items()}
        self._put(f"{at}/v{version}.zip", _zip(inside))
        self._put(f"{at}/v{version}.mod", files["go.mod"].encode())
        self._put(f"{at}/v{version}.info", json.dumps({"Version": f"v{version}"}).encode())
        self._put(f"{at}/list", f"v{version}\n".encode(), "ab")

    def _wheel(self, name, version, files):
        record = f"{name}-{version}.dist-info/RECORD"
        files[record] = "".join(f"{path},,\n" for path in (*files, record))
        self._put(f"python/{name}/{name}-{version}-py3-none-any.whl", _zip(files))

    def _put(self, path, data, mode="wb"):
        (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
        with (self.folder / path).open(mode) as file:
            file.write(data)
        return data


def _described(name, version):
    about = f"{name}-{version}.dist-info"
    return {
        f"{about}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
        f"{about}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }


def _as_installed_here(name):
    """The files of a package's wheel, from the environment that these tests run in."""
    added = ("INSTALLER", "RECORD", "REQUESTED")
    return {
        str(file): file.read_binary()
        for file in metadata.files(name)
        if not (file.suffix == ".pyc" or ".." in file.parts or file.name in added)
    }


def crate(name, version):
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
