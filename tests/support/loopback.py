"""An HTTP server on a free port of loopback, which serves while its `with` block lasts."""

import threading
from http.server import ThreadingHTTPServer
from socketserver import TCPServer


class LoopbackServer(ThreadingHTTPServer):
    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)

    def server_bind(self):
        """Without looking the address's name up, which can take a Mac half a minute."""
        TCPServer.server_bind(self)
        self.server_name, self.server_port = self.server_address

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
