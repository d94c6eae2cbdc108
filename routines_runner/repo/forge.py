"""Pull requests, through GitHub's `gh`."""

import json
import re
import subprocess
from collections.abc import Mapping
from enum import StrEnum
from typing import TypeVar
from urllib.parse import urlsplit

import msgspec

from routines_runner.errors import RoutinesError
from routines_runner.models.project import Project
from routines_runner.repo.git import NETWORK_SECONDS
from routines_runner.system.processes import run_program
from routines_runner.system.text import one_line

_PLAINLY = {"GH_PROMPT_DISABLED": "1", "GH_NO_UPDATE_NOTIFIER": "1", "CLICOLOR_FORCE": "0"}

Reply = TypeVar("Reply")


class PullState(StrEnum):
    OPEN = "OPEN"
    MERGED = "MERGED"
    CLOSED = "CLOSED"


class _Pull(msgspec.Struct, rename="camel"):
    url: str
    state: PullState
    is_cross_repository: bool


class RateLimitError(RoutinesError):
    pass


class Address(msgspec.Struct, frozen=True):
    """Where the REST API has a pull request."""

    host: str
    repository: str  # as `repos/OWNER/NAME`
    number: str

    @classmethod
    def of(cls, url: str) -> "Address":
        parts = urlsplit(url)
        repository, _, number = parts.path.rpartition("/pull/")
        return cls(parts.hostname or "", f"repos{repository}", number)


class Forge:
    def __init__(self, project: Project, env: Mapping[str, str]) -> None:
        self._project, self._env = project, env

    def state(self, url: str) -> PullState:
        return self._ask(_Pull, "view", url).state

    def find(self, branch: str) -> str | None:
        """Return the address of the branch's open pull request."""
        pulls = self._ask(list[_Pull], "list", f"--head={branch}", "--state=open")
        # A fork can give its branch any name.
        return next((pull.url for pull in pulls if not pull.is_cross_repository), None)

    def create(self, branch: str, base: str, title: str, body: str, *, draft: bool) -> str:
        """Open a pull request, and return its address."""
        options = [f"--head={branch}", f"--base={base}", f"--title={title}", "--body-file=-"]
        opened = self._gh("pr", "create", *options, *(["--draft"] if draft else []), stdin=body)
        return opened.rpartition("\n")[2]

    def close(self, url: str) -> None:
        self._gh("pr", "close", url)

    def edit(self, url: str, title: str, body: str) -> None:
        try:
            self._gh("pr", "edit", url, f"--title={title}", "--body-file=-", stdin=body)
        except RoutinesError as error:
            if "project" not in str(error).lower():
                raise
            # An old `gh` also asks for classic projects, which GitHub no longer has.
            at, text = Address.of(url), {"title": title, "body": body}
            self.api(at.host, f"{at.repository}/pulls/{at.number}", "--method=PATCH", send=text)

    def api(self, host: str, path: str, *options: str, send: object = None) -> str:
        """Return the body of the answer. With something to send, it is a POST by default."""
        body = ["--input=-"] if send else []
        stdin = json.dumps(send) if send else ""
        return self._gh("api", f"--hostname={host}", *options, *body, path, stdin=stdin)

    def _ask(self, kind: type[Reply], action: str, *arguments: str) -> Reply:
        reply = self._gh("pr", action, *arguments, "--json=url,state,isCrossRepository")
        try:
            return msgspec.json.decode(reply, type=kind)
        except msgspec.DecodeError as error:
            raise RoutinesError(f"gh pr {action} gave an unexpected reply: {error}") from None

    def _gh(self, *arguments: str, stdin: str = "") -> str:
        action = " ".join(arguments[: 2 if arguments[0] == "pr" else 1])
        argv, env = ["gh", *arguments], {**self._env, **_PLAINLY}
        try:
            done = run_program(argv, NETWORK_SECONDS, env, self._project.root, stdin)
        except FileNotFoundError:
            fix = "install it and run `gh auth login`"
            raise RoutinesError(f"`gh` is not on the PATH; {fix}") from None
        except subprocess.TimeoutExpired:
            raise RoutinesError(f"gh {action} took over {NETWORK_SECONDS} seconds") from None
        if done.returncode != 0:
            limited = re.search(r"rate limit|HTTP 429", done.stderr, re.IGNORECASE)
            kind = RateLimitError if limited else RoutinesError
            raise kind(f"gh {action} failed: {one_line(done.stderr)}")
        return done.stdout.strip()
