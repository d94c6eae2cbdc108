"""The web view on a real socket, and a client for it."""

import json
import re
import shutil
import threading
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from email.message import Message
from http.client import HTTPConnection
from urllib.parse import urlsplit

import uvicorn

from routines_runner.models.replies import Speaker
from routines_runner.operations import access
from routines_runner.settings import load_settings
from routines_runner.store.state import Store
from routines_runner.system import clock
from routines_runner.triggers.reply import new_reply
from routines_runner.web import server
from routines_runner.web.app import create_app
from routines_runner.web.site import Site

# The shell is the same browser without its windows and tabs, at a fraction of the cost.
_CHROMIUMS = ("chromium-headless-shell", "chromium", "chromium-browser")
CHROMIUM = next(filter(None, map(shutil.which, _CHROMIUMS)), None)
_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]


@dataclass
class Reply:
    status: int
    headers: Message
    text: str

    @property
    def json(self):
        return json.loads(self.text)

    @property
    def error(self):
        assert self.json["type"] == "error"
        return self.json["error"]["message"]


def launch_chromium(playwright, *, cheaply=False):
    """The shell can run as one process, if it keeps to one tab."""
    one_process = ["--single-process"] if cheaply and CHROMIUM.endswith("shell") else []
    return playwright.chromium.launch(executable_path=CHROMIUM, args=_FLAGS + one_process)


def words(reply):
    """The text of a page."""
    assert reply.status == 200, reply.text
    return " ".join(re.sub(r"<[^>]*>", " ", reply.text).split())


def forms(reply, button):
    """The address and the hidden fields of each form that has this button."""
    return [
        (address, dict(re.findall(r'name="(\w+)" value="([^"]*)"', inside)))
        for address, inside in re.findall(
            r'(?s)<form [^>]*?action="([^"]*)"(.*?)</form>', reply.text
        )
        if re.search(f"<button[^>]*>(<span[^>]*>)?{button}<", inside)
    ]


def queue_reply(world, to, text):
    """It waits until the world advances."""
    world.store.runs.add(new_reply(world.ctx, to, Speaker.OWNER, text))


@dataclass
class Client:
    address: str
    headers: dict = field(default_factory=dict)

    def request(self, method, url, body=None, **headers):
        """Headers are given as `X_Name=value`; None leaves one out."""
        given = self.headers | {name.replace("_", "-"): value for name, value in headers.items()}
        sent = {name: value for name, value in given.items() if value is not None}
        with closing(HTTPConnection(urlsplit(self.address).netloc, timeout=60)) as connection:
            connection.request(method, url.removeprefix(self.address), body, sent)
            reply = connection.getresponse()
            return Reply(reply.status, reply.headers, reply.read().decode())

    def get(self, url, **headers):
        return self.request("GET", url, **headers)

    def post(self, url, body=None, **headers):
        data = json.dumps(body).encode() if isinstance(body, dict) else body
        return self.request("POST", url, data, **headers)

    def link(self):
        return access.login_link(Store(), self.address, clock.now())

    def logged_in(self, link=None):
        cookie = self.get(link or self.link()).headers["Set-Cookie"].partition(";")[0]
        return Client(self.address, {"Cookie": cookie, "Origin": self.address})


@contextmanager
def serving(as_host=None):
    """In a thread, which spares each test the start of a process. It is always on loopback."""
    settings = load_settings()
    with server.listening(settings.web, port=0) as listener:
        site = Site(
            Store(), settings, as_host or listener.host, listener.address, lambda: web.should_exit
        )
        web = uvicorn.Server(server.configuration(create_app(site)))
        thread = threading.Thread(target=web.run, args=[[listener.socket]])
        thread.start()
        try:
            yield Client(listener.address)
        finally:
            web.should_exit = True
            thread.join()
