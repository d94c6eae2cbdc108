"""The sandbox on Linux, where a step has its own mounts, network and processes."""

import shlex
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import ClassVar

from routines_runner.sandbox.mechanism import Mechanism, Terms
from routines_runner.sandbox.policy import Policy, is_in

_SHARED = "/tmp /var/tmp /run/user /run/secrets /run/credentials"
_WITH_SOCKETS = "/run /var/run"
_PROXY_PORT = 3128
_SOCKS_PORT = 1080
# All that is inside ends with the script, so only that can tell what was left running.
# The sandbox's own processes are the script's elders and children, and each socat.
_NAME_SURVIVORS = """\
read -r script _ </proc/self/stat
survivors() { for folder in /proc/[0-9]*; do
  read -r id _ state parent _ <"$folder/stat" && read -r name <"$folder/comm" || continue
  ((id > script)) && [[ $parent != "$script" && $state != Z && $name != socat ]] && left+=("$name")
done; } 2>/dev/null
for _ in 1 2 3 4 5; do left=(); survivors; ((${#left[@]})) && sleep 0.1 || break; done
printf '%s\\n' "${left[@]}" >&3"""


class Bubblewrap(Mechanism):
    programs: ClassVar = {"bwrap": "bubblewrap", "socat": "socat"}
    has_own_loopback = True
    has_own_processes = True
    withholds_system_trust = False
    last_lines = _NAME_SURVIVORS

    def shared_folders(self, *, unix_sockets: bool) -> list[Path]:
        names = _SHARED.split()
        if unix_sockets:  # then a socket is closed only if it cannot be seen
            names += _WITH_SOCKETS.split()
        return [folder.resolve() for folder in map(Path, names) if folder.exists()]

    def terms(self, policy: Policy, programs: Mapping[str, Path], cwd: Path) -> Terms:
        # A readable folder is mounted over what is writable in it. What is hidden once more is
        # opened once more, and later.
        covered = [path for path in policy.writable if is_in(path, policy.readable)]
        return Terms(
            deny_read=[*policy.hidden, *covered],
            allow_read=[*policy.readable, *policy.writable],
            network={"allowAllUnixSockets": policy.unix_sockets},
            settings={
                "bwrapPath": programs["bwrap"],
                "socatPath": programs["socat"],
                "ripgrep": {"command": "true"},  # it would only search the launcher's own folder
            },
        )

    def first_lines(self, policy: Policy, programs: Mapping[str, Path]) -> Iterator[str]:
        yield from _forward(policy.loopback_ports, programs["socat"])
        yield from _restore(policy.links)


def _forward(ports: Mapping[int, str], socat: Path) -> Iterator[str]:
    """Yield the lines that lead each allowed loopback port out to the proxy.

    Loopback inside is the sandbox's own, so the machine's servers are not on it.
    """
    forwarded = {port: host for port, host in ports.items() if _can_forward(port)}
    if forwarded != ports:  # then all requests to loopback must go to the proxy
        yield "export NO_PROXY= no_proxy="
    program = shlex.quote(str(socat))
    yield "login=${HTTP_PROXY#http://}; login=${login%@*}; login=${login//%3D/=}"
    for port, host in forwarded.items():
        way_out = f"PROXY:127.0.0.1:{host}:{port},proxyport={_PROXY_PORT},proxyauth=$login"
        yield f'{program} TCP4-LISTEN:{port},fork,reuseaddr "{way_out}" &>/dev/null 3>&- &'
    for port in (_PROXY_PORT, *forwarded):
        listens = f'[[ "$(</proc/net/tcp)" == *:{port:04X}\\ * ]]'
        yield f"until {listens} || ((SECONDS > 10)); do sleep 0.01; done"


def _can_forward(port: int) -> bool:
    return port >= 1024 and port not in (_PROXY_PORT, _SOCKS_PORT)


def _restore(links: Iterable[Path]) -> Iterator[str]:
    """Yield the lines that make hidden links anew.

    A hidden folder is an empty one of the step's own, and only real paths can be opened.
    """
    for link in dict.fromkeys(links):
        place, folder, target = (shlex.quote(str(p)) for p in (link, link.parent, link.readlink()))
        make = f"command -p mkdir -p {folder} && command -p ln -s -- {target} {place}"
        yield f"[[ -L {place} ]] || {{ {make}; }}"
