"""Turn a policy and a command into the launcher's command, and read what the launcher reports."""

import json
import os
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from routines_runner.sandbox.reach import is_in
from routines_runner.sandbox.runtime import ON_LINUX, Runtime, SandboxError
from routines_runner.sandbox.toolchains import TOOLCHAINS
from routines_runner.system.environment import matches_any
from routines_runner.system.secrets import VARIABLE_NAME
from routines_runner.system.stopping import SANDBOX_WORD

_LAUNCHER = Path(__file__).with_name("launcher.mjs")
_FOR_THE_LAUNCHER = ("*_PROXY", "*_proxy", "NODE_EXTRA_CA_CERTS", "NODE_USE_SYSTEM_CA")
# A variable such as LD_PRELOAD or NODE_OPTIONS must have no effect until it is inside.
_DISGUISE = "INSIDE_"
_MARK = "_ROUTINES_MARK"
_TEMP_OF_THE_LIBRARY = Path("/tmp/claude")  # which it would leave writable
_PROXY_PORT = 3128
_SOCKS_PORT = 1080
_LOOPBACK = re.compile(r"(?P<host>localhost|127\.0\.0\.1|\[::1\]):(?P<port>\d+)")
_WILDCARD = re.compile(r"[*?\[\]]")
# The command gets a process group of its own, and each signal that is named on descriptor 3.
_RUN = """\
echo >&3
set -m; ({command}) 3>&- & job=$!; set +m
while read -r name; do kill -s "$name" -- "-$job"; done <&3 >/dev/null 2>&1 &
wait "$job" 2>/dev/null; code=$?
{after}
exit "$code\""""
# On Linux all that is inside ends with the script, so only that can tell what was left running.
# The sandbox's own processes are the script's elders and children, and each socat.
_NAME_SURVIVORS = """\
read -r script _ </proc/self/stat
survivors() { for folder in /proc/[0-9]*; do
  read -r id _ state parent _ <"$folder/stat" && read -r name <"$folder/comm" || continue
  ((id > script)) && [[ $parent != "$script" && $state != Z && $name != socat ]] && left+=("$name")
done; } 2>/dev/null
for _ in 1 2 3 4 5; do left=(); survivors; ((${#left[@]})) && sleep 0.1 || break; done
printf '%s\\n' "${left[@]}" >&3"""


class Policy(Struct, frozen=True):
    """What a command can reach.

    What is not hidden can be read. All paths are real ones, with no link in them.
    """

    hidden: Sequence[Path] = ()
    readable: Sequence[Path] = ()  # although they are in something hidden
    writable: Sequence[Path] = ()
    protected: Sequence[Path] = ()  # although they are in something writable
    hosts: Sequence[str] = ()
    unix_sockets: bool = False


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
        self._outside = outside
        self._sockets = folder / "net"
        self._request = folder / "request.json"
        self._report = folder / "report"

    def wrap(self, command: Command, policy: Policy, before: Sequence[str] = ()) -> Command:
        """Return the command that runs the given one inside, after the shell lines `before`."""
        runtime = self._runtime
        passed = {_disguised(name): value for name, value in command.env.items()}
        if _MARK in os.environ:
            passed[_MARK] = os.environ[_MARK]
        request = {
            "library": runtime.library,
            "settings": self._settings(policy),
            "shell": runtime.programs["bash"].resolve(),
            "script": "\n".join(self._script(command, policy, before)),
            "variables": list(passed),
            "report": self._report,
        }
        self._sockets.mkdir(exist_ok=True)
        self._report.write_text("")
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

    def _settings(self, policy: Policy) -> dict[str, object]:
        """Return the policy as sandbox-runtime's settings."""
        programs = {name: path.resolve() for name, path in self._runtime.programs.items()}
        readable = [*policy.readable, self._runtime.folder, self._sockets, *programs.values()]
        # On Linux a readable folder is mounted over what is writable in it. What is hidden once
        # more is opened once more, and later.
        covered = []
        if ON_LINUX:
            covered = [path for path in policy.writable if is_in(path, readable)]
        # Leaving one of these closed is safe, so it is no error, as it is in the other lists.
        readable = [path for path in readable if not _WILDCARD.search(str(path))]
        return {
            "filesystem": {
                "denyRead": _literal([*policy.hidden, *covered]),
                "allowRead": _literal([*readable, *policy.writable]),
                "allowWrite": _literal(policy.writable),
                "denyWrite": _literal([*policy.protected, _TEMP_OF_THE_LIBRARY]),
            },
            "network": {
                "allowedDomains": policy.hosts,
                "deniedDomains": [],
                "allowAllUnixSockets": policy.unix_sockets,
            },
            "bwrapPath": programs.get("bwrap"),
            "socatPath": programs.get("socat"),
            "ripgrep": {"command": "true"},  # it would only search the launcher's own folder
        }

    def _script(self, command: Command, policy: Policy, before: Sequence[str]) -> Iterator[str]:
        """Yield the lines of the bash script that runs inside."""
        yield f": {SANDBOX_WORD}"
        yield from self._network(policy.hosts)
        yield from before
        yield f"cd {shlex.quote(str(command.cwd))} || exit"
        for name in filter(VARIABLE_NAME.fullmatch, command.env):
            yield f'export {name}="${_disguised(name)}"; unset {_disguised(name)}'
        # A link to the program may be hidden, and a version manager's shim goes by its name.
        name, *arguments = command.argv
        words = ["exec", "-a", name, os.path.realpath(name), *arguments]
        yield _RUN.format(command=shlex.join(words), after=_NAME_SURVIVORS if ON_LINUX else "")

    def _network(self, hosts: Sequence[str]) -> Iterator[str]:
        """Yield the lines that lead each allowed loopback port out to the proxy.

        Loopback inside is the sandbox's own, so the machine's servers are not on it.
        """
        local = _loopback_ports(hosts)
        forwarded = {port: host for port, host in local.items() if _can_forward(port)}
        # If a port cannot be forwarded, all requests to loopback must go to the proxy.
        direct = "localhost,127.0.0.1,::1" if forwarded == local else ""
        yield f"export NO_PROXY={direct} no_proxy={direct}"
        for tool in TOOLCHAINS.values():
            for name in tool.proxy_variables:
                yield f'export {name}="$HTTPS_PROXY"'
        if not ON_LINUX:
            return
        socat = shlex.quote(str(self._runtime.programs["socat"].resolve()))
        yield "login=${HTTP_PROXY#http://}; login=${login%@*}; login=${login//%3D/=}"
        for port, host in forwarded.items():
            way_out = f"PROXY:127.0.0.1:{host}:{port},proxyport={_PROXY_PORT},proxyauth=$login"
            yield f'{socat} TCP4-LISTEN:{port},fork,reuseaddr "{way_out}" &>/dev/null 3>&- &'
        for port in (_PROXY_PORT, *forwarded):
            listens = f'[[ "$(</proc/net/tcp)" == *:{port:04X}\\ * ]]'
            yield f"until {listens} || ((SECONDS > 10)); do sleep 0.01; done"


def _loopback_ports(hosts: Sequence[str]) -> dict[int, str]:
    """Return each allowed port on this machine, with the name of its host."""
    ports = {}
    for host in hosts:
        if found := _LOOPBACK.fullmatch(host):
            ports[int(found["port"])] = found["host"]
    return ports


def _can_forward(port: int) -> bool:
    return ON_LINUX and port >= 1024 and port not in (_PROXY_PORT, _SOCKS_PORT)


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
