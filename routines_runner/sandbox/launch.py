"""Turn a policy and a command into the launcher's command, and read what the launcher reports."""

import json
import os
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from routines_runner.sandbox.mechanism import Terms
from routines_runner.sandbox.policy import Policy
from routines_runner.sandbox.runtime import Runtime, SandboxError, mechanism
from routines_runner.sandbox.toolchains import TOOLCHAINS
from routines_runner.system.environment import matches_any
from routines_runner.system.secrets import VARIABLE_NAME
from routines_runner.system.stopping import SANDBOX_WORD

_LAUNCHER = Path(__file__).with_name("launcher.mjs")
_FOR_THE_LAUNCHER = ("*_PROXY", "*_proxy", "NODE_EXTRA_CA_CERTS", "NODE_USE_SYSTEM_CA")
# A variable such as LD_PRELOAD or NODE_OPTIONS must have no effect until it is inside.
_DISGUISE = "INSIDE_"
_MARK = "_ROUTINES_MARK"
_TEMP_OF_THE_LIBRARY = Path("/tmp").resolve() / "claude"  # which it would leave writable
_LOOPBACK = "localhost,127.0.0.1,::1"
_WILDCARD = re.compile(r"[*?\[\]]")
# The command gets a process group of its own, and each signal that is named on descriptor 3.
# The script outlasts those signals, which reach it too if it is in the launcher's group.
_RUN = """\
echo >&3
set -m; ({command}) 3>&- & job=$!; set +m
trap '' INT TERM HUP
while read -r name; do kill -s "$name" -- "-$job"; done <&3 >/dev/null 2>&1 &
wait "$job" 2>/dev/null; code=$?
{after}
exit "$code\""""


class Command(Struct, frozen=True):
    argv: Sequence[str]
    env: Mapping[str, str]
    cwd: Path


class LaunchResult(Struct, frozen=True):
    started: bool
    error: str
    refused: list[str]  # as `host:port`
    left_running: list[str]  # the names of processes that ended with the sandbox


class Launcher:
    """Wraps commands in `launcher.mjs`, which starts each inside the sandbox.

    `folder` must have a short path, as sockets go there, and must not be writable inside.
    """

    def __init__(self, runtime: Runtime, folder: Path, outside: Mapping[str, str]) -> None:
        self._runtime = runtime
        self._programs = {name: path.resolve() for name, path in runtime.programs.items()}
        self._mechanism = mechanism()
        self._outside = outside
        self._sockets = folder / "net"
        self._request = folder / "request.json"
        self._report = folder / "report"
        self._leave = folder / "leave"  # the launcher makes it empty, and waits for an answer in it

    def wrap(self, command: Command, policy: Policy, before: Sequence[str] = ()) -> Command:
        """Return the command that runs the given one inside, after the shell lines `before`."""
        runtime = self._runtime
        passed = {_disguised(name): value for name, value in command.env.items()}
        if _MARK in os.environ:
            passed[_MARK] = os.environ[_MARK]
        terms = self._terms(policy, command.cwd)
        request = {
            "library": runtime.library,
            "settings": _settings(policy, terms),
            "rules": terms.rules,
            # Processes that can outlive the script are found by the launcher's session.
            "detached": self._mechanism.has_own_processes,
            "shell": self._programs["bash"],
            "script": "\n".join(self._script(command, policy, before)),
            "variables": list(passed),
            "report": self._report,
            "hostsByLeave": policy.hosts_by_leave,
            "leave": self._leave,
        }
        self._sockets.mkdir(exist_ok=True)
        self._report.write_text("")
        self._leave.unlink(missing_ok=True)
        self._request.write_text(json.dumps(request, default=str))
        argv = [str(runtime.programs["node"]), str(_LAUNCHER), str(self._request)]
        return Command(argv, self._own_variables() | passed, self._sockets)

    def _own_variables(self) -> dict[str, str]:
        """Return the variables of the launcher itself, which runs outside."""
        env = {
            name: value
            for name, value in self._outside.items()
            if matches_any(name, _FOR_THE_LAUNCHER)
        }
        env["PATH"] = self._runtime.search_path
        env["HOME"] = str(Path.home())
        env["TMPDIR"] = str(self._sockets)
        return env

    def awaits_leave(self) -> bool:
        """Return whether the running command is waiting to reach one of `hosts_by_leave`."""
        with suppress(FileNotFoundError):
            return self._leave.stat().st_size == 0
        return False

    def give_leave(self, *, may_connect: bool) -> None:
        self._leave.write_text("yes" if may_connect else "no")

    def result(self) -> LaunchResult:
        """Return what the launcher has reported of the latest command."""
        started = False
        error = ""
        refused = []
        left_running = []
        for line in self._report.read_text("utf-8").splitlines():
            word, _, text = line.partition(" ")
            if word == "started":
                started = True
            elif word == "error":
                error = text
            elif word == "refused":
                refused.append(text)
            elif word == "left":
                left_running.append(text)
        return LaunchResult(started, error, refused, left_running)

    def _terms(self, policy: Policy, cwd: Path) -> Terms:
        """Return the terms for the policy, with the sandbox's own files readable."""
        own = [self._runtime.folder, self._sockets, *self._programs.values()]
        policy = replace(policy, readable=[*policy.readable, *own])
        return self._mechanism.terms(policy, self._programs, cwd)

    def _script(self, command: Command, policy: Policy, before: Sequence[str]) -> Iterator[str]:
        """Yield the lines of the bash script that runs inside."""
        yield f": {SANDBOX_WORD}"
        yield f"export NO_PROXY={_LOOPBACK} no_proxy={_LOOPBACK}"
        for tool in TOOLCHAINS.values():
            for name in tool.proxy_variables:
                yield f'export {name}="$HTTPS_PROXY"'
        yield from self._mechanism.first_lines(policy, self._programs)
        yield from before
        yield f"cd {shlex.quote(str(command.cwd))} || exit"
        for name in filter(VARIABLE_NAME.fullmatch, command.env):
            yield f'export {name}="${_disguised(name)}"; unset {_disguised(name)}'
        # A link to the program may be hidden, and a version manager's shim goes by its name.
        name, *arguments = command.argv
        words = ["exec", "-a", name, os.path.realpath(name), *arguments]
        yield _RUN.format(command=shlex.join(words), after=self._mechanism.last_lines)


def _settings(policy: Policy, terms: Terms) -> dict[str, object]:
    """Return sandbox-runtime's settings."""
    # Leaving one of these closed is safe, so it is no error, as it is in the other lists.
    readable = [path for path in terms.allow_read if not _WILDCARD.search(str(path))]
    return {
        "filesystem": {
            "denyRead": _literal(terms.deny_read),
            "allowRead": _literal(readable),
            "allowWrite": _literal(policy.writable),
            "denyWrite": _literal([*policy.protected, _TEMP_OF_THE_LIBRARY]),
        },
        "network": {"allowedDomains": policy.hosts, "deniedDomains": [], **terms.network},
        **terms.settings,
    }


def _disguised(name: str) -> str:
    return _DISGUISE + name if VARIABLE_NAME.fullmatch(name) else name


def _literal(paths: Iterable[Path]) -> list[str]:
    """Return each path once. Raises at a wildcard, for which the library would drop the rule."""
    names = list(dict.fromkeys(map(str, paths)))
    for name in names:
        if _WILDCARD.search(name):
            fix = "rename it to have no *, ?, [ or ]"
            raise SandboxError(f"the sandbox cannot guard {name}; {fix}")
    return names
