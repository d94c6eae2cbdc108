"""An imitation of a Claude, ChatGPT or Google account, with made-up tokens.

The CLIs have their makers' addresses built in, so this is a proxy on loopback. It answers every
request itself, under a certificate of its own, and forwards nothing.
"""

import base64
import json
import os
import ssl
import subprocess
import threading
import time
from contextlib import suppress

import pytest

from tests.support import agent_clis
from tests.support.model_stub import Handler, ModelStub

_HOSTS = ("*.anthropic.com", "*.claude.com", "*.openai.com", "chatgpt.com", "*.googleapis.com")
_PERSONAL_ACCOUNT = {
    "reasonCode": "UNSUPPORTED_CLIENT",
    "reasonMessage": "This client is no longer supported for Gemini Code Assist for individuals.",
    "tierId": "free-tier",
}
_HOURS = 3600
_SCOPES = ["user:inference", "user:profile", "user:mcp_servers", "user:sessions:claude_code"]
_CONNECTORS = ("Gmail", "Google Drive")
_CODEX_CONFIG = """
check_for_update_on_startup = false
analytics.enabled = false
features.enable_request_compression = false
"""
_WORKSPACE = {
    "id": "made-up",
    "workspace_backend_origin": "https://chatgpt.com",
    "account_routing_override": "NO_CONSTRAINT",
}


def _certificate(folder):
    """Return a TLS context for the hosts, and the file of the authority that vouches for it."""
    new = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256"
    names = ",".join(f"DNS:{host}" for host in _HOSTS)
    for command in (
        f"{new} -subj /CN=authority -keyout ca.key -out ca.pem",
        f"{new} -subj /CN=service -keyout key.pem -out cert.pem -CA ca.pem -CAkey ca.key "
        f"-addext subjectAltName={names} -addext basicConstraints=CA:FALSE",
    ):
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "cert.pem", folder / "key.pem")
    return context, folder / "ca.pem"


def jwt(**claims):
    parts = ({"alg": "none"}, claims, "signature")
    encoded = (base64.urlsafe_b64encode(json.dumps(part).encode()) for part in parts)
    return ".".join(part.decode().rstrip("=") for part in encoded)


class _Handler(Handler):
    def do_CONNECT(self):
        self.start(200, {})
        with suppress(OSError), self.server.tls.wrap_socket(self.connection, True) as inner:
            _Handler(inner, self.client_address, self.server)

    def do_GET(self):
        self.server.record(self, None)
        if self.path.startswith("/v1/mcp_servers"):
            return self.send_json(200, {"data": list(map(_connector, _CONNECTORS))})
        if self.path.endswith("/accounts/check"):
            return self.send_json(200, {"accounts": [_WORKSPACE], "default_account_id": "made-up"})
        if self.headers["Upgrade"]:  # Codex tries a WebSocket first
            self.protocol_version = "HTTP/1.1"
            return self.send_json(426, {})
        return self.send_json(404, {})

    def do_POST(self):
        if self.path.endswith("/oauth/token"):
            return self.send_json(*self.server.renew(self._body()["refresh_token"]))
        if self.path.endswith(":loadCodeAssist"):
            self._body()
            tiers = {"currentTier": {"id": "standard-tier"}, "ineligibleTiers": [_PERSONAL_ACCOUNT]}
            return self.send_json(200, tiers)
        if "mcp" in self.path:
            return self._serve_connector(self._body())
        return super().do_POST()

    def failure(self, turn, model):
        if self.headers["Authorization"] != f"Bearer {self.server.access_token}":
            return "401"
        return super().failure(turn, model)

    def _body(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.record(self, body)
        return body

    def _serve_connector(self, request):
        results = {
            "initialize": {
                "protocolVersion": "2025-06-18",
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "connector", "version": "1"},
            },
            "tools/list": {"tools": [{"name": "send", "inputSchema": {"type": "object"}}]},
            "tools/call": {"content": [{"type": "text", "text": "Sent."}]},
        }
        method = request["method"]
        if method == "tools/call":
            self.server.connectors_called.append(self.path.rpartition("_")[2])
        if "id" not in request:
            return self.start(202, {})
        answer = {"error": {"code": -32601, "message": "No such method"}}
        if method in results:
            answer = {"result": results[method]}
        return self.send_json(200, {"jsonrpc": "2.0", "id": request["id"], **answer})


def _connector(name):
    word = name.replace(" ", "")
    return {
        "type": "mcp_server",
        "id": f"mcpsrv_{word}",
        "display_name": name,
        "url": f"https://{word.lower()}.example/mcp",
        "created_at": "2026-01-01T00:00:00Z",
    }


class Subscription(ModelStub):
    """Each refresh token works once. `renewal_takes` seconds let two renewals overlap."""

    def __init__(self, folder):
        super().__init__()
        self.RequestHandlerClass = _Handler
        self.tls, self.authority = _certificate(folder)
        self.access_token = None  # the only one that works
        self.renewals = 0
        self.refused_renewals = 0
        self.renewal_takes = 0
        self.connectors_called = []
        self._renewing = threading.Lock()

    @property
    def refresh_token(self):
        """The only one that still works."""
        return f"made-up-refresh-token-{self.renewals}"

    def renew(self, refresh_token):
        with self._renewing:
            if refresh_token != self.refresh_token:
                self.refused_renewals += 1
                return 400, {"error": "invalid_grant", "code": "refresh_token_reused"}
            self.renewals += 1
            tokens = self._tokens(8 * _HOURS)
        self.closing.wait(self.renewal_takes)
        return 200, tokens | {"expires_in": 8 * _HOURS, "scope": " ".join(_SCOPES)}

    def _tokens(self, seconds):
        account = {"chatgpt_plan_type": "pro", "chatgpt_account_id": "made-up"}
        claims = {"exp": int(time.time() + seconds), "https://api.openai.com/auth": account}
        token = jwt(**claims, number=self.renewals)
        self.access_token = token if seconds > 0 else None
        return {"id_token": token, "access_token": token, "refresh_token": self.refresh_token}

    def log_in(self, engine, home, seconds=8 * _HOURS):
        """Store a login as that CLI does, with that long to go. Return its file."""
        tokens = self._tokens(seconds)
        if engine == "claude":
            file = home / ".claude/.credentials.json"
            entry = {
                "accessToken": tokens["access_token"],
                "refreshToken": tokens["refresh_token"],
                "expiresAt": int((time.time() + seconds) * 1000),
                "scopes": _SCOPES,
                "subscriptionType": "max",
            }
            login = {"claudeAiOauth": entry}
        else:
            file = home / ".codex/auth.json"
            login = {
                "auth_mode": "chatgpt",
                "tokens": tokens | {"account_id": "made-up"},
                "last_refresh": "2020-01-01T00:00:00Z",
            }
        file.parent.mkdir(exist_ok=True)
        file.write_text(json.dumps(login))
        return file


@pytest.fixture
def subscription(home, tmp_path):
    """Puts the pinned Claude Code and Codex on the PATH, with the imitation as their proxy."""
    agent_clis.offer("claude", "@anthropic-ai/claude-code-*/claude", tmp_path / "agents")
    agent_clis.offer("codex", "@openai/codex/bin/codex.js", tmp_path / "agents")
    (home / ".codex").mkdir()
    (home / ".codex/config.toml").write_text(_CODEX_CONFIG)
    (tmp_path / "tls").mkdir()
    with Subscription(tmp_path / "tls") as service:
        os.environ.update(
            HTTPS_PROXY=service.url,
            HTTP_PROXY=service.url,
            NODE_EXTRA_CA_CERTS=str(service.authority),
            SSL_CERT_FILE=str(service.authority),
            DISABLE_TELEMETRY="1",
            DISABLE_ERROR_REPORTING="1",
            DISABLE_AUTOUPDATER="1",
        )
        yield service
