"""Run a routine as on a Mac, and judge by the profile that sandbox-runtime then writes.

All is real but `sandbox-exec`. Its stand-in keeps the profile, and runs the step unconfined.
"""

import json
import os
import re
import shutil
import sys
from pathlib import Path

from routines_runner.system.programs import spawn_detached

_SUPERVISOR = """\
from routines_runner.system import platform
platform.NATIVE = platform.MACOS
import routines_runner.supervisor.__main__
"""
_AS_ON_A_MAC = """\
const processes = require("node:child_process");
const { spawn } = processes;
if (process.argv[1]?.endsWith("launcher.mjs")) {
  Object.defineProperty(process, "platform", { value: "darwin" });
  processes.spawn = (shell, [option, command], options) =>
    spawn(shell, [option, command.replace("/usr/bin/sandbox-exec", STAND_IN)], options);
}
"""
_TOKEN = re.compile(r';.*|[()]|"(?:[^"\\]|\\.)*"|[^\s()"]+')


class Profile:
    """Seatbelt's rules, as far as sandbox-runtime's comments describe them."""

    def __init__(self, text):
        stack = [[]]
        for token in _TOKEN.findall(text):
            if token == "(":
                stack.append([])
            elif token == ")":
                finished = stack.pop()
                stack[-1].append(finished)
            elif not token.startswith(";"):
                stack[-1].append(json.loads(token) if token.startswith('"') else token)
        [forms] = stack
        self._rules = [form for form in forms if form[0] != "version"]

    def allows(self, operation, target):
        """The last rule that matches decides.

        One that names the operation is also said to beat any later one with a `*`. Our rules
        must come to the same either way.
        """
        verdicts = []
        named = []
        for verdict, *rest in self._rules:
            names = [word for word in rest if isinstance(word, str)]
            filters = [form for form in rest if isinstance(form, list) and form[0] != "with"]
            if not any(_covers(name, operation) for name in names):
                continue
            if not filters or any(_matches(form, str(target)) for form in filters):
                verdicts.append(verdict)
                if operation in names:
                    named.append(verdict)
        assert not named or named[-1] == verdicts[-1], (operation, target)
        return verdicts[-1] == "allow"

    def readable(self, *paths):
        return [path for path in paths if self.allows("file-read-data", path)]

    def writable(self, *paths):
        operations = ("file-write-data", "file-write-create", "file-write-unlink")
        return [path for path in paths if any([self.allows(each, path) for each in operations])]  # noqa: C419

    def reachable(self, *addresses):
        return [address for address in addresses if self.allows("network-outbound", address)]


def _covers(name, operation):
    is_family = name.endswith("*") and operation.startswith(name[:-1])
    return is_family or name in (operation, "default")


def _matches(form, target):
    match form:
        case ["subpath", path]:
            return Path(target).is_relative_to(path)
        case ["literal" | "global-name", name]:
            return target == name
        case ["regex", pattern]:
            return bool(re.search(pattern, target))
        case ["vnode-type", "DIRECTORY"]:
            return Path(target).is_dir() and not Path(target).is_symlink()
        case ["vnode-type", "CHARACTER-DEVICE"]:
            return Path(target).is_char_device()
        case ["require-all", *inner]:
            return all(_matches(each, target) for each in inner)
        case ["require-not", inner]:
            return not _matches(inner, target)
        case ["local" | "remote", "unix-socket", inner]:
            return _matches(inner, target)
        case ["local" | "remote", "ip", address]:
            return bool(re.fullmatch(address.replace("*", "[^/]+"), target))
    raise AssertionError(f"this filter is not known: {form}")


def run_as_on_a_mac(program, tmp_path, monkeypatch):
    """Have this test's runs take a Mac's choices. Return the file that gets each step's profile."""
    kept = tmp_path / "profile.sb"
    program("keep-profile", f'printf %s "$2" > {kept}; shift 2; exec "$@"')
    preload = tmp_path / "as-on-a-mac.cjs"
    preload.write_text(_AS_ON_A_MAC.replace("STAND_IN", json.dumps(shutil.which("keep-profile"))))
    program("node", f'exec {shutil.which("node")} --require {preload} "$@"')

    def launch(run, lock):
        spawn_detached(
            [sys.executable, "-P", "-c", _SUPERVISOR, run.id], os.environ, [lock.fileno()]
        )

    monkeypatch.setattr("routines_runner.supervisor.caller.launch", launch)

    return kept
