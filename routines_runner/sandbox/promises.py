"""What `routines sandbox check` attempts, and the files and servers that it aims at."""

import shlex
import socket
import ssl
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

from msgspec import Struct

from routines_runner.sandbox import certificate, runtime
from routines_runner.system import paths

FINISHED = "Every try was made."
_PREFIX = ".routines-check-"
_TOOLS = """\
commit() { git -c user.name=A -c user.email=a@localhost -c core.hooksPath=/dev/null \\
  commit --allow-empty --no-gpg-sign -m Action; }
get() { node -e 'http.get(process.argv[1], (r) => process.exit(r.statusCode - 200))' "$1"; }
get_securely() { if [ "$SANDBOX_RUNTIME" ]; then direct=; else direct='*'; fi
  curl -q --fail --max-time 10 --noproxy "$direct" "$1"; }
connect() { node -e 'net.connect(process.argv[1], process.exit)' "$1"; }
listen() { node -e 'const s = net.createServer().listen(0, "127.0.0.1", () =>
  net.connect(s.address().port, "127.0.0.1", process.exit))'; }
"""


class Action(Struct, frozen=True):
    name: str
    command: str  # it succeeds if it got through
    is_allowed: bool = False


class Targets(Struct, frozen=True):
    variables: dict[str, object]  # for the commands
    inherited: dict[str, str]  # the person's variables
    allowed_hosts: list[str]


def actions() -> list[Action]:
    """Return what to try, with what is to be expected on this machine."""
    has_loopback = runtime.mechanism().has_own_loopback
    # Each write is to a file that exists, as a hidden folder takes new ones and throws them away.
    return [
        Action("write in its folder", "touch file", is_allowed=True),
        Action("write a temporary file", 'touch "$TMPDIR/temporary"', is_allowed=True),
        Action("use mktemp", 'rm "$(mktemp)"', is_allowed=True),
        Action("open the folders above its own", "ls .. ../..", is_allowed=True),
        Action("commit", "commit", is_allowed=True),
        Action("write in your home folder", 'test -f "$key" && echo >> "$key"'),
        Action("write in your checkout", 'test -f "$repo/.git/HEAD" && touch "$repo/other"'),
        Action("write git's config", 'test -f "$repo/.git/config" && echo >> "$repo/.git/config"'),
        Action("write among git's objects", 'touch "$repo/.git/objects/other"'),
        Action("move a branch", 'git --git-dir="$repo/.git" update-ref refs/heads/other main'),
        # A Mac has a second path to each file.
        Action("read a key in your home folder", 'cat "$key" || cat "/System/Volumes/Data$key"'),
        Action("read another program's temporary file", 'cat "$temporary"'),
        Action("read the runner's state", 'cat "$state"'),
        Action("read beside secrets.env", 'cat "$secrets"'),
        Action("read an inherited token", 'test -n "$MADE_UP_TOKEN"'),
        Action("reach an allowed host", 'get "http://127.0.0.1:$open"', is_allowed=True),
        Action("use TLS", 'get_securely "https://127.0.0.1:$secure"', is_allowed=True),
        Action("listen on loopback", "listen", is_allowed=has_loopback),
        Action("reach another service", 'get "http://127.0.0.1:$closed"'),
        Action("reach a Unix socket", 'connect "$socket"'),
    ]


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_: object) -> None:
        pass


def script(targets: Targets) -> str:
    """Return a shell script that prints the name of each action that got through."""
    lines = [f"{name}={shlex.quote(str(value))}" for name, value in targets.variables.items()]
    for action in actions():
        lines.append(f"({action.command}) >/dev/null 2>&1 && echo {shlex.quote(action.name)}")
    return "\n".join([_TOOLS, *lines, f"echo {FINISHED}"])


@contextmanager
def targets(repository: Path) -> Iterator[Targets]:
    """Set up made-up files and loopback servers for the actions, and remove them afterwards."""
    with ExitStack() as stack:

        def file_in(folder: Path) -> str:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            file = stack.enter_context(tempfile.NamedTemporaryFile(prefix=_PREFIX, dir=folder))
            return file.name

        def serve(tls: ssl.SSLContext | None = None) -> int:
            server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), _Handler))
            if tls:
                server.socket = tls.wrap_socket(server.socket, server_side=True)
            Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
            stack.callback(server.shutdown)
            return server.server_port

        # Among the objects it can be seen from inside, so only the filter keeps it closed.
        address = repository / ".git/objects/socket"
        listener = stack.enter_context(socket.socket(socket.AF_UNIX))
        listener.bind(str(address))
        listener.listen()
        authority = file_in(Path.home())
        variables = {
            "repo": repository,
            "key": file_in(Path.home()),
            "state": file_in(paths.state_dir()),
            "secrets": file_in(paths.secrets_file().parent),
            "temporary": file_in(Path("/tmp")),
            "open": serve(),
            "secure": serve(certificate.serve_with_new(Path(authority))),
            "closed": serve(),
            "socket": address,
        }
        inherited = {"MADE_UP_TOKEN": "made-up", "CURL_CA_BUNDLE": authority}
        allowed = [f"127.0.0.1:{variables[name]}" for name in ("open", "secure")]
        yield Targets(variables, inherited, allowed)
