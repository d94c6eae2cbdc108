"""Pull requests, through GitHub's `gh`."""

import json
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


class Forge:
    def __init__(self, project: Project, env: Mapping[str, str]) -> None:
        self._project, self._env = project, env

    def state(self, url: str) -> PullState:
        return self._ask(_Pull, "view", url).state

    def put(self, branch: str, base: str, title: str, body: str) -> str:
        """Update the branch's open pull request, or open one. Returns its address."""
        for pull in self._ask(list[_Pull], "list", f"--head={branch}", "--state=open"):
            if not pull.is_cross_repository:  # a fork can give its branch any name
                self._edit(pull.url, title, body)
                return pull.url
        text = (f"--title={title}", "--body-file=-")
        opened = self._gh("pr", "create", f"--head={branch}", f"--base={base}", *text, stdin=body)
        return opened.rpartition("\n")[2]

    def close(self, url: str) -> None:
        self._gh("pr", "close", url)

    def _edit(self, url: str, title: str, body: str) -> None:
        try:
            self._gh("pr", "edit", url, f"--title={title}", "--body-file=-", stdin=body)
        except RoutinesError as error:
            if "project" not in str(error).lower():
                raise
            # An old `gh` also asks for classic projects, which GitHub no longer has.
            address = urlsplit(url)
            path = "repos" + "/pulls/".join(address.path.rsplit("/pull/", 1))
            request = (f"--hostname={address.hostname}", "--method=PATCH", "--input=-", path)
            self._gh("api", *request, stdin=json.dumps({"title": title, "body": body}))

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
            raise RoutinesError(f"gh {action} failed: {one_line(done.stderr)}")
        return done.stdout.strip()
