"""The sandbox on macOS, where rules judge each use of the machine's files and network.

sandbox-runtime writes the profile. Its settings cannot say all of a `Policy`, so rules are added at
the end, where they win. They use only operations and filters that its own rules have.
"""

import json
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from routines_runner.sandbox.mechanism import Mechanism, Terms
from routines_runner.sandbox.policy import Policy, is_in

_SHARED = ("/tmp", "/var/tmp", "/var/folders")
_CERTIFICATES = "/etc/ssl/cert.pem"
_APPLES_MKTEMP = "/usr/bin/mktemp"
_OUR_MKTEMP = Path(__file__).with_name("mktemp.sh")
# A rule for `file-write*` does not overrule an earlier one that names the operation.
_WRITING = "file-write* file-write-create file-write-unlink"
# Each of these has a place for a path.
_FILES = "(subpath {})"
_LINK = "(literal {})"
_LISTING = "(require-all (literal {}) (vnode-type DIRECTORY))"
_SOCKETS = "(remote unix-socket (subpath {}))"


class Seatbelt(Mechanism):
    has_own_loopback = False
    has_own_processes = False
    withholds_system_trust = True  # it fetches any address that a certificate names

    def shared_folders(self, *, unix_sockets: bool) -> list[Path]:
        return [Path(name).resolve() for name in _SHARED]

    def terms(self, policy: Policy, programs: Mapping[str, Path], cwd: Path) -> Terms:
        rules = [*_reading(policy, cwd), *_writing(policy), *_connecting(policy)]
        return Terms(
            deny_read=list(policy.hidden),
            allow_read=list(policy.writable),  # `_reading` opens the rest
            network={
                "allowUnixSockets": _sockets(policy),
                "allowLocalBinding": policy.host_loopback,
            },
            settings={"enableWeakerNetworkIsolation": policy.system_trust},
            rules="\n".join(rules),
        )

    def first_lines(self, policy: Policy, programs: Mapping[str, Path]) -> Iterator[str]:
        yield from ()

    def variables(self, tmp: Path) -> dict[str, str]:
        return {
            "SSL_CERT_FILE": _CERTIFICATES,  # or Codex would ask the keychain for them
            "TMPPREFIX": str(tmp / "zsh"),  # for its here-documents
            "xcrun_db": str(tmp / "xcrun_db"),  # a cache that Apple's git and python3 write
        }

    def furnish(self, tmp: Path, search_path: str) -> str:
        found = shutil.which("mktemp", path=search_path)
        if found is None or os.path.realpath(found) != _APPLES_MKTEMP:
            return search_path
        stand_in = tmp / ".routines-bin/mktemp"
        stand_in.parent.mkdir()
        shutil.copyfile(_OUR_MKTEMP, stand_in)
        stand_in.chmod(0o755)
        return f"{stand_in.parent}{os.pathsep}{search_path}"


def _reading(policy: Policy, cwd: Path) -> Iterator[str]:
    """Yield the rules by which the nearest path decides.

    Under the library's own, a hidden folder in an open one would cover all that is opened in it.
    """
    opened = [*policy.readable, *policy.writable]
    yield from _rule("allow file-read*", _filters(_FILES, opened))
    yield from _rule("deny file-read*", _less(_FILES, policy.hidden, opened))
    yield "(allow file-read-metadata (vnode-type DIRECTORY))"  # as the library has, for `realpath`
    yield from _rule("allow file-read*", _filters(_LINK, policy.links))
    # Bun, which Claude Code and opencode are built on, opens each folder above its own.
    yield from _rule("allow file-read-data", _filters(_LISTING, cwd.parents))


def _writing(policy: Policy) -> Iterator[str]:
    """Yield the rule that keeps what is hidden in a writable folder from being overwritten."""
    yield from _rule(f"deny {_WRITING}", _less(_FILES, _in_writable(policy), policy.writable))


def _connecting(policy: Policy) -> Iterator[str]:
    """Yield the rules for local services, whose clients seldom use a proxy, and for sockets."""
    ports = [f'(remote ip "localhost:{port}")' for port in policy.loopback_ports]
    yield from _rule("allow network-outbound", ports)
    if sockets := _sockets(policy):
        yield from _rule("deny network-outbound", _less(_SOCKETS, _in_writable(policy), sockets))


def _sockets(policy: Policy) -> list[Path]:
    """Return where Unix sockets work. Hiding a socket's file does not close it."""
    if not policy.unix_sockets:
        return []
    return [*policy.writable, *filter(Path.is_socket, policy.readable)]


def _in_writable(policy: Policy) -> list[Path]:
    return [path for path in policy.hidden if is_in(path, policy.writable)]


def _less(form: str, closed: Iterable[Path], opened: Sequence[Path]) -> Iterator[str]:
    """Yield a filter for each closed path, less what is opened in it."""
    for path in closed:
        [whole] = _filters(form, [path])
        inner = _filters(form, (each for each in opened if each.is_relative_to(path)))
        exceptions = " ".join(f"(require-not {each})" for each in inner)
        yield f"(require-all {whole} {exceptions})" if inner else whole


def _filters(form: str, paths: Iterable[Path]) -> list[str]:
    return [form.format(json.dumps(str(path), ensure_ascii=False)) for path in dict.fromkeys(paths)]


def _rule(verdict: str, filters: Iterable[str]) -> Iterator[str]:
    """Yield a rule, unless it has no filters: then it would match everything."""
    if lines := "\n  ".join(filters):
        yield f"({verdict}\n  {lines})"
