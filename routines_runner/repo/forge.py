"""Pull requests, through GitHub's `gh`."""

import json
import subprocess
from collections.abc import Mapping, Sequence
from enum import StrEnum
from functools import partial
from typing import Any, TypeVar
from urllib.parse import urlsplit

import msgspec

from routines_runner.errors import RoutinesError, SilenceError, UnreachableError
from routines_runner.models.project import Project
from routines_runner.repo import gh_errors
from routines_runner.repo.git import NETWORK_SECONDS
from routines_runner.system.leaving import Audience, leaving
from routines_runner.system.paths import without_home
from routines_runner.system.programs import run_program
from routines_runner.system.prose import with_prose
from routines_runner.system.text import abridged, one_line

_PLAINLY = {"GH_PROMPT_DISABLED": "1", "GH_NO_UPDATE_NOTIFIER": "1", "CLICOLOR_FORCE": "0"}
_NOT_TEXT = ("labels", "reviewers", "team_reviewers", "query", "variables")
_ABOUT = "url,state,isCrossRepository"
_THREAD = "discussion_r"  # as in the link to a comment on a line
BODY_BYTES = 60_000  # GitHub takes 65,536 characters

Reply = TypeVar("Reply")


def body_of(text: str, signature: str) -> str:
    """Compose a comment. It is cut last, since hiding can make it longer."""
    return f"{abridged(leaving(text, Audience.MARKDOWN), BODY_BYTES)}\n\n---\n{signature}"


def with_warnings(text: str, warnings: Sequence[str]) -> str:
    """Put a run's warnings before its text, where a cut or an open code fence cannot hide them."""
    return "\n\n".join([*map(quoted_warning, warnings), text])


def quoted_warning(warning: str) -> str:
    return f"> Warning from the runner: {without_home(warning)}"


class PullState(StrEnum):
    OPEN = "OPEN"
    MERGED = "MERGED"
    CLOSED = "CLOSED"


class _Pull(msgspec.Struct, rename="camel"):
    url: str
    state: PullState
    is_cross_repository: bool


class MissingGhError(UnreachableError):
    pass


class PullText(msgspec.Struct, frozen=True):
    """A title and a description. People's words are in them, so they are sent as they are."""

    title: str = ""
    body: str = ""


class Address(msgspec.Struct, frozen=True):
    """Where the REST API has a pull request."""

    host: str
    repository: str  # as `repos/OWNER/NAME`
    number: str
    thread: int | None

    @classmethod
    def of(cls, url: str) -> "Address":
        parts = urlsplit(url)
        repository, _, number = parts.path.rpartition("/pull/")
        thread = int(parts.fragment.removeprefix(_THREAD)) if parts.fragment else None
        return cls(parts.hostname or "", f"repos{repository}", number, thread)


def thread_url(pull_request: str, thread: int) -> str:
    return urlsplit(pull_request)._replace(fragment=f"{_THREAD}{thread}").geturl()


def _outgoing(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Return a request's fields as they may leave. Every string is text, unless it is listed."""
    outgoing = dict(fields)
    for name in fields.keys() - _NOT_TEXT:
        audience = Audience.MARKDOWN if name == "body" else Audience.PLAIN
        outgoing[name] = with_prose(fields[name], partial(leaving, audience=audience))
    return outgoing


class Forge:
    def __init__(
        self, project: Project, env: Mapping[str, str], seconds: int = NETWORK_SECONDS
    ) -> None:
        self._project = project
        self._env = env
        self._seconds = seconds

    def waiting(self, seconds: int) -> "Forge":
        """Return the same forge, with another limit on each request."""
        return Forge(self._project, self._env, seconds)

    def state(self, url: str) -> PullState:
        return self._ask(_Pull, _ABOUT, "view", url).state

    def text(self, url: str) -> PullText:
        return self._ask(PullText, "title,body", "view", url)

    def find(self, branch: str) -> str | None:
        """Return the address of the branch's open pull request."""
        pulls = self._ask(list[_Pull], _ABOUT, "list", f"--head={branch}", "--state=open")
        # A fork can give its branch any name.
        return next((pull.url for pull in pulls if not pull.is_cross_repository), None)

    def create(self, branch: str, base: str, text: PullText, *, draft: bool) -> str:
        """Open a pull request, and return its address."""
        options = [f"--head={branch}", f"--base={base}", *(["--draft"] if draft else [])]
        opened = self._describe("create", options, msgspec.structs.asdict(text))
        return opened.rpartition("\n")[2]

    def close(self, url: str) -> None:
        self.gh("pr", "close", url)

    def edit(self, url: str, old: PullText, new: PullText) -> None:
        """Send only what differs, so as to undo as little as can be of an edit made meanwhile."""
        text = {}
        if new.title != old.title:
            text["title"] = new.title
        if new.body.split() != old.body.split():
            text["body"] = new.body
        if not text:
            return
        try:
            self._describe("edit", [url], text)
        except RoutinesError as error:
            if "project" not in str(error).lower():
                raise
            # An old `gh` also asks for classic projects, which GitHub no longer has.
            at = Address.of(url)
            options = (f"--hostname={at.host}", "--method=PATCH", "--input=-")
            self.gh("api", *options, f"{at.repository}/pulls/{at.number}", stdin=json.dumps(text))

    def api(
        self, host: str, path: str, *options: str, send: Mapping[str, object] | None = None
    ) -> str:
        """Return the body of the answer. With something to send, it is a POST by default."""
        body = ["--input=-"] if send else []
        stdin = json.dumps(_outgoing(send)) if send else ""
        return self.gh("api", f"--hostname={host}", *options, *body, path, stdin=stdin)

    def _describe(self, action: str, options: list[str], text: Mapping[str, str]) -> str:
        if "title" in text:
            options = [*options, f"--title={text['title']}"]
        if "body" in text:
            options = [*options, "--body-file=-"]
        return self.gh("pr", action, *options, stdin=text.get("body", ""))

    def _ask(self, kind: type[Reply], fields: str, action: str, *arguments: str) -> Reply:
        reply = self.gh("pr", action, *arguments, f"--json={fields}")
        try:
            return msgspec.json.decode(reply, type=kind)
        except msgspec.DecodeError as error:
            raise RoutinesError(f"gh pr {action} gave an unexpected reply: {error}") from None

    def gh(self, *arguments: str, stdin: str = "") -> str:
        action = " ".join(arguments[: 2 if arguments[0] == "pr" else 1])
        argv = ["gh", *arguments]
        env = {**self._env, **_PLAINLY}
        try:
            done = run_program(argv, self._seconds, env, self._project.root, stdin)
        except FileNotFoundError:
            fix = "install it and run `gh auth login`"
            raise MissingGhError(f"`gh` is not on the PATH; {fix}") from None
        except subprocess.TimeoutExpired:
            raise SilenceError(f"gh {action} took over {self._seconds} seconds") from None
        if done.returncode != 0:
            raise gh_errors.kind_of(done.stderr)(f"gh {action} failed: {one_line(done.stderr)}")
        return done.stdout.strip()
