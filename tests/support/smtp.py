"""As much of SMTP as a mail program needs, on loopback. It takes mail only after a login."""

import base64
import threading
from socketserver import StreamRequestHandler, ThreadingTCPServer


class MailServer(ThreadingTCPServer):
    def __init__(self, password):
        super().__init__(("127.0.0.1", 0), _Session)
        self.password = password
        self.address = f"127.0.0.1:{self.server_address[1]}"
        self.mails = []  # each as its recipient and its text

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Session(StreamRequestHandler):
    def handle(self):
        is_logged_in = False
        recipient = None
        line = self._ask("220 localhost")
        while line and line != "QUIT":
            reply = "250 OK"
            if line.startswith("EHLO"):
                reply = "250-localhost\r\n250 AUTH PLAIN"
            elif line.startswith("AUTH"):
                password = base64.b64decode(self._ask("334 ")).decode().rpartition("\0")[2]
                is_logged_in = password == self.server.password
                reply = "235 OK" if is_logged_in else "535 Wrong password"
            elif not is_logged_in:
                reply = "530 Log in first"
            elif line.startswith("RCPT"):
                recipient = line.partition(":")[2].strip("<>")
            elif line == "DATA":
                self.wfile.write(b"354 Go on\r\n")
                text = b"".join(iter(self.rfile.readline, b".\r\n")).decode()
                self.server.mails.append((recipient, text.strip()))
            line = self._ask(reply)
        self.wfile.write(b"221 Bye\r\n")

    def _ask(self, reply):
        self.wfile.write(f"{reply}\r\n".encode())
        return self.rfile.readline().decode().strip()
