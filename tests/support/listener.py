"""An HTTP server on loopback that keeps what it is sent."""

import json
from http.server import BaseHTTPRequestHandler

from tests.support.loopback import LoopbackServer


class Listener(LoopbackServer):
    def __init__(self):
        super().__init__(_Handler)
        self.received, self.status = [], 200
        self.address = f"127.0.0.1:{self.server_port}"

    def at(self, path):
        return [body for to, body in self.received if to == path]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.received.append((self.path, json.loads(body or "{}")))
        self.send_response(self.server.status)
        self.send_header("Content-Length", "0")
        self.end_headers()

    do_GET = do_POST

    def log_message(self, *_):
        pass
