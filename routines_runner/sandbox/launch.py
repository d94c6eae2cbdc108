"""Turn a policy and a command into the launcher's command, and read what the launcher reports."""

import json
import os
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from routines_runner.sandbox.runtime import ON_LINUX, Runtime, SandboxError
from routines_runner.system.environment import matches_any
from routines_runner.system.secrets import VARIABLE_NAME
from routines_runner.system.stopping import SANDBOX_WORD

_LAUNCHER = Path(__file__).with_name("launcher.mjs")
_FOR_THE_LAUNCHER = ("*_PROXY", "*_proxy", "NODE_EXTRA_CA_CERTS", "NODE_USE_SYSTEM_CA")
# A variable such as LD_PRELOAD or NODE_OPTIONS must have no effect until it is inside.
_DISGUISE = "INSIDE_"
_MARK = "_ROUTINES_MARK"
_LIBRARYS_TEMP = Path("/tmp/claude")  # which it would leave writable
_PROXY_PORT = 3128
_SOCKS_PORT = 1080
_LOOPBACK = re.compile(r"(localhost|127\.0\.0\.1|\[::1\]):(\d+)")
_PATTERN = re.compile(r"[*?\[\]]")
# The command gets a process group of its own, and each signal that is named on descriptor 3.
_RUN = """\
echo >&3
set -m; ({command}) 3>&- & job=$!; set +m
while read -r name; do kill -s "$name" -- "-$job"; done <&3 >/dev/null 2>&1 &
wait "$job" 2>/dev/null"""


class Policy(Struct, frozen=True):
    """What is not hidden can be read. All paths are real ones, with no link in them."""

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


class Report(Struct, frozen=True):
    started: bool
    error: str
    refused: list[str]  # as `host:port`


class Launcher:
    """`folder` must have a short path, as sockets go there, and must not be writable inside."""

    def __init__(self, runtime: Runtime, folder: Path, outside: Mapping[str, str]) -> None:
        self._runtime = runtime
        self._folder = folder
        self._outside = outside
        self._sockets = folder / "net"
        self._report = folder / "report"

    def wrap(self, command: Command, policy: Policy) -> Command:
        """Return the command that runs the given one inside."""
        runtime = self._runtime
        request = self._folder / "request.json"
        passed = {_disguised(name): value for name, value in command.env.items()}
        passed |= {name: value for name, value in os.environ.items() if name == _MARK}
        fields = {
            "library": runtime.library,
            "settings": self._settings(policy),
            "shell": runtime.programs["bash"].resolve(),
            "script": "\n".join(self._script(command, policy)),
            "variables": list(passed),
            "report": self._report,
        }
        self._sockets.mkdir(exist_ok=True)
        self._report.write_text("")
        request.write_text(json.dumps(fields, default=str))
        env = {n: v for n, v in self._outside.items() if matches_any(n, _FOR_THE_LAUNCHER)}
        env |= {"PATH": runtime.search_path, "HOME": str(Path.home()), "TMPDIR": str(self._sockets)}
        argv = [str(path) for path in (runtime.programs["node"], _LAUNCHER, request)]
        return Command(argv, env | passed, self._sockets)

    def report(self) -> Report:
        """Return how the latest command went."""
        lines = [line.partition(" ") for line in self._report.read_text("utf-8").splitlines()]
        said = {kind: text for kind, _, text in lines}
        refused = [text for kind, _, text in lines if kind == "refused"]
        return Report("started" in said, said.get("error", ""), refused)

    def _settings(self, policy: Policy) -> dict[str, object]:
        programs = {name: path.resolve() for name, path in self._runtime.programs.items()}
        readable = [*policy.readable, self._runtime.folder, self._sockets, *programs.values()]
        # On Linux a readable folder is mounted over what is writable in it. What is hidden once
        # more is opened once more, and later.
        covered = [w for w in policy.writable if any(map(w.is_relative_to, readable)) and ON_LINUX]
        return {
            "filesystem": {
                "denyRead": _literal([*policy.hidden, *covered]),
                "allowRead": _literal(
                    [*(r for r in readable if not _PATTERN.search(str(r))), *policy.writable]
                ),
                "allowWrite": _literal(policy.writable),
                "denyWrite": _literal([*policy.protected, _LIBRARYS_TEMP]),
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

    def _script(self, command: Command, policy: Policy) -> Iterator[str]:
        yield f": {SANDBOX_WORD}"
        yield from self._network(policy.hosts)
        yield f"cd {shlex.quote(str(command.cwd))} || exit"
        for name in filter(VARIABLE_NAME.fullmatch, command.env):
            yield f'export {name}="${_disguised(name)}"; unset {_disguised(name)}'
        # A link to the program may be hidden, and a version manager's shim goes by its name.
        name, *arguments = command.argv
        words = ["exec", "-a", name, os.path.realpath(name), *arguments]
        yield _RUN.format(command=shlex.join(words))

    def _network(self, hosts: Sequence[str]) -> Iterator[str]:
        """Give the options for the network.

        Loopback is the sandbox's own, so each allowed port there is led out to the proxy.
        """
        local = {int(m[2]): m[1] for host in hosts if (m := _LOOPBACK.fullmatch(host))}
        free = {p: host for p, host in local.items() if p >= 1024 and ON_LINUX}
        free = {p: host for p, host in free.items() if p not in (_PROXY_PORT, _SOCKS_PORT)}
        direct = "localhost,127.0.0.1,::1" if free == local else ""
        yield f"export NO_PROXY={direct} no_proxy={direct}"
        if not ON_LINUX:
            return
        socat = shlex.quote(str(self._runtime.programs["socat"].resolve()))
        yield "login=${HTTP_PROXY#http://}; login=${login%@*}; login=${login//%3D/=}"
        for port, host in free.items():
            way_out = f"PROXY:127.0.0.1:{host}:{port},proxyport={_PROXY_PORT},proxyauth=$login"
            yield f'{socat} TCP4-LISTEN:{port},fork,reuseaddr "{way_out}" &>/dev/null 3>&- &'
        for port in (_PROXY_PORT, *free):
            listens = f'[[ "$(</proc/net/tcp)" == *:{port:04X}\\ * ]]'
            yield f"until {listens} || ((SECONDS > 10)); do sleep 0.01; done"


def _disguised(name: str) -> str:
    return _DISGUISE + name if VARIABLE_NAME.fullmatch(name) else name


def _literal(paths: Iterable[Path]) -> list[str]:
    """Return the paths as strings, and refuse any that looks like a pattern.

    The library takes these characters for a pattern, and would drop the rule.
    """
    names = list(dict.fromkeys(map(str, paths)))
    if odd := next(filter(_PATTERN.search, names), None):
        raise SandboxError(f"the sandbox cannot guard {odd}; rename it to have no *, ?, [ or ]")
    return names
